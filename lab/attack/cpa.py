"""Correlation power analysis: a guess scores its largest correlation, of either sign, at any point.

The prediction is the Hamming weight of the intermediate. At order 2 a point is the centred product of two
samples, or the centred square of one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from maskc.lab.attack.bit_circuit import BitArray
from maskc.lab.attack.correlation import Correlations, Floats, PointTile, tiles
from maskc.lab.attack.experiments import Scores
from maskc.lab.attack.intermediate import Intermediate

_MOST_SLOTS = 256


@dataclass(frozen=True)
class Cpa:
    intermediate: Intermediate
    order: int
    points: tuple[int, ...]  # the samples that it looks at, in rising order

    precision = 1e-5  # the sums are in single precision

    @property
    def identity(self) -> str:
        return repr(("cpa", self.intermediate.identity, self.order, self.points))

    @property
    def parts(self) -> int:
        return len(self._tiles)

    def samples(self, part: int) -> NDArray[np.intp]:
        return np.array(self.points, np.intp)[self._tiles[part].samples]

    def start(self, part: int, typical: NDArray[np.int16]) -> "_Tally":
        return _Tally(Correlations(self._tiles[part], self._predict, self._slots, typical))

    def point(self, part: int, index: int) -> tuple[int, ...]:
        return tuple(self.points[each] for each in self._tiles[part].point(index))

    @property
    def _slots(self) -> int:
        return min(_MOST_SLOTS, 1 << len(self.intermediate.public))

    @cached_property
    def _tiles(self) -> list[PointTile]:
        return tiles(len(self.points), self.order, max(self._slots, self.intermediate.guesses))

    def _predict(self, known: BitArray) -> Floats:
        weights = np.bitwise_count(self.intermediate.guessed(known))
        return weights.astype(np.float32) - self.intermediate.bits // 2


@dataclass(frozen=True)
class _Tally:
    correlations: Correlations

    def add(self, traces: NDArray[np.int16], known: BitArray) -> None:
        self.correlations.add(traces, known)

    def scores(self) -> tuple[Scores, NDArray[np.intp]]:
        scores, points = [], []
        for block in self.correlations.blocks():
            sizes = np.abs(block)
            points.append(sizes.argmax(axis=1))
            scores.append(sizes[np.arange(len(sizes)), points[-1]])
        return np.concatenate(scores, dtype=np.float64).clip(max=1), np.concatenate(points)
