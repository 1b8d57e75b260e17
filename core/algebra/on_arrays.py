"""The leaf operations on numpy arrays: many runs at once."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, reduce
from itertools import product
from operator import xor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from maskc.core.algebra.operations import Kind, Operation

Integer = TypeVar("Integer", bound=np.integer[Any])

_WIDEST_TABULATED = 8  # bits of an operand
_NOT_ELEMENTWISE = (Kind.BITREV, Kind.MUL, Kind.POW, Kind.LINEAR)  # `Operation.evaluate` branches on a value


def evaluate(
    operation: Operation, operands: Sequence[Any], widths: Sequence[int], dtype: type[Integer]
) -> NDArray[Integer]:
    """The operands are arrays of `dtype`, of at most `widths` bits, and are broadcast against each other.

    A constant has no axis. An index past the end of a table reads its last entry.
    """
    result: Any
    if operation.kind is Kind.LOOKUP:
        result = np.array(operation.table, dtype).take(operands[0], mode="clip")
    elif operation.kind not in _NOT_ELEMENTWISE:
        result = operation.evaluate(*operands)
    elif max(widths) <= _WIDEST_TABULATED:
        index = (
            operands[0] if len(operands) == 1 else operands[0].astype(np.uint16) << widths[1] | operands[1]
        )
        result = _table(operation, tuple(widths), np.dtype(dtype)).take(index)
    elif operation.kind is Kind.LINEAR:
        columns = (replace(operation, table=operation.table[low : low + 8]) for low in range(0, widths[0], 8))
        images = (
            _table(part, (8,), np.dtype(dtype)).take(operands[0] >> 8 * n & 0xFF)
            for n, part in enumerate(columns)
        )
        result = reduce(xor, images)
    else:
        result = np.vectorize(operation.evaluate, otypes=[dtype])(*operands)
    return np.asarray(result, dtype)


@lru_cache(256)
def _table(operation: Operation, widths: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    sizes = [1 << width for width in widths]
    results = (operation.evaluate(*point) for point in product(*map(range, sizes)))
    return np.fromiter(results, dtype, math.prod(sizes))
