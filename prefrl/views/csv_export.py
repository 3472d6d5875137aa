"""Tables as CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from typing import TextIO

import numpy as np

from prefrl.base.text import printable
from prefrl.data.declarations import Status
from prefrl.models.result import Result


def write_csv(rows: Iterable[Mapping[str, object]], file: TextIO, terminal: bool = False) -> None:
    """Write rows that share their keys. Text that could start a formula gets an apostrophe.

    For a `terminal`, control characters are spelled out as well.
    """
    writer = csv.writer(file, lineterminator="\r\n")
    for index, row in enumerate(rows):
        if index == 0:
            writer.writerow(map(_cell, row))
        cells = map(_cell, row.values())
        writer.writerow(printable(c) if terminal and isinstance(c, str) else c for c in cells)


def _cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return f"'{value}" if isinstance(value, str) and value.startswith(("\t", "\r")) else value


def policy_rows(result: Result) -> Iterator[dict[str, object]]:
    """A row for each step and state that has an action, in the problem's own names.

    `decision` is false where the state cannot occur at that step, or has only one action.
    """
    labels, status, confidence = result.policy.labels, result.status, result.confidence
    for step, state in np.argwhere(result.policy.table >= 0).tolist():
        decision = bool(result.policy.decisions[step, state])
        sure = float(confidence[step, state]) if decision and confidence is not None else None
        yield {
            "step": step,
            "state": labels.state(state),
            "action": labels.action(int(result.policy.table[step, state])),
            "status": None if status is None else Status(status[step, state]).name.lower(),
            "confidence": sure,
            "decision": decision,
        }
