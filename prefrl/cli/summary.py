"""Results as a person reads them."""

import collections
import statistics
from typing import Self

from prefrl.base.errors import Interrupted
from prefrl.cli.options import log, print_json, show
from prefrl.models.result import Result
from prefrl.views.blocks import Facts, Table, number
from prefrl.views.result import mix_facts, result_view


class Printer:
    """Prints JSON lines as results arrive, or else a summary at the end, also after Ctrl-C."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._first: Result | None = None
        self._columns: dict[str, list[float]] = collections.defaultdict(list)
        self._stops: collections.Counter[str] = collections.Counter()

    def __enter__(self) -> Self:
        return self

    def add(self, result: Result) -> None:
        """Take one more result."""
        if self._as_json:
            for note in result.notes if self._first is None else ():
                log.info(note)
            print_json(result.to_dict())
        self._first = self._first or result
        self._stops[result.stop] += 1
        for name in "value", "optimal", "episodes", "queries", "regret", "loss_bound", "seconds":
            if (value := getattr(result, name)) is not None:
                self._columns[name].append(value)

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Interrupted):
            self.add(error.result)
        if self._first is not None and not self._as_json:
            if self._stops.total() == 1:
                show(*result_view(self._first))
            else:
                _show_seeds(self._first, self._stops, self._columns)


def _show_seeds(
    first: Result, stops: collections.Counter[str], columns: dict[str, list[float]]
) -> None:

    runs = stops.total()
    lines = [*mix_facts(first), ("Seeds", f"{runs:,}, from {first.seed}")]
    lines.append(("Stop", ", ".join(f"{count:,} {stop}" for stop, count in stops.most_common())))
    if "optimal" in columns:
        reached = f"reached by {sum(columns['optimal']):,} of {runs:,} seeds"
        lines.append(("Optimum", f"{number(first.optimal_value)}, {reached}"))
    lines += [("Note", note) for note in first.notes]
    rows = [
        (name, *(number(f(values)) for f in (statistics.fmean, _standard_error, min, max)))
        for name, values in columns.items()
        if name != "optimal" and len(values) > 1
    ]
    show(Facts(lines), Table(("", "mean", "standard error", "least", "most"), rows))


def _standard_error(values: list[float]) -> float:
    return float(statistics.stdev(values) / len(values) ** 0.5)
