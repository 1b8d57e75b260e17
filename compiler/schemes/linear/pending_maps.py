"""Linear maps of wires that are put off until a wire is needed.

So consecutive constants fold into one table, a factor of 1 costs nothing, and neither does a term with 0.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, product

from maskc.core.algebra.linear_maps import Columns, added, chained, identity_map
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import GF2, Field, Scalar, Word, is_wide
from maskc.core.builder import Value


@dataclass(frozen=True)
class PendingMap:
    source: Value | PendingMap  # see `apart`
    columns: Columns

    @staticmethod
    def of(value: Value | PendingMap) -> PendingMap:
        return value if isinstance(value, PendingMap) else PendingMap(value, identity_map(value.type.bits))

    @property
    def type(self) -> Scalar:
        """Of what it maps."""
        return self.source.type

    def then(self, columns: Columns) -> PendingMap:
        return PendingMap(self.source, chained(self.columns, columns))

    def apart(self) -> PendingMap:
        """The same, but later maps do not fold into it. It must keep its type.

        Past 8 bits there is no table: two sparse maps take a few shifts each, and their product many more.
        """
        identity = identity_map(self.type.bits)
        return PendingMap(self, identity) if any(self.columns) and self.columns != identity else self

    @cached_property
    def _own_wire(self) -> Value:
        return self.wire(self.type)

    def wire(self, type: Scalar) -> Value:
        source = self.source._own_wire if isinstance(self.source, PendingMap) else self.source
        if self.columns == identity_map(type.bits):
            return source.converted(type)
        linear = Operation(Kind.LINEAR, type, table=self.columns)
        return source.builder.apply(
            _word_operation(linear, source.type) or (type == source.type and _power(linear)) or linear, source
        )


@cache
def _word_operation(linear: Operation, source: Scalar) -> Operation | None:
    """The one shift, reversal or change of width that it is, if it is too wide for a table."""
    type = linear.type
    if not isinstance(type, Word) or not isinstance(source, Word) or source.bits <= 8:
        return None
    candidates = [Operation(Kind.CONVERT, type)]
    if type == source:
        moves = product((Kind.SHL, Kind.SHR, Kind.ROTL), range(1, type.bits))
        candidates = [
            Operation(Kind.BITREV, type),
            *(Operation(kind, type, amount) for kind, amount in moves),
        ]
    images = list(enumerate(linear.table))
    return next((c for c in candidates if all(c.evaluate(1 << bit) == image for bit, image in images)), None)


def _power(linear: Operation) -> Operation | None:
    """Squarings in a wide field, as what they are: as a matrix they take several times the code."""
    if not is_wide(linear.type):
        return None
    field, root = linear.field, 2
    for squarings in range(1, field.bits):
        if (root := field.multiply(root, root)) == linear.table[1]:
            images = tuple(accumulate([root] * (field.bits - 1), field.multiply, initial=1))
            return Operation(Kind.POW, field, 1 << squarings) if images == linear.table else None
    return None


def times(field: Field, factor: int, value: Value | PendingMap) -> PendingMap:
    """Over GF(2), each bit of a word is an element of its own."""
    image = PendingMap.of(value)
    if field == GF2:
        return PendingMap(image.source, tuple(column * factor for column in image.columns))
    return image.then(field.scaling(factor))


def total(type: Scalar, terms: Iterable[PendingMap | Value | None]) -> Value | None:
    """The sum from left to right, with the images of one wire merged first. None stands for 0."""
    merged: dict[Value | PendingMap, Columns] = {}
    for image in map(PendingMap.of, filter(None, terms)):
        earlier = merged.get(image.source)
        merged[image.source] = added(earlier, image.columns) if earlier else image.columns
    result = None
    for source, columns in merged.items():
        if any(columns):
            wire = PendingMap(source, columns).wire(type)
            result = result ^ wire if result else wire
    return result
