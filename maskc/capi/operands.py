"""One call of an export on given values: how many elements each of its C arguments then has."""

from collections.abc import Sequence
from typing import NamedTuple

from maskc.capi.declarations import CExport
from maskc.capi.entries import CEntry
from maskc.capi.functions import CArgument
from maskc.compiler.control.words import ALL_ONES, binary
from maskc.core.control import LARGEST_INT, Binary, Count, Load, Store, Word

Value = bytes | int  # plain, also of a secret


class Operand(NamedTuple):
    argument: CArgument
    elements: int = 1  # of a number, its value
    plain: bytes = b""  # of an input

    @property
    def size(self) -> int:
        return 0 if self.argument.is_number else self.elements * self.argument.size

    @property
    def plain_size(self) -> int:
        return 0 if self.argument.is_number else self.elements * self.argument.buffer.shape.size


class BoundCall(NamedTuple):
    export: CExport
    results: list[Operand]
    inputs: list[Operand]
    numbers: dict[str, int]  # by their names in C: each `int`, and the count of each sequence


def bind(export: CExport, values: Sequence[Value] | None = None) -> BoundCall:
    """A fixed export needs no values. A result whose length the wrapper will refuse gets no element."""
    if values is None:
        values = [bytes(each.buffer.shape.size) for each in export.inputs]
    inputs = [_operand(argument, value) for argument, value in zip(export.inputs, values, strict=True)]
    if not isinstance(export, CEntry):
        return BoundCall(export, list(map(Operand, export.results)), inputs, {})
    routine = export.entry.routine
    given = dict(zip(routine.inputs, inputs, strict=True))
    numbers = {each.argument.name: each.elements for each in inputs if each.argument.is_number}
    numbers |= {count.name: given[store].elements for store, count in export.counts.items()}
    results = []
    for store, argument in zip(routine.outputs, export.results, strict=False):
        if store.count is not None:
            results.append(Operand(argument))
            continue
        count = _evaluated(export.entry.counts[store], given)
        result = Operand(
            argument, count // (1 if store.row else argument.size) if isinstance(count, int) else 0
        )
        is_refused = max([result.size, *numbers.values()]) > LARGEST_INT
        results.append(Operand(argument, 0) if is_refused else result)
    return BoundCall(export, results, inputs, numbers)


def _operand(argument: CArgument, value: Value) -> Operand:
    if isinstance(value, int) and argument.is_number:
        return Operand(argument, min(value, ALL_ONES) & ALL_ONES)  # too large stays so in any size_t
    if isinstance(value, bytes) and not argument.is_number:
        elements, rest = divmod(len(value), argument.buffer.shape.size)
        if not rest and (argument.is_sequence or elements == 1):
            return Operand(argument, elements, value)
    raise ValueError(f"{argument.buffer.name} is a {argument.description}, which its value does not fit")


def _evaluated(word: Word, given: dict[Store, Operand]) -> Word:
    """It stays a word if it fails."""
    match word:
        case Binary():
            return binary(word.operator, _evaluated(word.left, given), _evaluated(word.right, given))
        case Count():
            operand = given[word.store]
            return operand.elements if word.store.row else operand.size
        case Load(region):
            operand, start, size = given[region.store], _evaluated(region.start, given), region.count
            data = operand.elements.to_bytes(8, "little") if operand.argument.is_number else operand.plain
            if isinstance(start, int) and isinstance(size, int) and start + size <= len(data):
                return int.from_bytes(data[start : start + size], "little")
    return word
