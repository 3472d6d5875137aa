"""Figures at the size of a paper's column, told apart by line and marker as well as by colour."""

import contextlib
import itertools
import textwrap
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter
from matplotlib.transforms import ScaledTranslation

from prefrl.base import numerals
from prefrl.base.arrays import Floats
from prefrl.base.text import printable
from prefrl.reports.intervals import ANYTHING, Mean, band
from prefrl.reports.rendering import DOTS_PER_INCH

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
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.5,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # names are text, whatever they contain
}


BACKING = {"facecolor": "white", "linewidth": 0, "pad": 0.5}  # so that no line crosses a label
GUIDE_DASHES = ((0, (6, 3)), (0, (1, 2)))


class Curve(NamedTuple):
    """A line through the means of `samples` (seeds, x), which cannot leave the `possible` range."""

    name: str
    x: Floats
    samples: Floats
    possible: tuple[float, float] = ANYTHING

    @property
    def mean(self) -> Floats:
        return np.asarray(self.samples.mean(axis=0))


class Guide(NamedTuple):
    """A grey line to read a chart against. Without `x` it is level, and without `y` upright."""

    name: str
    x: Any = None
    y: Any = None


class Lines(NamedTuple):
    """A chart of curves with their intervals. `log` names the axes that are logarithmic."""

    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    guides: Sequence[Guide] = ()
    log: str = "x"

    @property
    def height(self) -> float:
        return 3.1 + 0.14 * len(self.curves)

    @property
    def names(self) -> list[str]:
        return [curve.name for curve in self.curves]

    def draw(self, axes: Axes) -> None:
        _draw_guides(axes, self.guides)
        for index, (name, x, samples, possible) in enumerate(self.curves):
            if len(x):
                (mean, low, high), style = band(samples, possible), look(index)
                label = lettered(name)
                if label.startswith("_"):  # which a legend would leave out
                    label = f" {label}"
                every = (0.03 * (index % 5), 0.15) if len(x) > 12 else 1
                axes.plot(x, mean, label=label, markevery=every, **style)
                axes.fill_between(x, low, high, color=style["color"], alpha=0.15, lw=0)
        axes.set(title=lettered(self.title), xlabel=self.x_label, ylabel=self.y_label)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        for which in self.log:
            _log_axis(axes, which)
        legend_below(axes)


class Dots(NamedTuple):
    """A chart with a mean and its interval for each name: a share, or else on a log axis."""

    title: str
    label: str
    means: Mapping[str, Mean | None]
    guides: Sequence[Guide] = ()
    hollow: Container[str] = ()
    share: bool = False

    @property
    def height(self) -> float:
        breaks = max((lettered(name, 24).count("\n") for name in self.means), default=0)
        rows = len(self.means) * (0.3 + 0.1 * breaks)
        return 0.9 + rows + 0.4 * bool(self.title) + 0.4 * bool(self.guides)

    @property
    def names(self) -> list[str]:
        return list(self.means)

    def draw(self, axes: Axes) -> None:
        _draw_guides(axes, self.guides)
        for index, (name, mean) in enumerate(self.means.items()):
            if mean and (mean.mean > 0 or self.share):
                style: dict[str, Any] = look(index) | {
                    "markersize": 5,
                    "linestyle": "none",
                    "clip_on": False,
                }
                if mean.low is not None and mean.high is not None:
                    axes.plot([mean.low, mean.high], [index] * 2, color=style["color"])
                face = "white" if name in self.hollow else None
                axes.plot(mean.mean, index, markerfacecolor=face, **style)
                text = numerals.percent(mean.mean) if self.share else numerals.figure(mean.mean)
                axes.annotate(text, (mean.mean, index - 0.2), ha="center", size=8, bbox=BACKING)
        axes.set(title=lettered(self.title), xlabel=self.label, ylim=(len(self.means) - 0.5, -0.8))
        axes.set_yticks(range(len(self.means)), [lettered(name, 24) for name in self.means])
        if self.share:
            axes.set_xlim(-0.05, 1.05)
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        elif axes.lines:
            shown = np.concatenate([line.get_xdata() for line in axes.lines])
            powers = np.log10(shown[np.isfinite(shown) & (shown > 0)])
            axes.set_xlim(10 ** np.floor(powers.min() - 0.08), 10 ** np.ceil(powers.max() + 0.08))
            _log_axis(axes, "x")
        if self.guides:
            legend_below(axes)


def save(path: Path, *charts: Lines | Dots) -> None:
    """One figure, with the charts above each other."""
    heights = [chart.height for chart in charts]
    texts = [text for chart in charts for text in (chart.title, *chart.names)]
    with figure(path, 4.4, sum(heights), texts) as drawn:
        column = drawn.subplots(len(charts), squeeze=False, height_ratios=heights)[:, 0]
        for axes, chart in zip(column, charts, strict=True):
            chart.draw(axes)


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


def _log_axis(axes: Axes, which: str) -> None:
    """A logarithmic axis whose ticks read 1, 10, 100, 1k."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    axes.set(**{f"{which}scale": "log"})
    low, high = axis.get_view_interval()
    axis.set_major_formatter(EngFormatter(sep=""))
    axis.set_minor_formatter(EngFormatter(sep="") if high < 6 * low else NullFormatter())


def _draw_guides(axes: Axes, guides: Sequence[Guide]) -> None:
    for (name, x, y), dashes in zip(guides, itertools.cycle(GUIDE_DASHES)):
        style: dict[str, Any] = {"color": "#555555", "lw": 1, "ls": dashes, "label": name}
        if x is None:
            axes.axhline(y, **style)
        elif y is None:
            axes.axvline(x, **style)
        else:
            axes.plot(x, y, **style)


def legend_below(axes: Axes) -> None:
    """A legend that never covers a curve."""
    longest = max(map(len, axes.get_legend_handles_labels()[1]), default=0)
    columns = 3 if longest < 11 else 2 if longest < 22 else 1
    below = axes.transAxes + ScaledTranslation(0, -0.45, axes.figure.dpi_scale_trans)  # inches
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below, ncols=columns)
