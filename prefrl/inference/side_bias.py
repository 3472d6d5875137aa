"""Notices a rater who picks a side for its place. To a learner that only looks like a coin."""

from collections import Counter
from collections.abc import Iterable

from prefrl.data.declarations import Assessment
from prefrl.data.feedback import Feedback
from prefrl.data.trajectories import Answer

MOSTLY = 0.8  # of a rater's picks. A mere leaning, as from breaking ties one way, does no harm.
CHANCE = 2.5e-4  # of so many at one look, which over a whole study comes to under 1 in 1,000


class Picks:
    """How often each rater has picked each side, as the sides were shown."""

    def __init__(self) -> None:
        self._counts: dict[str | None, Counter[Answer]] = {}

    def add(self, answers: Iterable[Feedback]) -> None:
        """Between sides that are the same, any pick is as good as the other. And the sides in a
        table of totals need not have been shuffled."""
        for feedback in answers:
            told = len(feedback.first[0]) and feedback.sides[0] != feedback.sides[1]
            if told and feedback.answer in (Answer.FIRST, Answer.SECOND):
                self._counts.setdefault(feedback.rater, Counter())[feedback.answer] += 1

    def assess(self) -> Assessment:
        """A warning for each such rater. If half the picks are theirs, the run is `one_sided`."""
        from scipy.special import bdtr

        warnings, spoilt = [], 0
        for rater, counts in self._counts.items():
            ((side, most),), total = counts.most_common(1), counts.total()
            if most >= MOSTLY * total and 2 * bdtr(total - most, total, 0.5) < CHANCE:
                spoilt += total
                warnings.append(
                    f"{repr(rater) if rater else 'The rater'} picked option {side + 1} in {most:,} "
                    f"of {total:,} choices, though the options are shuffled. Such answers say "
                    "little of what is better, so do not rely on the policy. Undo them, or begin "
                    "a new study."
                )
        mostly = warnings and 2 * spoilt >= sum(map(Counter.total, self._counts.values()))
        return Assessment(findings={"one_sided": warnings} if mostly else {}, warnings=(*warnings,))
