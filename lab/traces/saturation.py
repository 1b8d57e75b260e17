"""Finds samples that an ADC has clipped. They hide their leaks, and can make others that are not there."""

import numpy as np

from maskc.lab.array_types import Indices
from maskc.lab.traces.measured import MeasuredTraces

_PILE, _FEWEST_IN_PILE = 0.05, 3  # of the traces
_MOST_WEIGHTS = 33  # values of a word's Hamming weight. Their ends are common, and are no rails
_INSPECTED = 1 << 22  # values
_RAILS = {end for bits in range(7, 33) for end in (-(1 << bits), (1 << bits) - 1)}


def saturated_columns(source: MeasuredTraces) -> Indices:
    """Those in which many traces lie at the highest or the lowest value of all, if that may be a rail."""
    found = np.zeros(source.samples, dtype=bool)
    if source.is_simulated:
        return source.columns[found]
    # For the lowest values, negated, and for the highest: the extreme so far, and each sample's count of it.
    ends, counts = [-np.inf, -np.inf], np.zeros((2, source.samples), dtype=np.int64)
    levels: set[int] = set()
    for index in range(source.chunks):
        traces = source.chunk(index).traces
        if len(levels) <= _MOST_WEIGHTS:
            levels.update(np.unique(traces.reshape(-1)[:_INSPECTED]).tolist())
        for side, (sign, end) in enumerate(((-1, int(traces.min())), (1, int(traces.max())))):
            if sign * end > ends[side]:
                ends[side], counts[side] = sign * end, 0
            if sign * end == ends[side]:
                counts[side] += (traces == end).sum(axis=0)
    for sign, extreme, count in zip((-1, 1), ends, counts, strict=True):
        if len(levels) > _MOST_WEIGHTS or sign * extreme / source.gain + source.offset in _RAILS:
            found |= count >= max(_PILE * source.runs, _FEWEST_IN_PILE)
    return source.columns[found]
