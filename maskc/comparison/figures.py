"""The plots of a comparison. A scheme has one colour and one marker in all of them."""

from collections.abc import Callable
from itertools import cycle
from typing import TYPE_CHECKING, Any

from maskc.comparison.ranking import Comparison
from maskc.comparison.rows import Row
from maskc.core.verdict import Verdict
from maskc.lab.plots import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKERS = "osD^vP<>X*p"
_COLOURS = 10  # in matplotlib's cycle
_WIDTH, _HEIGHT = 5.2, 4.2
_BAR_HEIGHT = 0.24
_LONGEST_LABEL = 26

Measure = Callable[[Row], int]


def figures(comparison: Comparison) -> dict[str, dict[str, "Figure"]]:
    """By section, then by caption."""
    cycles = "Cycles" + f", with {comparison.rng_cycles:g} a random word" * bool(comparison.rng_cycles)
    sizes: dict[str, Measure] = {
        "Random bytes": lambda row: row.cost.random_bytes,
        "Flash bytes": lambda row: row.cost.code_bytes,
        "RAM bytes": lambda row: row.total_ram_bytes,
    }
    across = {"Order": lambda row: row.order, **sizes}
    return {
        "Pareto front": {
            f"Cycles against: {name}": _scatter(comparison, name, measure, cycles)
            for name, measure in across.items()
        },
        "Costs": {
            name: _bars(comparison, name, measure)
            for name, measure in {cycles: comparison.cycles, **sizes}.items()
        },
    }


def _styles(comparison: Comparison) -> dict[str, tuple[str, str]]:
    schemes = dict.fromkeys(row.scheme for row in comparison.measured)
    return {
        scheme: (f"C{index % _COLOURS}", marker)
        for index, (scheme, marker) in enumerate(zip(schemes, cycle(_MARKERS)))
    }


def _short(scheme: str) -> str:
    return scheme if len(scheme) <= _LONGEST_LABEL else f"{scheme[: _LONGEST_LABEL - 1]}…"


def _scatter(comparison: Comparison, name: str, across: Measure, cycles: str) -> "Figure":
    figure = new_figure(_WIDTH, _HEIGHT)
    axes = figure.subplots()
    is_order = name == "Order"
    shown = [row for row in comparison.rows if is_order or across(row)]  # a logarithmic axis has no 0

    def mark(rows: list[Row], *shape: str, **style: Any) -> None:
        axes.plot([across(row) for row in rows], [comparison.cycles(row) for row in rows], *shape, **style)

    for scheme, (colour, marker) in _styles(comparison).items():
        if rows := [row for row in shown if row.scheme == scheme]:
            proved = [row for row in rows if row.verdict is Verdict.SECURE]
            mark(rows, f"{marker}-", color=colour, linewidth=0.8, markerfacecolor="white")
            mark(proved, marker, color=colour, label=_short(scheme))
    front = [row for row in shown if row in comparison.front]
    mark(front, "o", color="black", markersize=14, markerfacecolor="none", label="on the front")
    axes.set(xlabel=name, ylabel=cycles, yscale="log")
    if is_order:
        axes.set_xticks(sorted({row.order for row in shown}))
    elif shown:
        axes.set_xscale("log")
    axes.margins(0.1)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, fontsize="small", frameon=False, labelspacing=0.8)
    return figure


def _bars(comparison: Comparison, name: str, measure: Measure) -> "Figure":
    rows, styles = comparison.rows, _styles(comparison)
    figure = new_figure(_WIDTH, 0.9 + _BAR_HEIGHT * len(rows))
    axes = figure.subplots()
    values = [measure(row) for row in rows]
    bars = axes.barh(range(len(rows)), values, color=[styles[row.scheme][0] for row in rows])
    for bar, row in zip(bars, rows, strict=True):
        if row.verdict is not Verdict.SECURE:
            bar.set(facecolor="white", edgecolor=styles[row.scheme][0])
    axes.bar_label(bars, [f"{value:,}" for value in values], padding=3, fontsize="small")
    axes.set_yticks(
        range(len(rows)), [f"{_short(row.scheme)}, {row.order}" for row in rows], fontsize="small"
    )
    axes.set(title=name, xticks=[], xlim=(0, 1.3 * max(*values, 1)), ylim=(len(rows) - 0.4, -0.6))
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    return figure
