"""The component. Its work is in `loop`, which imports scipy and so is loaded on first use."""

from collections.abc import Callable
from typing import Any, ClassVar, cast

import attrs

from prefrl import (
    BaseWorld,
    Budget,
    ContinuousWorld,
    InputError,
    Labels,
    Learner,
    Need,
    Offer,
    Shape,
    World,
    create,
    limits,
    parameter,
)

MOST_CELLS = 100_000  # states × actions, times the steps if they differ
MOST_DECISIONS = 10_000_000  # steps × states × actions


def _planner(given: str | Learner | None) -> str | Learner | None:
    if given is None or given == "table":
        return given
    learner = create("learner", given)
    needs, offers = (getattr(learner, name, ()) for name in ("needs", "offers"))
    if Need.NUMBERS not in needs or Offer.CONTINUOUS not in offers:
        raise InputError(
            "planner must be table, or a learner that takes numbers on continuous problems. "
            "This one does not declare both Need.NUMBERS and Offer.CONTINUOUS."
        )
    return learner


def _entries(given: Any) -> tuple[str, ...]:
    return tuple(map(str, given if isinstance(given, list | tuple) else [given]))


@attrs.frozen
class Active:
    """Find a good policy from a few dozen answers, by Bayesian reward inference.

    It learns the dynamics from episodes that nobody judges, and keeps a posterior over an additive
    reward. It plays policies drawn from that posterior, and asks about the two trajectories whose
    comparison would teach most about which policy is best. It uses ties, survives wrong answers,
    and reports how sure it is of each decision. It certifies nothing.
    """

    known_dynamics: bool = parameter(False, "Read the transition table instead of learning it.")
    tolerance: float | None = parameter(
        None, "Stop once the loss bound is this share of optimal - uniform.", above=0
    )
    batches: bool = parameter(True, "Ask about batches where single episodes cannot decide.")
    planner: str | Learner | None = attrs.field(
        default=None,
        converter=_planner,
        metadata={"help": "For continuous problems: table, or a learner that takes numbers."},
    )
    features: Callable[..., Any] | str | None = parameter(
        None, "For continuous problems: a Python function of (observation, action, next one)."
    )

    focus: tuple[str, ...] = attrs.field(
        default=(),
        converter=_entries,
        metadata={"help": "Ask about the decisions in these states, or these outcomes' worth."},
    )

    default_budget: ClassVar[Budget] = Budget(queries=50)
    offers: ClassVar[frozenset[Offer]] = frozenset(
        {
            Offer.TABULAR,
            Offer.CONTINUOUS,
            Offer.FEW_QUESTIONS,
            Offer.EARLIER_ANSWERS,
            Offer.STATEMENTS,
        }
    )

    def __attrs_post_init__(self) -> None:
        if self.features is not None and not callable(self.features):
            raise InputError(
                f"features must be a function, not {self.features!r}. Give it from Python, as in "
                "Active(features=lambda observation, action, following: [...])."
            )

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.DYNAMICS} if self.known_dynamics else ())

    def _focus(self, labels: Labels, states: int) -> list[str | int]:
        """Outcomes by name, and states by number. A continuous problem has 0 `states`."""
        names = [labels.state(state) for state in range(states * bool(self.focus))]
        found: list[str | int] = []
        for entry in self.focus:
            if (
                entry not in names
                and (outcome := entry.partition("=")[0].strip()) in labels.outcomes
            ):
                found.append(outcome)
            elif entry in names or (entry.isdecimal() and int(entry) < states):
                found.append(names.index(entry) if entry in names else int(entry))
            else:
                known = ", ".join([*labels.outcomes, *names[:8]]) or "none"
                raise InputError(
                    f"focus has {entry!r}, which is no outcome or state. Some are: {known}."
                )
        return found

    def validate(self, shape: Shape) -> None:
        self._focus(shape.labels, 0 if shape.continuous else shape.states)
        if shape.continuous:
            if self.known_dynamics or self.tolerance is not None:
                raise InputError(
                    "known_dynamics and tolerance need finitely many states, and this problem is "
                    "continuous. Leave them out."
                )
            return
        if self.planner is not None or self.features is not None:
            raise InputError(
                "planner and features are for continuous problems, and this one has finitely many "
                "states. Leave them out, and describe what matters by outcomes and attributes."
            )
        pairs = shape.states * shape.actions
        decisions = shape.horizon * pairs
        for count, most, what in (
            (pairs if shape.stationary else decisions, MOST_CELLS, "step rewards to infer"),
            (decisions, MOST_DECISIONS, "combinations of step, state and action"),
        ):
            if count > most:
                raise InputError(
                    f"This problem has {count:,} {what}, and active handles at most {most:,}. "
                    "Use fewer states, actions or steps."
                )
        limits.require_memory(600 * shape.horizon * shape.states, "The policies that active plays")

    def learn(self, world: BaseWorld) -> None:
        from prefrl_active.continuous import setup as continuous
        from prefrl_active.tabular import setup as tabular

        if not world.additive:
            world.warn(
                "active takes the reward to be a sum over steps, and this one is not. Its policy "
                "may be far from the best, so it gives no bound or confidence."
            )
        if world.continuous:
            own = self.features if callable(self.features) else None
            outcomes = [str(entry) for entry in self._focus(world.labels, 0)]
            continuous.learn(cast(ContinuousWorld, world), self.planner, own, outcomes)
        else:
            table = cast(World, world)
            focus = self._focus(world.labels, table.states)
            tabular.learn(table, self.known_dynamics, self.tolerance, self.batches, focus)
