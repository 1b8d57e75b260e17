"""The failure bound against the leak rate, laid out for the page. Both axes are logarithmic."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Curve = Callable[[NDArray[np.float64]], NDArray[np.float64]]  # logarithms to base 2, in and out

_WIDTH, _HEIGHT = 640, 400
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 624, 16, 344
_HIGHEST_RATE = -4
_POINTS = 240
_TICKS = 9  # on an axis, at most


@dataclass(frozen=True)
class Tick:
    exponent: int
    at: float


@dataclass(frozen=True)
class Plot:
    columns: tuple[Tick, ...]
    rows: tuple[Tick, ...]
    lines: Mapping[int, str]  # by level, the points of a polyline
    mark: tuple[float, float]  # the report's own rate and bound
    target: float  # the height of the bound that is aimed at
    width: int = _WIDTH
    height: int = _HEIGHT
    left: int = _LEFT
    right: int = _RIGHT
    top: int = _TOP
    bottom: int = _BOTTOM


def lay_out(curves: Mapping[int, Curve], rate: float, bound: float, target: float) -> Plot:
    """The axes stretch to show the mark and the target."""
    rates = _exponents(min(-36, rate - 2), max(_HIGHEST_RATE, math.ceil(rate)))
    bounds = _exponents(min(-80, bound - 5, target - 5), 0)

    def x(log: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (log - rates[-1]) / (rates[0] - rates[-1]), 1)

    def y(log: float) -> float:
        return round(_TOP + (_BOTTOM - _TOP) * log / bounds[-1], 1)

    logs = np.linspace(rates[-1], min(rates[0], -0.01), _POINTS)
    return Plot(
        columns=tuple(Tick(exponent, x(exponent)) for exponent in rates),
        rows=tuple(Tick(exponent, y(exponent)) for exponent in bounds),
        lines={
            level: " ".join(
                f"{x(p):g},{y(b):g}" for p, b in zip(logs, curve(logs), strict=True) if b >= bounds[-1]
            )
            for level, curve in curves.items()
        },
        mark=(x(rate), y(bound)),
        target=y(target),
    )


def _exponents(lowest: float, highest: int) -> range:
    """Evenly spaced, from the highest down to the lowest or just past it."""
    step = math.ceil((highest - lowest) / (_TICKS - 1))
    return range(highest, math.floor(lowest) - step, -step)
