"""Turns a table of transitions into an MDP."""

import itertools
from collections.abc import Iterator

import numpy as np

from prefrl import MDP, Bools, Floats, InputError, Ints, limits
from prefrl.sheets import refuse
from prefrl_envs.files import typos
from prefrl_envs.files.columns import Columns, Source
from prefrl_envs.files.header import TRANSITIONS
from prefrl_envs.files.naming import Naming, labels_of, number
from prefrl_envs.files.starts import read_start


def read_transitions(source: Source, start: object) -> tuple[MDP, Iterator[str]]:
    """The MDP in a file, and warnings. `start`, unless None, overrides the file's own."""
    columns = Columns(source, TRANSITIONS)
    lines, text = columns.lines, {name: columns.text(name) for name in TRANSITIONS.required}
    starts = text["action"] == ""
    # A row with only a state and attributes describes one that has no transitions.
    notes = starts & (text["next_state"] == "") & (text["probability"] == "") & columns.describes()
    starts[starts] = [name.lower() == "start" for name in text["state"][starts].tolist()]
    starts &= ~notes
    moves = ~(starts | notes)
    for name in TRANSITIONS.required:
        columns.require(name, moves if name == "action" else ~notes, TRANSITIONS.listed)
    if not moves.any():
        raise InputError("It has a header, but no transitions.")

    values = columns.numbers("probability", "reward", "step")
    chance, step = values["probability"], values.get("step")
    if "%" in columns.headings[columns.at["probability"]] and np.nanmax(chance) > 1:
        chance = chance / 100
    reward, outcomes = columns.amounts(moves)

    rows: Ints | Bools | slice = slice(None) if moves.all() else moves  # a slice spares a copy
    leads = ~notes if notes.any() else slice(None)
    states, (state, arrival) = number([text["state"][rows], text["next_state"][leads]], slack=1000)
    actions, (action,) = number([text["action"][rows]], slack=100)
    own_start: Floats | int = int(state[0])
    if starts.any():
        own_start = _start(arrival[starts[leads]], chance[starts], lines[starts], states.count)
    arrival, lines = arrival[moves[leads]], lines[moves]
    ends = columns.truths("terminated")[moves]
    attributes, remarks = columns.attributes(states, moves, state, notes), columns.remarks
    del columns, text  # the cells take more room than the table that is built next

    rows, layers, horizon = slice(None), None, None
    if step is not None and not np.isnan(step[moves]).all():
        rows, layers = _spread(step[moves], state * actions.count + action, lines)
        horizon = None if np.isnan(step[moves]).any() else int(layers.max()) + 1
    mdp = MDP.from_columns(
        state[rows],
        action[rows],
        arrival[rows],
        chance[moves][rows],
        None if reward is None else reward[moves][rows],
        ends=ends[rows],
        step=layers,
        start=own_start if start is None else read_start(start, states),
        states=states.count,
        actions=actions.count,
        horizon=horizon,
        labels=labels_of(states, actions),
        lines=lines[rows],
        outcomes={name: column[moves][rows] for name, column in outcomes.items()},
        attributes=attributes,
    )
    onward = (chance[moves] > 0) & ~ends
    doubts = _doubts(mdp, states, actions, (state, action, arrival), lines, onward)
    return mdp, itertools.chain(remarks, doubts)


def _spread(steps: Floats, pairs: Ints, lines: Ints) -> tuple[Ints, Ints]:
    """The row and the layer of each transition. `pairs` numbers each row's state and action.

    A row whose step is NaN serves every step for which its pair has no rows of its own.
    """
    general = np.isnan(steps)
    wrong = ~general & ((steps < 0) | (steps != np.floor(steps)) | (steps >= limits.HORIZON))
    allowed = f"a whole number from 0 to {limits.HORIZON - 1:,}"
    refuse(wrong, lines, lambda row: f"the step {steps[row]:g} is not {allowed}.")
    rows, defaults = np.flatnonzero(~general), np.flatnonzero(general)
    layers = steps[rows].astype(np.int64)
    if not defaults.size:
        late = (steps == steps.min()) & (steps > 0)
        refuse(late, lines, lambda r: f"the earliest step is {steps[r]:g}, but steps count from 0.")
        return rows, layers

    # One more layer serves all later steps. A pair with no general rows keeps its last ones.
    count = int(layers.max()) + 2
    limits.require_at_most(count * len(defaults), limits.TRANSITIONS, "transitions over all steps")
    limits.require_memory(200 * count * len(defaults), "Its rows, repeated for each step,")
    kept = rows[(layers == count - 2) & ~np.isin(pairs[rows], pairs[defaults])]
    copies, at = np.tile(defaults, count), np.repeat(np.arange(count), len(defaults))
    free = ~np.isin(pairs[copies] * count + at, pairs[rows] * count + layers)
    return (
        np.concatenate([rows, kept, copies[free]]),
        np.concatenate([layers, np.full(len(kept), count - 1), at[free]]),
    )


def _start(states: Ints, chances: Floats, lines: Ints, count: int) -> Floats:
    if chances.min() < 0 or abs(chances.sum() - 1) > 0.0101:
        raise InputError(
            f"From line {lines[0]}: the start probabilities must be at least 0 and sum to 1, "
            f"but they sum to {chances.sum():.6g}."
        )
    return np.asarray(np.bincount(states, chances, count), dtype=float)


def _reached(mdp: MDP, state: Ints, arrival: Ints) -> Bools:
    """(S,): the states to which some path of these moves leads from the start."""
    from scipy.sparse import csgraph, csr_array

    graph = csr_array((np.ones(len(state)), (state, arrival)), shape=(mdp.states, mdp.states))
    return np.isfinite(csgraph.dijkstra(graph, indices=np.flatnonzero(mdp.start), min_only=True))


def _doubts(
    mdp: MDP, states: Naming, actions: Naming, moves: tuple[Ints, ...], lines: Ints, onward: Bools
) -> Iterator[str]:
    """What is valid, but probably not meant. An episode can go on after the `onward` moves."""
    state, action, arrival = moves
    leaves, enters = (np.bincount(column, minlength=states.count) for column in (state, arrival))
    terminal, uses = leaves == 0, leaves + enters

    def first(index: int) -> str:
        line = lines[np.argmax((arrival if terminal[index] else state) == index)]
        return f"At line {line}: the state {states.name(index)!r}"

    for index, meant in typos.lookalikes(states, terminal | ((enters + mdp.start) == 0), uses):
        found = "has no rows, so it is terminal" if terminal[index] else "is never entered"
        yield f"{first(index)} {found}. Is it a typo of {meant!r}?"
    for index in typos.strays(states, terminal, uses):
        yield (
            f"{first(index)} has no rows, so it is terminal. It does not fit among the numbers of "
            "the others. Is it a typo?"
        )
    if (lost := np.flatnonzero(~terminal & ~_reached(mdp, state[onward], arrival[onward]))).size:
        begins = states.name(int(mdp.start.argmax()))
        others = f", nor can {lost.size - 1:,} more" if lost.size > 1 else ""
        yield (
            f"{first(int(lost[0]))} cannot be reached from the start, {begins!r}{others}. Check "
            "its spelling, or give another start."
        )
    offered = mdp.allowed.sum(axis=0)
    for index, meant in typos.lookalikes(actions, offered == 1, offered):
        found = f"At line {lines[np.argmax(action == index)]}: the action {actions.name(index)!r}"
        yield f"{found} belongs to one state only. Is it a typo of {meant!r}?"
    for naming, what in (states, "states"), (actions, "actions"):
        if naming.renumbered:
            yield (
                f"The numbers of the {what} are too far apart to be indices, so they count as "
                f"names, in rising order: {naming.name(0)!r} has the index 0."
            )
