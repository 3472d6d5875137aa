"""The families of effects that a reward on a table may have."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from prefrl import Bools, Floats, Ints, Labels
from prefrl.toolkit import Features
from prefrl_active.prior import Family

BENDS = 1.5, 0.75, 0.375  # the sizes of a trend's slope and of its two bends
RARE = 0.2  # an arrival is rare if no step makes it more likely than this
PRIZE_SIZE = 3  # chance × size, so that after single episodes a gamble may still go either way
RAREST = 1e-3  # and one that is rarer than this would never show in a question
PRIZES = 5  # a step that can lead to more states than this is a spread, and no gamble
LEVELS = 12  # an attribute with more numbers than this is cut into so many bands


def table_families(features: Features, steps: int, continuing: bool) -> list[Family]:
    """In units in which the return of a side of so many `steps` is of the order of 1."""
    (layers, states, actions), labels = features.columns.shape, features.labels
    cells, arrivals, endings, cutoffs = (
        np.arange(features.size)[features.blocks[kind]]
        for kind in ("cells", "arrivals", "endings", "cutoffs")
    )
    places, state, action = np.arange(states), cells // actions % states, cells % actions
    step = 1 / math.sqrt(np.sum(features.discount ** np.arange(steps)))

    def each(rows: Ints, kinds: Ints, size: float = step) -> csr_array:
        """An effect for each kind."""
        shape = features.size, int(kinds.max()) + 1
        return csr_array((np.full(len(rows), size), (rows, kinds)), shape)

    def a_state(index: int) -> str:
        return f"the state {labels.state(index)!r}"

    def an_action(index: int) -> str:
        return f"the action {labels.action(index)!r}"

    def a_pair(index: int) -> str:
        return f"{an_action(index % actions)} in {a_state(index // actions)}"

    doing, being, both = (
        each(cells, action),
        each(cells, state),
        each(cells, cells % (states * actions)),
    )
    arriving, ending = each(arrivals, places), each(endings, places, 2.0)
    families = [
        Family("time", each(cells, 0 * cells), 0.6, describe=lambda _: "the passing of time"),
        Family("actions", doing, 0.5, 0.5, describe=an_action),
        Family("states", being, 0.5, 0.5, describe=a_state),
        Family("actions in states", both, 0.6, 1, describe=a_pair),
        Family("states", arriving, 0.5, 0.5, describe=a_state),
        Family("endings", ending, 0.6, 1, describe=a_state),
        Family("actions", doing @ csr_array(_trend(np.arange(actions))), 0.4),
        Family("states", being @ csr_array(_trend(places)), 0.4),
        Family("states", arriving @ csr_array(_trend(places)), 0.4),
    ]
    if not continuing:
        families.append(Family("endings", each(cutoffs, places, 1.0), 0.15))
    if layers > 1:
        families.append(Family("actions in states", each(cells, cells), 0.3, 0.5))
    for traits, describe in _traits(labels):
        paired = csr_array(both @ sparse.kron(traits, sparse.eye_array(actions)))
        families += [
            Family("attributes", being @ traits, 0.5, 0.5, describe=describe),
            Family("attributes", arriving @ traits, 0.5, 0.5, describe=describe),
            Family("attributes", ending @ traits, 0.3, 0.25, describe=describe),
            Family("attributes", paired, 0.4, 0.25),
        ]
    return families


def rare_arrivals(features: Features, arriving: csr_array, allowed: Bools) -> list[Family]:
    """A rare arrival may bring a prize or a disaster that is large enough to decide the policy.

    That is likely in a state that offers no choice, as it is there for what it brings. Any other
    may just be out of the way. One that lies at the far end of a wide spread, and leads on to
    another, is no prize but a full warehouse. `arriving` (cells, S) has the chances.
    """
    steps, (states, actions) = arriving.tocoo(), allowed.shape
    origins = steps.row // actions % states
    moves, chances = origins != steps.col, np.zeros(states)
    np.maximum.at(chances, steps.col[moves], steps.data[moves])  # to stay is not to get there
    families, idle = [], allowed.sum(axis=1) < 2
    wide = np.bincount(steps.row)[steps.row] > PRIZES
    chances[np.setdiff1d(origins[wide], steps.col[~wide & moves])] = 0
    for kind, presence, outliers in (idle, 0.7, 0.5), (~idle, 0.03, 0.03):
        if len(rare := np.flatnonzero(kind & (chances > 0) & (chances <= RARE))):
            places = features.blocks["arrivals"].start + rare, np.arange(len(rare))
            sizes = PRIZE_SIZE / np.maximum(chances[rare], RAREST) / math.sqrt(len(rare))
            effects = csr_array((sizes, places), (features.size, len(rare)))
            names = [f"the state {features.labels.state(state)!r}" for state in rare.tolist()]
            families.append(
                Family("states", effects, presence, outliers, describe=names.__getitem__)
            )
    return families


def _trend(numbers: Floats | Ints) -> Floats:
    """(N, 3): a slope and two ever smaller bends along these numbers."""
    position = 2 * (numbers - numbers.min()) / (np.ptp(numbers) or 1) - 1
    return np.asarray(np.polynomial.legendre.legvander(position, 3)[:, 1:] * BENDS)


def _traits(labels: Labels) -> list[tuple[csr_array, Callable[[int], str]]]:
    """What states have in common, as matrices (S, traits) with words for each trait: trends along
    the attributes that are numbers, and the levels of all."""
    trends: list[tuple[csr_array, list[str]]] = []
    levels: list[tuple[csr_array, list[str]]] = []
    for name, given in labels.attributes.items():
        values = np.array(given)
        if values.dtype.kind in "iuf" and np.isfinite(values).any():
            values = np.where(np.isfinite(values), values, np.median(values[np.isfinite(values)]))
            trends.append((csr_array(_trend(values)), [f"the attribute {name!r}"] * len(BENDS)))
            if len(np.unique(values)) > LEVELS:
                floors = np.quantile(values, np.arange(LEVELS) / LEVELS, method="lower")
                values = floors[floors.searchsorted(values, "right") - 1]
        kinds, kind = np.unique(values.astype(str), return_inverse=True)
        members = csr_array((np.ones(len(kind)), (np.arange(len(kind)), kind)))
        levels.append((members, [f"states where {name!r} is {word}" for word in kinds]))
    return [
        (
            csr_array(sparse.hstack([matrix for matrix, _ in group]) / math.sqrt(len(group))),
            [text for _, texts in group for text in texts].__getitem__,
        )
        for group in (trends, levels)
        if group
    ]
