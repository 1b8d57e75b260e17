"""Information against noise: the points of several curves as one campaign, their slopes, and their plot."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from maskc.core.support.campaign import Totals, accumulate
from maskc.core.support.run import Run
from maskc.lab.information.estimate import Estimate, Estimator
from maskc.lab.information.observation import Observation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "os^Dv<>"


@dataclass(frozen=True)
class CurvePoint:
    """The names are JSON keys."""

    noise: float  # the standard deviation
    variance: float
    bits: float
    error: float
    method: str
    slope: float | None  # of log bits against log variance, from the point before; None unless both are known
    slope_error: float | None


@dataclass
class _Points:
    """The work. Points come curve by curve, so a worker keeps only its latest estimator."""

    observations: Sequence[Observation]
    noises: Sequence[float]
    effort: int
    seed: int
    latest: tuple[int, Estimator] | None = None

    def __call__(self, index: int) -> Estimate:
        curve, point = divmod(index, len(self.noises))
        if self.latest is None or self.latest[0] != curve:
            self.latest = curve, Estimator(self.observations[curve])
        return self.latest[1].at(self.noises[point], self.effort, self.seed)


def measure_curves(
    observations: Sequence[Observation], noises: Sequence[float], effort: int, seed: int, run: Run
) -> list[tuple[CurvePoint, ...]]:
    """The noises rise."""
    work = _Points(observations, noises, effort, seed)
    identity = hashlib.sha256(repr(work).encode()).hexdigest()
    totals = accumulate(work, len(observations) * len(noises), _appended, identity, run, "information")
    estimates = list(map(Estimate, *(totals[key].tolist() for key in ("bits", "error", "method"))))
    return [
        with_slopes(noises, estimates[at : at + len(noises)]) for at in range(0, len(estimates), len(noises))
    ]


def _appended(totals: Totals | None, estimate: Estimate) -> Totals:
    return {
        key: np.append(totals[key], new) if totals else np.array([new]) for key, new in vars(estimate).items()
    }


def with_slopes(noises: Sequence[float], estimates: Sequence[Estimate]) -> tuple[CurvePoint, ...]:
    points: list[CurvePoint] = []
    for noise, estimate in zip(noises, estimates, strict=True):
        slope = slope_error = None
        if points and is_resolved(before := points[-1]) and is_resolved(estimate):
            width = 2 * math.log(noise / before.noise)
            slope = math.log(estimate.bits / before.bits) / width
            slope_error = math.hypot(estimate.error / estimate.bits, before.error / before.bits) / width
        points.append(
            CurvePoint(noise, noise**2, estimate.bits, estimate.error, estimate.method, slope, slope_error)
        )
    return tuple(points)


def is_resolved(figure: CurvePoint | Estimate) -> bool:
    """Whether it can be told from 0."""
    return figure.bits > 2 * figure.error


def draw_curves(axes: "Axes", curves: Mapping[str, Sequence[CurvePoint]]) -> None:
    """By label. A point that cannot be told from 0 has no place on these axes."""
    for number, (label, points) in enumerate(curves.items()):
        shown, slope = list(filter(is_resolved, points)), points[-1].slope
        remark = "" if slope is None else f", slope {slope:.1f}"
        variances, bits, errors = np.array([(p.variance, p.bits, p.error) for p in shown]).reshape(-1, 3).T
        (line,) = axes.plot(
            variances, bits, marker=_MARKERS[number % len(_MARKERS)], fillstyle="none",
            label=label + (remark if shown else ": none found"),
        )  # fmt: skip
        if any(errors > bits / 50):
            axes.fill_between(variances, bits - errors, bits + errors, color=line.get_color(), alpha=0.2)
    if not any(is_resolved(point) for points in curves.values() for point in points):
        axes.update_datalim([(point.variance, 1) for points in curves.values() for point in points])
    axes.set(xscale="log", yscale="log", xlabel="Variance of the noise", ylabel="Mutual information, in bits")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left", fontsize="small")
