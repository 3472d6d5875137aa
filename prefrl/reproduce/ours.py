"""The claims that prefrl makes for its own learners."""

from pathlib import Path

import numpy as np

from prefrl.reports import figures
from prefrl.reports.series import Panel
from prefrl.reproduce.finding import GUIDE, Finding, draw_values, learner, mean, renamed


def answers(panels: list[Panel], path: Path | None) -> list[Finding]:
    panel = renamed(panels[0], learner)
    if path:
        with figures.figure(path, 5.6, 4) as drawn:
            (axes := drawn.subplots()).axvline(25, label="25 answers", **GUIDE)
            draw_values(axes, panel, "queries")
    series = {one.name: one for one in panel.series}
    early = {
        name: float(one.values_at("queries", np.array([25.0])).mean())
        for name, one in series.items()
    }
    lean, bsad = series["bsad-lean"], series["bsad"]
    saving = mean(bsad, "queries") / mean(lean, "queries")
    return [
        Finding(
            "active makes the most of a few answers",
            "After 25 answers, its mean value is the highest.",
            f"Of an optimum of {lean.optimal_value:.3f}: "
            + ", ".join(f"{name} {value:.3f}" for name, value in early.items()),
            early["active"] == max(early.values()),
        ),
        Finding(
            "bsad-lean certifies with a tenth of bsad's answers",
            "It stops after at most a tenth of the queries, at 95% of bsad's value or more.",
            f"{mean(lean, 'queries'):,.0f} queries against {mean(bsad, 'queries'):,.0f} "
            f"({saving:.0f}× fewer), and a value of {mean(lean, 'value'):.3f} against "
            f"{mean(bsad, 'value'):.3f}",
            saving >= 10 and mean(lean, "value") >= 0.95 * mean(bsad, "value"),
        ),
    ]
