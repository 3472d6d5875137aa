"""Figures at the size of a paper's column, told apart by line and marker as well as by colour."""

import contextlib
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

from prefrl.base.arrays import Floats
from prefrl.base.text import printable
from prefrl.reports.intervals import bootstrap_band
from prefrl.reports.rendering import DOTS_PER_INCH
from prefrl.reports.series import Axis, Panel, Series
from prefrl.reports.tables import Summary

# Okabe and Ito's palette for colour-blind readers, without its yellow
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")
MARKERS = "os^Dv"
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.5,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # names are text, whatever they contain
}


class Band(NamedTuple):
    """A mean curve, with its interval if there are several seeds."""

    place: int  # in its panel, which sets its colour
    name: str
    x: Floats
    mean: Floats
    low: Floats | None
    high: Floats | None


def log_grid(end: float) -> Floats:
    """The counts at which runs record their curves, up to and including `end`."""
    x = np.unique(np.round(10 ** (np.arange(int(20 * np.log10(end)) + 1) / 20)))
    return np.asarray(np.append(x[x < end], end), dtype=float)


def bands(panel: Panel, measure: str, axis: Axis) -> list[Band]:
    """The curves of "value" or "regret". Learners that stopped by themselves go on to the end."""
    ends = [series.measures[axis].max(initial=0) for series in panel.series]
    found = []
    for index, (series, end) in enumerate(zip(panel.series, ends, strict=True)):
        if end == 0:
            continue
        x = log_grid(max(ends) if series.stopped else end)
        samples = series.values_at(axis, x) if measure == "value" else series.regrets_at(x)
        if (known := ~np.isnan(samples).any(axis=0)).any():
            x, samples = x[known], samples[:, known]
            low, high = bootstrap_band(samples) if len(samples) > 1 else (None, None)
            mean, (least, most) = samples.mean(axis=0), series.possible(measure)
            if low is not None and high is not None:  # a t interval can leave the possible range
                low, high = (
                    np.minimum(np.maximum(low, least), mean),
                    np.maximum(np.minimum(high, most), mean),
                )
            found.append(Band(index, series.name, x, mean, low, high))
    return found


def lettered(text: str, width: int = 52) -> str:
    """A name in lines of this width."""
    return textwrap.fill(printable(text), width, max_lines=4, placeholder="…")


def _families(text: str) -> list[str]:
    """The house font and, beyond ASCII, every other for matplotlib to fall back on."""
    fonts = [] if text.isascii() else font_manager.fontManager.ttflist
    names = {
        f.name for f in fonts if (f.style, f.weight) == ("normal", 400) and "Last" not in f.name
    }
    return ["DejaVu Sans", *sorted(names, key=lambda name: ("Sans" not in name, name))]


@contextlib.contextmanager
def figure(path: Path, width: float, height: float, texts: Iterable[str] = ()) -> Iterator[Figure]:
    """A figure in the house style, saved as PNG and PDF, in fonts that can write the `texts`."""
    with mpl.rc_context(STYLE | {"font.family": _families("".join(texts))}):
        drawn = Figure(figsize=(width, height), layout="constrained")
        yield drawn
        drawn.savefig(f"{path}.png", dpi=DOTS_PER_INCH, bbox_inches="tight")
        drawn.savefig(f"{path}.pdf", bbox_inches="tight", metadata={"CreationDate": None})


def look(index: int) -> dict[str, Any]:
    """The colour, dashes and marker of the nth series."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[index % len(DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
        "markersize": 3.5,
    }


def log_axis(axes: Axes, which: str, label: str) -> None:
    """A logarithmic axis whose ticks read 1, 10, 100, 1k."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    (axes.set_xscale if which == "x" else axes.set_yscale)("log")
    low, high = axis.get_view_interval()
    axis.set_major_formatter(EngFormatter(sep=""))
    axis.set_minor_formatter(EngFormatter(sep="") if high < 6 * low else NullFormatter())
    axis.set_label_text(label)


def draw_bands(axes: Axes, curves: Sequence[Band], optimum: float | None = None) -> None:
    """Lines with shaded intervals, and the optimum as a thin grey line."""
    if optimum is not None:
        axes.axhline(optimum, color="#888888", linewidth=0.8, label="optimum", zorder=1)
    for band in curves:
        style, every = look(band.place), (0.03 * (band.place % 5), 0.15)
        label = (" " if band.name.startswith("_") else "") + lettered(band.name)
        axes.plot(
            band.x, band.mean, label=label, markevery=every if len(band.x) > 12 else 1, **style
        )
        if band.low is not None and band.high is not None:
            axes.fill_between(band.x, band.low, band.high, color=style["color"], alpha=0.15, lw=0)


def legend_below(axes: Axes) -> None:
    """A legend that never covers a curve."""
    longest = max(map(len, axes.get_legend_handles_labels()[1]), default=0)
    columns = 3 if longest < 11 else 2 if longest < 22 else 1
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns).set_in_layout(True)


def curve_figure(
    path: Path, panel: Panel, curves: Sequence[Band], measure: str, axis: Axis
) -> None:
    """Value or cumulative regret against episodes or queries."""
    with figure(
        path, 4.4, 3.1 + 0.14 * len(curves), [panel.title, *(b.name for b in curves)]
    ) as drawn:
        axes = drawn.subplots()
        draw_bands(axes, curves, optimum_of(panel.series) if measure == "value" else None)
        if measure == "value":
            log_axis(axes, "x", axis)
        else:
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.set_xlabel(axis)
        axes.set_ylabel(
            "value of the recommended policy" if measure == "value" else "cumulative regret"
        )
        axes.set_title(lettered(panel.caption))
        legend_below(axes)


def optimum_of(series: Sequence[Series]) -> float | None:
    """The optimal value that the series share."""
    return next((s.optimal_value for s in series if s.optimal_value is not None), None)


def cost_figure(
    path: Path, title: str, summaries: Sequence[Summary], play: str = "episodes"
) -> None:
    """The measure of `play` and the queries at stopping, and the share of seeds that were right."""
    labels = {
        play: play,
        "queries": "queries",
        "right": "seeds within 1% of the optimum",
    }
    shown = [
        name
        for name in labels
        if any((m := s.means[name]) and (m.mean > 0 or name == "right") for s in summaries)
    ] or [play]
    names = [summary.series.name for summary in summaries]
    height = 0.5 + len(shown) * (0.7 + 0.3 * len(summaries))
    with figure(path, 4.4, height, [title, *names]) as drawn:
        row = drawn.subplots(len(shown), 1, sharey=True, squeeze=False)[:, 0]
        for axes, name in zip(row, shown, strict=True):
            for index, summary in enumerate(summaries):
                if (mean := summary.means[name]) and (mean.mean > 0 or name == "right"):
                    style = look(index) | {"markersize": 5, "linestyle": "none", "clip_on": False}
                    capped = name != "right" and not summary.series.stopped
                    if mean.low is not None and mean.high is not None:
                        axes.plot([mean.low, mean.high], [index] * 2, color=style["color"])
                    axes.plot(
                        mean.mean, index, markerfacecolor="white" if capped else None, **style
                    )
            if name == "right":
                axes.set(xlim=(-0.05, 1.05), xlabel=labels[name])
                axes.xaxis.set_major_formatter(PercentFormatter(1))
            elif axes.lines:
                spent = np.concatenate([line.get_xdata() for line in axes.lines]).clip(0.5)
                axes.set_xlim(
                    10 ** np.floor(np.log10(spent.min() / 1.2)),
                    10 ** np.ceil(np.log10(spent.max() * 1.2)),
                )
                log_axis(axes, "x", f"{name} at the stop")
        row[0].set_yticks(range(len(names)), [lettered(name, 24) for name in names])
        row[0].set_ylim(len(names) - 0.5, -0.5)
        hollow = (
            ""
            if all(s.series.stopped for s in summaries)
            else "\nhollow: not every run stopped by itself"
        )
        drawn.suptitle(lettered(title) + hollow, fontsize=9)
