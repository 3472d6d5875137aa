"""What `prefrl` exports for writing components. Listing plugins imports no more than this."""

from prefrl.arrays import Bools, Floats, Ints
from prefrl.declarations import Assessment, Budget, Fold, Guarantee, Need, Shape, Status, Stop
from prefrl.engine.jit import inline, jit
from prefrl.errors import InputError, Pause, PluginError, PrefrlError
from prefrl.labels import Grid, Labels
from prefrl.mdp.table import MDP
from prefrl.parameters import parameter
from prefrl.protocols import (
    Environment,
    Learner,
    PreferenceOracle,
    Simulator,
    TrajectoryReward,
    World,
)
from prefrl.rater import Rater
from prefrl.registry.components import create
from prefrl.registry.hooks import hookimpl
from prefrl.registry.loading import load_plugin
from prefrl.trajectories import Answer, Batch, Comparison, Episodes, Trajectory

__all__ = [
    "MDP",
    "Answer",
    "Assessment",
    "Batch",
    "Bools",
    "Budget",
    "Comparison",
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
    "Need",
    "Pause",
    "PluginError",
    "PreferenceOracle",
    "PrefrlError",
    "Rater",
    "Shape",
    "Simulator",
    "Status",
    "Stop",
    "Trajectory",
    "TrajectoryReward",
    "World",
    "create",
    "hookimpl",
    "inline",
    "jit",
    "load_plugin",
    "parameter",
]
