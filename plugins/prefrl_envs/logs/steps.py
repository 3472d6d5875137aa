"""Turns a table with a row for each recorded step into a `Dataset`."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from prefrl import MDP, Bools, Dataset, Floats, InputError, Ints
from prefrl.planners import estimate_table
from prefrl.sheets import refuse
from prefrl_envs.files import typos
from prefrl_envs.files.columns import Columns
from prefrl_envs.files.header import STEPS
from prefrl_envs.files.naming import Naming, labels_of, number
from prefrl_envs.logs.doubts import doubts
from prefrl_envs.logs.rows import (
    LogSource,
    arrange,
    merge_twins,
    named_totals,
    open_log,
    refuse_totals,
)

END = "(end)"  # `estimate_table` takes it for a next state that the log does not have
MANY = 30  # states with fractions that suggest a sensor, and the records that each would need


@attrs.frozen(eq=False)
class Rows:
    """The rows of each episode together and in order. A missing action or arrival is -1."""

    index: Ints  # in the table
    lines: Ints
    unit: Ints
    last: Bools
    state: Ints
    action: Ints
    arrival: Ints
    ends: Bools


def read_steps(source: LogSource) -> tuple[MDP, Iterator[str]]:
    """The problem that a log suggests, and warnings."""
    columns = open_log(source)
    acts = columns.text("action") != ""
    notes = ~acts & (columns.text("episode") == "") & columns.describes()
    for name in sorted({"episode", "state"} & columns.at.keys()):
        columns.require(name, ~notes, STEPS.listed)
    if not acts.any():
        raise InputError("It has a header, but no steps.")
    clock = columns.numbers("reward", "step").get("step")
    states, actions, rows = _rows(columns, source, acts, ~notes, clock)
    reward, outcomes = columns.amounts(acts)
    _refuse_totals(rows, states, [*outcomes.values(), *([] if reward is None else [reward])])
    _doubt_sensor(columns, rows, states)
    arrival = _arrivals(rows, states, None if clock is None else clock[rows.index])
    unrecorded = states.count
    if (arrival[rows.action >= 0] < 0).any():
        names = [*map(states.name, range(states.count)), END]
        states = attrs.evolve(states, count=len(names), names=names)

    attributes = columns.attributes(states, rows.index, rows.state, notes)
    log = _log(rows, np.where(arrival < 0, unrecorded, arrival), reward, list(outcomes.values()))
    if "terminated" not in columns.at:
        log = attrs.evolve(log, terminated=_evident_ends(log, actions.count, unrecorded))
    labels = labels_of(states, actions).meaning(outcomes, attributes)
    mdp = estimate_table(log, states.count, actions.count, labels)
    return mdp, itertools.chain(
        _doubts(columns, rows, log, states, actions), doubts(mdp, unrecorded)
    )


def _rows(
    columns: Columns, source: LogSource, acts: Bools, kept: Bools, clock: Floats | None
) -> tuple[Naming, Naming, Rows]:
    index, unit, last, ends, _ = arrange(columns, source, kept, clock)
    # Names are numbered as they first appear, so dated rows may come in any order.
    order = index if columns.at.keys() & {"time", "clock"} else np.flatnonzero(kept)

    def cells(column: str, rows: Bools) -> NDArray[Any]:
        return columns.text(column)[order[rows[order]]]

    def spread(values: Ints, rows: Bools) -> Ints:
        every = np.full(len(rows), -1)
        every[order[rows[order]]] = values
        return every

    merge_twins(columns, "state", "next_state")
    merge_twins(columns, "action")
    leads = (columns.text("next_state") != "") & acts
    states, (state, arrival) = number([cells("state", kept), cells("next_state", leads)], 1000)
    actions, (action,) = number([cells("action", acts)], slack=100)
    rows = Rows(
        index,
        columns.lines[index],
        unit,
        last,
        spread(state, kept)[index],
        spread(action, acts)[index],
        spread(arrival, leads)[index],
        ends,
    )
    return states, actions, rows


def _refuse_totals(rows: Rows, states: Naming, amounts: list[Floats]) -> None:
    """An episode's last row is a total if it says so, or if all without an action sum theirs up."""
    last = np.flatnonzero(rows.last)
    totals = named_totals(np.array([states.name(state) for state in rows.state[last].tolist()]))
    idle, starts = rows.action[last] < 0, np.append(0, last[:-1] + 1)
    for amount in (column[rows.index] for column in amounts):
        sums = np.isclose(np.add.reduceat(amount, starts), 2 * amount[last])
        if sums[idle].all():
            totals |= idle & (amount[last] != 0) & (last - starts > 1)
    refuse_totals(rows.lines[last], totals)


def _doubt_sensor(columns: Columns, rows: Rows, states: Naming) -> None:
    if sum(bool(re.fullmatch(r"-?\d*[.,]\d+", name)) for name in states.names) > MANY:
        advice = (
            f"Its {states.count:,} states look like readings of a sensor. To have states learned "
            f"from those, give observations=[{columns.headings[columns.at['state']]}]."
        )
        if len(rows.state) < MANY * states.count:
            raise InputError(advice)
        columns.remarks.append(advice)


def _arrivals(rows: Rows, states: Naming, clock: Floats | None) -> Ints:
    """Each row's next state, or -1. It refuses episodes whose rows do not follow on."""
    following, lines = np.where(rows.last, -1, np.roll(rows.state, -1)), rows.lines
    alone = rows.last & np.roll(rows.last, 1)
    refuse(
        (rows.action < 0) & (alone | ~rows.last),
        lines,
        lambda _: (
            "the action is missing. Only the row after an episode's last step may go "
            "without, to give its final state."
        ),
    )
    refuse(
        rows.ends & ~rows.last & (np.roll(rows.action, -1) >= 0),
        lines,
        lambda row: (
            f"the episode is terminated, but it goes on at line {lines[row + 1]}. Give "
            "each episode a name of its own, and keep its rows in order."
        ),
    )
    if clock is not None and not rows.last.all():
        gaps = np.diff(clock, append=0)
        skips = (gaps > 1) & (rows.arrival < 0) & (np.median(gaps[~rows.last]) == 1)
        refuse(
            ~rows.last & (skips | (gaps == 0)),
            np.roll(lines, -1),
            lambda row: (
                f"step {clock[row + 1]:g} follows step {clock[row]:g} of the same episode, "
                f"at line {lines[row]}. Each step needs exactly one row."
            ),
        )
    refuse(
        ~rows.last & (rows.arrival >= 0) & (rows.arrival != following),
        lines,
        lambda row: (
            f"the next_state is {states.name(rows.arrival[row])!r}, but the episode goes "
            f"on at line {lines[row + 1]} in {states.name(following[row])!r}. If rows are out of "
            "order, add a column step. If some are missing, begin another episode there."
        ),
    )
    return np.where(rows.arrival < 0, following, rows.arrival)


def _log(rows: Rows, arrival: Ints, reward: Floats | None, outcomes: list[Floats]) -> Dataset:
    """A row with no action is part of the step before it."""
    steps = np.flatnonzero(rows.action >= 0)

    def merged(values: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(values, steps)

    offsets = np.append(0, np.flatnonzero(merged(rows.last)) + 1)
    units = rows.unit[steps[offsets[:-1]]]
    return Dataset(
        offsets,
        rows.state[steps],
        rows.action[steps],
        arrival[steps],
        merged(rows.ends)[offsets[1:] - 1] > 0,
        None if reward is None else merged(reward[rows.index]),
        merged(np.column_stack(outcomes)[rows.index]) if outcomes else None,
        units=units if len(np.unique(units)) not in (1, len(units)) else None,
    )


def _evident_ends(log: Dataset, actions: int, unrecorded: int) -> Bools:
    """The episodes that stop where none goes on, and where some stop sooner than the longest."""
    last, lengths = log.offsets[1:] - 1, np.diff(log.offsets)
    pairs = -1 - (log.states * actions + log.actions)  # apart from the states' numbers
    stops = np.where(log.next_states[last] == unrecorded, pairs[last], log.next_states[last])
    final = ~np.isin(stops, log.states) & ~np.isin(stops, np.delete(pairs, last))
    return np.isin(stops, stops[final & (lengths < lengths.max())])


def _doubts(
    columns: Columns, rows: Rows, log: Dataset, states: Naming, actions: Naming
) -> Iterator[str]:
    yield from columns.remarks
    lengths = np.diff(log.offsets)
    short = np.count_nonzero(~log.terminated & (lengths < lengths.max()))
    if short and not columns.at.keys() & {"terminated", "truncated"}:
        yield (
            f"{short:,} of its {len(log):,} episodes stop early, at a point from which others go "
            "on, so they count as cut off. If they ended by themselves, add a column terminated."
        )
    for naming, column, what in (states, rows.state, "state"), (actions, rows.action, "action"):
        uses = np.bincount(column[column >= 0], minlength=naming.count)
        for index, meant in typos.lookalikes(naming, uses == 1, uses):
            yield (
                f"At line {rows.lines[np.argmax(column == index)]}: the {what} "
                f"{naming.name(index)!r} occurs only once. Is it a typo of {meant!r}?"
            )
