"""prefrl fit"""

from pathlib import Path
from typing import Any

import click

import prefrl
from prefrl.cli import options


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

    FILE is a study, its exported answers, or a table of items, of totals or of options. Columns
    can be picked as in 'FILE,question=NAME,rater=NAME,outcomes=[A,B]'.
    """
    from prefrl.views.fit import fit_view

    found = prefrl.fit(file, **given)
    if given["out"] is not None:
        options.say(f"Wrote {given['out'] / 'index.html'}")
    if as_json:
        options.print_json(found.to_dict())
    else:
        options.show(*fit_view(found))
