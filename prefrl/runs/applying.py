"""A policy at work on rows of readings: those of today's export, or those of a log."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from prefrl.base.arrays import Floats
from prefrl.base.errors import InputError
from prefrl.base.text import heading_key, loosely
from prefrl.base.warnings import warn
from prefrl.data.bins import MISSING, Bins
from prefrl.models.policy import Policy
from prefrl.models.rule import Rule
from prefrl.problems.base import Problem
from prefrl.sheets import Sheet, codes, column_named, read_bytes, read_sheet, refuse, source_of

SAMPLE = 40  # of a bin's rows, that a rule is shown
UNFAITHFUL = 0.05  # the share of a rule's actions from which its bins' actions are a poor likeness


def on_bins(rule: Rule, problem: Problem, name: str) -> Policy:
    """What a rule of the readings does most often in each bin of a raw log."""
    mdp, bins, encode = problem.mdp, problem.labels.bins, problem.action_space.encode
    assert mdp is not None and mdp.log is not None and bins is not None
    readings, shares = np.asarray(mdp.log.readings), np.zeros(mdp.allowed.shape)
    for state in np.flatnonzero(mdp.allowed.any(axis=1)):
        rows = np.flatnonzero(mdp.log.states == state)
        shown = readings[rows[:: len(rows) // SAMPLE + 1]]
        taken = [rule.act(bins.decode(row), 0, encode) for row in shown]
        shares[state] = np.bincount(taken, minlength=mdp.actions) * len(rows) / len(taken)
    if (lost := 1 - shares.max(axis=1).sum() / shares.sum()) > UNFAITHFUL:
        warn(
            f"{name} is judged by its commonest action in each of the log's states, which is not "
            f"its own in {lost:.0%} of the rows."
        )
    table = shares.argmax(axis=1)[None]
    return Policy(table, problem.labels, table >= 0)


class Applied(NamedTuple):
    """The `sheet` without its `header`, and what is added to each row.

    `numbers` has the values of the columns that the policy reads as numbers.
    """

    header: list[str]
    sheet: Sheet
    numbers: dict[int, Floats]
    recommended: list[Any]
    unlike: list[str]

    def rows(self) -> Iterator[tuple[list[str], Any, str]]:
        """Each row's cells, its action, and how it is unlike the log."""
        cells = (row.tolist() for row in self.sheet.cells)
        return zip(cells, self.recommended, self.unlike, strict=True)


def apply_policy(policy: Policy | Rule, table: str | os.PathLike[str]) -> Applied:
    """A raw log's policy reads its observations, a rule any column, and a table's its `state`."""
    if isinstance(policy, Policy) and policy.network is not None:
        raise InputError("This policy is for a simulator's observations. Call it from Python.")
    bins = policy.labels.bins if isinstance(policy, Policy) else None
    needed = [bins.readings[at].name for at in bins.tested] if bins else []
    needed = ["state"] if isinstance(policy, Policy) and not bins else needed
    path, options = source_of(table)
    try:
        sheet = _sheet(read_bytes(path), needed, options)
        header = sheet.cells[0].tolist()
        sheet = attrs.evolve(sheet, cells=sheet.cells[1:], lines=sheet.lines[1:])
        for name in needed:
            column_named(header, name, "observation")
        if isinstance(policy, Rule):
            return _by_rule(policy, header, sheet)
        return _by_bins(policy, bins, header, sheet) if bins else _by_state(policy, header, sheet)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _sheet(content: bytes, needed: list[str], options: dict[str, str]) -> Sheet:
    def read(begins: Callable[[list[str]], bool]) -> Sheet:
        return read_sheet(
            content, begins, f"a header with {', '.join(needed) or 'columns'}", **options
        )

    keys = set(map(heading_key, needed))
    try:
        return read(lambda row: keys <= set(map(heading_key, row)) and (bool(keys) or len(row) > 1))
    except InputError:  # a column is lacking, and the header is wanted for the message
        return read(lambda row: len(row) > 1)


def _numbers(sheet: Sheet, header: list[str], columns: list[int]) -> dict[int, Floats]:
    """A cell without a digit is a missing reading."""
    texts = codes([sheet.cells[:, at] for at in columns])[0]
    missing = [text for text in texts if not any(map(str.isdigit, text))]
    values = sheet.numbers(columns, [header[at] for at in columns], missing)
    return dict(zip(columns, values.T, strict=True))


def _by_bins(policy: Policy, bins: Bins, header: list[str], sheet: Sheet) -> Applied:
    keys, rows = (
        set(map(heading_key, header)),
        np.full((len(sheet.lines), len(bins.readings)), np.nan),
    )
    places = {
        at: column_named(header, reading.name, "observation")
        for at, reading in enumerate(bins.readings)
        if heading_key(reading.name) in keys
    }
    numbers = _numbers(
        sheet, header, [c for at, c in places.items() if not bins.readings[at].names]
    )
    for at, column in places.items():
        if column in numbers:
            rows[:, at] = numbers[column]
        else:
            written, (indices,) = codes([sheet.cells[:, column]])
            rows[:, at] = np.array([bins.readings[at].encode(text) for text in written])[indices]
    reasons: list[list[str]] = [[] for _ in rows]
    for row, reason in bins.novelties(rows):
        reasons[row].append(reason)
    actions = [
        policy.labels.action(action) for action in policy.table[0, bins.states(rows)].tolist()
    ]
    return Applied(header, sheet, numbers, actions, ["; ".join(found) for found in reasons])


def _by_state(policy: Policy, header: list[str], sheet: Sheet) -> Applied:
    keys, labels, table = list(map(heading_key, header)), policy.labels, policy.table
    numbers = _numbers(
        sheet, header, [keys.index("step")] if "step" in keys and len(table) > 1 else []
    )
    steps = np.nan_to_num(next(iter(numbers.values()), np.zeros(len(sheet.lines))))
    refuse(steps < 0, sheet.lines, lambda _: "steps count from 0.")
    known = {labels.state(state): state for state in range(table.shape[1])}
    known = {loosely(name): state for name, state in known.items()} | known
    states = [known.get(s, known.get(loosely(s), -1)) for s in sheet.cells[:, keys.index("state")]]
    chosen = table[np.minimum(steps, len(table) - 1).astype(int), states]
    chosen = np.where(np.less(states, 0), -1, chosen).tolist()
    actions = [None if action < 0 else labels.action(action) for action in chosen]
    unlike = ["" if action >= 0 else "the state has no known action" for action in chosen]
    return Applied(header, sheet, numbers, actions, unlike)


def _by_rule(rule: Rule, header: list[str], sheet: Sheet) -> Applied:
    numbers: dict[int, Floats] = {}
    for at in range(len(header)):
        filled = [cell for cell in sheet.cells[:, at].tolist() if cell.lower() not in MISSING]
        if all(cell.lstrip("+-.,")[:1].isdigit() for cell in filled):
            with contextlib.suppress(InputError):  # such as dates
                numbers |= _numbers(sheet, header, [at])
    columns = [numbers.get(at, sheet.cells[:, at]).tolist() for at in range(len(header))]
    actions = [
        rule.act(dict(zip(header, row, strict=True)), 0, str) for row in zip(*columns, strict=True)
    ]
    return Applied(header, sheet, numbers, actions, [""] * len(actions))
