"""What the judges of claims share."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import attrs
import numpy as np

from prefrl.registry import specs
from prefrl.reports.figures import Curve, Dots, Lines
from prefrl.reports.intervals import seeds_needed
from prefrl.reports.series import Panel, Series


class Finding(NamedTuple):
    """A claim, the test that stands for it, the outcome, and a chart of what was tested."""

    claim: str
    test: str
    measured: str
    held: bool
    chart: Lines | Dots


ClaimTest: TypeAlias = Callable[[list[Panel]], Iterable[Finding]]
RESAMPLINGS = 60


def verdicts(judge: ClaimTest, panels: list[Panel], findings: list[Finding]) -> list[str]:
    """For each finding "yes" or "no", unless other seeds could well have given the other."""
    count = min(len(series.seeds) for panel in panels for series in panel.series)
    if count < seeds_needed():
        return ["too few seeds to tell"] * len(findings)

    def resampled(series: Series, picks: list[int]) -> Series:
        measures = {name: values[picks] for name, values in series.measures.items()}
        curves, stops = ([every[at] for at in picks] for every in (series.curves, series.stops))
        return attrs.evolve(series, measures=measures, curves=curves, stops=stops)  # type: ignore[arg-type]

    held = np.zeros(len(findings))
    for picks in np.random.default_rng(0).integers(count, size=(RESAMPLINGS, count)).tolist():
        again = [Panel(p.title, [resampled(series, picks) for series in p.series]) for p in panels]
        held += [finding.held for finding in judge(again)]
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


def renamed(panel: Panel, name: Callable[[Series], str]) -> Panel:
    """The panel with other names in its legend."""
    return Panel(panel.title, [attrs.evolve(series, name=name(series)) for series in panel.series])


def by_setting(name: str, x: Sequence[float], mixes: Sequence[Series], measure: str) -> Curve:
    """A curve with a point for each of the `mixes`, which have the same seeds."""
    return Curve(name, np.array(x), np.array([series.measures[measure] for series in mixes]).T)
