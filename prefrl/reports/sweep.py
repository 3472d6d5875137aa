"""Writes a study's report: figures, CSV tables, and one page that holds them all."""

import re
from collections.abc import Iterator
from pathlib import Path

import attrs
import numpy as np

from prefrl.base.errors import InputError
from prefrl.base.files import output_folder
from prefrl.base.numerals import counted
from prefrl.data.declarations import Stop
from prefrl.reports import figures, tables
from prefrl.reports.intervals import Mean
from prefrl.reports.ranking import ranking
from prefrl.reports.rendering import write_page, write_table
from prefrl.reports.series import EQUAL_REGRET, Axis, Panel, load_panels

CURVES: tuple[tuple[str, Axis], ...] = (
    ("value", "episodes"),
    ("value", "queries"),
    ("regret", "episodes"),
)


def write_report(study: Path, out: Path) -> Path:
    """Returns the page's path."""
    panels = load_panels(study, in_full=True)
    if not panels:
        raise InputError(f"{str(study)!r} holds no runs yet.")
    with output_folder(out) as folder:
        sections = [_section(number, panel, folder) for number, panel in enumerate(panels, 1)]
        for name, rows in (
            ("summary", _summary_rows),
            ("differences", _difference_rows),
            ("curves", _curve_rows),
        ):
            write_table(folder / f"{name}.csv", (row for part in sections for row in rows(part)))
        every = {series.number: series for p in panels for series in (*p.series, *p.unrun)}.values()
        missing = sum(len(series.missing) + len(series.errors) for series in every)
        finished = sum(len(series.seeds) - series.stops.count(Stop.PAUSED) for series in every)
        counts = {"finished": finished, "planned": finished + missing}
        write_page(folder, "report.html", title=study.name, sections=sections, **counts)
    return out / "index.html"


@attrs.frozen
class Section:
    """All that is reported of one panel."""

    panel: Panel
    summaries: list[tables.Summary]
    differences: list[tables.Difference]
    curves: dict[tuple[str, Axis], list[figures.Band]]
    pictures: dict[str, str]  # a caption for each file's stem
    optimum: float | None
    ranking: str

    @property
    def headings(self) -> dict[str, str]:
        """Those of the measures in its table, each of which is known for some learner."""
        every = {
            "value": "Value",
            "right": "Within 1%",
            "optimal": "Optimal",
            "episodes": "Episodes",
            self.panel.play: self.panel.play.capitalize(),
            "queries": "Queries",
            EQUAL_REGRET: f"Regret over {counted(self.panel.equal_episodes, 'episodes')}",
            "seconds": "Seconds",
        }
        return {k: text for k, text in every.items() if any(s.means[k] for s in self.summaries)}


def _section(number: int, panel: Panel, folder: Path) -> Section:
    words = re.sub(r"[^a-z0-9]+", "-", panel.title.lower()).strip("-")
    stem, pictures = f"{number:02}-{words[:60]}", {}
    curves = {(measure, axis): figures.bands(panel, measure, axis) for measure, axis in CURVES}
    for (measure, axis), bands in curves.items():
        if bands:
            name = f"{stem}-{measure}-by-{axis}"
            figures.curve_figure(folder / name, panel, bands, measure, axis)
            pictures[name] = f"{measure.capitalize()} against {axis}"
    summaries = [tables.summarise(series) for series in panel.series]
    if summaries:
        figures.cost_figure(folder / f"{stem}-cost", panel.caption, summaries, panel.play)
        pictures[f"{stem}-cost"] = "Cost at the stop, and any share of seeds that were right"
    optimum = figures.optimum_of(panel.series)
    return Section(
        panel, summaries, list(tables.differences(panel)), curves, pictures, optimum, ranking(panel)
    )


def _summary_rows(section: Section) -> Iterator[dict[str, object]]:
    for summary in section.summaries:
        row: dict[str, object] = {"panel": section.panel.title, "name": summary.series.name}
        row |= attrs.asdict(summary.series.settings) | {"runs": summary.runs}
        row |= {
            "missing": len(summary.series.missing),
            "equal_episodes": section.panel.equal_episodes,
        }
        row |= {f"stop_{stop}": count for stop, count in summary.stops.items()}
        row["optimal_value"] = section.optimum
        for name, mean in summary.means.items():
            row |= tables.columns(name, mean)
        yield row


def _difference_rows(section: Section) -> Iterator[dict[str, object]]:
    for found in section.differences:
        interval = tables.columns("difference", found.difference)
        yield {"panel": section.panel.title, **found._asdict(), **interval}


def _curve_rows(section: Section) -> Iterator[dict[str, object]]:
    for (measure, axis), bands in section.curves.items():
        for band in bands:
            ends = [] if band.low is None or band.high is None else [band.low, band.high]
            for x, *point in np.column_stack([band.x, band.mean, *ends]).tolist():
                place: dict[str, object] = {
                    "panel": section.panel.title,
                    "name": band.name,
                    "measure": measure,
                }
                yield place | {"against": axis, "at": int(x)} | tables.columns("mean", Mean(*point))
