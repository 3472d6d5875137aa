"""Turns a table of transitions into an MDP."""

import itertools
import logging
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from prefrl import MDP, Bools, Floats, InputError, Ints, Labels
from prefrl.sheets import Sheet, read_bytes, read_sheet
from prefrl_envs.files import header, typos
from prefrl_envs.files.naming import Naming, number
from prefrl_envs.files.starts import read_start
from prefrl_envs.files.steps import spread

log = logging.getLogger("prefrl")
MOST_WARNINGS = 10
TRUTHS = {"true": True, "yes": True, "1": True, "1.0": True, "x": True}
TRUTHS |= {"false": False, "no": False, "0": False, "0.0": False, "": False}


@attrs.frozen(eq=False)
class Table:
    """A file's transitions, with an entry of each array per row, and its own start."""

    states: Naming
    actions: Naming
    lines: Ints
    state: Ints
    action: Ints
    arrival: Ints
    probability: Floats
    reward: Floats | None
    step: Floats | None
    ends: Bools
    start: Floats | int
    remarks: list[str]


def read_transitions(path: str, start: object) -> MDP:
    """The MDP in a file. `start`, unless None, overrides the file's own."""
    table = _parse(_sheet(path))
    states, actions = table.states, table.actions
    rows: Ints | slice = slice(None)
    layers = horizon = None
    if table.step is not None:
        rows, layers = spread(table.step, table.state * actions.count + table.action, table.lines)
        horizon = None if np.isnan(table.step).any() else int(layers.max()) + 1
    mdp = MDP.from_columns(
        table.state[rows],
        table.action[rows],
        table.arrival[rows],
        table.probability[rows],
        None if table.reward is None else table.reward[rows],
        ends=table.ends[rows],
        step=layers,
        start=table.start if start is None else read_start(start, states),
        states=states.count,
        actions=actions.count,
        horizon=horizon,
        labels=Labels(
            map(states.name, range(states.count)) if states.first else states.names,
            actions.names,
            first_action=actions.first,
            state_starts=(states.first,) if states.first else (),
        ),
        lines=table.lines[rows],
    )
    for warning in itertools.islice(_doubts(table, mdp), MOST_WARNINGS):
        log.warning("%s: %s", path, warning)
    return mdp


def _sheet(path: str) -> Sheet:
    try:
        return read_sheet(read_bytes(path), header.is_header, header.EXPECTED)
    except InputError:  # it will fail again, but can say more about a header that is nearly right
        return read_sheet(read_bytes(path), header.resembles_header, header.EXPECTED)


def _parse(sheet: Sheet) -> Table:
    headings = sheet.cells[0].tolist()
    columns = header.find_columns(headings, sheet.lines[0])
    remarks = list(header.doubts(headings, columns))
    sheet = _body(sheet, columns)
    lines, text = sheet.lines, {name: sheet.cells[:, at] for name, at in columns.items()}

    starts = text["action"] == ""
    starts[starts] = [name.lower() == "start" for name in text["state"][starts].tolist()]
    moves = ~starts
    for name in header.REQUIRED:
        needed = moves if name == "action" else True
        for row in np.flatnonzero((text[name] == "") & needed)[:1]:
            raise InputError(
                f"At line {lines[row]}: the {name} is missing. Every row needs its own state, "
                f"action, next_state and probability, parted by {sheet.delimiter!r}. "
                "Remove totals, and begin notes with '# '."
            )
    if not moves.any():
        raise InputError("It has a header, but no transitions.")

    names = [name for name in ("probability", "reward", "step") if name in columns]
    values = dict(zip(names, sheet.numbers([columns[n] for n in names], names).T, strict=True))
    chance = values.pop("probability")
    if "%" in headings[columns["probability"]] and chance.max() > 1:
        chance = chance / np.where(np.strings.endswith(text["probability"], "%"), 1, 100)
    stated = {name: column[moves] for name, column in values.items()}
    stated = {name: column for name, column in stated.items() if not np.isnan(column).all()}
    reward = stated.get("reward")
    if reward is not None and (blank := lines[moves][np.isnan(reward)]).size:
        remarks.append(
            f"Empty rewards count as 0. The first of {blank.size} is at line {blank[0]}."
        )

    rows = moves if starts.any() else slice(None)  # a slice spares a copy
    states, (state, arrival) = number([text["state"][rows], text["next_state"]], slack=1000)
    actions, (action,) = number([text["action"][rows]], slack=100)
    start: Floats | int = int(state[0])
    if starts.any():
        start = _start(arrival[starts], chance[starts], lines[starts], states.count)
    ends = _truths(text["terminated"], lines) if "terminated" in text else np.zeros_like(moves)
    return Table(
        states,
        actions,
        lines[moves],
        state,
        action,
        arrival[moves],
        chance[moves],
        None if reward is None else np.nan_to_num(reward) + 0.0,  # so that -0 is 0
        stated.get("step"),
        ends[moves],
        start,
        remarks,
    )


def _body(sheet: Sheet, columns: dict[str, int]) -> Sheet:
    """Without the header, its repeats in joined files, and rows that hold only a side note."""
    required = [sheet.cells[:, columns[name]] for name in header.REQUIRED]
    keep = np.any([column != column[0] for column in required], axis=0)
    keep &= np.any([sheet.cells[:, at] != "" for at in columns.values()], axis=0)
    rows = slice(1, None) if keep[1:].all() else keep  # a slice spares a copy
    return attrs.evolve(sheet, cells=sheet.cells[rows], lines=sheet.lines[rows])


def _start(states: Ints, chances: Floats, lines: Ints, count: int) -> Floats:
    if chances.min() < 0 or abs(chances.sum() - 1) > 0.0101:
        raise InputError(
            f"From line {lines[0]}: the start probabilities must be at least 0 and sum to 1, "
            f"but they sum to {chances.sum():.6g}."
        )
    return np.asarray(np.bincount(states, chances, count), dtype=float)


def _truths(column: NDArray[Any], lines: Ints) -> Bools:
    truths = [TRUTHS.get(cell.lower()) for cell in column.tolist()]
    if None in truths:
        row = truths.index(None)
        raise InputError(
            f"At line {lines[row]}: terminated must be true or false, not {column[row][:60]!r}."
        )
    return np.array(truths, dtype=bool)


def _reached(table: Table, mdp: MDP) -> Bools:
    """(S,): the states to which some path leads from the start."""
    from scipy.sparse import csgraph, csr_array

    moves, starts = (table.probability > 0) & ~table.ends, np.flatnonzero(mdp.start)
    sources = np.append(table.state[moves], np.full(len(starts), mdp.states))
    targets = np.append(table.arrival[moves], starts)
    graph = csr_array((np.ones(len(sources)), (sources, targets)), shape=(mdp.states + 1,) * 2)
    found = csgraph.breadth_first_order(graph, mdp.states, return_predecessors=False)
    return np.isin(np.arange(mdp.states), found)


def _doubts(table: Table, mdp: MDP) -> Iterator[str]:
    """What is valid, but probably not meant."""
    yield from table.remarks
    states, actions = table.states, table.actions
    leaves, enters = (np.bincount(c, minlength=states.count) for c in (table.state, table.arrival))
    terminal, uses = leaves == 0, leaves + enters

    def first(column: Ints, naming: Naming, index: int, what: str) -> str:
        line = table.lines[np.argmax(column == index)]
        return f"At line {line}: the {what} {naming.name(index)!r}"

    for index, meant in typos.lookalikes(states, terminal | ((enters + mdp.start) == 0), uses):
        if terminal[index]:
            found = f"{first(table.arrival, states, index, 'state')} has no rows, so it is terminal"
        else:
            found = f"{first(table.state, states, index, 'state')} is never entered"
        yield f"{found}. Is it a typo of {meant!r}?"
    for index, name in enumerate(states.names):
        if name.startswith("# ") and terminal[index]:
            found = first(table.arrival, states, index, "state")
            yield f"{found} is terminal, since rows that begin with '# ' are comments. Rename it."
    for index in typos.strays(states, terminal, uses):
        yield (
            f"{first(table.arrival, states, index, 'state')} has no rows, so it is terminal. "
            "It does not fit among the numbers of the others. Is it a typo?"
        )
    if (lost := np.flatnonzero(~terminal & ~_reached(table, mdp))).size:
        begins = states.name(int(mdp.start.argmax()))
        others = f", nor can {lost.size - 1:,} more" if lost.size > 1 else ""
        yield (
            f"{first(table.state, states, int(lost[0]), 'state')} cannot be reached from the "
            f"start, {begins!r}{others}. Check its spelling, or give another start."
        )
    offered = mdp.allowed.sum(axis=0)
    for index, meant in typos.lookalikes(actions, offered == 1, offered):
        found = first(table.action, actions, index, "action")
        yield f"{found} belongs to one state only. Is it a typo of {meant!r}?"
    for naming, what in (states, "states"), (actions, "actions"):
        if naming.renumbered:
            yield (
                f"The numbers of the {what} are too far apart to be indices, so they count as "
                f"names, in rising order: {naming.name(0)!r} has the index 0."
            )
