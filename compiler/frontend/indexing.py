"""Parts of arrays: elements and slices at known places, and table look-ups at a run-time index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from maskc.compiler.frontend.memory import TurnMemory
from maskc.compiler.frontend.operators import Operators
from maskc.compiler.frontend.streams import gather
from maskc.compiler.frontend.trace import Node
from maskc.compiler.frontend.values import (
    Element,
    NeedsControl,
    Type,
    Value,
    assemble,
    elements_of,
    not_known,
    type_of,
)
from maskc.compiler.frontend.varying import Integer, difference, fixed, is_within
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U8, U32
from maskc.core.support.errors import Location, SourceError


@dataclass(slots=True)
class ArrayView:
    """A view of the `type.count` elements from `offset` on. Narrowing one copies nothing."""

    type: Type
    whole: list[Element] | TurnMemory
    offset: Integer = 0

    @staticmethod
    def of(value: Value) -> "ArrayView":
        return ArrayView(type_of(value), elements_of(value))

    def reader(self) -> Callable[[int], Element]:
        """From a place in the whole to its element."""
        return self.whole.read if isinstance(self.whole, TurnMemory) else self.whole.__getitem__

    def elements(self) -> list[Element]:
        whole, offset, count = self.whole, self.offset, self.type.count
        if isinstance(whole, TurnMemory):
            return [whole.read(offset + i) for i in range(count)]
        if isinstance(offset, int):
            return whole[offset : offset + count]
        places = (offset + i for i in range(count))
        return [whole[at] if isinstance(at, int) else gather(whole.__getitem__, at) for at in places]

    def assign(self, elements: list[Element]) -> None:
        if isinstance(self.whole, TurnMemory):
            for i, element in enumerate(elements):
                self.whole.write(self.offset + i, element)
        else:
            offset = fixed(self.offset)
            self.whole[offset : offset + len(elements)] = elements

    def copy(self) -> Value:
        return assemble(self.type, self.elements())

    def row_type(self, at: Location) -> Type:
        if not self.type.dimensions:
            raise SourceError(at, f"{self.type} is not an array; for a bit write `bit(x, i)`")
        return Type(self.type.scalar, self.type.dimensions[1:])

    def element(self, index: Integer, at: Location) -> "ArrayView":
        row = self.row_type(at)
        if not is_within(index, 0, self.type.dimensions[0] - 1):
            raise SourceError(at, f"index {fixed(index)} is out of range for {self.type}")
        return ArrayView(row, self.whole, self.offset + index * row.count)

    def between(self, start: Integer, stop: Integer, at: Location) -> "ArrayView":
        row, length = self.row_type(at), fixed(difference(stop, start))
        if length < 0 or not is_within(start, 0, self.type.dimensions[0] - length):
            raise SourceError(at, f"slice {fixed(start)}..{fixed(stop)} is out of range for {self.type}")
        return ArrayView(
            Type(row.scalar, (length, *row.dimensions)), self.whole, self.offset + start * row.count
        )


def look_up(operators: Operators, table: ArrayView, index: Node, at: Location) -> ArrayView:
    """The row of a constant table at a run-time index: one look-up for each of its elements."""
    row = table.row_type(at)
    if row.scalar is None:
        raise SourceError(at, "a table that is indexed at run time needs a type, as in `const T: u8[16]`")
    steps = 2 * row.count + table.type.count // 32
    operators.budget.spend(steps, at, incidental=steps)  # a constant index would cost nothing
    fixed(table.offset)  # all turns of a kept loop must read one table
    elements = table.elements()
    entries = [e.constant for e in elements if isinstance(e, Node) and e.constant is not None]
    first = _first_index(elements) if len(entries) < table.type.count else None
    if len(entries) < table.type.count and not first:
        raise not_known(index, "an index into anything but a constant table", at)
    if index.possible >= table.type.dimensions[0]:
        reach = f"this index can reach {index.possible}, past the end of {table.type}"
        raise (SourceError if index.secret else NeedsControl)(at, f"{reach}; bound it with `&`")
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
    tables = list(map(_table_of, table.elements()))
    columns = (
        tuple(
            tables[(both & second.possible) * row.count + column][both >> width] for both in range(reach + 1)
        )
        for column in range(row.count)
    )
    return ArrayView(
        row, [apply(Operation(Kind.LOOKUP, row.scalar, table=each), (index,), at) for each in columns]
    )
