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
from maskc.verify.composition.budget import RuleBudget

Rows = tuple[int, ...]  # for each bit of a value, the variables of one source that it sums
Linear = dict[int, Rows]  # by source. None is all zeros, and none is ever changed
Terms = tuple[tuple[int, Rows], ...]  # a `Linear` as a key


@dataclass(frozen=True, eq=False)
class SharingForm:
    """Each bit of a value is that of `bits`, plus some sum of the bits in `slack`.

    Slack stands for what is not known exactly, such as a product with a public input. It never cancels.
    """

    bits: Linear
    slack: Mapping[int, Linear] = field(default_factory=dict)  # by `id`

    @property
    def generators(self) -> tuple[Linear, ...]:
        """Their bits span all that the value can show."""
        return (self.bits, *self.slack.values()) if self.bits else tuple(self.slack.values())


def with_slack(bits: Linear, slack: Iterable[Linear]) -> SharingForm:
    return SharingForm(bits, {id(linear): linear for linear in slack if linear})


@cache
def identity(width: int) -> Rows:
    return tuple(1 << bit for bit in range(width))


@lru_cache(maxsize=4096)
def rows_of(operation: Operation, width: int, constant: int) -> Rows:
    """The linear part of an operation whose other operand, if any, is `constant`. These all commute."""
    offset = operation.evaluate(0, constant)
    images = [operation.evaluate(1 << column, constant) ^ offset for column in range(width)]
    return tuple(transpose_bits(images, operation.type.bits))


@lru_cache(maxsize=4096)
def _columns(rows: Rows) -> list[list[int]]:
    return [list(set_bits(row)) for row in rows]


class Arithmetic:
    """On forms, within a budget. A program repeats few matrices, so each product is computed once."""

    def __init__(self, budget: RuleBudget) -> None:
        self._budget = budget
        self._products: dict[Rows, dict[Rows, Rows]] = {}  # empty if it is zero

    def added(self, a: Linear, b: Linear) -> Linear:
        longer, shorter = (a, b) if len(a) >= len(b) else (b, a)
        self._budget.spend(len(longer) // 4)
        return self._add_into(dict(longer), shorter)

    def _add_into(self, total: Linear, term: Linear) -> Linear:
        steps = 2 * len(term)
        for source, rows in term.items():
            if source not in total:
                total[source] = rows
            elif total[source] == rows:
                del total[source]
            else:
                total[source] = tuple(map(xor, total[source], rows))
                steps += 5 + len(rows) // 2
        self._budget.spend(steps)
        return total

    def mapped(self, outer: Rows, linear: Linear) -> Linear:
        if not linear or outer == identity(width := len(next(iter(linear.values())))):
            return linear
        self._budget.spend((1 + len(linear)) * (3 + width // 8))
        products, image = self._products.setdefault(outer, {}), {}
        for source, inner in linear.items():
            if (rows := products.get(inner)) is None:
                columns = _columns(outer)
                self._budget.spend(4 * len(outer) + sum(map(len, columns)) // 2)
                rows = tuple([reduce(xor, map(inner.__getitem__, each), 0) for each in columns])
                rows = products[inner] = rows if any(rows) else ()
            if rows:
                image[source] = rows
        return image

    def substituted(self, linear: Linear, operands: Sequence[SharingForm | None], shift: int) -> SharingForm:
        """With an operand for each of the first sources. The number of each later one grows by `shift`."""
        bits: Linear = {}
        slack: dict[int, Linear] = {}
        for source, rows in linear.items():
            if source >= len(operands):
                bits[source + shift] = rows
            elif operand := operands[source]:
                self._add_into(bits, self.mapped(rows, operand.bits))
                self._budget.spend(len(operand.slack) // 4)
                slack.update(operand.slack)
        self._budget.spend(20 + 5 * len(linear))
        return SharingForm(bits, slack)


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
