"""Pearson's correlation of many predictions with samples, or with centred products of pairs of samples.

Runs with the same label have the same predictions, so their traces are summed before they meet them. Products
are centred on the means of the traces so far, exactly, from raw moments. A window is cut into tiles, each of
bounded memory.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_CELLS = 1 << 23  # of a tile: its points, times the predictions or labels
_CACHED_CELLS = 1 << 18
_MANY_RUNS = 100  # with fewer, the moments of a pair may nearly cancel, and need double precision
_FLAT = 1e-10  # a variance this far below the mean square is rounding

Floats = NDArray[np.float32]
Labels = NDArray[np.uint8]  # a row for each run


@dataclass(frozen=True)
class PointTile:
    """Its points are the samples `left`, or with `right`, all pairs of one from each."""

    left: range
    right: range | None = None

    @property
    def samples(self) -> NDArray[np.intp]:
        apart = self.right if self.right and self.right != self.left else ()
        return np.array([*self.left, *apart], np.intp)

    def point(self, index: int) -> tuple[int, ...]:
        if self.right is None:
            return (self.left[index],)
        row, column = divmod(index, len(self.right))
        return tuple(sorted((self.left[row], self.right[column])))


def tiles(samples: int, order: int, rows: int) -> list[PointTile]:
    """Covers a window for `rows` predictions or labels, whichever are more."""
    side = _CELLS // rows if order == 1 else math.isqrt(_CELLS // rows)
    side = -(-samples // -(-samples // side))
    spans = [range(samples)[start : start + side] for start in range(0, samples, side)]
    if order == 1:
        return [PointTile(span) for span in spans]
    return [PointTile(left, right) for index, left in enumerate(spans) for right in spans[index:]]


def grouped(labels: Labels) -> Iterator[tuple[bytes, list[int]]]:
    """Each distinct label, with the runs that have it."""
    runs: dict[bytes, list[int]] = {}
    for run, label in enumerate(labels):
        runs.setdefault(label.tobytes(), []).append(run)
    return iter(runs.items())


def as_labels(keys: list[bytes]) -> Labels:
    return np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), len(keys[0]))


class Correlations:
    """`predict` takes labels to labels x predictions. Up to `slots` labels are summed apart at a time.

    `typical` is some traces like those to come. It only keeps the sums small, and so precise.
    """

    def __init__(
        self, tile: PointTile, predict: Callable[[Labels], Floats], slots: int, typical: NDArray[np.int16]
    ) -> None:
        self._predict, self._shift = predict, np.rint(typical.mean(axis=0)).astype(np.float32)
        self._width = width = len(self._shift)
        self._shape = len(tile.left), len(tile.right or ())
        self._left, self._right = slice(self._shape[0]), slice(width - self._shape[1], width)
        self._runs = 0
        self._powers = np.zeros((2, width))  # the sums of x and x²
        self._mixed = np.zeros((2, 2, *self._shape))  # the sums of (x or x²) times (y or y²)
        # A row of sums has the runs, then each sample, then each pair.
        self._by_label = np.zeros((slots, 1 + width + math.prod(self._shape)), np.float32)
        self._slots: dict[bytes, int] = {}
        self._settled: Floats | None = None  # predictions x sums, for labels that have lost their slot
        self._settled_powers: NDArray[np.float64] | float = 0.0

    def add(self, traces: NDArray[np.int16], labels: Labels) -> None:
        x = traces - self._shift
        self._runs += len(x)
        self._powers += x.sum(axis=0, dtype=np.float64), np.einsum("ij,ij->j", x, x, dtype=np.float64)
        if self._shape[1]:
            self._add_moments(x.astype(np.float64) if len(x) < _MANY_RUNS else x)
        for label, runs in grouped(labels):
            if label not in self._slots and len(self._slots) == len(self._by_label):
                self._settle()
            sums, alike = self._by_label[self._slots.setdefault(label, len(self._slots))], x[runs]
            sums[0] += len(runs)
            sums[1 : 1 + self._width] += alike.sum(axis=0)
            if self._shape[1]:
                sums[1 + self._width :] += np.dot(alike[:, self._left].T, alike[:, self._right]).ravel()

    def _add_moments(self, x: NDArray[np.floating]) -> None:
        powers = x, x * x
        for i, j in np.ndindex(2, 2):
            self._mixed[i, j] += powers[i][:, self._left].T @ powers[j][:, self._right]

    def blocks(self) -> Iterator[Floats]:
        """Predictions x points, some predictions at a time. Where either side is constant, it is 0."""
        predictions, sums, powers = self._pending()
        total, squares = powers + self._settled_powers
        mean = (total / self._runs).astype(np.float32)
        row_scale = _inverse_root(squares - total**2 / self._runs, squares)
        point_scale = _inverse_root(*self._spread())
        if self._settled is None:
            covariances = (predictions - mean).T @ sums
        else:
            covariances = predictions.T @ sums + self._settled
            plain = np.concatenate([[self._runs], self._powers[0], self._mixed[0, 0].ravel()])
            covariances -= np.outer(mean, plain.astype(np.float32))
        step = max(1, _CACHED_CELLS // covariances.shape[1])
        for top in range(0, len(mean), step):
            block = self._centred(covariances[top : top + step])
            block *= point_scale
            block *= row_scale[top : top + step, None]
            yield block

    def _pending(self) -> tuple[Floats, Floats, NDArray[np.float64]]:
        predictions, sums = self._predict(as_labels(list(self._slots))), self._by_label[: len(self._slots)]
        runs = sums[:, 0].astype(np.float64)
        return predictions, sums, np.array([runs @ predictions, runs @ predictions**2])

    def _settle(self) -> None:
        predictions, sums, powers = self._pending()
        if self._settled is None:
            self._settled = predictions.T @ sums
        else:
            self._settled += predictions.T @ sums
        self._settled_powers = self._settled_powers + powers
        sums[:] = 0
        self._slots.clear()

    def _means(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        means = self._powers[0] / self._runs
        return means[self._left, None], means[None, self._right]

    def _centred(self, covariances: Floats) -> Floats:
        singles = covariances[:, 1 : 1 + self._width]
        if not self._shape[1]:
            return singles
        a, b = (mean.astype(np.float32) for mean in self._means())
        pairs = covariances[:, 1 + self._width :].reshape(-1, *self._shape)
        pairs = pairs - singles[:, self._left, None] * b
        pairs -= a * singles[:, None, self._right]
        return pairs.reshape(len(pairs), -1)

    def _spread(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For each point, the sum of its squared deviations, and the size of what cancelled in that."""
        total, squares = self._powers
        if not self._shape[1]:
            return squares - total**2 / self._runs, squares
        (xy, xyy), (xxy, xxyy) = self._mixed
        (a, b), runs = self._means(), self._runs
        positive = xxyy + b * b * squares[self._left, None] + a * a * squares[None, self._right]
        second = positive - 2 * b * xxy - 2 * a * xyy + 4 * a * b * xy - 3 * runs * (a * b) ** 2
        return (second - (xy - runs * a * b) ** 2 / runs).ravel(), positive.ravel()


def _inverse_root(spread: NDArray[np.float64], size: NDArray[np.float64]) -> Floats:
    return (np.where(spread > _FLAT * size, spread, np.inf) ** -0.5).astype(np.float32)
