"""Results as a person reads them."""

import collections
import statistics
from collections.abc import Iterator
from typing import Self

import numpy as np

from prefrl.base.errors import Interrupted
from prefrl.base.numerals import counted, figure
from prefrl.cli.options import log, print_json
from prefrl.experiments.result import Result
from prefrl.vocabulary.declarations import Status, Stop

REASONS = {
    Stop.IDENTIFIED: "the stopping rule fired",
    Stop.FINISHED: "the learner had no more to do",
    Stop.EPISODES: "the cap on episodes was reached",
    Stop.QUERIES: "the cap on queries was reached",
    Stop.STEPS: "the cap on steps was reached",
    Stop.PAUSED: "this is the best policy so far",
}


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
                _show_run(self._first)
            else:
                _show_seeds(self._first, self._stops, self._columns)


def _mix(result: Result) -> list[tuple[str, str]]:
    steps = f"horizon {result.horizon}"
    if result.discount:
        steps = f"discount {result.discount:g}, frames of {counted(result.horizon, 'steps')}"
    return [
        ("Learner", result.learner),
        ("Oracle", result.oracle),
        ("Problem", f"{result.env}; reward {result.reward or 'none'}; {steps}"),
    ]


def _show_run(result: Result) -> None:
    from prefrl.cli.policies import show_policy
    from prefrl.cli.terminal import facts, number, show

    cost = ", ".join(counted(getattr(result, n), n) for n in ("episodes", "steps", "queries"))
    lines = [
        *_mix(result),
        ("Stop", f"{result.stop}: {REASONS[result.stop]}"),
        ("Cost", f"{cost}, {result.seconds:.2g} s"),
    ]
    if result.value is not None and result.graded:
        lines.append(("Value", _value(result)))
    if result.regret is not None and result.graded:
        lines.append(("Regret", f"{number(result.regret)} over all episodes"))
    if result.queries:
        answers = f"{counted(result.ties, 'ties')}, {counted(result.skips, 'skips')}"
        if result.rater_error_rate is not None:
            answers += f"; the rater erred in {result.rater_error_rate:.1%} of decisive answers"
        lines.append(("Answers", answers))
    lines += [*_trade_offs(result), *_certificate(result)]
    lines += [("Note", note) for note in result.notes]
    show(facts(lines))
    show_policy(result)


def _value(result: Result) -> str:
    from prefrl.cli.terminal import number

    value = number(result.value)
    if result.value_interval:
        low, high = map(number, result.value_interval)
        value += f" (a Monte Carlo estimate, 95% interval {low} to {high})"
    if result.optimal_value is None:
        return f"{value}; the optimum is unknown"
    if result.optimal and not result.value_interval:
        return f"{value}, which is the optimum"
    return f"{value}, against an optimum of {number(result.optimal_value)}"


def _trade_offs(result: Result) -> Iterator[tuple[str, str]]:
    if result.outcomes:
        yield "Expect", ", ".join(f"{name} {figure(n)}" for name, n in result.outcomes.items())
    for name, row in result.findings.get("logged", {}).items():
        change = f"{figure(row['low'])} to {figure(row['high'])}"
        yield (
            "The log",
            f"{name} {figure(row['logged'])}, which the policy changes by {change} (90%)",
        )
    if result.weights:
        unit, *rest = result.weights
        weights = [f"{unit} {result.weights[unit]['estimate']:g}"] + [
            "{} {} ({} to {})".format(name, *map(figure, result.weights[name].values()))
            for name in rest
        ]
        yield "Weights", ", ".join(weights) + ", with 90% intervals" * bool(rest)
    if result.loss_bound is not None:
        bound = f"at most {result.loss_bound:.1%} of the best policy's gain over random play (95%)"
        yield "Loss", bound if result.loss_bound < 1 else "it may yet be no better than random play"
    if len(raters := result.findings.get("raters") or {}) > 1:
        told = (
            f"{name} {r['answers']:,} ({r['reliability']:.0%} reliable)"
            for name, r in raters.items()
        )
        yield "Raters", ", ".join(told)


def _certificate(result: Result) -> list[tuple[str, str]]:
    if result.status is None:
        return []
    counts = np.bincount(result.status.ravel(), minlength=len(Status))
    shown = Status.SETTLED, Status.EQUIVALENT, Status.RARE, Status.OPEN
    tally = ", ".join(f"{counts[s]:,} {s.name.lower()}" for s in shown if counts[s])
    lines = [("Decisions", tally or "none")]
    if (promise := result.guarantee) and counts[Status.SETTLED] + counts[Status.EQUIVALENT]:
        claim = (
            f"With probability {1 - promise.delta:.7g}, each settled or equivalent action wins at "
            f"least {0.5 - promise.tolerance:.1%} of comparisons with any other at batch size "
            f"{promise.batch_size}, given the later choices."
        )
        if counts[Status.EQUIVALENT]:
            claim += " An equivalent one may well be the best, but that is not shown."
        lines.append(("Guarantee", claim))
    return lines


def _show_seeds(
    first: Result, stops: collections.Counter[str], columns: dict[str, list[float]]
) -> None:
    from prefrl.cli.terminal import facts, number, show, table

    runs = stops.total()
    lines = [*_mix(first), ("Seeds", f"{runs:,}, from {first.seed}")]
    lines.append(("Stop", ", ".join(f"{count:,} {stop}" for stop, count in stops.most_common())))
    if "optimal" in columns:
        reached = f"reached by {sum(columns['optimal']):,} of {runs:,} seeds"
        lines.append(("Optimum", f"{number(first.optimal_value)}, {reached}"))
    show(facts([*lines, *(("Note", note) for note in first.notes)]))
    show()
    rows = [
        (name, *(number(f(values)) for f in (statistics.fmean, _standard_error, min, max)))
        for name, values in columns.items()
        if name != "optimal" and len(values) > 1
    ]
    show(table(("", "mean", "standard error", "least", "most"), rows))


def _standard_error(values: list[float]) -> float:
    return float(statistics.stdev(values) / len(values) ** 0.5)
