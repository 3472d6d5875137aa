"""The geometry of paths on a grid world's map, in cells, and an environment's own drawings."""

import base64
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from prefrl import Grid, PluginError, Policy, Route, Side

SVG = "http://www.w3.org/2000/svg"


class Move(NamedTuple):
    """An arrow from the centre of a cell, drawn thicker the more episodes took it."""

    x: float
    y: float
    angle: float
    length: float
    width: float


class Dot(NamedTuple):
    """A cell in which episodes begin or end, drawn larger the more of them do."""

    x: float
    y: float
    radius: float


def _centre(grid: Grid, state: int) -> tuple[float, float]:
    row, column = divmod(state, grid.width)
    return column + 0.5, row + 0.5


def _cells(route: Route, grid: Grid) -> Iterator[int]:
    """The states of a route, and the cliffs from which it was sent straight back to the start."""
    yield route.states[0]
    for state, action, arrival in zip(route.states, route.actions, route.states[1:], strict=False):
        if (cliff := grid.fall(state, action, arrival)) is not None:
            yield cliff
        yield arrival


def moves(side: Side, grid: Grid) -> list[Move]:
    """Each move between two cells that some episode made."""
    counts = Counter[tuple[int, int]]()
    for route in side.routes:
        counts.update(dict.fromkeys(itertools.pairwise(_cells(route, grid)), route.count))
    size, arrows = side.size, []
    for (origin, target), count in counts.items():
        if origin != target:
            (x, y), (to_x, to_y) = _centre(grid, origin), _centre(grid, target)
            angle = math.degrees(math.atan2(to_y - y, to_x - x))
            length = math.hypot(to_x - x, to_y - y)
            arrows.append(Move(x, y, angle, length, 0.015 + 0.065 * count / size))
    return arrows


def dots(side: Side, grid: Grid, position: int) -> list[Dot]:
    """Where episodes begin (position 0) or end (position -1)."""
    counts = Counter[int]()
    for route in side.routes:
        counts[route.states[position]] += route.count
    size = side.size
    return [Dot(*_centre(grid, s), 0.06 + 0.13 * math.sqrt(n / size)) for s, n in counts.items()]


def arrows(policy: Policy) -> list[tuple[float, float, str]]:
    """For each cell of a map, the arrow of the action at the first step that it can be reached."""
    if (grid := policy.labels.grid) is None:
        return []
    return [
        (*_centre(grid, state), grid.arrows[policy.table[steps.argmax(), state]])
        for state, steps in enumerate(policy.decisions.T)
        if steps.any()
    ]


def image_source(drawing: str) -> str:
    """An SVG as the source of an <img>, in which it can neither run script nor load anything."""
    try:
        root = ElementTree.fromstring(drawing)
    except ElementTree.ParseError as error:
        raise PluginError(f"The environment's draw() did not give valid SVG: {error}.") from None
    if root.tag == "svg":  # valid inside HTML, but an image needs its namespace
        root.set("xmlns", SVG)
        drawing = ElementTree.tostring(root, encoding="unicode")
    elif root.tag != f"{{{SVG}}}svg":
        raise PluginError(f"The environment's draw() gave a <{root.tag}>, not an <svg>.")
    return f"data:image/svg+xml;base64,{base64.b64encode(drawing.encode()).decode()}"
