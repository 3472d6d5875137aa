"""The sides of a continuous problem: films to play in step, and observations over time."""

import base64
import io
import itertools
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prefrl import Floats, PrefrlError, Route, Side

TILES = 4  # episodes of a batch that are filmed: more are too small to watch
WIDTH = 640  # pixels, which is more than a side's card shows
SMOOTH = 30  # frames a second, beyond which a film looks no better
FRAMES = 12, 300  # of a film: the fewest that show a motion, and the most that stay a few MB
CURVES = 40  # of an action and of an observation, beyond which nobody reads them
LINES = 16  # episodes of a batch that can be told apart in one plot
POINTS = 200  # of a line, about one for each pixel of a phone's card


class Film(NamedTuple):
    """JPEG `frames` as data addresses: one for every `stride`-th step, and one for the last."""

    route: Route
    stride: int
    frames: list[str]


class Curve(NamedTuple):
    """One number over time, with a line for each episode. All sides share `low` and `high`.

    An action is `held` for a step. If it is one of several `choices`, a line has their indices.
    """

    name: str
    low: float
    high: float
    lines: list[Floats]
    held: bool = False
    choices: Sequence[str] = ()

    def text(self, value: float) -> str:
        """A choice's name, or a number with the decimals that the scale calls for."""
        if self.choices:
            return self.choices[int(value)]
        span = self.high - self.low or abs(self.high) or 1
        decimals = min(max(2 - math.floor(math.log10(span)), 0), 12)
        text = f"{round(value, decimals) + 0.0:,.{decimals}f}"
        return text.rstrip("0").rstrip(".") if decimals else text

    @property
    def summary(self) -> str:
        """The commonest choice, or else where a number goes and its mean."""
        every = np.concatenate(self.lines)
        if self.choices:
            ((choice, count),) = Counter(every.tolist()).most_common(1)
            return f"most often {self.text(choice)}, in {count:,} of {len(every):,} steps"
        if every.min() == every.max():
            return f"stays at {self.text(every[0])}"
        mean = f"mean {self.text(every.mean())}"
        if len(self.lines) > 1 or self.held or self.text(every[0]) == self.text(every[-1]):
            return f"{mean}, between {self.text(every.min())} and {self.text(every.max())}"
        return f"{self.text(every[0])} → {self.text(every[-1])}, {mean}"

    def points(self, line: Floats, steps: int) -> str:
        """A line in a box of 100 by 100, which is `steps` wide."""
        at = np.unique(np.linspace(0, len(line) - 1, POINTS).round().astype(int))
        span = self.high - self.low
        heights = (np.take(line, at) - self.low) / span if span else np.full(len(at), 0.5)
        if self.held:
            at, heights = np.repeat([*at, len(line)], 2)[1:-1], np.repeat(heights, 2)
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
    """For each side, the action and then the observation, always in the problem's own order."""
    routes = [_spread_out(side.routes, LINES) for side in sides]
    acted = [[np.array(r.actions).reshape(len(r.actions), -1) for r in each] for each in routes]
    seen = [[np.array(r.states) for r in each] for each in routes]
    names, choices = sides[0].labels.actions, list[str]()
    if np.ndim(routes[0][0].actions) == 1:
        most = max(len(names) - 1, *(episode.max() for each in acted for episode in each))
        names, choices = ("action",), [sides[0].action(at) for at in range(most + 1)]
    elif not names:
        count = acted[0][0].shape[1]
        names = ("action",) if count == 1 else tuple(f"action {at}" for at in range(count))
    parts = [sides[0].part(at) for at in range(seen[0][0].shape[1])]
    made: list[list[Curve]] = [[] for _ in sides]
    for titles, tables, held in (names, acted, True), (parts, seen, False):
        pooled = np.concatenate([episode for each in tables for episode in each])
        options = choices if held else []
        for at, title in enumerate(titles[:CURVES]):
            low, high = (
                (0, len(options) - 1) if options else (min(pooled[:, at]), max(pooled[:, at]))
            )
            for listed, episodes in zip(made, tables, strict=True):
                listed.append(Curve(title, low, high, [e[:, at] for e in episodes], held, options))
    return made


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
