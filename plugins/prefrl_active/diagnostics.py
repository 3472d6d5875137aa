"""What a belief has to say besides a policy: about the raters, and about the outcomes."""

import attrs
import numpy as np

from prefrl import Assessment
from prefrl_active.belief import SUSPECT, Belief
from prefrl_active.prior import OUTCOMES

CARELESS = 0.5  # a reliability under which a rater is named, if
LIKELY = 0.75  # that is at least so likely. The same goes for the other remarks.
TELLING = 10  # answers by which an outcome that can differ should have
UNRECORDED = 0.01  # the share of the returns' variance that is worth a warning


def with_diagnostics(told: Assessment, belief: Belief) -> Assessment:
    """A planner's assessment, with the findings and warnings that hold at present."""
    warnings, raters = [], {}
    if belief.chance > SUSPECT:
        warnings.append(
            "The answers so far are no more predictable than the toss of a coin, so the policy may "
            "be arbitrary. Check that the questions are understood, or give more answers."
        )
    for name, answers in belief.answers.items():
        if name is not None:
            reliability = belief.rater(name)[1].reliability()
            raters[name] = {"answers": answers, "reliability": float(reliability.mean())}
            if len(belief.answers) > 1 and (reliability < CARELESS).mean() > LIKELY:
                warnings.append(
                    f"The answers of {name!r} look careless: they agree with the rest little more "
                    "than chance would, and count for little."
                )
    if belief.views:
        names = " and ".join(repr(name or "an unnamed rater") for name in belief.views)
        warnings.append(
            f"The raters want different things: {names} are each consistent, but no one reward "
            "fits them all. The policy is a compromise that weighs them equally."
        )
    if misses_something(belief):
        warnings.append(
            "The answers show a care for something that no outcome records"
            f"{_likeliest(belief)}. The policy allows for it, but the weights of the outcomes do "
            "not tell the whole story. If you know what it is, add it as an outcome."
        )
    warnings += [
        f"The answers favour {'less' if sign > 0 else 'more'} of {outcome!r}, though it was given "
        f"the sign {'+' if sign > 0 else '-'}. The policy follows the answers. Check the sign, "
        "and that the questions are understood."
        for outcome, sign in _overruled(belief)
    ]
    if unit := _idle_unit(belief):
        warnings.append(
            f"The weights are in units of {unit!r}, which never differed between two sides, so "
            "their sizes mean nothing. The policy is not affected. List another outcome first."
        )
    findings = {**told.findings, "raters": raters} if raters else told.findings
    return attrs.evolve(told, findings=findings, warnings=(*told.warnings, *warnings))


def misses_something(belief: Belief) -> bool:
    """The problem has outcomes, and they do not explain the answers."""
    weighed = any(family.name == OUTCOMES for family in belief.prior.families)
    return weighed and bool((belief.unrecorded() > UNRECORDED).mean() > LIKELY)


def _overruled(belief: Belief) -> list[tuple[str, int]]:
    """The outcomes whose weights likely go against their signs, each with that sign."""
    labels = belief.features.labels
    if not any(labels.signs) or belief.chance > SUSPECT:
        return []
    weights = belief.basis[belief.features.blocks[OUTCOMES]] @ belief.effects
    each = zip(labels.outcomes, labels.signs, weights, strict=True)
    return [(name, sign) for name, sign, drawn in each if (sign * drawn < 0).mean() > LIKELY]


def _idle_unit(belief: Belief) -> str | None:
    """The first of several outcomes, if no answer bears on it."""
    names, block = belief.features.labels.outcomes, belief.features.blocks.get(OUTCOMES)
    if block is None or len(names) < 2 or belief.answers.total() < TELLING:
        return None
    totals = belief.shown[:, [block.start]].toarray()
    return names[0] if np.allclose(totals[::2], totals[1::2], atol=0) else None


def _likeliest(belief: Belief) -> str:
    """The effect beside the outcomes that moves returns most, if it has a name."""
    prior, design = belief.prior, belief.shown @ belief.basis
    spread = np.sqrt(np.maximum(design.power(2).mean(axis=0) - design.mean(axis=0) ** 2, 0))
    named = np.array([family.describe is not None for family in prior.families])[prior.family]
    effect = int((np.abs(belief.effects.mean(axis=1)) * spread * named).argmax())
    describe = prior.families[prior.family[effect]].describe
    first = int(np.searchsorted(prior.family, prior.family[effect]))
    return f", perhaps {describe(effect - first)}" if describe else ""
