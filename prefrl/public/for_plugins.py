"""What `prefrl` exports for writing components. Listing plugins imports no more than this."""

from prefrl.base.arrays import Bools, Floats, Ints
from prefrl.base.errors import InputError, Pause, PluginError, PrefrlError, missing_extra
from prefrl.base.parameters import parameter
from prefrl.base.warnings import collect_warnings, warn
from prefrl.engine.jit import inline, jit
from prefrl.learned.network import Network
from prefrl.learned.policy import Policy
from prefrl.learned.reward_model import RewardModel
from prefrl.mdp.log import Log
from prefrl.mdp.table import MDP
from prefrl.protocols import (
    BaseWorld,
    ContinuousSimulator,
    ContinuousWorld,
    Environment,
    Learner,
    PreferenceOracle,
    Simulator,
    TrajectoryReward,
    World,
)
from prefrl.registry.components import create
from prefrl.registry.hooks import hookimpl
from prefrl.registry.loading import load_plugin
from prefrl.vocabulary.declarations import (
    Assessment,
    Budget,
    Fold,
    Guarantee,
    Need,
    Offer,
    Shape,
    Status,
    Stop,
)
from prefrl.vocabulary.labels import Grid, Labels
from prefrl.vocabulary.rater import Rater
from prefrl.vocabulary.trajectories import Answer, Batch, Comparison, Episodes, Trajectory

__all__ = [
    "MDP",
    "Answer",
    "Assessment",
    "BaseWorld",
    "Batch",
    "Bools",
    "Budget",
    "Comparison",
    "ContinuousSimulator",
    "ContinuousWorld",
    "Environment",
    "Episodes",
    "Floats",
    "Fold",
    "Grid",
    "Guarantee",
    "InputError",
    "Ints",
    "Labels",
    "Learner",
    "Log",
    "Need",
    "Network",
    "Offer",
    "Pause",
    "PluginError",
    "Policy",
    "PreferenceOracle",
    "PrefrlError",
    "Rater",
    "RewardModel",
    "Shape",
    "Simulator",
    "Status",
    "Stop",
    "Trajectory",
    "TrajectoryReward",
    "World",
    "collect_warnings",
    "create",
    "hookimpl",
    "inline",
    "jit",
    "load_plugin",
    "missing_extra",
    "parameter",
    "warn",
]
