"""prefrl duel"""

import collections
from pathlib import Path
from typing import Any

import click

from prefrl.cli import options
from prefrl.cli.compose import run_seeds
from prefrl.cli.options import Count
from prefrl.views.blocks import Facts


@click.command()
@click.argument("policy")
@click.argument("baseline")
@click.option("--env", metavar="SPEC", required=True, help="Environment.")
@click.option("--oracle", metavar="SPEC", help="Who judges [zero-one].")
@options.terms_options
@click.option("--delta", type=float, default=0.05, help="The chance of a wrong winner [0.05].")
@click.option("--queries", type=Count(), help="Ask at most this many questions.")
@options.rater_option
@options.seeds_options
@options.json_option
@options.plugin_options
def duel(
    policy: str,
    baseline: str,
    delta: float,
    seed: int,
    seeds: int,
    jobs: int | None,
    out: Path | None,
    as_json: bool,
    **mix: Any,
) -> None:
    """Test, blind, whether a policy beats a baseline.

    Each is a study, a saved policy, FILE.py:FUNCTION, or a table with the columns state and action.
    """
    from prefrl.runs.composition import assemble
    from prefrl.runs.duels import duellist
    from prefrl.runs.policy_io import own_terms
    from prefrl.sweeps.experiment import seed_range
    from prefrl.views.verdict import verdict_of

    mix["horizon"], mix["discount"] = own_terms(policy, mix["horizon"], mix["discount"])
    composition = assemble(duellist(policy, baseline, delta), **mix)
    verdicts, queries, notes = collections.Counter[str](), 0, dict[str, None]()
    for result in run_seeds(composition, seed_range(seed, seeds), jobs, out):
        if found := verdict_of(result, (policy, baseline)):
            verdicts[f"{found.kind}: {found.headline}"] += 1
        queries += result.queries
        notes = notes or dict.fromkeys(result.notes)
        if as_json:
            options.print_json(result.to_dict())
    if not as_json:
        lines = [("First", policy), ("Second", baseline)]
        for verdict, count in verdicts.most_common():
            share = f" ({count:,} of {seeds:,} seeds)" if seeds > 1 else ""
            lines.append(("Verdict", verdict + share))
        lines.append(
            ("Answers", f"{queries / seeds:,.1f} on average" if seeds > 1 else f"{queries:,}")
        )
        options.show(Facts([*lines, *(("Note", note) for note in notes if seeds == 1)]))
