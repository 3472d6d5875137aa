"""The claims that prefrl makes for its own learners."""

from collections.abc import Iterator

import numpy as np

from prefrl.reports.figures import Dots, Guide
from prefrl.reports.intervals import mean_of
from prefrl.reports.series import Panel
from prefrl.reproduce.finding import Finding, learner, renamed


def answers(panels: list[Panel]) -> Iterator[Finding]:
    panel = renamed(panels[0], learner)
    early = {s.name: float(s.values_at("queries", np.array([25.0])).mean()) for s in panel.series}
    yield Finding(
        "active makes the most of a few answers",
        "After 25 answers, its mean value is the highest.",
        f"Of an optimum of {panel.optimum:.3f}: "
        + ", ".join(f"{name} {value:.3f}" for name, value in early.items()),
        early["active"] == max(early.values()),
        panel.chart("value", "queries", Guide("25 answers", 25)),
    )
    lean, bsad = (series for series in panel.series if series.name.startswith("bsad"))
    saving = bsad.mean("queries") / lean.mean("queries")
    stops = {
        f"{series.name}, at a value of {series.mean('value'):.3f}": mean_of(
            series.measures["queries"]
        )
        for series in (lean, bsad)
    }
    tenth = Guide("a tenth of bsad's", bsad.mean("queries") / 10)
    yield Finding(
        "bsad-lean certifies with a tenth of bsad's answers",
        "It stops after at most a tenth of the queries, at 95% of bsad's value or more.",
        f"{lean.mean('queries'):,.0f} queries against {bsad.mean('queries'):,.0f} "
        f"({saving:.0f}× fewer), and a value of {lean.mean('value'):.3f} against "
        f"{bsad.mean('value'):.3f}",
        saving >= 10 and lean.mean("value") >= 0.95 * bsad.mean("value"),
        Dots(panel.title, "queries at the stop", stops, [tenth]),
    )
