"""Decides how a Gymnasium environment runs: from its table, as a black box, or as continuous."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from prefrl import (
    MDP,
    InputError,
    PluginError,
    PrefrlError,
    collect_warnings,
    limits,
    parameter,
    warn,
)
from prefrl_envs.gym import labelling, toy_text
from prefrl_envs.gym.copying import HARMLESS, Env, Original, method, name_of, wrappers_of
from prefrl_envs.gym.making import make
from prefrl_envs.gym.probing import play, summary
from prefrl_envs.gym.simulator import ContinuousGym, GymSimulator
from prefrl_envs.gym.spaces import Numbering, require_numbers, whole
from prefrl_envs.gym.table import Untrue, true_table

Names = Sequence[str]
HASHED_STEPS = 2000


@attrs.define(eq=False)
class GymObject:
    """A Gymnasium environment that was passed as an object. `traits` make up its spec."""

    traits: Mapping[str, Any] = parameter(rest=True)
    problem: Any = attrs.field(init=False, repr=False)  # a field of __init__ would enter the spec
    warnings: list[str] = attrs.field(init=False, repr=False)  # for each run on it

    def build(self) -> Any:
        for warning in self.warnings:
            warn(warning)
        return self.problem

    def fingerprint(self) -> str:
        """Nothing beyond its spec, since an environment's attributes change as it is played."""
        return ""


def _simulator(
    env: Env, outcomes: Names, attributes: Names, action_names: Names, shared: bool
) -> GymSimulator | ContinuousGym:
    seen, moves = env.observation_space, env.action_space
    require_numbers(seen, f"The observations of {name_of(env)}")
    require_numbers(moves, f"The actions of {name_of(env)}")
    finite = all(whole(seen) + whole(moves)) and Numbering.of(seen).size <= limits.STATES
    if finite and (isinstance(moves, Discrete) or Numbering.of(moves).size <= limits.ACTIONS):
        tabular = GymSimulator(env, outcomes, shared)
        tabular.labels = labelling.tabular_labels(
            tabular.labels, tabular.observations, tabular.moves, env, attributes
        )
        tabular.labels = labelling.with_action_names(tabular.labels, action_names, tabular.actions)
        toy_text.add_known_facts(tabular, env.unwrapped, bool(_altering_wrappers(env)))
        return tabular
    continuous = ContinuousGym(env, outcomes, shared)
    continuous.labels = labelling.continuous_labels(continuous, env, attributes, action_names)
    return continuous


def _problem(
    simulator: GymSimulator | ContinuousGym, env: Env
) -> MDP | GymSimulator | ContinuousGym:
    """The environment's table if it has a true one, and otherwise the simulator."""
    inner, altering = env.unwrapped, _altering_wrappers(env)
    if isinstance(simulator, ContinuousGym) or not hasattr(inner, "P"):
        return simulator
    # No amount of play could show that a wrapper never acts, or that a rare whim never strikes.
    if altering:
        reason = f"the wrapper {altering[0]} can change what its table P says"
    elif getattr(inner, "fickle_passenger", False):
        reason = "its table P leaves out the fickle passenger"
    elif simulator.reported.keys:
        reason = "its table P says nothing of info"
    else:
        try:
            return true_table(simulator, inner)
        except Untrue as untrue:
            reason = str(untrue)
    warn(
        f"{simulator.name} runs as a black box, since {reason}. It is slower, values are "
        "estimates, and the optimum is unknown."
    )
    return simulator


def _altering_wrappers(env: Env) -> list[str]:
    plain = gymnasium.Wrapper.step, gymnasium.Wrapper.reset
    return [
        type(wrapper).__name__
        for wrapper in wrappers_of(env)
        if type(wrapper) not in HARMLESS
        and (method(wrapper, "step"), method(wrapper, "reset")) != plain
    ]


def adapt_id(
    name: str, options: Mapping[str, Any], outcomes: Names, attributes: Names, action_names: Names
) -> MDP | GymSimulator | ContinuousGym:
    """The problem of a registered environment."""
    env = make(name, options)
    simulator = _simulator(env, outcomes, attributes, action_names, shared=False)
    with collect_warnings(quiet=True):  # which were given for the first
        again = make(name, options)
    _repeats(simulator, Original(again, shared=False))
    return _problem(simulator, env)


def adapt_object(
    env: object, outcomes: Names = (), attributes: Names = (), action_names: Names = ()
) -> GymObject | None:
    """The environment for a Gymnasium object, with a spec that tells it from others."""
    if isinstance(env, gymnasium.vector.VectorEnv):
        raise InputError("Pass one Gymnasium environment, not a vector of them.")
    if not isinstance(env, gymnasium.Env):
        return None
    try:
        with collect_warnings(quiet=True) as warnings:  # until it is built
            problem = _problem(
                _simulator(env, outcomes, attributes, action_names, shared=True), env
            )
            digest = problem.digest if isinstance(problem, MDP) else _behaviour(problem)
    except PrefrlError:
        raise
    except Exception as error:
        raise PluginError(
            f"The Gymnasium environment {name_of(env)} raised {type(error).__name__}: {error}"
        ) from error
    spec = env.unwrapped.spec
    options = {k: v for k, v in (spec.kwargs if spec else {}).items() if _is_plain(v)}
    found: dict[str, Any] = {"outcomes": list(outcomes), "attributes": list(attributes)}
    found |= {
        "action_names": list(action_names),
        "wrappers": _altering_wrappers(env),
        "hash": digest[:12],
    }
    adapted = GymObject({"id": name_of(env)} | options | {k: v for k, v in found.items() if v})
    adapted.problem, adapted.warnings = problem, warnings
    return adapted


def _is_plain(value: object) -> bool:
    """The value is written the same way in every process."""
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | os.PathLike)


def _repeats(simulator: GymSimulator | ContinuousGym, other: Original) -> bool:
    """Whether a copy of `other` plays the same. If not, it warns."""
    same = summary(play(simulator.original.copy(), 0)) == summary(play(other.copy(), 0))
    if not same:
        warn(
            f"{simulator.name} plays differently under the same seed, so runs will not repeat. "
            "Draw its randomness from self.np_random, and call super().reset(seed=seed)."
        )
    return same


def _behaviour(simulator: GymSimulator | ContinuousGym) -> str:
    """A hash of seeded random play, or nothing if the environment ignores its seed."""
    if not _repeats(simulator, simulator.original):
        return ""
    if isinstance(simulator, ContinuousGym):
        return summary(play(simulator.original.copy(), 0, HASHED_STEPS))
    rng, digest = np.random.default_rng(0), hashlib.sha256()
    state, clock = simulator.reset(rng), 0
    for action in rng.integers(simulator.actions, size=HASHED_STEPS).tolist():
        state, reward, *rest = simulator.step(state, action, rng)
        over = any(rest[:2])
        digest.update(f"{state},{reward:.9g},{over}{rest[2:] or ''};".encode())
        clock += 1
        if over or clock == simulator.horizon:
            state, clock = simulator.reset(rng), 0
    return digest.hexdigest()
