"""What the judges of claims share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np
from matplotlib.axes import Axes

from prefrl.base.arrays import Floats
from prefrl.registry import specs
from prefrl.reports import figures
from prefrl.reports.figures import lettered
from prefrl.reports.intervals import mean_of
from prefrl.reports.series import Axis, Panel, Series
from prefrl.reports.tables import MIN_SEEDS_FOR_VERDICT


class Finding(NamedTuple):
    """A claim, the test that stands for it, and the outcome."""

    claim: str
    test: str
    measured: str
    held: bool


# Judges the claims that the study bears on, and given a path, draws its figure there
ClaimTest: TypeAlias = Callable[[list[Panel], Path | None], list[Finding]]
RESAMPLINGS = 60
GUIDE: dict[str, Any] = {"color": "#888888", "linewidth": 0.8, "linestyle": "--", "zorder": 1}


def verdicts(judge: ClaimTest, panels: list[Panel], findings: list[Finding]) -> list[str]:
    """For each finding "yes" or "no", unless other seeds could well have given the other."""
    count = min(len(series.seeds) for panel in panels for series in panel.series)
    if count < MIN_SEEDS_FOR_VERDICT:
        return ["too few seeds to tell"] * len(findings)

    def resampled(series: Series, picks: list[int]) -> Series:
        measures = {name: values[picks] for name, values in series.measures.items()}
        curves, stops = ([every[at] for at in picks] for every in (series.curves, series.stops))
        return attrs.evolve(series, measures=measures, curves=curves, stops=stops)  # type: ignore[arg-type]

    held = np.zeros(len(findings))
    for picks in np.random.default_rng(0).integers(count, size=(RESAMPLINGS, count)).tolist():
        again = [Panel(p.title, [resampled(series, picks) for series in p.series]) for p in panels]
        held += [finding.held for finding in judge(again, None)]
    return [
        ("yes" if finding.held else "no")
        if abs(share - finding.held) <= 0.05
        else f"unclear: it holds in {share:.0%} of resamplings"
        for finding, share in zip(findings, held / RESAMPLINGS, strict=True)
    ]


def setting(spec: str, key: str) -> float:
    """A numeric parameter of a spec."""
    return float(str(specs.parse(spec).values[key]))


def learner(series: Series) -> str:
    """The learner's name, without parameters."""
    return series.settings.learner.partition(":")[0]


def oracle(panel: Panel) -> str:
    """The name of the panel's oracle."""
    return panel.title.rpartition("oracle ")[2]


def mean(series: Series, measure: str) -> float:
    """The mean over seeds."""
    return float(series.measures[measure].mean())


def renamed(panel: Panel, name: Callable[[Series], str]) -> Panel:
    """The panel with other names in its legend."""
    return Panel(panel.title, [attrs.evolve(series, name=name(series)) for series in panel.series])


def draw_values(axes: Axes, panel: Panel, axis: Axis) -> None:
    """The value of the recommended policy. Guides that are drawn before it join its legend."""
    figures.draw_bands(axes, figures.bands(panel, "value", axis), figures.optimum_of(panel.series))
    figures.log_axis(axes, "x", axis)
    axes.set(title=lettered(panel.title), ylabel="value of the recommended policy")
    figures.legend_below(axes)


def band_of(place: int, name: str, x: Sequence[float], samples: Sequence[Floats]) -> figures.Band:
    """A curve through the means of separate samples."""
    means = np.array([mean_of(sample) for sample in samples], dtype=float).reshape(-1, 3)
    return figures.Band(place, name, np.array(x), means[:, 0], means[:, 1], means[:, 2])


def fit(x: Floats, y: Floats) -> tuple[float, float]:
    """The slope of the least-squares line, and the share of variance that it explains."""
    return float(np.polyfit(x, y, 1)[0]), float(np.corrcoef(x, y)[0, 1] ** 2)
