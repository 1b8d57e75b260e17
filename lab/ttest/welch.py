"""Welch's t-test of one block of traces, by SCALib, with the cases that it gets wrong on noiseless samples.

NaN stands for a test that has nothing to go on, such as that of a constant sample. Samples that are
constant in both groups, but differ between them, give an infinite t.
"""

from collections.abc import Iterable, Iterator
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskc.lab.array_types import Reals
from maskc.lab.scalib_calls import import_scalib, on_one_core
from maskc.lab.traces.source import FIXED, RANDOM

Traces = NDArray[np.int16]
Labelled = tuple[Traces, NDArray[np.uint16]]  # traces, and the group of each

_SHAPE_RUNS = 1024  # of each group, from which the shape of a sample's distribution is estimated
_SHAPE_COLUMNS = 128  # at a time, to stay in the cache


def univariate(batches: Iterable[Labelled], order: int) -> Reals:
    """A row for each order from 1 up: the tests of the mean, the variance and the skewness of each sample."""
    test = import_scalib().metrics.Ttest(order)
    if order < 3:
        return _fitted(test, batches)
    shapes = _Shapes()
    t = _fitted(test, shapes.watching(batches))
    t[2] /= shapes.understatement()
    return t


def _fitted(test: Any, batches: Iterable[Labelled]) -> Reals:
    firsts: dict[int, Traces] = {}
    for traces, groups in batches:
        on_one_core(test.fit_u, traces, groups)
        for group, row in zip(*np.unique(groups, return_index=True), strict=True):
            firsts.setdefault(int(group), traces[row].copy())
    t: Reals = on_one_core(test.get_ttest)
    if np.isfinite(t).all():
        return t
    # Where a sample takes two values equally often, its centred square is constant, and SCALib divides one
    # rounding error by another. Counting one trace of each group twice upsets that balance and nothing else.
    twice = np.array([firsts[FIXED], firsts[RANDOM]])
    on_one_core(test.fit_u, twice, np.array([FIXED, RANDOM], dtype=np.uint16))
    return np.where(np.isfinite(t), t, on_one_core(test.get_ttest))


class _Shapes:
    """The first six moments of each sample in each group, from the first traces.

    The usual third-order test treats a sample's mean and variance as known. For most shapes that errs on the
    safe side, but for a sample of one uniform bit it doubles t.
    """

    def __init__(self) -> None:
        self._origins: dict[int, Reals] = {}
        self._sums: dict[int, Reals] = {}  # of the powers 0 to 6

    def watching(self, batches: Iterable[Labelled]) -> Iterator[Labelled]:
        for traces, groups in batches:
            for group in (FIXED, RANDOM):
                seen = int(self._sums[group][0, 0]) if group in self._sums else 0
                rows = np.flatnonzero(groups == group)[: _SHAPE_RUNS - seen]
                if rows.size:
                    self._add(group, traces[rows])
            yield traces, groups

    def understatement(self) -> Reals:
        """The true deviation of the difference in skewness over the one that the test assumes, if above 1."""
        with np.errstate(all="ignore"):
            true, assumed = np.sum([_variances_of_skewness(sums) for sums in self._sums.values()], axis=0)
            return np.asarray(np.sqrt(np.fmax(true / assumed, 1)))

    def _add(self, group: int, traces: Traces) -> None:
        origin = self._origins.setdefault(group, np.rint(traces.mean(axis=0)))
        sums = self._sums.setdefault(group, np.zeros((7, traces.shape[1])))
        for start in range(0, traces.shape[1], _SHAPE_COLUMNS):
            columns = slice(start, start + _SHAPE_COLUMNS)
            deviations = traces[:, columns] - origin[columns]
            power = np.ones_like(deviations)
            for total in sums:
                total[columns] += power.sum(axis=0)
                power *= deviations


def _variances_of_skewness(sums: Reals) -> tuple[Reals, Reals]:
    """Per trace: by the delta method, and with the mean and the variance taken as known."""
    raw = sums / sums[0]
    central = [sum(comb(k, j) * raw[j] * (-raw[1]) ** (k - j) for j in range(k + 1)) for k in range(7)]
    m3, m4, m5, m6 = (central[k] / central[2] ** (k / 2) for k in range(3, 7))
    return m6 - 3 * m3 * m5 - 6 * m4 + 9 + m3**2 * (9 * m4 + 35) / 4, m6 - m3**2
