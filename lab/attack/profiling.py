"""What is learnt from traces whose secrets are known: their classes, and the points of interest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from maskc.core.support.campaign import Totals, accumulate
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.lab.attack.correlation import Correlations, Floats, Labels, PointTile, tiles
from maskc.lab.attack.intermediate import Intermediate, IntermediateValues
from maskc.lab.traces.source import Batch, TraceSource

MOST_VALUE_BITS = 8
_CANDIDATES = 4096  # kept of each tile; pairs among a few samples can fill many places


@dataclass(frozen=True)
class Classes:
    """Runs are told apart by the intermediate's Hamming weight, or by its whole value."""

    intermediate: Intermediate
    by_value: bool

    def __post_init__(self) -> None:
        if self.by_value and self.intermediate.bits > MOST_VALUE_BITS:
            raise MaskcError(
                f"--classes value takes at most {MOST_VALUE_BITS} bits, and `{self.intermediate.name}` has "
                f"{self.intermediate.bits}; choose some with `& MASK`"
            )

    @property
    def identity(self) -> str:
        return repr((self.intermediate.identity, self.by_value))

    @property
    def count(self) -> int:
        return 1 << self.intermediate.bits if self.by_value else self.intermediate.bits + 1

    def of(self, values: IntermediateValues) -> NDArray[np.uint8]:
        return values.astype(np.uint8) if self.by_value else np.bitwise_count(values)

    def of_runs(self, batch: Batch) -> NDArray[np.uint8]:
        return self.of(self.intermediate.actual(batch.inputs, len(batch.traces)))

    def features(self, classes: Labels) -> Floats:
        """What a point of interest correlates with: the weight, or each bit."""
        return np.float32(1) * (
            classes >> np.arange(self.intermediate.bits, dtype=np.uint8) & 1 if self.by_value else classes
        )


def points_of_interest(
    source: TraceSource, classes: Classes, order: int, count: int, run: Run
) -> tuple[int, ...]:
    """The `count` samples that explain most of the intermediate, alone or at order 2 in pairs too."""
    if source.samples <= count:
        return tuple(range(source.samples))
    search = _Search(source, classes, order)
    identity = repr((source.identity, classes.identity, order))
    found = accumulate(search.in_tile, len(search.tiles), _keep_best, identity, run, "points of interest")
    chosen: set[int] = set()
    for pair in found["pairs"].tolist():
        if len(chosen.union(pair)) <= count:
            chosen.update(pair)
    return tuple(sorted(chosen))


@dataclass(frozen=True)
class _Search:
    source: TraceSource
    classes: Classes
    order: int

    @cached_property
    def tiles(self) -> list[PointTile]:
        rows = max(16, self.classes.count)  # a pair also takes room for its moments
        return [tile for order in range(self.order) for tile in tiles(self.source.samples, order + 1, rows)]

    def in_tile(self, index: int) -> Totals:
        tile, correlations = self.tiles[index], None
        source = self.source.select(tile.samples)
        for batch in map(source.chunk, range(source.chunks)):
            if correlations is None:
                correlations = Correlations(tile, self.classes.features, self.classes.count, batch.traces)
            correlations.add(batch.traces, self.classes.of_runs(batch)[:, None])
        assert correlations is not None
        merits = np.sum([np.square(block).sum(axis=0) for block in correlations.blocks()], axis=0)
        best = np.flatnonzero(merits >= np.sort(merits)[-min(_CANDIDATES, len(merits))])
        best = best[np.argsort(-merits[best], kind="stable")[:_CANDIDATES]]
        points = map(tile.point, best.tolist())
        return {"merits": merits[best], "pairs": np.array([(point[0], point[-1]) for point in points])}


def _keep_best(totals: Totals | None, found: Totals) -> Totals:
    joined = {key: np.concatenate([totals[key], found[key]]) for key in found} if totals else found
    best = np.argsort(-joined["merits"], kind="stable")[:_CANDIDATES]
    return {key: each[best] for key, each in joined.items()}
