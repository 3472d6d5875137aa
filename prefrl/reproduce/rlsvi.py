"""The claims of Russo (2019)."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from prefrl.registry import specs
from prefrl.reports.figures import Curve, Guide, Lines
from prefrl.reports.series import Panel
from prefrl.reproduce.finding import Finding, setting


def regret(panels: list[Panel]) -> Iterator[Finding]:
    for panel in panels:
        usual, theory = panel.chart("regret", "episodes").curves
        curves = usual._replace(name="default noise"), theory._replace(name="Theorem 1's noise")
        mix, k, problem = panel.series[0].settings, theory.x, panel.title.rpartition(", oracle")[0]
        chart = Lines(problem, "episodes K", "cumulative regret", curves, log="xy")
        bound = mix.horizon**3 * setting(mix.env, "states") ** 1.5 * np.sqrt(2 * k)
        yield Finding(
            f"Regret stays below Theorem 1's bound ({problem})",
            "With Theorem 1's noise, it is below H³ S√S √(A K) for every K, even without "
            "the bound's constant and logarithms.",
            f"{theory.mean[-1]:,.0f} at K = {k[-1]:,.0f}, against {bound[-1]:,.0f}. No "
            f"learner could lose more than {mix.horizon * k[-1]:,.0f}",
            bool((theory.mean <= bound).all()),
            chart._replace(guides=[Guide("H³ S√S √(A K)", k, bound)]),
        )
        last = k >= k[-1] / 10
        powers = [np.polyfit(np.log(k[last]), np.log(c.mean[last]), 1)[0] for c in (theory, usual)]
        ending = Curve("Theorem 1's noise", k[last], theory.samples[:, last])
        allowed = Guide("exponent 0.6", k[last], ending.mean[0] * (k[last] / k[last][0]) ** 0.6)
        yield Finding(
            f"With Theorem 1's noise, regret grows like √K ({problem})",
            "Over the last factor of ten in K, its exponent is at most 0.6.",
            f"Exponent {powers[0]:.2f}. With the default noise it is {powers[1]:.2f}, and "
            f"regret ends at {usual.mean[-1]:,.0f}",
            bool(powers[0] <= 0.6),
            chart._replace(curves=[ending], guides=[allowed]),
        )


def deep_sea(panels: list[Panel]) -> Iterator[Finding]:
    medians = defaultdict(list)  # of when the recommended policy first wins the prize
    for series in (series for panel in panels for series in panel.series):
        name = str(specs.parse(series.settings.learner).values.get("exploration", "rlsvi"))
        times = [curve[curve[:, 2] > 0.5, 0].min(initial=np.inf) for curve in series.curves]
        medians[name].append(max(float(np.median(times)), 1))
    sizes = np.array([panel.series[0].settings.horizon for panel in panels], dtype=float)
    cap = max(series.settings.max_episodes or 0 for series in panels[0].series)
    curves = [
        Curve(name, sizes[np.isfinite(times)], np.array(times)[None, np.isfinite(times)])
        for name, times in medians.items()
    ]
    ours, *others = curves
    guides = Guide("2^size", sizes, 2**sizes), Guide("the cap on episodes", y=cap)
    title = "DeepSea. A line ends where most seeds fail."
    yield Finding(
        "RLSVI explores deeply, where ε-greedy and Boltzmann take exponential time",
        f"RLSVI solves the largest sea, and with {cap:,} episodes the others do not. "
        "A sea is solved when the recommended policy first wins the prize, in the median seed.",
        f"RLSVI solves size {ours.x[-1]:.0f} in {ours.mean[-1]:,.0f} episodes. The largest that "
        "the others solve: " + ", ".join(f"{c.name} {c.x.max(initial=0):.0f}" for c in others),
        bool(ours.x[-1] == sizes.max() > max(curve.x.max(initial=0) for curve in others)),
        Lines(title, "size", "median episodes to solve", curves, guides, log="y"),
    )
