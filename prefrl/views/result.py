"""A run's result as a person reads it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from prefrl.base.numerals import counted, duration, figure, percent
from prefrl.base.text import listing
from prefrl.data.declarations import Status, Stop
from prefrl.models.result import KEPT, Result
from prefrl.views.blocks import Block, Facts, number
from prefrl.views.policy import policy_view

REASONS = {
    Stop.IDENTIFIED: "the stopping rule fired",
    Stop.FINISHED: "the learner had no more to do",
    Stop.EPISODES: "the cap on episodes was reached",
    Stop.QUERIES: "the cap on queries was reached",
    Stop.STEPS: "the cap on steps was reached",
    Stop.PAUSED: "this is the best policy so far",
}


BLIND_TESTS = {
    "first": "the policy is better than the baseline",
    "second": "the baseline is better",
    "equivalent": "the policy and the baseline are about equally good",
    "open": "no verdict yet",
}


def result_view(result: Result) -> Iterator[Block]:
    """What was run, what it cost and found, and the policy."""
    cost = ", ".join(counted(getattr(result, n), n) for n in ("episodes", "steps", "queries"))
    lines = [
        *mix_facts(result),
        ("Stop", f"{result.stop}: {REASONS[result.stop]}"),
        ("Cost", f"{cost}, {duration(result.seconds)}"),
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
    if test := result.findings.get("blind_test"):
        lines.append(("Blind test", BLIND_TESTS[test["verdict"]]))
    if not test or test["verdict"] != "open":  # the totals would tell which side is which
        lines += _totals(result)
    if result.findings.get("per_step"):
        lines.append(("Scale", "values, totals and gains are per step"))
    lines += [*_trade_offs(result), *_certificate(result)]
    yield Facts([*lines, *(("Note", note) for note in result.notes)])
    yield from policy_view(result)


def mix_facts(result: Result) -> list[tuple[str, str]]:
    """The parts of a run."""
    steps = f"horizon {result.horizon}"
    if result.discount:
        steps = f"discount {result.discount:g}, frames of {counted(result.horizon, 'steps')}"
    return [
        ("Learner", result.learner),
        ("Oracle", result.oracle),
        ("Problem", f"{result.env}; reward {result.reward or 'none'}; {steps}"),
    ]


def _value(result: Result) -> str:

    value = number(result.value)
    if result.value_interval:
        low, high = map(number, result.value_interval)
        value += f" (a Monte Carlo estimate, 95% interval {low} to {high})"
    if result.optimal_value is None:
        return f"{value}; the optimum is unknown"
    if result.optimal and not result.value_interval:
        return f"{value}, which is the optimum"
    return f"{value}, against an optimum of {number(result.optimal_value)}"


def ranged(totals: Any, spans: Any, name: str, write: Callable[[Any], str] = figure) -> str:
    """An outcome's total, with its interval if it has one."""
    total, (low, high) = (totals or {}).get(name), (spans or {}).get(name, (0, 0))
    return write(total) + ("" if write(low) == write(high) else f" ({write(low)} to {write(high)})")


def gain_facts(baseline: Mapping[str, Any] | None) -> Iterator[tuple[str, str]]:
    """The gain over a baseline, if it is known."""
    if baseline and (gain := baseline["gain"]):
        estimate, low, high = (figure(gain[key]) for key in ("estimate", "low", "high"))
        span = "" if low == high else f" (90% interval {low} to {high})"
        yield "Gain", f"{estimate}{span}, in units of {baseline['unit'] or 'reward'}"


def _totals(result: Result) -> Iterator[tuple[str, str]]:
    if result.outcomes:
        spans = result.outcome_intervals
        totals = [f"{name} {ranged(result.outcomes, spans, name)}" for name in result.outcomes]
        yield "Expect", ", ".join([*totals, "with 90% intervals"] if spans else totals)
    if result.planner != KEPT and (base := result.baseline):
        totals = [f"{name} {figure(total)}" for name, total in (base["outcomes"] or {}).items()]
        yield "Baseline", ": ".join(filter(None, [base["policy"], ", ".join(totals)]))
        yield from gain_facts(base)
    if result.planner:
        yield "Planner", result.planner
    if result.tuned and result.policy.rule:
        yield "Tuned", result.policy.rule.name
    for name, row in ({} if result.baseline else result.findings.get("logged", {})).items():
        change = f"{figure(row['low'])} to {figure(row['high'])}"
        yield (
            "The log",
            f"{name} {figure(row['logged'])}, which the policy changes by {change} (90%)",
        )


def _trade_offs(result: Result) -> Iterator[tuple[str, str]]:
    if result.weights:
        unit, *rest = result.weights
        weights = [f"{unit} {result.weights[unit]['estimate']:g}"] + [
            "{} {} ({} to {})".format(name, *map(figure, result.weights[name].values()))
            for name in rest
        ]
        yield "Weights", ", ".join([*weights, "with 90% intervals"] if rest else weights)
    if shapes := result.reward_model and result.reward_model.shapes:
        yield "Shapes", "; ".join(f"{name}: {shape.text}" for name, shape in shapes.items())
    if result.loss_bound is not None:
        bound = f"at most {result.loss_bound:.1%} of the best policy's gain over random play (95%)"
        yield "Loss", bound if result.loss_bound < 1 else "it may yet be no better than random play"
    if len(raters := result.findings.get("raters") or {}) > 1:
        told = [
            f"{name}: {counted(r['answers'], 'answers')} ({percent(r['reliability'])} reliable)"
            for name, r in sorted(raters.items(), key=lambda rater: rater[1]["reliability"])
        ]
        yield "Raters", f"{len(told):,}, from the least reliable. {listing(told)}"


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
