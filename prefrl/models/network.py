"""Functions of continuous observations as data, so that they save without a pickle."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from prefrl.base.arrays import Bools, Floats
from prefrl.base.errors import InputError, suggest
from prefrl.models.rule import Rule

NORM_EPSILON = 1e-6
ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    "abs": np.abs,
    "arcsinh": np.arcsinh,
    "cos": np.cos,
    "exp": np.exp,
    "relu": lambda x: np.maximum(x, 0.0),
    "rint": np.rint,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "square": np.square,
    "tanh": np.tanh,
}


def _squared_distances(x: Floats, points: Floats) -> Floats:
    lengths = np.square(x).sum(axis=-1, keepdims=True) + np.square(points).sum(axis=1)
    return np.asarray(np.maximum(lengths - 2 * x @ points.T, 0.0))


def _nearest(x: Floats, points: Floats, values: Floats, count: int, power: float) -> Floats:
    if x.ndim > 1:
        return np.array([_nearest(row, points, values, count, power) for row in x])
    gaps = points.T - x[:, None]
    squares = np.einsum("dm,dm->m", gaps, gaps)
    found = np.argpartition(squares, count - 1)[:count]
    shares = 1 / (np.sqrt(squares[found]) + 1e-9) ** power
    return np.asarray(shares @ values[found] / shares.sum())


def _normalize(x: Floats) -> Floats:
    scale = (np.vecdot(x, x) / x.shape[-1] + NORM_EPSILON) ** -0.5
    return np.asarray(x * (scale if x.ndim == 1 else scale[..., None]))


def _steps_left(x: Floats, step: Any, mask: Any, horizon: int, most: int) -> Floats:
    timed = np.empty((*x.shape[:-1], x.shape[-1] + 1))
    timed[..., :-1], timed[..., -1] = x, np.minimum(horizon - step % horizon, most)
    return timed


def _pick(x: Floats, step: Any, mask: Bools | None) -> NDArray[Any]:
    if mask is not None and mask.shape[-1] == x.shape[-1]:
        x = np.where(mask, x, -np.inf)
    best: NDArray[Any] = np.asarray(x).argmax(axis=-1)
    return best


def _rule(x: Floats, step: Any, mask: Any, rule: Rule) -> NDArray[Any]:
    if x.ndim == 1:
        return np.asarray(rule(x, step))
    return np.array([*map(rule, x, np.broadcast_to(step, len(x)))])


def _beside(x: Floats, step: Any, mask: Any, *parts: "Network") -> Floats:
    return np.concatenate([part(x, step, mask) for part in parts], axis=-1)


def _own(
    x: Floats, function: Callable[..., ArrayLike] | None, name: str, ends: Sequence[int] = ()
) -> NDArray[Any]:
    if function is None:
        raise InputError(
            f"This uses the Python function {name!r}, and code is never saved. "
            "Load it with function=..., or build it from the layers of prefrl.Network."
        )
    pieces = np.split(x, ends, axis=-1)[: len(ends) or 1]
    return np.asarray(function(*pieces) if x.ndim == 1 else [*map(function, *pieces)])


LAYERS: dict[str, Callable[..., NDArray[Any]]] = {
    "affine": lambda x, weights, bias: x @ weights + bias,
    "scale": lambda x, shift, factor: (x - shift) * factor,
    "columns": lambda x, which: x[..., which],
    "apply": lambda x, name: ELEMENTWISE[name](x),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "bumps": lambda x, centres, width: np.exp(_squared_distances(x, centres) / (-2 * width**2)),
    "nearest": _nearest,
    "normalize": _normalize,
    "take": lambda x, rows: rows[x],
    "function": _own,
}
# These are also given the step and the action mask.
SITUATED: dict[str, Callable[..., NDArray[Any]]] = {
    "steps_left": _steps_left,
    "pick": _pick,
    "rule": _rule,
    "beside": _beside,
    "times": lambda x, step, mask, first, second: first(x, step, mask) * second(x, step, mask),
}


def _floats(values: ArrayLike) -> Floats:
    return np.array(values, dtype=float)


@attrs.frozen(eq=False)
class Network:
    """Layers that are applied in turn to one row (d,) or to many (N, d).

    `Network()` changes nothing, and each method gives a longer one with its own copy of the arrays:
    `Network().affine(weights).pick()` is a linear policy over a few actions.
    """

    _layers: tuple[tuple[Any, ...], ...] = attrs.field(default=(), repr=False)

    def __call__(self, x: NDArray[Any], step: Any = 0, mask: Bools | None = None) -> Any:
        """The output at this `step`, where `mask` (A,) has the allowed actions. Many rows may each
        have their own of both."""
        for kind, *arguments in self._layers:
            if kind in SITUATED:
                x = SITUATED[kind](x, step, mask, *arguments)
            else:
                x = LAYERS[kind](x, *arguments)
        return x

    @property
    def rule_of(self) -> Rule | None:
        """The user's rule, if that is its first layer."""
        return self._layers[0][1] if self._layers and self._layers[0][0] == "rule" else None

    @property
    def scores(self) -> "Network | None":
        """The network that scores the actions, if its last layer picks the best."""
        picks = bool(self._layers) and self._layers[-1][0] == "pick"
        return Network(self._layers[:-1]) if picks else None

    def _with(self, *layer: Any) -> "Network":
        return Network((*self._layers, layer))

    def affine(self, weights: ArrayLike, bias: ArrayLike = 0.0) -> "Network":
        """x @ weights + bias."""
        return self._with("affine", _floats(weights), _floats(bias))

    def scale(self, shift: ArrayLike = 0.0, factor: ArrayLike = 1.0) -> "Network":
        """(x - shift) * factor."""
        return self._with("scale", _floats(shift), _floats(factor))

    def columns(self, which: Sequence[int] | NDArray[Any]) -> "Network":
        """Only these entries of each row."""
        return self._with("columns", np.array(which, dtype=np.int64))

    def apply(self, name: str) -> "Network":
        """One of abs, arcsinh, cos, exp, relu, rint, sign, sqrt, square and tanh, on each entry."""
        if name not in ELEMENTWISE:
            raise InputError(f"A network cannot apply {name!r}. {suggest(name, ELEMENTWISE)}")
        return self._with("apply", name)

    def normalize(self) -> "Network":
        """Each row, divided by its root mean square."""
        return self._with("normalize")

    def steps_left(self, horizon: int, most: int) -> "Network":
        """Each row with one more entry: the steps left, up to `most`. Past the horizon, the count
        begins again."""
        return self._with("steps_left", horizon, most)

    def clip(self, low: ArrayLike, high: ArrayLike) -> "Network":
        """Each entry, kept within its bounds."""
        return self._with("clip", _floats(low), _floats(high))

    def bumps(self, centres: ArrayLike, width: ArrayLike = 1.0) -> "Network":
        """A Gaussian bump of height 1 around each of the `centres` (M, d)."""
        return self._with("bumps", _floats(centres), _floats(width))

    def nearest(
        self, points: ArrayLike, values: ArrayLike, count: int = 1, power: float = 1.0
    ) -> "Network":
        """`values` (M, k) of the `count` nearest `points` (M, d), weighed by distance^-power."""
        by_column = np.asfortranarray(points, dtype=float).copy(order="F")  # as they are read
        return self._with("nearest", by_column, _floats(values), count, power)

    def pick(self, choices: ArrayLike | None = None) -> "Network":
        """The index of the largest entry that the mask allows, or that row of `choices`."""
        picked = self._with("pick")
        return picked if choices is None else picked.take(choices)

    def take(self, rows: ArrayLike) -> "Network":
        """The one of `rows` whose index came before."""
        return self._with("take", _floats(rows))

    def beside(self, *parts: "Network") -> "Network":
        """The outputs of several networks, side by side."""
        return self._with("beside", *parts)

    def times(self, first: "Network", second: "Network") -> "Network":
        """The outputs of two networks, multiplied entry by entry."""
        return self._with("times", first, second)

    def function(self, function: Callable[..., Any], ends: Sequence[int] = ()) -> "Network":
        """Any function of one row, or of the pieces of it that stop at `ends`.

        It is not saved, so it has to be given again on loading.
        """
        name = getattr(function, "__name__", "function")
        return self._with("function", function, name, [*map(int, ends)])

    def rule(self, rule: Rule) -> "Network":
        """What a user's rule does at each row and step."""
        return self._with("rule", rule)

    def _bounds(self) -> tuple[Floats, ...]:
        """The low and high ends of its output, if it ends by clipping."""
        return self._layers[-1][1:] if self._layers and self._layers[-1][0] == "clip" else ()

    def _tree(self) -> list[list[Any]]:
        tree = []
        for kind, *arguments in self._layers:
            if kind in ("beside", "times", "rule"):
                arguments = [part._tree() for part in arguments]
            elif kind == "function":
                arguments[0] = None
            tree.append([kind, *arguments])
        return tree

    @classmethod
    def _from_tree(cls, tree: list[list[Any]], function: Any = None) -> "Network":
        network = cls()
        for kind, *arguments in tree:
            if kind in ("beside", "times"):
                arguments = [cls._from_tree(part, function) for part in arguments]
            elif kind == "function":
                arguments[0] = function
            elif kind == "rule":
                arguments = [Rule._from_tree(arguments[0], function)]
            elif kind not in LAYERS | SITUATED:
                raise InputError(f"It has a layer {kind!r}. Upgrade prefrl to open it.")
            network = network._with(kind, *arguments)
        return network
