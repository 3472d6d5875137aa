"""A reward, as one plain function."""

from prefrl import Trajectory


def peak_end(trajectory: Trajectory) -> float:
    """How an experience is remembered: the mean of its most intense step and its last."""
    rewards = trajectory.rewards
    return float(rewards[abs(rewards).argmax()] + rewards[-1]) / 2
