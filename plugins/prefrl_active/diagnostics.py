"""What a belief has to say besides a policy: about the raters, and about the outcomes."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from prefrl import Assessment
from prefrl_active.belief import SUSPECT, Belief
from prefrl_active.prior import OUTCOMES
from prefrl_active.requirements import rounded

LIKELY = 0.75  # what a remark needs
NAMED = 5  # raters in a warning, at most
LEEWAY = 1.25  # the factor by which a weight may miss its stated worth without a warning
TELLING = 10  # answers by which an outcome that can differ should have
UNRECORDED = 0.01  # the share of the returns' variance that is worth a warning


def with_diagnostics(
    told: Assessment, belief: Belief, worths: Mapping[int, tuple[float, float]]
) -> Assessment:
    """A planner's assessment, with the findings and warnings that hold at present."""
    findings, warnings = _raters(belief)
    if belief.doubt > SUSPECT:
        warnings.insert(0, _unforeseen(belief))
    else:
        warnings += _overruled(belief, worths)
    if misses_something(belief):
        warnings.append(
            "The answers show a care for something that no outcome records"
            f"{_likeliest(belief)}. The policy allows for it, but the weights of the outcomes do "
            "not tell the whole story. If you know what it is, add it as an outcome."
        )
    if unit := _idle_unit(belief):
        warnings.append(
            f"The weights are in units of {unit!r}, which never differed between two sides, so "
            "their sizes mean nothing. The policy is not affected. List another outcome first."
        )
    findings |= told.findings
    return attrs.evolve(told, findings=findings, warnings=(*told.warnings, *warnings))


def misses_something(belief: Belief) -> bool:
    """The problem has outcomes, and they do not explain the answers."""
    weighed = any(family.name == OUTCOMES for family in belief.prior.families)
    return weighed and bool((belief.unrecorded() > UNRECORDED).mean() > LIKELY)


def _unforeseen(belief: Belief) -> str:
    """Why there is no bound. Repeated questions tell a careless rater from a wrong model."""
    history = belief.history
    agreed, reversed_ = history.agreements.total(), history.reversals.total()
    if 4 * reversed_ > agreed:
        return (
            "The answers so far are no more predictable than the toss of a coin, and "
            f"{reversed_} of {agreed + reversed_} repeated questions got the opposite answer. The "
            "policy may be arbitrary. Check that the questions are understood, or answer more."
        )
    if belief.misfit or agreed > 2:
        return (
            "The answers are consistent where a question was repeated, but the model cannot follow "
            "them, so there is no loss bound. They may rest on something that it cannot express, "
            "such as a limit on an episode's total. A further outcome or a requirement may help."
        )
    if agreed or any(question.shown for question in history.questions.values()):
        return "Too few answers were foreseen to give a loss bound yet. More answers will tell."
    return (
        "The model predicts these answers no better than the toss of a coin, so the policy may be "
        "arbitrary. No question was repeated, so the fault may lie with the model or the answers."
    )


def _raters(belief: Belief) -> tuple[dict[str, Any], list[str]]:
    """Findings and warnings about named raters."""
    raters, careless, warnings, tastes = {}, [], [], belief.tastes
    for index, (name, answers) in enumerate(belief.answers.items()):
        if name is not None:
            reliability = belief.rater(name)[1].reliability().mean()
            reliability *= 1 - belief.coin(name) * belief.split
            raters[name] = {"answers": answers, "reliability": float(reliability)}
            # The hierarchical model must agree, as the rater may have a taste of their own.
            if tastes and tastes.careless(index) > SUSPECT and belief.careless(name) > LIKELY:
                careless.append(name)
    findings: dict[str, Any] = {"raters": raters} if raters else {}
    if careless:
        warnings.append(
            f"The answers of {_listed(careless)} look careless: they agree with the rest little "
            "more than chance would, and count for little."
        )
    if belief.split:
        warning = (
            f"The raters want different things: no one reward fits "
            f"{_listed([name for name in belief.answers if name not in careless])}. The policy is "
            "a compromise that weighs them equally."
        )
        if belief.features.labels.outcomes:
            findings["taste_spread"] = ranges = _spread(belief)
            each = [f"{k} from {rounded(a)} to {rounded(b)}" for k, (a, b) in ranges.items()]
            warning += (
                f" The weights are the typical taste. Most raters' own run: {', '.join(each)}."
            )
        warnings.append(warning)
    return findings, warnings


def _listed(names: list[Any]) -> str:
    if len(names) > NAMED:
        return f"{len(names)} raters"
    return " and ".join(repr(name or "an unnamed rater") for name in names)


def _spread(belief: Belief) -> dict[str, list[float]]:
    """The range of the middle 80% of raters' weights, in units of the first outcome."""
    own = np.array([np.median(draws, axis=0) for draws in belief.model().raters.values()])
    ratios = own / np.maximum(np.abs(own[:, :1]), 1e-12)
    ranges = np.quantile(ratios, [0.1, 0.9], axis=0, method="nearest").T.tolist()
    return dict(zip(belief.features.labels.outcomes[1:], ranges[1:], strict=True))


def _overruled(belief: Belief, worths: Mapping[int, tuple[float, float]]) -> list[str]:
    """A warning for each sign and each stated worth that the answers likely go against."""
    labels = belief.features.labels
    if not (any(labels.signs) or worths):
        return []
    weights = belief.basis[belief.features.blocks[OUTCOMES]] @ belief.effects
    warnings = [
        f"The answers favour {'less' if sign > 0 else 'more'} of {name!r}, though it was given "
        f"the sign {'+' if sign > 0 else '-'}. The policy follows the answers. Check the sign, "
        "and that the questions are understood."
        for name, sign, drawn in zip(labels.outcomes, labels.signs, weights, strict=True)
        if (sign * drawn < 0).mean() > LIKELY
    ]
    for k, (low, high) in worths.items():
        found = np.abs(weights[k]) / (np.abs(weights[0]) + 1e-30)
        if max((found < low / LEEWAY).mean(), (found > high * LEEWAY).mean()) > LIKELY:
            stated = f"{low:g}" if low == high else f"{low:g} to {high:g}"
            warnings.append(
                f"The answers put the worth of {labels.outcomes[k]!r} at about "
                f"{rounded(np.median(found))} in units of {labels.outcomes[0]!r}, though "
                f"it was stated as {stated}. The policy follows the answers."
            )
    return warnings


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
