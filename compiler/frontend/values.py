"""What an expression evaluates to while a program is unrolled, and how one type meets another."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from maskc.compiler.frontend.trace import Loose, Node
from maskc.compiler.frontend.varying import Constants, Integer, Varying, fixed
from maskc.core.algebra.scalars import Scalar
from maskc.core.support import limits
from maskc.core.support.errors import Location, SourceError


class NeedsControl(SourceError):
    """This cannot be unrolled, but may be done at run time: no secret is in the way."""


@dataclass(slots=True)
class Type:
    """A scalar type or arrays of it. The scalar None is `int`: an integer known at compile time."""

    scalar: Scalar | None
    dimensions: tuple[int, ...] = ()

    def __str__(self) -> str:
        return str(self.scalar or "int") + "".join(f"[{length}]" for length in self.dimensions)

    @property
    def count(self) -> int:
        return math.prod(self.dimensions)


@dataclass(frozen=True, eq=False)
class Formula:
    """An operator on bare literals, which has no meaning until its place gives it a type.

    `3 * 3` is 9 as an integer and 5 in a field; `~0` is as wide as the word that it meets.
    """

    operator: str
    left: Literal
    right: Literal | int | None
    at: Location
    integer: int | SourceError  # the reading as an integer, or why there is none
    needs_width: bool


class Digits(int):
    """A literal as written, unlike an integer that came from a loop index or a named constant."""


Literal = Digits | Formula
Element = Node | int | Formula | Varying


@dataclass(frozen=True, eq=False)
class Array:
    """The elements of all dimensions, flat. Never changed once anything else can see it."""

    type: Type
    elements: list[Element]


Value = Element | Array


@dataclass(frozen=True, eq=False)
class Several:
    """The results of a call that has none, or more than one."""

    values: tuple[Value, ...]
    places: tuple[Location, ...] = ()  # if a `return` lists them


def values_of(results: Value | Several) -> tuple[Value, ...]:
    return results.values if isinstance(results, Several) else (results,)


def as_results(values: Sequence[Value]) -> Value | Several:
    return values[0] if len(values) == 1 else Several(tuple(values))


def is_loose(value: object) -> bool:
    """Whether it is a u32, or an array of them, that takes the word type that its place needs."""
    if isinstance(value, Array):
        return bool(value.elements) and all(isinstance(each, Loose) for each in value.elements)
    return isinstance(value, Loose)


def is_secret(value: Value) -> bool:
    """Whether any of it is."""
    return any(isinstance(each, Node) and each.secret for each in elements_of(value))


def checked_type(scalar: Scalar | None, dimensions: tuple[int, ...], at: Location) -> Type:
    if len(dimensions) > limits.NESTING:
        raise SourceError(at, f"arrays nest deeper than the limit of {limits.NESTING}")
    # An empty slice counts as one element, or arrays of them could grow without end.
    if math.prod(length or 1 for length in dimensions) > limits.ARRAY_ELEMENTS:
        raise SourceError(at, f"this array is past the limit of {limits.ARRAY_ELEMENTS:,} elements")
    return Type(scalar, dimensions)


def type_of(value: Value) -> Type:
    if isinstance(value, Array):
        return value.type
    return Type(value.type if isinstance(value, Node) else None)


def describe(value: Value) -> str:
    return "a condition" if isinstance(value, bool) else str(type_of(value))


def elements_of(value: Value) -> list[Element]:
    return value.elements if isinstance(value, Array) else [value]


def assemble(type: Type, elements: list[Element]) -> Value:
    return Array(type, elements) if type.dimensions else elements[0]


def known_integer(value: Value, what: str, at: Location) -> int:
    """The value of something that has to be known at compile time, and the same in all turns being kept."""
    return fixed(integer_of(value, what, at))


def integer_of(value: Value, what: str, at: Location) -> Integer:
    """The same for what may differ from turn to turn."""
    if type(value) is int or isinstance(value, Varying):
        return value
    if isinstance(value, Formula):
        if isinstance(value.integer, SourceError):
            raise value.integer
        return value.integer
    if isinstance(value, Node):
        if isinstance(value, Constants):
            return value.values
        if value.constant is None:
            raise not_known(value, what, at)
        return value.constant
    if isinstance(value, Array):
        raise SourceError(at, f"{what} must be an integer, not {describe(value)}")
    return int(value)


def is_known(node: Node) -> bool:
    return node.constant is not None or isinstance(node, Constants)


def not_known(value: Node, what: str, at: Location) -> SourceError:
    cause = "a secret" if value.secret else "a run-time input"
    error = SourceError if value.secret else NeedsControl
    return error(at, f"{what} must be known at compile time, but this depends on {cause}")
