"""prefrl apply"""

import csv
import io
import itertools
import math
import re
import sys

import click

from prefrl.base.errors import InputError
from prefrl.base.text import printable
from prefrl.cli import options

ADDED = "recommended", "unlike_log"
FORMULA = re.compile(r"[=@]|[+-](?![\d., ]*([eE][+-]?\d+)?%?$)")  # and no signed number


@click.command()
@click.argument("policy")
@click.argument("table")
@options.json_option
def apply(policy: str, table: str, as_json: bool) -> None:
    """Print TABLE with the action that POLICY recommends for each row.

    POLICY is a study, a saved policy or FILE.py:NAME. The column unlike_log says why a row is
    unlike anything in the log that the policy was learned from.
    """
    from prefrl.registry.rules import is_rule, read_rule
    from prefrl.runs.applying import apply_policy
    from prefrl.runs.policy_io import read_policy

    applied = apply_policy(read_rule(policy) if is_rule(policy) else read_policy(policy), table)
    if taken := set(ADDED) & set(applied.header):
        raise InputError(f"{table} already has a column {taken.pop()!r}. Rename or remove it.")
    header = [*applied.header, *ADDED]
    if as_json:
        for index, (cells, action, unlike) in enumerate(applied.rows()):
            values: list[object] = [*cells, action, unlike or None]
            for at, column in applied.numbers.items():
                values[at] = None if math.isnan(column[index]) else float(column[index])
            options.print_json(dict(zip(header, values, strict=True)))
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        writer = csv.writer(sys.stdout, delimiter=";" if applied.sheet.delimiter == ";" else ",")
        rows = ([*cells, action or "", unlike] for cells, action, unlike in applied.rows())
        shown = printable if sys.stdout.isatty() else str
        for row in itertools.chain([header], rows):
            writer.writerow(shown(f"'{cell}" if FORMULA.match(cell) else cell) for cell in row)
    if flagged := sum(map(bool, applied.unlike)):
        options.log.warning(
            f"{flagged:,} of {len(applied.unlike):,} rows are unlike the log, so their "
            "recommendations are guesses. The column unlike_log says why."
        )
