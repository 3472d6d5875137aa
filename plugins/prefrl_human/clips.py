"""The sides of a continuous problem: films to play in step, and observations over time."""

import base64
import io
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prefrl import Floats, PrefrlError, Route, Side

TILES = 4  # episodes of a batch that are filmed: more are too small to watch
WIDTH = 640  # pixels, which is more than a side's card shows
SMOOTH = 30  # frames a second, beyond which a film looks no better
FRAMES = 12, 300  # of a film: the fewest that show a motion, and the most that stay a few MB
CURVES = 6  # parts of an observation that fit a screen
LINES = 16  # episodes of a batch that can be told apart in one plot
POINTS = 200  # of a line, about one for each pixel of a phone's card


class Film(NamedTuple):
    """JPEG `frames` as data addresses: one for every `stride`-th step, and one for the last."""

    route: Route
    stride: int
    frames: list[str]


class Curve(NamedTuple):
    """One number over time, with a line for each episode. All sides share `low` and `high`."""

    name: str
    low: float
    high: float
    lines: list[Floats]

    @property
    def mean(self) -> float:
        """Over all steps of the side."""
        return float(np.concatenate(self.lines).mean())

    def points(self, line: Floats, steps: int) -> str:
        """A line in a box of 100 by 100, which is `steps` wide."""
        at = np.unique(np.linspace(0, len(line) - 1, POINTS).round().astype(int))
        span = self.high - self.low
        heights = (line[at] - self.low) / span if span else np.full(len(at), 0.5)
        pairs = zip(100 * at / max(steps, 1), 100 - 100 * heights, strict=True)
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in pairs)


class Reel(NamedTuple):
    """`films` and `curves` have a list for each side. `lack` says what filming would take."""

    films: list[list[Film]]
    curves: list[list[Curve]]
    steps: int  # of the longest episode
    fps: float
    lack: str


def reel(sides: Sequence[Side], seconds: float) -> Reel:
    """All that the page shows of these sides."""
    try:
        made, lack = films(sides, seconds), ""
    except PrefrlError as error:  # the renderer is missing or broken, and the plots will do
        made, lack = [[] for _ in sides], str(error)
    steps = max(len(route.actions) for side in sides for route in side.routes)
    return Reel(made, curves(sides), steps, sides[0].fps, lack)


def films(sides: Sequence[Side], seconds: float) -> list[list[Film]]:
    """Each side's films, with as many frames as can be drawn in about `seconds`.

    If any cannot be filmed to its end there are none, since a part would mislead.
    """
    chosen = [_spread_out(side.routes, TILES) for side in sides]
    width = WIDTH // math.ceil(math.sqrt(max(map(len, chosen))))
    probe = _frames(sides[0], chosen[0][0], 1, width)
    clock = [time.perf_counter() for _ in itertools.islice(probe, 4)]  # the first sets the scene
    if len(clock) < 2:
        return [[] for _ in sides]
    steps = [len(route.actions) for routes in chosen for route in routes]
    affordable = math.ceil(sum(steps) * float(np.median(np.diff(clock))) / seconds)
    stride = max(
        min(affordable, max(steps) // FRAMES[0]),
        math.ceil(max(steps) / FRAMES[1]),
        round(sides[0].fps / SMOOTH),
        1,
    )
    made = [
        [Film(route, stride, list(_frames(side, route, stride, width))) for route in routes]
        for side, routes in zip(sides, chosen, strict=True)
    ]
    every = itertools.chain(*made)
    whole = all(len(film.frames) > (len(film.route.actions) - 1) // stride + 1 for film in every)
    return made if whole else [[] for _ in sides]


def _spread_out(routes: Sequence[Route], most: int) -> Sequence[Route]:
    """Routes are sorted by their states, so the first few would be no fair sample."""
    count = min(len(routes), most)
    return [routes[at * len(routes) // count] for at in range(count)]


def _frames(side: Side, route: Route, stride: int, width: int) -> Iterator[str]:
    return (_encoded(frame, width) for frame in side.frames(route, stride))


def _encoded(frame: NDArray[np.uint8], width: int) -> str:
    from PIL import Image

    picture, file = Image.fromarray(frame).convert("RGB"), io.BytesIO()
    picture.thumbnail((width, width), Image.Resampling.BILINEAR)
    picture.save(file, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def curves(sides: Sequence[Side]) -> list[list[Curve]]:
    """For each side, the parts of the observation in which the sides differ most, in that order.

    One that never changes is left out, unless all are such.
    """
    seen = [[np.array(r.states) for r in _spread_out(side.routes, LINES)] for side in sides]
    pooled = [np.concatenate(episodes) for episodes in seen]  # for each side (steps, parts)
    low, high = (f(np.concatenate(pooled), axis=0) for f in (np.min, np.max))
    apart = sum(np.ptp([f(rows, axis=0) for rows in pooled], axis=0) for f in (np.mean, np.std))
    ranked = np.argsort(-apart / np.where(high > low, high - low, 1), kind="stable")
    parts = (ranked[(high > low)[ranked]].tolist() or [0])[:CURVES]
    return [
        [Curve(side.part(p), low[p], high[p], [e[:, p] for e in episodes]) for p in parts]
        for side, episodes in zip(sides, seen, strict=True)
    ]


def ending(side: Side) -> str:
    """How long a side's episodes are, and whether they end by themselves."""
    lengths = [len(route.actions) for route in side.routes]
    steps = (
        f"{min(lengths):,} to " if min(lengths) < max(lengths) else ""
    ) + f"{max(lengths):,} step"
    steps += "s" if max(lengths) > 1 else ""
    ended = sum(route.count for route in side.routes if route.terminated)
    if side.size == 1:
        return steps + (", then the episode ends" if ended else "")
    return steps + (f", and {ended:,} in {side.size:,} then end" if ended else "")
