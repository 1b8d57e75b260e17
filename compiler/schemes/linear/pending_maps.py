"""Linear maps of wires that are put off until a wire is needed.

So consecutive constants fold into one table, a factor of 1 costs nothing, and neither does a term with 0.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from maskc.core.algebra.linear_maps import Columns, added, chained, identity_map
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field, Scalar
from maskc.core.builder import Value


@dataclass(frozen=True)
class PendingMap:
    source: Value
    columns: Columns

    @staticmethod
    def of(value: Value) -> PendingMap:
        return PendingMap(value, identity_map(value.type.bits))

    def then(self, columns: Columns) -> PendingMap:
        return PendingMap(self.source, chained(self.columns, columns))

    def wire(self, type: Scalar) -> Value:
        if self.columns == identity_map(type.bits):
            return self.source.converted(type)
        return self.source.builder.apply(Operation(Kind.LINEAR, type, table=self.columns), self.source)


def times(field: Field, factor: int, value: Value | PendingMap) -> PendingMap:
    return (value if isinstance(value, PendingMap) else PendingMap.of(value)).then(field.scaling(factor))


def total(type: Scalar, terms: Iterable[PendingMap | Value | None]) -> Value | None:
    """The sum from left to right, with the images of one wire merged first. None stands for 0."""
    merged: dict[Value, Columns] = {}
    for term in filter(None, terms):
        image = term if isinstance(term, PendingMap) else PendingMap.of(term)
        earlier = merged.get(image.source)
        merged[image.source] = added(earlier, image.columns) if earlier else image.columns
    result = None
    for source, columns in merged.items():
        if any(columns):
            wire = PendingMap(source, columns).wire(type)
            result = result ^ wire if result else wire
    return result
