"""prefrl fit"""

from pathlib import Path
from typing import Any

import click

from prefrl.cli import options

MOST_RATERS = 12


@click.command()
@click.argument("file")
@click.option("--env", metavar="SPEC", help="The problem, if the answers lack its outcomes.")
@click.option("--link", metavar="NAME", default="bt", help="The oracle whose link to fit [bt].")
@click.option("--horizon", type=options.Count(), help="For the policy on the page.")
@click.option("--discount", type=float, metavar="G", help="For a continuing problem.")
@options.baseline_option
@click.option("--out", type=click.Path(path_type=Path), metavar="FOLDER", help="Write a page.")
@options.json_option
@options.plugin_options
def fit(file: str, as_json: bool, **given: Any) -> None:
    """Fit weights to comparisons that you already have.

    FILE is a study, its exported answers, or a table of items or of totals.
    """
    from prefrl.api import fitting
    from prefrl.cli.terminal import facts, number, show, table

    found = fitting.fit(file, **given)
    if given["out"] is not None:
        options.say(f"Wrote {given['out'] / 'index.html'}")
    if as_json:
        options.print_json(found.to_dict())
        return
    weights = list(found.weights.items())
    if found.draws is None:
        weights.sort(key=lambda item: -item[1]["estimate"])
    rows = [(name, *(number(float(f"{v:.3g}")) for v in w.values())) for name, w in weights]
    show(table(("item" if found.draws is None else "outcome", "weight", "90% from", "to"), rows))
    show()
    show(facts([*found.checks(), *(("Note", note) for note in found.notes)]))
    raters = sorted(found.raters.items(), key=lambda item: -item[1]["answers"])
    if len(raters) > 1:
        rows = [
            (name, f"{r['answers']:,}", "" if r["agreement"] is None else f"{r['agreement']:.0%}")
            for name, r in raters[:MOST_RATERS]
        ]
        show()
        show(table(("rater", "answers", "agrees with the rest"), rows))
        if len(raters) > MOST_RATERS:
            show(
                f"... and {len(raters) - MOST_RATERS:,} more. For all of them use --json or --out."
            )
