"""prefrl evaluate"""

from typing import Any

import click

from prefrl.cli import options
from prefrl.views.blocks import Facts, Table, number


@click.command()
@click.argument("policy")
@click.option("--env", metavar="SPEC", required=True, help="Environment.")
@options.baseline_option
@options.terms_options
@click.option("--seed", type=options.Count(), default=0, help="For values that are sampled [0].")
@options.json_option
@options.plugin_options
def evaluate(policy: str, env: str, baseline: str | None, as_json: bool, **terms: Any) -> None:
    """Work out what a policy earns, beside a baseline.

    POLICY is a study, a saved policy, FILE.py:FUNCTION, or a table with the columns state, action
    and perhaps step.
    """
    from prefrl.api.evaluation import evaluations
    from prefrl.views.result import gain_facts, ranged

    found = evaluations(policy, baseline, env, **terms)
    first = found[0]
    if as_json:
        for one in found:
            options.print_json(one.to_dict())
        return
    steps = f"discount {first.discount:g}" if first.discount else f"horizon {first.horizon}"
    lines = [("Problem", f"{first.env}; reward {first.reward or 'none'}; {steps}")]
    if first.optimal_value is not None:
        lines.append(("Optimum", number(first.optimal_value)))
    lines += [*gain_facts(first.baseline), *(("Note", note) for note in first.notes)]
    rows = [
        [name, *(ranged(e.outcomes, e.outcome_intervals, name, number) for e in found)]
        for name in first.outcomes or ()
    ]
    if first.reward is not None:
        rows.append(["value", *(number(e.value) for e in found)])
    if first.value_interval:
        rows.append(
            ["95% interval", *(" to ".join(map(number, e.value_interval or ())) for e in found)]
        )
    nothing = "The problem has neither rewards nor outcomes, so there is nothing to measure."
    header = [
        "expected (90% interval)" if first.outcome_intervals else "expected",
        *(e.policy for e in found),
    ]
    options.show(Facts(lines), Table(header, rows) if rows else nothing)
