"""Gaussian noise on one sample, as a channel to the nodes of an even grid.

A sum over such nodes is the trapezoid rule, whose error falls faster than any power of the step for a smooth
integrand that dies away. A second grid, moved by half a step, has nearly the opposite error.
"""

import numpy as np

from maskc.lab.array_types import Indices, Reals

SHIFTS = (0.0, 0.5)  # in steps
_STEP = 2 / 3  # in standard deviations
_REACH = 12  # in steps, on each side of a leakage: 8 standard deviations


def channel(leakage: Reals, noise: float, shift: float) -> Reals:
    """By element and by node, the chance that the element's leakage is observed there."""
    in_steps = (leakage - leakage.min()) / (noise * _STEP) - shift
    nodes = np.unique(np.floor(in_steps)[:, None] + np.arange(-_REACH, _REACH + 2))
    deviations = (nodes - in_steps[:, None]) * _STEP
    chances: Reals = np.exp(-(deviations**2) / 2) * (_STEP / np.sqrt(2 * np.pi))
    return chances


def draw_nodes(generator: np.random.Generator, odds: Reals, rows: Indices) -> Indices:
    """For each entry of `rows`, a column drawn in proportion to that row of `odds`."""
    drawn, uniform = np.empty_like(rows), generator.random(len(rows))
    for row in np.unique(rows):
        cumulative, wanted = np.cumsum(odds[row]), rows == row
        drawn[wanted] = np.searchsorted(cumulative, uniform[wanted] * cumulative[-1], side="right")
    return drawn
