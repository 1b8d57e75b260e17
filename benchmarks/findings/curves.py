"""What the findings that are curves of `maskc mi` have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from matplotlib.figure import Figure

import maskc
from benchmarks.page import markdown_table
from maskc.core.support.run import Run
from maskc.lab.information.curves import CurvePoint, draw_curves
from maskc.lab.plots import new_figure

Figures = Mapping[str, Sequence[Mapping[str, Any]]]  # by a row's label, its points

DECADES = tuple(10 ** (halves / 2) for halves in range(-2, 4))  # variances from 0.01 to 1,000
_SHOWN_VARIANCES = (0.01, 1, 1000)


@dataclass(frozen=True)
class Row:
    label: str
    scheme: str
    paper: str
    settings: Mapping[str, Any] = field(default_factory=dict)  # keywords of `mutual_information`


@dataclass(frozen=True)
class Curves:
    rows: Sequence[Row]
    paper_heading: str
    noise: Sequence[float] = ()

    def measure(self, run: Run) -> Figures:
        """In this process: starting workers would take longer than most of these curves."""
        figures = {}
        for row in self.rows:
            (curve,) = maskc.mutual_information(
                row.scheme, noise=self.noise, jobs=1, progress=run.progress, **row.settings
            ).curves
            figures[row.label] = [rounded(asdict(point)) for point in curve.points]
        return figures

    def table(self, figures: Figures) -> str:
        heading = f"Encoding | Bits at variance 0.01 | At 1 | At 1,000 | Slope | {self.paper_heading}"
        return markdown_table(
            heading, ([row.label, *_cells(figures[row.label]), row.paper] for row in self.rows)
        )

    def draw(self, figures: Figures) -> Figure:
        figure = new_figure(7, 4)
        curves = {label: [CurvePoint(**point) for point in points] for label, points in figures.items()}
        draw_curves(figure.subplots(), curves)
        return figure


def rounded(point: Mapping[str, Any]) -> dict[str, Any]:
    """The last digits depend on the processor."""
    return {key: float(f"{value:.4g}") if isinstance(value, float) else value for key, value in point.items()}


def _cells(points: Sequence[Mapping[str, Any]]) -> list[str]:
    def bits(point: Mapping[str, Any]) -> str:
        is_rough = point["error"] > point["bits"] / 200
        return f"{point['bits']:.3g}" + (f" ± {point['error'] / point['bits']:.0%}" if is_rough else "")

    by_variance, last = {point["variance"]: point for point in points}, points[-1]
    slope = "" if last["slope"] is None else f"{last['slope']:.2f}"
    if slope and last["slope_error"] >= 0.005:
        slope += f" ± {last['slope_error']:.2f}"
    return [*(bits(by_variance[variance]) for variance in _SHOWN_VARIANCES), slope]
