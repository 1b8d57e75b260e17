"""What an expression evaluates to while an export is staged."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from maskc.compiler.control import words
from maskc.compiler.control.accesses import Storage
from maskc.compiler.frontend import values
from maskc.compiler.frontend.values import Type, Value, is_loose, type_of
from maskc.core.algebra.scalars import U8, U16, U32, Scalar
from maskc.core.control import Cell, Region, Word
from maskc.core.interface import Shape
from maskc.core.support.errors import Location

NARROW = (U8, U16, U32)  # what a control program computes on
INT = Type(None)


@dataclass(frozen=True, eq=False)
class Known:
    """At compile time."""

    value: Value


@dataclass(frozen=True)
class Number:
    """A public word of up to 32 bits, or with no `scalar` a run-time `int`."""

    word: Word
    scalar: Scalar | None
    is_natural: bool = False  # an `int` that cannot be negative
    is_bit: bool = False  # a condition, which is held as an `int`


@dataclass(frozen=True, eq=False)
class Held:
    """A value in memory. An `int` is held as a u32, and a secret one is the result of a comparison."""

    type: Type  # of one element, if it is a sequence
    place: Region | Cell
    is_sequence: bool = False  # an array whose length is known only at run time
    is_bit: bool = False

    @property
    def region(self) -> Region:
        assert isinstance(self.place, Region)
        return self.place

    @property
    def row(self) -> Shape | None:
        return self.place.store.row if isinstance(self.place, Region) else None

    @property
    def is_secret(self) -> bool:
        return isinstance(self.place, Cell) or self.row is not None

    @property
    def element(self) -> Type:
        return self.type if self.is_sequence else Type(self.type.scalar, self.type.dimensions[1:])

    @property
    def length(self) -> Word:
        if not self.is_sequence:
            return self.type.dimensions[0]
        return words.divided(self.region.count, units(self.type, self.row))


@dataclass(eq=False)
class Pending:
    """What a kernel computes. It becomes one of its results only if something else needs it."""

    value: Value  # on unknown inputs, for its type and secrecy
    name: str  # in the kernel's body
    outline: Hashable = field(repr=False)


Operand: TypeAlias = Known | Number | Held | Pending


@dataclass(eq=False)
class Variable:
    """With no `home` it is another name for what it was given, until that is overwritten."""

    operand: Operand
    name: str
    key: Hashable  # the same in every attempt to stage the program
    at: Location
    assignable: bool = True
    home: Held | None = None  # memory of its own
    is_pinned: bool = False  # each value must go to that home: a loop or a branch assigns it
    # For an argument of run-time length that its caller needs no more: makes it writable where it is.
    borrow: Callable[[], Held] | None = None
    bound_at: int = 0  # on the builder's clock
    bound_by: Hashable = None


Scope = dict[str, Variable]


def array_of(element: Type, place: Region) -> Held:
    """Of a fixed type if its length is constant."""
    if not isinstance(place.count, int) or place.count >> 31:
        return Held(element, place, is_sequence=True)
    length = place.count // units(element, place.store.row)
    return Held(Type(element.scalar, (length, *element.dimensions)), place)


def shape_of(type: Type) -> Shape:
    return Shape(type.scalar or U32, type.dimensions)


def units(type: Type, row: Shape | None) -> int:
    """The bytes or the rows that a value takes."""
    return type.count // row.count if row else shape_of(type).size


def type_held(operand: Operand) -> Type:
    if isinstance(operand, Known | Pending):
        type = type_of(operand.value)
        return Type(None, type.dimensions) if is_loose(operand.value) else type
    return Type(operand.scalar) if isinstance(operand, Number) else operand.type


def condition(word: Word) -> Number:
    return Number(word, None, is_natural=True, is_bit=True)


def is_bit(operand: Operand) -> bool:
    if isinstance(operand, Known | Pending):
        return isinstance(operand.value, bool) or is_loose(operand.value)
    return operand.is_bit


def is_sequence(operand: Operand) -> bool:
    return isinstance(operand, Held) and operand.is_sequence


def is_secret(operand: Operand) -> bool:
    if isinstance(operand, Pending):
        return values.is_secret(operand.value)
    return isinstance(operand, Held) and operand.is_secret


def described(operand: Operand) -> str:
    type = type_held(operand)
    if is_sequence(operand):
        return f"{Type(type.scalar)}[]" + "".join(f"[{length}]" for length in type.dimensions)
    return str(type)


def storage_of(operand: Operand) -> Iterator[Storage]:
    """All that it depends on."""
    if isinstance(operand, Number):
        yield from words.read_by(operand.word)
    elif isinstance(operand, Held):
        yield from words.read_by(operand.place)
