from .continuous import PrototypePlanner as PrototypePlanner
from .continuous import Trainer as Trainer
from .dynamics import Dynamics as Dynamics
from .dynamics import PlanningTask as PlanningTask
from .model_learning import ModelLearner as ModelLearner
from .pessimism import LogPessimism as LogPessimism
from .prototypes import deviation as deviation
from .replay_buffer import ReplayBuffer as ReplayBuffer
