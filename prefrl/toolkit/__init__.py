"""What several learners share. These also work inside `jit` functions, unless a docstring says
that one is for set-up or for Python."""

from prefrl.base.arrays import flatten, joint_mask, unflatten
from prefrl.data.spaces import Finite
from prefrl.models.features import ContinuousFeatures, FeatureMap, Features
from prefrl.problems.tabular import frame_length
from prefrl.registry.abilities import learner_for
from prefrl.toolkit.choice import best_action, greedy_policy, random_policy
from prefrl.toolkit.counts import Counts, layer_of, mean_next, new_counts, plan, record_episode
from prefrl.toolkit.duels import (
    Duels,
    duel_once,
    leader,
    new_duels,
    win_rate,
)
from prefrl.toolkit.explorer import Explorer, explore_step, new_explorer
from prefrl.toolkit.model import (
    EmpiricalModel,
    cautious_policy,
    new_model,
    play_and_record,
    record_steps,
    require_room,
    steps_left,
)
from prefrl.toolkit.navigator import Navigator, aim_navigator, navigate, new_navigator
from prefrl.toolkit.panel import Panel, fit_panel
from prefrl.toolkit.reward_fit import RewardFit

__all__ = [
    "ContinuousFeatures",
    "Counts",
    "Duels",
    "EmpiricalModel",
    "Explorer",
    "FeatureMap",
    "Features",
    "Finite",
    "Navigator",
    "Panel",
    "RewardFit",
    "aim_navigator",
    "best_action",
    "cautious_policy",
    "duel_once",
    "explore_step",
    "fit_panel",
    "flatten",
    "frame_length",
    "greedy_policy",
    "joint_mask",
    "layer_of",
    "leader",
    "learner_for",
    "mean_next",
    "navigate",
    "new_counts",
    "new_duels",
    "new_explorer",
    "new_model",
    "new_navigator",
    "plan",
    "play_and_record",
    "random_policy",
    "record_episode",
    "record_steps",
    "require_room",
    "steps_left",
    "unflatten",
    "win_rate",
]
