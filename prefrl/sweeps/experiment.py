"""An experiment: the product of lists of components and settings."""

import contextlib
import functools
import itertools
import math
import os
import tomllib
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import cloudpickle

import prefrl.limits as limits
from prefrl.base.errors import InputError, suggest
from prefrl.base.warnings import collect_warnings
from prefrl.limits import require_count
from prefrl.problems.building import build_environment
from prefrl.registry import specs
from prefrl.registry.components import create
from prefrl.registry.describing import describe, fields_of
from prefrl.registry.hooks import KINDS, Kind
from prefrl.registry.loading import default_registry, load_plugin
from prefrl.runs.composition import Composition, assemble, foresee

MAX_MIXES = 100_000
MAX_FILE_BYTES = 10_000_000
SETTINGS = ("horizon", "discount", "episodes", "queries", "steps")


def _listed(value: object) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple | range) else (value,)


@attrs.frozen(kw_only=True)
class Experiment:
    """Every combination of the lists, each run with `seeds` consecutive seeds from `seed`.

    Components are given as in `compose`, and a single value stands for a list of one. In a spec,
    a list in place of one value is a further axis: `bsad:batch_size=[4,16]`.
    """

    learners: tuple[Any, ...] = attrs.field(converter=_listed)
    oracles: tuple[Any, ...] = attrs.field(default=None, converter=_listed)
    envs: tuple[Any, ...] = attrs.field(default="lottery", converter=_listed)
    rewards: tuple[Any, ...] = attrs.field(default=None, converter=_listed)
    horizon: tuple[Any, ...] = attrs.field(default=None, converter=_listed)
    discount: tuple[Any, ...] = attrs.field(default=None, converter=_listed)
    episodes: tuple[Any, ...] = attrs.field(default=None, converter=_listed)
    queries: tuple[Any, ...] = attrs.field(default=None, converter=_listed)
    seed: int = 0
    seeds: int = 1
    steps: tuple[Any, ...] = attrs.field(default=None, converter=_listed)


class Job(NamedTuple):
    """A mix, and the seeds to run it with."""

    composition: Composition
    seeds: range


def seed_range(seed: int, seeds: int) -> range:
    """`seeds` consecutive seeds."""
    require_count(seed, "seed", 0, limits.BUDGET)
    require_count(seeds, "number of seeds", 1, limits.SEEDS)
    return range(seed, seed + seeds)


def read_experiments(path: str | os.PathLike[str]) -> list[Experiment]:
    """The experiment of a TOML file, or one for each `[[group]]`. Its `plugins` are loaded."""
    path = Path(path)
    try:
        limits.require_at_most(path.stat().st_size, MAX_FILE_BYTES, "bytes in an experiment file")
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{str(path)!r} is not UTF-8 text. Save it as UTF-8.") from None
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{str(path)!r} is not valid TOML: {error}.") from None
    groups, plugins = _listed(table.pop("group", {})), _listed(table.pop("plugins", []))
    if not groups or not all(isinstance(group, dict) for group in groups):
        raise InputError(f"{path}: write each group as a table that starts with [[group]].")
    for plugin in plugins:
        load_plugin(path.parent / str(plugin))
    return [_from_table(table | group, path) for group in groups]


def _from_table(table: dict[str, Any], path: Path) -> Experiment:
    known = [*attrs.fields_dict(Experiment), "group", "plugins"]
    if unknown := sorted(table.keys() - attrs.fields_dict(Experiment).keys()):
        key = unknown[0]
        raise InputError(f"{path}: there is no setting {key!r} here. {suggest(key, known)}")
    if "learners" not in table:
        raise InputError(f'{path} names no learners. Add a line such as: learners = ["bsad"]')
    return Experiment(**table)


def plan(experiments: Sequence[Experiment], folder: Path | None = None) -> list[Job]:
    """Build and check every mix. A file that is not found is looked for in `folder` too."""
    jobs: list[Job] = []
    built: dict[object, object] = {}
    _refuse_namesakes(experiments)
    grids = [(seed_range(each.seed, each.seeds), _axes(each)) for each in experiments]
    count = sum(math.prod(map(len, axes.values())) for _, axes in grids)
    limits.require_at_most(count, MAX_MIXES, "mixes")
    for seeds, axes in grids:
        for values in itertools.product(*axes.values()):
            mix: dict[str, Any] = dict(zip(axes, values, strict=True))
            key = mix["env"] if isinstance(mix["env"], str) else id(mix["env"])
            if key not in built:
                with _looking_in(folder, mix["env"]):
                    learners = [create("learner", mix["learner"])]
                    early = functools.partial(foresee, learners, mix["horizon"])
                    built[key] = build_environment(mix["env"], early)
            if isinstance(mix["oracle"], str):
                with _looking_in(folder, mix["oracle"]):
                    mix["oracle"] = create("oracle", mix["oracle"])
            mix["env"] = built[key]
            with collect_warnings(quiet=True):  # its environment has logged them
                jobs.append(Job(assemble(**mix), seeds))
    return jobs


def _axes(experiment: Experiment) -> dict[str, Sequence[Any]]:
    axes: dict[str, Sequence[Any]] = {
        "env": _axis("environment", experiment.envs),
        "reward": _axis("reward", experiment.rewards),
        **{name: getattr(experiment, name) for name in SETTINGS},
        "oracle": _axis("oracle", experiment.oracles),
        "learner": _axis("learner", experiment.learners),
    }
    for name, axis in axes.items():
        if not axis:
            raise InputError(f"The experiment's list for {name!r} is empty.")
    return axes


def _refuse_namesakes(experiments: Sequence[Experiment]) -> None:
    """Runs are stored under their components' specs, so two that differ cannot share one."""
    for kind in KINDS:
        field = "envs" if kind == "environment" else f"{kind}s"
        named: dict[str, object] = {}
        for part in (part for experiment in experiments for part in getattr(experiment, field)):
            if not isinstance(part, str | Mapping | None):
                spec = describe(create(kind, part))
                if not _alike(named.setdefault(spec, part), part):
                    raise InputError(
                        f"Two different {kind}s would both be stored as {spec!r}. Name them apart, "
                        "or make what differs a field of an attrs class."
                    )


def _alike(first: object, second: object) -> bool:
    with contextlib.suppress(Exception):
        return first == second or cloudpickle.dumps(first) == cloudpickle.dumps(second)
    return False


def _looking_in(folder: Path | None, spec: object) -> contextlib.AbstractContextManager[object]:
    values = specs.parse(spec).values if isinstance(spec, str) else {}
    path = values.get("path", values.get(None))
    if folder and isinstance(path, str) and not os.access(path.replace("\0", ""), os.F_OK):
        return contextlib.chdir(folder)
    return contextlib.nullcontext()


def _axis(kind: Kind, given: Sequence[object]) -> list[object]:
    return [one for component in given for one in _expand(kind, component)]


def _expand(kind: Kind, given: object) -> Iterator[object]:
    """The specs that a spec with axes stands for. In a table, every list is an axis."""
    axes: dict[str, Sequence[Any]]
    if isinstance(given, Mapping):
        name = str(given.get("name", ""))
        axes = {
            k: list(map(specs.write_value, _listed(v))) for k, v in given.items() if k != "name"
        }
    elif isinstance(given, str):
        name, values = specs.parse(given)
        factory = default_registry().find(kind, name).factory
        fields = {field.name: field for field in fields_of(factory)}
        axes = {}
        for key, value in values.items():
            field = fields.get(key or next(iter(fields), ""))
            axes[key or ""] = [_text(item) for item in _alternatives(value, field)]
    else:
        yield given
        return
    limits.require_at_most(math.prod(map(len, axes.values())), MAX_MIXES, "mixes")
    for key, axis in axes.items():
        if not axis:
            raise InputError(
                f"{name}: the list of values for {key or 'its first parameter'} is empty."
            )
    for texts in itertools.product(*axes.values()):
        pairs = zip(axes, texts, strict=True)
        yield f"{name}:{','.join(f'{key}={text}' if key else text for key, text in pairs)}"


def _takes_list(hint: object) -> bool:
    return typing.get_origin(hint) in (tuple, list) or any(map(_takes_list, typing.get_args(hint)))


def _alternatives(value: specs.Value, field: Any) -> list[specs.Value]:
    """A list is an axis, except for a parameter that takes a list: its axis is a list of lists."""
    if not isinstance(value, list) or field is None:
        return [value]
    nested = value and all(isinstance(item, list) for item in value)
    return value if nested or not _takes_list(field.type) else [value]


def _text(value: specs.Value) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    if isinstance(value, specs.Quoted):
        return specs.write_value(value)
    return f"({value})" if set(value) & set(",=") else value
