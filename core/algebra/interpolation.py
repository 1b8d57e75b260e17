"""Polynomials over a binary field, by their values at points."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, reduce

from maskc.core.algebra.scalars import Field


def vanishing(field: Field, roots: Iterable[int], at: int) -> int:
    """The value of the monic polynomial with these roots."""
    return reduce(field.multiply, (at ^ root for root in roots), 1)


@cache
def lagrange(field: Field, points: tuple[int, ...], at: int) -> tuple[int, ...]:
    """The factors of the values at `points` in the value at `at`, for a polynomial that they determine."""
    others = [[other for other in points if other != point] for point in points]
    return tuple(
        field.multiply(vanishing(field, roots, at), field.inverse(vanishing(field, roots, point)))
        for point, roots in zip(points, others, strict=True)
    )


def is_closed_under_squaring(field: Field, points: Sequence[int]) -> bool:
    return {field.multiply(point, point) for point in points} == set(points)


@cache
def closed_points(field: Field, count: int) -> tuple[int, ...] | None:
    """Non-zero elements that squaring permutes. Users store shares at them, so the choice must not change."""
    orbits: dict[int, list[int]] = defaultdict(list)  # by their least element
    for element in range(1, field.mask + 1):
        orbits[min(field.power(element, 1 << k) for k in range(field.bits))].append(element)
    unions: dict[int, tuple[int, ...]] = {0: ()}  # by size
    for orbit in orbits.values():
        for size, points in list(unions.items()):
            if size + len(orbit) <= count:
                unions.setdefault(size + len(orbit), (*points, *orbit))
    return tuple(sorted(unions[count])) if count in unions else None
