"""The shape of a reward that bends, in words."""

import numpy as np

from prefrl import Floats, RewardModel, Singles
from prefrl.toolkit import FeatureMap

Curve = RewardModel.Curve

POINTS = 41  # along an outcome
SURE = 0.85  # the share of draws that must agree on a shape
SLIGHT = 0.04  # a smaller bend is not told, as a share of the spread of the steps' rewards


def curves(features: FeatureMap, weights: Singles, steps: Floats) -> dict[str, Curve]:
    """For each outcome along which the reward surely bends, with the others as in the best step.

    `weights` (measured, M) are draws, and `steps` (N, K) the outcomes that the rater has seen.
    """
    mean, found = weights.mean(axis=1), {}
    earned = features.measure(steps) @ mean
    for k, name in enumerate(features.labels.outcomes):
        if len(amounts := np.unique(steps[:, k])) < 3:
            continue
        if len(amounts) > POINTS // 4:
            amounts = np.linspace(amounts[0], amounts[-1], POINTS)
        grid = np.tile(steps[earned.argmax()], (len(amounts), 1))
        grid[:, k] = amounts
        drawn = features.measure(grid) @ weights
        line = np.column_stack([np.ones(len(amounts)), amounts])
        bend = drawn - line @ np.linalg.lstsq(line, drawn)[0]
        usual = bend.mean(axis=1)
        size = usual @ bend / (np.linalg.norm(usual) * len(usual) ** 0.5 + 1e-12)
        if (size > SLIGHT * earned.std()).mean() >= SURE:
            found[name] = _described(amounts, drawn, concave=usual[[0, -1]].sum() < 0)
    return found


def _described(amounts: Floats, drawn: Floats, concave: bool) -> Curve:
    rewards = drawn.mean(axis=1) - drawn.mean(axis=1).max()
    top, rise = int(rewards.argmax()), rewards[-1] - rewards[0]
    stride = 1 + len(amounts) // 10
    jumps = rewards[stride:] - rewards[:-stride]
    at = int(np.abs(jumps).argmax())

    def near(amount: float) -> str:
        digits = 1 - int(np.floor(np.log10(np.ptp(amounts) * 0.999)))
        return np.format_float_positional(round(amount, digits), trim="-")

    best = None
    if len(amounts) > 5 and abs(jumps[at]) > 0.5 * np.abs(np.diff(rewards)).sum():
        edge = amounts[[at, at + stride]].mean()
        text = f"{'jumps' if jumps[at] > 0 else 'drops'} near {near(edge)}"
    elif (drawn[top] > drawn[[0, -1]].max(axis=0)).mean() >= SURE:
        text, best = f"best near {near(amounts[top])}", float(amounts[top])
    elif rise < 0:
        text = f"each further unit costs {'more' if concave else 'less'}"
    else:
        text = f"each further unit adds {'less' if concave else 'more'}"
    return Curve(text, best, amounts, rewards)
