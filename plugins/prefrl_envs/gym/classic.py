"""The names that Gymnasium's continuous environments have only in their documentation."""

from prefrl_envs.gym.copying import Env

Names = tuple[tuple[str, ...], tuple[str, ...]]
LANDER = (
    "x",
    "height",
    "x speed",
    "vertical speed",
    "angle",
    "angular speed",
    "left leg down",
    "right leg down",
)
LEGS = ("hip 1", "knee 1", "hip 2", "knee 2")
# By module and class, since importing a class to compare with would take Box2D.
NAMES: dict[str, Names] = {
    "classic_control.pendulum.PendulumEnv": (
        ("cos angle", "sin angle", "angular speed"),
        ("torque",),
    ),
    "classic_control.cartpole.CartPoleEnv": (
        ("cart position", "cart speed", "pole angle", "pole angular speed"),
        ("push left", "push right"),
    ),
    "classic_control.mountain_car.MountainCarEnv": (
        ("position", "speed"),
        ("push left", "coast", "push right"),
    ),
    "classic_control.continuous_mountain_car.Continuous_MountainCarEnv": (
        ("position", "speed"),
        ("force",),
    ),
    "classic_control.acrobot.AcrobotEnv": (
        (
            "cos shoulder",
            "sin shoulder",
            "cos elbow",
            "sin elbow",
            "shoulder speed",
            "elbow speed",
        ),
        ("torque -1", "no torque", "torque +1"),
    ),
    "box2d.lunar_lander.LunarLander": (
        LANDER,
        ("nothing", "left engine", "main engine", "right engine"),
    ),
    "box2d.bipedal_walker.BipedalWalker": (
        (
            "hull angle",
            "hull angular speed",
            "x speed",
            "vertical speed",
            "hip 1 angle",
            "hip 1 speed",
            "knee 1 angle",
            "knee 1 speed",
            "leg 1 down",
            "hip 2 angle",
            "hip 2 speed",
            "knee 2 angle",
            "knee 2 speed",
            "leg 2 down",
            *(f"lidar {ray}" for ray in range(10)),
        ),
        LEGS,
    ),
}


def names_of(env: Env) -> Names:
    """The parts of an unwrapped environment's observations, and its actions or their parts."""
    for kind in type(env).__mro__:
        key = f"{kind.__module__}.{kind.__name__}".removeprefix("gymnasium.envs.")
        if key in NAMES:
            throttled = NAMES[key][0] is LANDER and vars(env)["continuous"]
            return (LANDER, ("main engine", "side engines")) if throttled else NAMES[key]
        if key == "mujoco.mujoco_env.MujocoEnv":
            return _joints(env)
    return (), ()


def _joints(env: object) -> Names:
    """From the model, if an observation is its positions, less the first few, and its speeds."""
    model, layout = vars(env)["model"], vars(env).get("observation_structure", {})
    joints = [model.joint(at).name for at in range(model.njnt)]
    actions = tuple(joints[at] for at in model.actuator_trnid[:, 0] if at < len(joints))
    if model.nq != len(joints) or layout.keys() - {"skipped_qpos"} != {"qpos", "qvel"}:
        return (), actions
    positions = (f"{joint} position" for joint in joints[len(joints) - layout["qpos"] :])
    return (*positions, *(f"{joint} speed" for joint in joints)), actions
