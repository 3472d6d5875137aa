"""The claims of Zhang, Wei and Ying (2024)."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from prefrl.base.numerals import figure
from prefrl.reports.figures import Curve, Dots, Guide, Lines
from prefrl.reports.intervals import Mean, band, mean_of
from prefrl.reports.series import Panel, Series, log_grid
from prefrl.reproduce.finding import Finding, by_setting, learner, oracle, renamed, setting

PAPER_MILLISECONDS = {"bsad": 171.21, "q-learning": 1090.12, "p2r": 5898.30, "regime-lcb": 4613.73}


def batch_sizes(panels: list[Panel]) -> Iterator[Finding]:
    for panel in panels:
        mixes = {int(setting(s.settings.learner, "batch_size")): s for s in panel.series}
        right = {size: series.mean("optimal") for size, series in mixes.items()}
        shares = {f"M = {size}": Mean(share) for size, share in right.items()}
        bars = Guide("5%", 0.05), Guide("95%", 0.95)
        yield Finding(
            f"M = 2 and 4 end on a worse policy, and large M on the best ({oracle(panel)})",
            "At most 5% of seeds are right at M = 2 and 4, and at least 95% from M = 16.",
            "Right: " + ", ".join(f"{share:.0%} at {size}" for size, share in right.items()),
            max(right[2], right[4]) <= 0.05 and min(right[m] for m in right if m >= 16) >= 0.95,
            Dots(panel.title, "seeds that end on the best policy", shares, bars, share=True),
        )
        cost = {size: mixes[size].mean("episodes") for size in mixes if right[size] >= 0.95}
        cheapest = min(cost, key=lambda size: cost[size], default=0)
        costs = {f"M = {size}": mean_of(mixes[size].measures["episodes"]) for size in cost}
        least = [Guide("the cheapest", cost[cheapest])] if cost else []
        yield Finding(
            f"The episodes needed first fall and then rise with M ({oracle(panel)})",
            "Of the sizes that are right, the cheapest is neither the least nor the greatest.",
            "Episodes: " + ", ".join(f"{count:,.0f} at {size}" for size, count in cost.items()),
            bool(cost) and min(cost) < cheapest < max(cost),
            Dots(panel.title, "episodes at the stop, where M is right", costs, least),
        )


def adaptive_stopping(panels: list[Panel]) -> Iterator[Finding]:
    for panel in panels:
        (bsad, *fixed), leads = panel.series, []
        grid = log_grid(max(series.measures["episodes"].max() for series in panel.series))
        for peps in fixed:
            name = f"N = {setting(peps.settings.learner, 'episodes_per_step'):,.0f}"
            lead = bsad.values_at("episodes", grid) - peps.values_at("episodes", grid)
            leads.append(Curve(name, grid, lead))
        _, lows, highs = np.stack([band(lead.samples) for lead in leads], axis=1)
        ranges = (f"{c.mean.min():+z.2f} to {c.mean.max():+z.2f} ({c.name})" for c in leads)
        bars = Guide("0.01 ahead", y=0.01), Guide("0.05 behind", y=-0.05)
        yield Finding(
            f"BSAD's curve lies above PEPS's at every exploration horizon ({panel.title})",
            "Against each horizon N, BSAD is significantly more than 0.01 ahead somewhere, and "
            "nowhere significantly more than 0.05 behind.",
            f"BSAD's lead ranges over {'; '.join(ranges)}",
            bool((lows > 0.01).any(axis=1).all() and not (highs < -0.05).any()),
            Lines(panel.title, "episodes", "bsad's value less peps-batched's", leads, bars),
        )


def _episodes_to_learn(series: Series) -> float:
    """The episodes after which the mean value stays within 5% of the optimum."""
    grid = log_grid(series.measures["episodes"].max())
    short = series.values_at("episodes", grid).mean(axis=0) < 0.95 * (series.optimal_value or 0)
    return float("inf") if short[-1] else float(grid[np.flatnonzero(np.append(True, short))[-1]])


def baselines(panels: list[Panel]) -> Iterator[Finding]:
    panels = [renamed(panel, learner) for panel in panels]
    what = "Episodes until the mean value stays within 5% of the optimum"
    for panel in panels:
        needed = {series.name: _episodes_to_learn(series) for series in panel.series}
        told = {k: f"{k} {'never' if np.isinf(n) else f'{n:,.0f}'}" for k, n in needed.items()}
        dots = {name: Mean(count) for name, count in needed.items() if np.isfinite(count)}
        never = {f"{name} (never)": None for name in needed if name not in dots}
        chart = Dots(panel.title, "episodes to stay within 5% of the optimum", dots | never)
        yield Finding(
            f"BSAD learns almost as fast as Q-learning, which sees rewards ({oracle(panel)})",
            "It needs at most three times the episodes.",
            f"{what}: {told['bsad']}, {told['q-learning']}",
            needed["bsad"] <= 3 * needed["q-learning"],
            chart._replace(guides=[Guide("three times q-learning's", 3 * needed["q-learning"])]),
        )
        yield Finding(
            f"BSAD learns faster than P2R and REGIME ({oracle(panel)})",
            "It needs fewer episodes than both.",
            f"{what}: {told['bsad']}, {told['p2r']}, {told['regime-lcb']}",
            needed["bsad"] < min(needed["p2r"], needed["regime-lcb"]),
            chart._replace(guides=[Guide("bsad's", needed["bsad"])]),
        )
    times = {series.name: 1000 * series.measures["seconds"] for series in panels[0].series}
    listed = (f"{k} {figure(t.mean())} ({PAPER_MILLISECONDS[k]:,.0f})" for k, t in times.items())
    means, ours = {name: mean_of(each) for name, each in times.items()}, times["bsad"].mean()
    yield Finding(
        "BSAD runs faster than Q-learning, P2R and REGIME (Table 2)",
        f"Its mean time is the least, under {oracle(panels[0])}.",
        f"Milliseconds a run (the paper's): {', '.join(listed)}",
        bool(ours == min(each.mean() for each in times.values())),
        Dots(panels[0].title, "milliseconds a run", means, [Guide("bsad's", ours)]),
    )


def confidence(panels: list[Panel]) -> Iterator[Finding]:
    (panel,) = panels
    logs = [-float(np.log(setting(series.settings.learner, "delta"))) for series in panel.series]
    curve = by_setting("bsad", logs, panel.series, "episodes")
    slope, intercept, correlation, *_ = stats.linregress(curve.x, curve.mean)
    line = Guide("the straight line", curve.x, intercept + slope * curve.x)
    yield Finding(
        "The episodes needed grow linearly in log(1 / δ)",
        "A straight line explains 99% of the variance of the means.",
        f"{slope:,.0f} episodes for each unit of log(1 / δ), with R² = {correlation**2:.4f}",
        bool(correlation**2 >= 0.99),
        Lines(panel.title, "log(1 / δ)", "episodes at the stop", [curve], [line], log=""),
    )


def commit(panels: list[Panel]) -> Iterator[Finding]:
    (panel,) = panels
    lengths = [float(series.settings.max_episodes or 0) for series in panel.series]
    curve = by_setting("bsad", lengths, panel.series, "regret")
    growth, allowed = curve.mean / curve.mean[0], np.log(lengths) / np.log(lengths[0])
    limit = Guide("growth like log T", lengths, curve.mean[0] * allowed)
    yield Finding(
        "Explore-then-commit has logarithmic regret",
        f"Over the range of T, regret grows no more than log T: {allowed[-1]:.2f}×.",
        f"{curve.mean[0]:,.0f} at T = {lengths[0]:,.0f} and {curve.mean[-1]:,.0f} at "
        f"T = {lengths[-1]:,.0f}: {growth[-1]:.2f}×",
        bool(growth[-1] <= allowed[-1]),
        Lines(panel.title, "episodes T", "regret of explore-then-commit", [curve], [limit]),
    )
