"""Welch's t-test of the centred products of pairs of samples, as products of matrices.

It gives the t of SCALib's `MTtest`, which takes pair by pair, and is too slow and too large for a whole call.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from maskc.lab.array_types import Reals
from maskc.lab.traces.source import FIXED, RANDOM
from maskc.lab.ttest.pairing import Tile
from maskc.lab.ttest.welch import Labelled, Traces

# Of a product's size, the least standard error. Where a product is nearly constant, as that of two equal
# bits is, one rounding error of single precision would otherwise be divided by another.
_RESOLUTION = 1e-4


def bivariate(batches: Iterable[Labelled], means: Reals, tiles: Sequence[Tile]) -> Iterator[Reals]:
    """For each tile, t by row and column; 0 where there is no pair. `means` is groups x samples."""
    origins = means.astype(np.float32)
    runs, drifts = np.zeros(2), np.zeros(means.shape)
    # By group: the sums of the products, and of their squares.
    sums = [np.zeros((2, 2, len(tile.rows), len(tile.others))) for tile in tiles]
    for traces, groups in batches:
        for group in (FIXED, RANDOM):
            centred = _transposed(traces[groups == group]) - origins[group, :, None]
            runs[group] += centred.shape[1]
            drifts[group] += centred.sum(axis=1)
            for tile, (products, squares) in zip(tiles, (each[group] for each in sums), strict=True):
                rows = centred[tile.rows]
                columns = rows if tile.columns is None else centred[tile.columns]
                products += rows @ columns.T
                rows *= rows
                if columns is not rows:
                    columns *= columns
                squares += rows @ columns.T

    # Noise that is simulated is drawn anew for each choice of samples, which moves their means a little.
    drifts /= runs[:, None]
    sizes = runs[:, None, None]
    for tile, each in zip(tiles, sums, strict=True):
        products, squares = each[:, 0] / sizes, each[:, 1] / sizes
        error = np.maximum((squares - products**2) / sizes, _RESOLUTION**2 * squares).sum(axis=0) ** 0.5
        products -= drifts[:, tile.rows, None] * drifts[:, None, tile.others]
        t = np.divide(products[FIXED] - products[RANDOM], error, out=np.zeros_like(error), where=error > 0)
        yield np.triu(t, 1) if tile.columns is None else t


def _transposed(traces: Traces) -> Traces:
    """A few samples at a time, which stay in the cache."""
    result = np.empty(traces.shape[::-1], dtype=traces.dtype)
    for start in range(0, traces.shape[1], 256):
        result[start : start + 256] = traces[:, start : start + 256].T
    return result
