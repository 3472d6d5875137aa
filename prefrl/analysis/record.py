"""What `analyze` returns."""

from typing import Any

import attrs


@attrs.frozen(kw_only=True)
class BatchRow:
    """The best action's closest duel, over all decisions, for one oracle and batch size."""

    oracle: str
    batch_size: int
    win_probability: float
    probability_gap: float
    best_wins: bool  # the best action is the Condorcet winner everywhere
    condorcet_winner: bool  # some action is
    queries: int  # a rough estimate for bsad at its defaults


@attrs.frozen(kw_only=True)
class Analysis:
    """The keys of `prefrl analyze --json`. What cannot be known is None."""

    env: str
    oracle: str
    reward: str | None
    states: int
    actions: int
    horizon: int
    discount: float | None
    optimal_value: float | None = None
    uniform_value: float | None = None
    min_gap: float | None = None
    max_gap: float | None = None
    min_reach: float | None = None
    decisions: int | None = None
    tied: int | None = None
    unreachable: int | None = None
    assumption_1: bool | None = None
    smallest_batch: int | None = None
    lemma_1_batch: int | None = None
    advised_batch: int | None = None
    batches: tuple[BatchRow, ...] = ()
    exact: bool | None = None
    advice: str = ""
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The line that `--json` prints."""
        return attrs.asdict(self)
