"""The claims of Zhang, Wei and Ying (2024)."""

from pathlib import Path

import numpy as np

from prefrl.base.arrays import Floats
from prefrl.reports import figures
from prefrl.reports.intervals import bootstrap_band
from prefrl.reports.series import Panel, Series
from prefrl.reproduce.finding import (
    GUIDE,
    Finding,
    band_of,
    draw_values,
    fit,
    learner,
    mean,
    oracle,
    renamed,
    setting,
)

PAPER_MILLISECONDS = {"bsad": 171.21, "q-learning": 1090.12, "p2r": 5898.30, "regime-lcb": 4613.73}


def _size(series: Series) -> int:
    return int(setting(series.settings.learner, "batch_size"))


def _draw_batch_sizes(panels: list[Panel], path: Path) -> None:
    with figures.figure(path, 8.4, 7.4) as drawn:
        row, (shares, costs) = drawn.subplots(2, 2)
        for axes, panel in zip(row, panels, strict=True):
            draw_values(axes, panel, "episodes")
        shares.axhline(0.05, **GUIDE)
        shares.axhline(0.95, label="5% and 95%", **GUIDE)
        for place, panel in enumerate(panels):
            sizes, name = list(map(_size, panel.series)), oracle(panel)
            episodes = [series.measures["episodes"] for series in panel.series]
            figures.draw_bands(costs, [band_of(place, name, sizes, episodes)])
            right = [mean(series, "optimal") for series in panel.series]
            shares.plot(sizes, right, label=name, **figures.look(place))
        shares.set_ylabel("share of seeds that are right")
        figures.log_axis(costs, "y", "episodes at the stop")
        for axes in shares, costs:
            figures.log_axis(axes, "x", "batch size M")
            figures.legend_below(axes)


def batch_sizes(panels: list[Panel], path: Path | None) -> list[Finding]:
    panels = [renamed(panel, lambda series: f"M = {_size(series)}") for panel in panels]
    if path:
        _draw_batch_sizes(panels, path)
    findings = []
    for panel in panels:
        right = {_size(series): mean(series, "optimal") for series in panel.series}
        cost = {_size(s): mean(s, "episodes") for s in panel.series if right[_size(s)] >= 0.95}
        cheapest = min(cost, key=lambda size: cost[size], default=0)
        findings += [
            Finding(
                f"M = 2 and 4 end on a worse policy, and large M on the best ({oracle(panel)})",
                "At most 5% of seeds are right at M = 2 and 4, and at least 95% from M = 16.",
                "Right: " + ", ".join(f"{share:.0%} at {size}" for size, share in right.items()),
                max(right[2], right[4]) <= 0.05 and min(right[m] for m in right if m >= 16) >= 0.95,
            ),
            Finding(
                f"The episodes needed first fall and then rise with M ({oracle(panel)})",
                "Of the sizes that are right, the cheapest is neither the least nor the greatest.",
                "Episodes: " + ", ".join(f"{count:,.0f} at {size}" for size, count in cost.items()),
                bool(cost) and min(cost) < cheapest < max(cost),
            ),
        ]
    return findings


def _grid(panel: Panel) -> Floats:
    return figures.log_grid(max(series.measures["episodes"].max() for series in panel.series))


def _leads(panel: Panel) -> dict[str, Floats]:
    """For each other learner, (seeds, grid): the first's value less its own."""
    ours, *others = (series.values_at("episodes", _grid(panel)) for series in panel.series)
    return {s.name: ours - theirs for s, theirs in zip(panel.series[1:], others, strict=True)}


def _draw_leads(panels: list[Panel], path: Path) -> None:
    with figures.figure(path, 4.2 * len(panels), 7.6) as drawn:
        for (values, axes), panel in zip(drawn.subplots(2, len(panels)).T, panels, strict=True):
            draw_values(values, panel, "episodes")
            axes.axhline(-0.05, **GUIDE)
            axes.axhline(0.01, label="0.01 ahead and 0.05 behind", **GUIDE)
            for place, (name, lead) in enumerate(_leads(panel).items(), 1):
                band = figures.Band(place, name, _grid(panel), lead.mean(axis=0), *_interval(lead))
                figures.draw_bands(axes, [band])
            figures.log_axis(axes, "x", "episodes")
            axes.set_ylabel("BSAD's lead")
            figures.legend_below(axes)


def _interval(samples: Floats) -> tuple[Floats, Floats]:
    return bootstrap_band(samples) if len(samples) > 1 else (samples[0], samples[0])


def adaptive_stopping(panels: list[Panel], path: Path | None) -> list[Finding]:
    def name(series: Series) -> str:
        if learner(series) == "bsad":
            return "bsad"
        return f"peps-batched, N = {setting(series.settings.learner, 'episodes_per_step'):,.0f}"

    panels = [renamed(panel, name) for panel in panels]
    if path:
        _draw_leads(panels, path)
    findings = []
    for panel in panels:
        leads = _leads(panel)
        behind = any((_interval(lead)[1] < -0.05).any() for lead in leads.values())
        ahead = all((_interval(lead)[0] > 0.01).any() for lead in leads.values())
        findings.append(
            Finding(
                f"BSAD's curve lies above PEPS's at every exploration horizon ({panel.title})",
                "Against each horizon, BSAD is significantly more than 0.01 ahead somewhere, and "
                "nowhere significantly more than 0.05 behind.",
                "BSAD's lead ranges over "
                + "; ".join(
                    f"{lead.mean(axis=0).min():+z.2f} to {lead.mean(axis=0).max():+z.2f} ({name})"
                    for name, lead in leads.items()
                ),
                ahead and not behind,
            )
        )
    return findings


def _episodes_to_learn(series: Series) -> float:
    """The episodes after which the mean value stays within 5% of the optimum."""
    grid = figures.log_grid(series.measures["episodes"].max())
    short = series.values_at("episodes", grid).mean(axis=0) < 0.95 * (series.optimal_value or 0)
    return float("inf") if short[-1] else float(grid[np.flatnonzero(np.append(True, short))[-1]])


def baselines(panels: list[Panel], path: Path | None) -> list[Finding]:
    panels = [renamed(panel, learner) for panel in panels]
    if path:
        with figures.figure(path, 4.2 * len(panels), 3.9) as drawn:
            for axes, panel in zip(drawn.subplots(1, len(panels)), panels, strict=True):
                axes.axhline(
                    0.95 * (figures.optimum_of(panel.series) or 0), label="95% of it", **GUIDE
                )
                draw_values(axes, panel, "episodes")
    findings = []
    for panel in panels:
        needed = {series.name: _episodes_to_learn(series) for series in panel.series}
        told = {
            name: f"{name} {'never' if np.isinf(n) else f'{n:,.0f}'}" for name, n in needed.items()
        }
        what = "Episodes until the mean value stays within 5% of the optimum: "
        findings += [
            Finding(
                f"BSAD learns almost as fast as Q-learning, which sees rewards ({oracle(panel)})",
                "It needs at most three times the episodes.",
                f"{what}{told['bsad']}, {told['q-learning']}",
                needed["bsad"] <= 3 * needed["q-learning"],
            ),
            Finding(
                f"BSAD learns faster than P2R and REGIME ({oracle(panel)})",
                "It needs fewer episodes than both.",
                f"{what}{told['bsad']}, {told['p2r']}, {told['regime-lcb']}",
                needed["bsad"] < min(needed["p2r"], needed["regime-lcb"]),
            ),
        ]
    times = {series.name: 1000 * mean(series, "seconds") for series in panels[0].series}
    findings.append(
        Finding(
            "BSAD runs faster than Q-learning, P2R and REGIME (Table 2)",
            f"Its mean time is the least, under {oracle(panels[0])}.",
            "Milliseconds a run (the paper's): "
            + ", ".join(
                f"{n} {time:.3g} ({PAPER_MILLISECONDS[n]:,.0f})" for n, time in times.items()
            ),
            times["bsad"] == min(times.values()),
        )
    )
    return findings


def confidence(panels: list[Panel], path: Path | None) -> list[Finding]:
    (panel,) = panels
    logs = [-float(np.log(setting(series.settings.learner, "delta"))) for series in panel.series]
    band = band_of(0, "bsad", logs, [series.measures["episodes"] for series in panel.series])
    slope, explained = fit(band.x, band.mean)
    if path:
        with figures.figure(path, 4.4, 3.4) as drawn:
            axes = drawn.subplots()
            line = band.mean.mean() + slope * (band.x - band.x.mean())
            axes.plot(band.x, line, label="the straight line", **GUIDE)
            figures.draw_bands(axes, [band])
            axes.set(title=panel.title, xlabel="log(1 / δ)", ylabel="episodes at the stop", ylim=0)
            figures.legend_below(axes)
    return [
        Finding(
            "The episodes needed grow linearly in log(1 / δ)",
            "A straight line explains 99% of the variance of the means.",
            f"{slope:,.0f} episodes for each unit of log(1 / δ), with R² = {explained:.4f}",
            explained >= 0.99,
        )
    ]


def commit(panels: list[Panel], path: Path | None) -> list[Finding]:
    (panel,) = panels
    lengths = [float(series.settings.max_episodes or 0) for series in panel.series]
    band = band_of(0, "bsad", lengths, [series.measures["regret"] for series in panel.series])
    if path:
        with figures.figure(path, 4.4, 3.4) as drawn:
            axes = drawn.subplots()
            limit = band.mean[0] * np.log(band.x) / np.log(band.x[0])
            axes.plot(band.x, limit, label="growth like log T", **GUIDE)
            figures.draw_bands(axes, [band])
            figures.log_axis(axes, "x", "episodes T")
            axes.set(title=panel.title, ylabel="regret of explore-then-commit", ylim=0)
            figures.legend_below(axes)
    growth, allowed = band.mean[-1] / band.mean[0], np.log(band.x[-1]) / np.log(band.x[0])
    return [
        Finding(
            "Explore-then-commit has logarithmic regret",
            f"Over the range of T, regret grows no more than log T: {allowed:.2f}×.",
            f"{band.mean[0]:,.0f} at T = {band.x[0]:,.0f} and {band.mean[-1]:,.0f} at "
            f"T = {band.x[-1]:,.0f}: {growth:.2f}×",
            bool(growth <= allowed),
        )
    ]
