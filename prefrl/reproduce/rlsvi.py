"""The claims of Russo (2019)."""

from pathlib import Path

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.registry import specs
from prefrl.reports import figures
from prefrl.reports.series import Panel, Series
from prefrl.reproduce.finding import GUIDE, Finding, fit, renamed, setting


def _regrets(panel: Panel) -> tuple[figures.Band, figures.Band, Floats]:
    """With the default noise and with Theorem 1's, and the theorem's bound."""

    def name(series: Series) -> str:
        return "Theorem 1's noise" if "theory=true" in series.settings.learner else "default noise"

    practical, theory = figures.bands(renamed(panel, name), "regret", "episodes")
    mix = panel.series[0].settings
    return (
        practical,
        theory,
        mix.horizon**3 * setting(mix.env, "states") ** 1.5 * np.sqrt(2 * theory.x),
    )


def _draw_regret(panels: list[Panel], path: Path) -> None:
    with figures.figure(path, 8.4, 3.9) as drawn:
        for axes, panel in zip(drawn.subplots(1, len(panels)), panels, strict=True):
            practical, theory, bound = _regrets(panel)
            k, last = theory.x, theory.x >= theory.x[-1] / 10
            axes.plot(k, bound, color="#888888", linewidth=0.8, label="H³ S√S √(A K)")
            allowed = theory.mean[last][0] * (k[last] / k[last][0]) ** 0.6
            axes.plot(k[last], allowed, label="exponent 0.6", **GUIDE)
            figures.draw_bands(axes, [practical, theory])
            figures.log_axis(axes, "x", "episodes K")
            figures.log_axis(axes, "y", "cumulative regret")
            axes.set(title=panel.title.rpartition(", oracle")[0], ylim=0.5)
            figures.legend_below(axes)


def regret(panels: list[Panel], path: Path | None) -> list[Finding]:
    if path:
        _draw_regret(panels, path)
    findings = []
    for panel in panels:
        practical, theory, bound = _regrets(panel)
        mix, k, problem = panel.series[0].settings, theory.x, panel.title.rpartition(", oracle")[0]
        last = k >= k[-1] / 10
        powers = [fit(np.log(k[last]), np.log(b.mean[last]))[0] for b in (theory, practical)]
        findings += [
            Finding(
                f"Regret stays below Theorem 1's bound ({problem})",
                "With Theorem 1's noise, it is below H³ S√S √(A K) for every K, even without "
                "the bound's constant and logarithms.",
                f"{theory.mean[-1]:,.0f} at K = {k[-1]:,.0f}, against {bound[-1]:,.0f}. No "
                f"learner could lose more than {mix.horizon * k[-1]:,.0f}",
                bool((theory.mean <= bound).all()),
            ),
            Finding(
                f"With Theorem 1's noise, regret grows like √K ({problem})",
                "Over the last factor of ten in K, its exponent is at most 0.6.",
                f"Exponent {powers[0]:.2f}. With the default noise it is {powers[1]:.2f}, and "
                f"regret ends at {practical.mean[-1]:,.0f}",
                powers[0] <= 0.6,
            ),
        ]
    return findings


def _episodes_to_solve(series: Series) -> Floats:
    """Per seed: when the recommended policy first wins the prize, or infinity."""
    return np.array([curve[curve[:, 2] > 0.5, 0].min(initial=np.inf) for curve in series.curves])


def deep_sea(panels: list[Panel], path: Path | None) -> list[Finding]:
    medians: dict[str, list[float]] = {}
    for panel in panels:
        for series in panel.series:
            name = str(specs.parse(series.settings.learner).values.get("exploration", "rlsvi"))
            medians.setdefault(name, []).append(
                max(float(np.median(_episodes_to_solve(series))), 1)
            )
    sizes = np.array([panel.series[0].settings.horizon for panel in panels], dtype=float)
    cap = max(series.settings.max_episodes or 0 for series in panels[0].series)
    if path:
        with figures.figure(path, 4.4, 3.9) as drawn:
            axes = drawn.subplots()
            axes.plot(sizes, 2**sizes, color="#888888", linewidth=0.8, label="2^size")
            axes.axhline(cap, label="the cap on episodes", **GUIDE)
            for place, (name, times) in enumerate(medians.items()):
                axes.plot(
                    sizes,
                    np.where(np.isinf(times), np.nan, times),
                    label=name,
                    **figures.look(place),
                )
            figures.log_axis(axes, "y", "median episodes to solve")
            axes.set(
                title="DeepSea. A line ends where most seeds fail.", xlabel="size", xticks=sizes
            )
            figures.legend_below(axes)

    largest = {name: sizes[np.isfinite(times)].max(initial=0) for name, times in medians.items()}
    ours = largest.pop("rlsvi")
    return [
        Finding(
            "RLSVI explores deeply, where ε-greedy and Boltzmann take exponential time",
            f"RLSVI solves the largest sea, and with {cap:,} episodes the others do not. "
            "A sea is solved when the recommended policy first wins the prize, in the median seed.",
            f"RLSVI solves size {ours:.0f} in {medians['rlsvi'][list(sizes).index(ours)]:,.0f} "
            "episodes. The largest that the others solve: "
            + ", ".join(f"{name} {size:.0f}" for name, size in largest.items()),
            bool(ours == sizes.max() > max(largest.values())),
        )
    ]
