"""Parts of arrays: elements and slices at known places, and table look-ups at a run-time index."""

from collections.abc import Sequence
from dataclasses import dataclass

from maskc.compiler.frontend.operators import Operators
from maskc.compiler.frontend.trace import Node
from maskc.compiler.frontend.values import Element, Type, Value, assemble, elements_of, not_known, type_of
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U8, U32
from maskc.core.support.errors import Location, SourceError


@dataclass(slots=True)
class ArrayView:
    """A view of the `type.count` elements from `offset` on. Narrowing one copies nothing."""

    type: Type
    whole: list[Element]
    offset: int = 0

    @staticmethod
    def of(value: Value) -> "ArrayView":
        return ArrayView(type_of(value), elements_of(value))

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.type.count)

    def copy(self) -> Value:
        return assemble(self.type, self.whole[self.span])

    def row_type(self, at: Location) -> Type:
        if not self.type.dimensions:
            raise SourceError(at, f"{self.type} is not an array; for a bit write `bit(x, i)`")
        return Type(self.type.scalar, self.type.dimensions[1:])

    def element(self, index: int, at: Location) -> "ArrayView":
        row = self.row_type(at)
        if not 0 <= index < self.type.dimensions[0]:
            raise SourceError(at, f"index {index} is out of range for {self.type}")
        return ArrayView(row, self.whole, self.offset + index * row.count)

    def between(self, start: int, stop: int, at: Location) -> "ArrayView":
        row = self.row_type(at)
        if not 0 <= start <= stop <= self.type.dimensions[0]:
            raise SourceError(at, f"slice {start}..{stop} is out of range for {self.type}")
        type = Type(row.scalar, (stop - start, *row.dimensions))
        return ArrayView(type, self.whole, self.offset + start * row.count)


def look_up(operators: Operators, table: ArrayView, index: Node, at: Location) -> ArrayView:
    """The row of a constant table at a run-time index: one look-up for each of its elements."""
    row = table.row_type(at)
    if row.scalar is None:
        raise SourceError(at, "a table that is indexed at run time needs a type, as in `const T: u8[16]`")
    steps = 2 * row.count + table.type.count // 32
    operators.budget.spend(steps, at, incidental=steps)  # a constant index would cost nothing
    entries = [e.constant for e in table.whole[table.span] if isinstance(e, Node) and e.constant is not None]
    first = _first_index(table.whole[table.span]) if len(entries) < table.type.count else None
    if len(entries) < table.type.count and not first:
        raise not_known(index, "an index into anything but a constant table", at)
    if index.possible >= table.type.dimensions[0]:
        reach = f"this index can reach {index.possible}, past the end of {table.type}"
        raise SourceError(at, f"{reach}; bound it with `&`")
    if first:
        return _look_up_twice(operators, table, first, index, at)
    columns = (tuple(entries[column :: row.count][: index.possible + 1]) for column in range(row.count))
    look_ups = (Operation(Kind.LOOKUP, row.scalar, table=column) for column in columns)
    return ArrayView(row, [operators.recorder.apply(operation, (index,), at) for operation in look_ups])


def is_table_row(entries: Sequence[Element]) -> bool:
    """If so it may be indexed at run time, for which the look-ups that made it must stay in sight."""
    return len(entries) > 1 and _first_index(entries) is not None


def _first_index(entries: Sequence[Element]) -> Node | None:
    """`i`, if these are the row `T[i]` of a constant table."""
    indices = {
        entry.operands[0] if isinstance(entry, Node) and _table_of(entry) else None for entry in entries
    }
    return indices.pop() if len(indices) == 1 else None


def _table_of(entry: Element) -> tuple[int, ...]:
    operation = entry.operation if isinstance(entry, Node) else None
    return operation.table if operation and operation.kind is Kind.LOOKUP else ()


def _look_up_twice(
    operators: Operators, table: ArrayView, first: Node, second: Node, at: Location
) -> ArrayView:
    """`T[first][second]` is one look-up, at the two indices side by side."""
    row, width = table.row_type(at), second.possible.bit_length()
    assert row.scalar is not None
    reach = first.possible << width | second.possible
    steps = 8 + (reach + 1) * row.count // 8
    operators.budget.spend(steps, at, incidental=steps)
    word, apply = U8 if reach <= U8.mask else U32, operators.recorder.apply
    high, low = (apply(Operation(Kind.CONVERT, word), (index,), at) for index in (first, second))
    high = apply(Operation(Kind.SHL, word, width), (high,), at)
    index = apply(Operation(Kind.XOR, word), (high, low), at)
    tables = list(map(_table_of, table.whole[table.span]))
    columns = (
        tuple(
            tables[(both & second.possible) * row.count + column][both >> width] for both in range(reach + 1)
        )
        for column in range(row.count)
    )
    return ArrayView(
        row, [apply(Operation(Kind.LOOKUP, row.scalar, table=each), (index,), at) for each in columns]
    )
