"""An assessment as a figure: t along the trace for each order, and a map of the pairs."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from maskc.lab.plots import new_figure
from maskc.lab.traces.measured import MeasuredTraces
from maskc.lab.traces.source import TraceSource
from maskc.lab.ttest.assessment import Assessment, Statistic
from maskc.lab.ttest.report import conclusion, coverage, name_of, size_of, where

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_BARS, _MOST_CELLS = 600, 250  # across. Each shows the extreme of its samples, so that no peak is lost
_WITHIN, _ABOVE = "#4a78a8", "#c62828"


def draw(assessment: Assessment, title: str, source: TraceSource) -> "Figure":
    heights = [4.4 if test.is_bivariate else 2.2 for test in assessment.tests]
    lines = [title, f"{conclusion(assessment)}; the threshold is {assessment.threshold:.2f}"]
    lines += textwrap.wrap(f"Tested {coverage(assessment)}", 110)
    figure = new_figure(9, 0.4 + 0.2 * len(lines) + sum(heights))
    figure.suptitle("\n".join(lines), size=10)
    panels = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for panel, test in zip(panels, assessment.tests, strict=True):
        axes = panel.subplots()
        peak = map(where, test.peak) if test.above else ()
        panel.suptitle("\n".join([f"{name_of(test)}: largest |t| {size_of(test)}", *peak]), size=9)
        if test.is_bivariate:
            _map(axes, test, assessment.threshold, source)
        else:
            _curve(axes, test, assessment.threshold, source)
    return figure


def _curve(axes: "Axes", test: Statistic, threshold: float, source: TraceSource) -> None:
    label, times = _times(source)
    bins = (times - times[0]) * _MOST_BARS // (times[-1] - times[0] + 1)
    starts = np.flatnonzero(np.diff(bins, prepend=-1))
    low, high = np.minimum.reduceat(test.t, starts).clip(max=0), np.maximum.reduceat(test.t, starts).clip(0)
    colours = np.where(np.maximum(-low, high) > threshold, _ABOVE, _WITHIN).tolist()
    axes.vlines(times[starts], low, high, colors=colours, linewidth=1)
    for level in (-threshold, threshold):
        axes.axhline(level, color="black", linestyle="--", linewidth=0.7)
    if test.above:
        peak = abs(test.t).argmax()
        axes.plot(times[peak], test.t[peak], "o", color="black", fillstyle="none")
    axes.margins(0.01, 0.08)
    axes.locator_params("x", integer=True)
    axes.set(xlabel=label, ylabel="t")


def _map(axes: "Axes", test: Statistic, threshold: float, source: TraceSource) -> None:
    from matplotlib import colormaps

    label, times = _times(source)
    times = times[:: test.cell]
    starts = np.arange(0, len(times), -(-len(times) // _MOST_CELLS))
    cells = np.maximum.reduceat(np.maximum.reduceat(abs(test.t), starts, axis=0), starts, axis=1)
    colours = colormaps["Blues"].with_extremes(over=_ABOVE)
    image = axes.imshow(cells, colours, vmin=0, vmax=threshold, origin="lower", interpolation="none")
    axes.figure.colorbar(image, extend="max", label="|t|, red above the threshold")
    axes.set_anchor("C")
    # A window need not be all of a piece, so the axes count samples and only their labels tell the time.
    ticks = np.unique(np.linspace(0, len(starts) - 1, 6).astype(int))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [str(time) for time in times[starts[ticks]]])
        axis.set_label_text(label)


def _times(source: TraceSource) -> tuple[str, NDArray[Any]]:
    if isinstance(source, MeasuredTraces):
        return "Sample", source.columns
    places = map(source.place, range(source.samples))
    return "Cycle of the model", np.array([place.cycle for place in places if place])
