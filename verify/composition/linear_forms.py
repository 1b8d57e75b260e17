"""Values as GF(2)-linear functions of independent variables, a whole value at a time.

A source is a numbered group of variables, such as the bits of one product. With x as source 0 and y as
source 1, the two-bit value `x ^ y << 1` is `{0: (0b01, 0b10), 1: (0b00, 0b01)}`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, reduce
from operator import xor

from maskc.core.algebra.gf2 import Span, set_bits, transpose_bits
from maskc.core.algebra.operations import Operation

Rows = tuple[int, ...]  # for each bit of a value, the variables of one source that it sums
Linear = dict[int, Rows]  # by source. None is all zeros, and none is ever changed
Terms = tuple[tuple[int, Rows], ...]  # a `Linear` as a key


@dataclass(frozen=True, eq=False)
class Form:
    """Each bit of a value is that of `bits`, plus some sum of the bits in `slack`.

    Slack stands for what is not known exactly, such as a product with a public input. It never cancels.
    """

    bits: Linear
    slack: Mapping[int, Linear] = field(default_factory=dict)  # by `id`

    @property
    def generators(self) -> tuple[Linear, ...]:
        """Their bits span all that the value can show."""
        return (self.bits, *self.slack.values()) if self.bits else tuple(self.slack.values())


def with_slack(bits: Linear, slack: Iterable[Linear]) -> Form:
    return Form(bits, {id(linear): linear for linear in slack if linear})


@cache
def identity(width: int) -> Rows:
    return tuple(1 << bit for bit in range(width))


@lru_cache(maxsize=4096)
def rows_of(operation: Operation, width: int, constant: int) -> Rows:
    """The linear part of an operation whose other operand, if any, is `constant`. These all commute."""
    offset = operation.evaluate(0, constant)
    images = [operation.evaluate(1 << column, constant) ^ offset for column in range(width)]
    return tuple(transpose_bits(images, operation.type.bits))


@lru_cache(maxsize=1 << 15)
def _product(outer: Rows, inner: Rows) -> Rows:
    """Empty if it is zero, as is `_sum`."""
    rows = tuple(reduce(xor, map(inner.__getitem__, columns), 0) for columns in _columns(outer))
    return rows if any(rows) else ()


@lru_cache(maxsize=4096)
def _columns(rows: Rows) -> list[list[int]]:
    return [list(set_bits(row)) for row in rows]


@lru_cache(maxsize=1 << 15)
def _sum(a: Rows, b: Rows) -> Rows:
    return () if a == b else tuple(map(xor, a, b))


def _add_into(total: Linear, term: Linear) -> None:
    for source, rows in term.items():
        if source not in total or (rows := _sum(total[source], rows)):
            total[source] = rows
        else:
            del total[source]


def added(a: Linear, b: Linear) -> Linear:
    longer, shorter = (a, b) if len(a) >= len(b) else (b, a)
    total = dict(longer)
    _add_into(total, shorter)
    return total


def mapped(rows: Rows, linear: Linear) -> Linear:
    if linear and rows == identity(len(next(iter(linear.values())))):
        return linear
    return {source: image for source, inner in linear.items() if (image := _product(rows, inner))}


def substituted(linear: Linear, operands: Sequence[Form | None], shift: int) -> Form:
    """With an operand for each of the first sources. The number of each later one grows by `shift`."""
    bits: Linear = {}
    slack: dict[int, Linear] = {}
    for source, rows in linear.items():
        if source >= len(operands):
            bits[source + shift] = rows
        elif operand := operands[source]:
            _add_into(bits, mapped(rows, operand.bits))
            slack.update(operand.slack)
    return Form(bits, slack)


def by_source(linears: Iterable[Linear]) -> tuple[Linear, ...]:
    """Generators of a span that holds all of theirs: one for each source, with what they read of it."""
    spans: dict[int, dict[Rows, None]] = {}
    for linear in linears:
        for source, rows in linear.items():
            spans.setdefault(source, {})[rows] = None
    return tuple({source: _echelon(tuple(spans[source]))} for source in sorted(spans))


@lru_cache(maxsize=4096)
def _echelon(matrices: tuple[Rows, ...]) -> Rows:
    return tuple(sorted(Span(row for rows in matrices for row in rows).reduced_rows().values()))


class Partition:
    """Of numbers, by union and find."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def find(self, number: int) -> int:
        parents, root = self._parents, number
        while root in parents:
            root = parents[root]
        while number != root:
            parents[number], number = root, parents[number]
        return root

    def join(self, numbers: Iterable[int]) -> None:
        first = None
        for root in map(self.find, numbers):
            if first is None:
                first = root
            elif root != first:
                self._parents[root] = first


def components(linears: Iterable[Linear], first: int = 0) -> list[list[Linear]]:
    """Groups them so that no two groups read one source from `first` up. Any that reads none is left out."""
    sources, distinct = Partition(), []
    for linear in {id(linear): linear for linear in linears}.values():
        if read := [source for source in linear if source >= first]:
            sources.join(read)
            distinct.append((read[0], linear))
    groups: dict[int, list[Linear]] = {}
    for source, linear in distinct:
        groups.setdefault(sources.find(source), []).append(linear)
    return list(groups.values())


def canonical(linears: Iterable[Linear], numbers: dict[int, int]) -> tuple[Terms, ...]:
    """With sources numbered as they appear, after those in `numbers`, so that like problems are equal."""
    return tuple(
        tuple([(numbers.setdefault(source, len(numbers)), rows) for source, rows in linear.items()])
        for linear in linears
    )
