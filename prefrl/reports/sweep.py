"""Writes a study's report: figures, CSV tables, and one page that holds them all."""

import re
from collections.abc import Iterator
from pathlib import Path

import attrs

from prefrl.base.errors import InputError
from prefrl.base.files import output_folder
from prefrl.base.numerals import counted
from prefrl.reports import figures, tables
from prefrl.reports.intervals import Mean, band, seeds_needed
from prefrl.reports.ranking import ranking
from prefrl.reports.rendering import write_page, write_table
from prefrl.reports.series import EQUAL_REGRET, Axis, Panel, load_panels, progress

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
        writers = {"summary": _summary_rows, "differences": _difference_rows, "curves": _curve_rows}
        for name, rows in writers.items():
            write_table(folder / f"{name}.csv", (row for part in sections for row in rows(part)))
        runs = progress(series for panel in panels for series in (*panel.series, *panel.unrun))
        write_page(folder, "report.html", title=study.name, sections=sections, runs=runs)
    return out / "index.html"


@attrs.frozen
class Section:
    """All that is reported of one panel."""

    panel: Panel
    summaries: list[tables.Summary]
    differences: list[tables.Difference]
    charts: dict[tuple[str, Axis], figures.Lines]
    pictures: dict[str, str]  # a caption for each file's stem
    ranking: str
    seeds_needed: int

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
        if all(series.settings.oracle == "numeric" for series in self.panel.series):
            del every["queries"]
        return {k: text for k, text in every.items() if any(s.means[k] for s in self.summaries)}


def _section(number: int, panel: Panel, folder: Path) -> Section:
    words = re.sub(r"[^a-z0-9]+", "-", panel.title.lower()).strip("-")
    stem, pictures = f"{number:02}-{words[:60]}", {}
    charts = {(measure, axis): panel.chart(measure, axis) for measure, axis in CURVES}
    for (measure, axis), chart in charts.items():
        if any(len(curve.x) for curve in chart.curves):
            figures.save(folder / f"{stem}-{measure}-by-{axis}", chart)
            pictures[f"{stem}-{measure}-by-{axis}"] = f"{measure.capitalize()} against {axis}"
    summaries = [tables.summarise(series) for series in panel.series]
    if costs := _cost_charts(panel, summaries):
        figures.save(folder / f"{stem}-cost", costs[0]._replace(title=panel.caption), *costs[1:])
        pictures[f"{stem}-cost"] = "Cost at the stop, and any share of seeds that were right"
    differences, needed = list(tables.differences(panel)), seeds_needed(tables.level_of(panel))
    return Section(panel, summaries, differences, charts, pictures, ranking(panel), needed)


def _cost_charts(panel: Panel, summaries: list[tables.Summary]) -> list[figures.Dots]:
    """The play and the queries at the stop, and the share of seeds that were right."""
    capped, charts = {series.name for series in panel.series if not series.stopped}, []
    for measure in panel.play, "queries", "right":
        means = {summary.series.name: summary.means[measure] for summary in summaries}
        if measure == "right" and any(means.values()):
            charts.append(figures.Dots("", "seeds within 1% of the optimum", means, share=True))
        elif any(mean and mean.mean > 0 for mean in means.values()):
            label = f"{measure} at the stop" + (" (hollow: at a cap)" if capped else "")
            charts.append(figures.Dots("", label, means, hollow=capped))
    return charts


def _summary_rows(section: Section) -> Iterator[dict[str, object]]:
    for summary in section.summaries:
        row: dict[str, object] = {"panel": section.panel.title, "name": summary.series.name}
        row |= attrs.asdict(summary.series.settings) | {"runs": summary.runs}
        row["missing"] = len(summary.series.missing)
        row["equal_episodes"] = section.panel.equal_episodes
        row |= {f"stop_{stop}": count for stop, count in summary.stops.items()}
        row["optimal_value"] = section.panel.optimum
        for name, mean in summary.means.items():
            row |= tables.columns(name, mean)
        yield row


def _difference_rows(section: Section) -> Iterator[dict[str, object]]:
    for found in section.differences:
        interval = tables.columns("difference", found.difference)
        yield {"panel": section.panel.title, **found._asdict(), **interval}


def _curve_rows(section: Section) -> Iterator[dict[str, object]]:
    for (measure, axis), chart in section.charts.items():
        for name, x, samples, possible in (curve for curve in chart.curves if len(curve.x)):
            place = {"panel": section.panel.title, "name": name, "measure": measure}
            for at, point in zip(x, band(samples, possible).T.tolist(), strict=True):
                mean = Mean(*point) if len(samples) > 1 else Mean(point[0])
                yield {**place, "against": axis, "at": int(at), **tables.columns("mean", mean)}
