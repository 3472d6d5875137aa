"""Every name that `prefrl` exports. None of these imports numba, scipy or matplotlib."""

from prefrl.analysis.record import Analysis
from prefrl.api.runs import analyze, compose
from prefrl.api.study import Study
from prefrl.api.sweep import sweep
from prefrl.arrays import Bools, Floats, Ints
from prefrl.declarations import Assessment, Budget, Fold, Guarantee, Need, Shape, Status, Stop
from prefrl.engine.jit import inline, jit
from prefrl.errors import InputError, Pause, PluginError, PrefrlError
from prefrl.experiments.experiment import Experiment
from prefrl.experiments.result import Point, Result
from prefrl.interview import Interview, Person, Question, Route, Side, resume
from prefrl.labels import Grid, Labels
from prefrl.mdp.table import MDP
from prefrl.parameters import parameter
from prefrl.policy import Policy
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
    "Analysis",
    "Answer",
    "Assessment",
    "Batch",
    "Bools",
    "Budget",
    "Comparison",
    "Environment",
    "Episodes",
    "Experiment",
    "Floats",
    "Fold",
    "Grid",
    "Guarantee",
    "InputError",
    "Interview",
    "Ints",
    "Labels",
    "Learner",
    "Need",
    "Pause",
    "Person",
    "PluginError",
    "Point",
    "Policy",
    "PreferenceOracle",
    "PrefrlError",
    "Question",
    "Rater",
    "Result",
    "Route",
    "Shape",
    "Side",
    "Simulator",
    "Status",
    "Stop",
    "Study",
    "Trajectory",
    "TrajectoryReward",
    "World",
    "analyze",
    "compose",
    "create",
    "hookimpl",
    "inline",
    "jit",
    "load_plugin",
    "parameter",
    "resume",
    "sweep",
]
