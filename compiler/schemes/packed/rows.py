"""Arithmetic on a row of field elements, one for each lane, so that a gadget is written once for all layouts.

Apart, each element is a wire. Together, as many as fit share a word, and each wire of the first layout is a
field of bits in a wire of this one. The further wires inside a product are functions of its two operands.
Mostly apart, a word holds several elements only where one probe may see them all.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import reduce
from operator import xor

from maskc.core.algebra.matrices import Matrix, transposed
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U32, Field, is_wide
from maskc.core.builder import Builder, Value

Row = list[Value]


class Rows(ABC):
    def __init__(self, builder: Builder, field: Field, lanes: int) -> None:
        self.builder, self.field, self.lanes = builder, field, lanes
        self.whole: list[tuple[int, ...]] = []  # apart, the elements of each combination that is one probe

    def add(self, a: Row, b: Row) -> Row:
        return [x ^ y for x, y in zip(a, b, strict=True)]

    def random(self, lot: int) -> Value:
        return self.builder.random(self.field, lot=lot)

    def group(self, *given: Value) -> AbstractContextManager[None]:
        return nullcontext()

    def combine(self, elements: Sequence[Value], matrix: Matrix, is_one_probe: bool = True) -> Row:
        """The elements times the matrix. Unless a probe may see them all, no two lanes' sums may meet."""
        return reduce(self.add, map(self.spread, elements, matrix))

    @abstractmethod
    def gather(self, elements: Sequence[Value]) -> Row: ...

    @abstractmethod
    def scatter(self, row: Row) -> list[Value]: ...

    @abstractmethod
    def spread(self, element: Value, constants: Sequence[int]) -> Row:
        """One element times a constant for each lane."""

    @abstractmethod
    def scale(self, row: Row, constants: Sequence[int]) -> Row: ...

    @abstractmethod
    def times(self, element: Value, row: Row) -> Row: ...

    @abstractmethod
    def product(self, a: Row, b: Row) -> Row: ...


class Apart(Rows):
    def group(self, *given: Value) -> AbstractContextManager[None]:
        """Wide values meet word by word, which would show more of two than their sum."""
        return nullcontext() if is_wide(self.field) else self.builder.group(*given)

    def combine(self, elements: Sequence[Value], matrix: Matrix, is_one_probe: bool = True) -> Row:
        if is_one_probe:
            self.whole.append(tuple(element.position for element in elements))
            with self.group(*elements):
                return self._combine_whole(elements, matrix)
        sums = []
        for column in transposed(matrix):
            with self.group(*elements):
                sums.append(reduce(xor, map(self._by_constant, elements, column)))
        return sums

    def _combine_whole(self, elements: Sequence[Value], matrix: Matrix) -> Row:
        return super().combine(elements, matrix)

    def gather(self, elements: Sequence[Value]) -> Row:
        return list(elements)

    def scatter(self, row: Row) -> list[Value]:
        return row

    def spread(self, element: Value, constants: Sequence[int]) -> Row:
        return self.scale([element] * self.lanes, constants)

    def scale(self, row: Row, constants: Sequence[int]) -> Row:
        return [self._by_constant(x, constant) for x, constant in zip(row, constants, strict=True)]

    def times(self, element: Value, row: Row) -> Row:
        return [element * x for x in row]

    def product(self, a: Row, b: Row) -> Row:
        return [x * y for x, y in zip(a, b, strict=True)]

    def _by_constant(self, x: Value, constant: int) -> Value:
        if constant == 1:
            return x
        if is_wide(self.field):
            return x * self.builder.constant(self.field, constant)
        return self.builder.apply(Operation(Kind.LINEAR, self.field, table=self.field.scaling(constant)), x)


class MostlyApart(Apart):
    """A combination that is one probe takes a look-up for each element, and none for each lane."""

    MOST_BITS = 4  # of the field: past that, its tables of words would take too much RAM

    def _combine_whole(self, elements: Sequence[Value], matrix: Matrix) -> Row:
        words = Together(self.builder, self.field, self.lanes)
        return words.scatter(words.combine(elements, matrix))


class Together(Rows):
    """For fields of at most 8 bits."""

    def __init__(self, builder: Builder, field: Field, lanes: int) -> None:
        super().__init__(builder, field, lanes)
        self._in_word = 32 // field.bits
        self._words = [
            range(lanes)[start : start + self._in_word] for start in range(0, lanes, self._in_word)
        ]
        self._multiples: dict[Value, list[Value]] = {}

    def gather(self, elements: Sequence[Value]) -> Row:
        return [
            reduce(xor, (_shifted(elements[lane].converted(U32), self._start(lane)) for lane in lanes))
            for lanes in self._words
        ]

    def scatter(self, row: Row) -> list[Value]:
        return [self._element(row[lane // self._in_word], lane) for lane in range(self.lanes)]

    def spread(self, element: Value, constants: Sequence[int]) -> Row:
        columns = [self.field.scaling(constant) for constant in constants]
        return [
            self._look_up(
                element,
                [sum(columns[k][bit] << self._start(k) for k in lanes) for bit in range(self.field.bits)],
            )
            for lanes in self._words
        ]

    def scale(self, row: Row, constants: Sequence[int]) -> Row:
        return [
            self._scaled(word, {lane: constants[lane] for lane in lanes})
            for word, lanes in zip(row, self._words, strict=True)
        ]

    def times(self, element: Value, row: Row) -> Row:
        """Each bit of the element selects a multiple of the row."""
        bits = range(self.field.bits)
        masks = [self._look_up(element, [U32.mask * (other == bit) for other in bits]) for bit in bits]
        return [self._selected(masks, word) for word in row]

    def product(self, a: Row, b: Row) -> Row:
        return [
            self._selected([self._filled(x, bit) for bit in range(self.field.bits)], y)
            for x, y in zip(a, b, strict=True)
        ]

    def _start(self, lane: int) -> int:
        return lane % self._in_word * self.field.bits

    def _element(self, word: Value, lane: int) -> Value:
        return _shifted(word, -self._start(lane)).converted(self.field)

    def _masked(self, word: Value, mask: int) -> Value:
        return word * self.builder.constant(U32, mask)

    def _look_up(self, element: Value, columns: Sequence[int]) -> Value:
        return self.builder.apply(Operation(Kind.LINEAR, U32, table=tuple(columns)), element)

    def _scaled(self, word: Value, constants: dict[int, int]) -> Value:
        """All bits that move by one distance move together."""
        if set(constants.values()) == {1}:
            return word
        masks: dict[int, int] = defaultdict(int)
        for lane, constant in constants.items():
            for source, image in enumerate(self.field.scaling(constant)):
                for target in range(self.field.bits):
                    if image >> target & 1:
                        masks[target - source] |= 1 << self._start(lane) + target
        return reduce(xor, (self._masked(_shifted(word, distance), mask) for distance, mask in masks.items()))

    def _filled(self, word: Value, bit: int) -> Value:
        """All ones in each lane that has the bit set."""
        lowest = self._masked(_shifted(word, -bit), sum(1 << self._start(k) for k in range(self._in_word)))
        return reduce(xor, (_shifted(lowest, distance) for distance in range(self.field.bits)))

    def _selected(self, masks: Sequence[Value], word: Value) -> Value:
        if word not in self._multiples:
            self._multiples[word] = multiples = [word]
            for _ in range(self.field.bits - 1):
                multiples.append(self._scaled(multiples[-1], dict.fromkeys(range(self._in_word), 2)))
        return reduce(
            xor, (mask * multiple for mask, multiple in zip(masks, self._multiples[word], strict=True))
        )


def _shifted(word: Value, distance: int) -> Value:
    if not distance:
        return word
    return word.apply(Kind.SHL if distance > 0 else Kind.SHR, amount=abs(distance))
