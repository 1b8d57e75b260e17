"""GF(2)-linear maps of values, each as the images of its bits."""

from collections.abc import Callable

from maskc.core.algebra.operations import apply_linear

Columns = tuple[int, ...]


def identity_map(bits: int) -> Columns:
    return tuple(1 << bit for bit in range(bits))


def linear_part(function: Callable[[int], int], bits: int) -> Columns:
    """Of an affine function."""
    offset = function(0)
    return tuple(function(1 << bit) ^ offset for bit in range(bits))


def chained(first: Columns, *later: Columns) -> Columns:
    for columns in later:
        first = tuple(apply_linear(columns, image) for image in first)
    return first


def added(a: Columns, b: Columns) -> Columns:
    return tuple(x ^ y for x, y in zip(a, b, strict=True))
