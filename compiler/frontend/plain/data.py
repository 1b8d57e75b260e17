"""Values while an export with control runs. They are constants, marked if only the run made them so.

The mark decides what a fault is. An `int` that varies has 32 bits, and an index that varies fails the call.
"""

from dataclasses import dataclass

from maskc.compiler.frontend import builtins, comparing
from maskc.compiler.frontend.budget import Budget
from maskc.compiler.frontend.operators import BY_AMOUNT, Operators, common_scalar
from maskc.compiler.frontend.trace import Node, Recorder
from maskc.compiler.frontend.values import (
    Type,
    Value,
    assemble,
    elements_of,
    is_loose,
    known_integer,
    type_of,
)
from maskc.core.algebra.scalars import U32, Scalar
from maskc.core.control import LARGEST_INT, Status
from maskc.core.support.errors import Location, SourceError

_ENDLESS = 1 << 62  # steps
_LONGEST_SHIFT = 64  # a longer one does the same to any word or `int`


class Failed(SourceError):
    """A call fails, as the compiled code would with `status`."""

    def __init__(self, location: Location, status: Status, cause: str) -> None:
        super().__init__(location, f"the call fails with ERROR_{status.name}: {cause}")
        self.args = location, status, cause
        self.status = status


@dataclass(slots=True)
class Datum:
    value: Value
    varies: bool = False  # from call to call
    is_sequence: bool = False  # its length does

    @property
    def is_varying_int(self) -> bool:
        return self.varies and not type_of(self.value).scalar and not isinstance(self.value, bool)


def numbers_of(value: Value) -> list[int]:
    return [each.constant or 0 for each in elements_of(value) if isinstance(each, Node)]


def typed(type: Type, numbers: list[int]) -> Value:
    assert type.scalar is not None
    return assemble(type, [_constant(type.scalar, number) for number in numbers])


def _constant(type: Scalar, value: int) -> Node:
    return Node(type, False, value, constant=value)


class _Forgetful(Recorder):
    """A long run makes too many constants to keep."""

    def constant(self, type: Scalar, value: int) -> Node:
        return _constant(type, value)


def checked(number: int, at: Location) -> int:
    if not ~LARGEST_INT <= number <= LARGEST_INT:
        raise Failed(at, Status.RANGE, "an `int` has 32 bits at run time, and this does not fit")
    return number


class Calculator:
    """The operators and the built-in functions, which are the unroller's but for what varies."""

    def __init__(self) -> None:
        self.budget = Budget(_ENDLESS)
        self.operators = Operators(_Forgetful(), self.budget)

    def coerce(self, datum: Datum, type: Type, at: Location, is_sequence: bool = False) -> Datum:
        """`is_sequence` is about `type`."""
        found = type_of(datum.value).dimensions
        if (
            (is_sequence or datum.is_sequence)
            and found[1:] == type.dimensions[1:]
            and found
            and type.dimensions
            and found != type.dimensions
        ):
            raise Failed(at, Status.RANGE, f"expected {type.dimensions[0]} elements, found {found[0]}")
        value = self.operators.coerce(self._cut(datum, type.scalar, at), type, at)
        return Datum(value, datum.varies or is_sequence, is_sequence)

    def _cut(self, datum: Datum, scalar: Scalar | None, at: Location) -> Value:
        """An `int` that varies takes the width of its place. Anything else stays as it is."""
        if not scalar or not datum.is_varying_int:
            return datum.value
        numbers = [known_integer(each, "this", at) for each in elements_of(datum.value)]
        if min(numbers, default=0) < 0:
            raise Failed(at, Status.RANGE, f"{min(numbers)} is no {scalar}")
        return typed(Type(scalar, type_of(datum.value).dimensions), [each & scalar.mask for each in numbers])

    def _alike(self, data: list[Datum], at: Location) -> list[Value]:
        scalar = common_scalar([each.value for each in data])
        values = [self._cut(each, scalar, at) for each in data]
        return [self._unless_typed(value, data, at) for value in values]

    def unary(self, operator: str, operand: Datum, at: Location) -> Datum:
        value = self.operators.apply(operator, operand.value, None, at)
        return self._result(self._unless_typed(value, [operand], at), operand.varies, at)

    def binary(self, operator: str, left: Datum, right: Datum, at: Location) -> Datum:
        if left.is_varying_int or right.is_varying_int:
            left, right = _as_integer(left), _as_integer(right)
        a, b = (left.value, right.value) if operator in BY_AMOUNT else self._alike([left, right], at)
        if right.varies and operator in ("<<", ">>"):
            if (b := min(known_integer(b, "a shift amount", at), _LONGEST_SHIFT)) < 0:
                raise Failed(at, Status.RANGE, f"a shift by {b}")
        elif right.varies and operator in ("/", "%") and known_integer(b, "a divisor", at) == 0:
            raise Failed(at, Status.RANGE, "division by zero")
        value = self.operators.apply(operator, a, b, at)
        value = self._unless_typed(value, [left] if operator in BY_AMOUNT else [left, right], at)
        return self._result(value, left.varies or right.varies, at)

    def _unless_typed(self, value: Value, sources: list[Datum], at: Location) -> Value:
        """What is made of conditions and integers alone stays loose.

        Of public ones staging makes an `int`, so its place may need any type.
        """
        if (type := type_of(value)).scalar and all(
            is_loose(each.value) or not type_of(each.value).scalar for each in sources
        ):
            return assemble(type, [self.operators.loose(each, at) for each in elements_of(value)])
        return value

    def assigned(self, datum: Datum, old: Value, type: Type, at: Location, is_sequence: bool) -> Value:
        """What a variable that holds `old`, or its part of that `type`, takes of `datum`."""
        value = self.coerce(datum, type, at, is_sequence).value
        return self._unless_typed(value, [datum, Datum(old)], at)

    def _result(self, value: Value, varies: bool, at: Location) -> Datum:
        if varies and not (type := type_of(value)).scalar:
            value = assemble(
                type, [checked(known_integer(each, "this", at), at) for each in elements_of(value)]
            )
        return Datum(value, varies)

    def compare(self, operator: str, left: Datum, right: Datum, at: Location) -> bool:
        a, b = self._alike([left, right], at) if type_of(left.value).dimensions else (left.value, right.value)
        return comparing.compare(self.operators, operator, (a, at), (b, at), at) is True

    def holds(self, datum: Datum, at: Location) -> bool:
        return comparing.truth(self.operators, datum.value, at) is True

    def select(self, data: list[Datum], at: Location) -> Datum:
        x, y = self._alike(data[1:], at)
        holds = self.holds(data[0], at)
        if any(each.is_varying_int for each in data[1:]) and not any(
            type_of(each.value).scalar for each in data[1:]
        ):
            return Datum(x if holds else y, varies=True)
        value = self._unless_typed(comparing.select(self.operators, holds, x, y, at), data[1:], at)
        return Datum(value, any(each.varies for each in data))

    def convert(self, datum: Datum, scalar: Scalar | None, at: Location) -> Datum:
        value = builtins.convert(self.operators, self._cut(datum, scalar, at), scalar, at)
        return self._result(value, datum.varies, at)

    def cast(self, datum: Datum, type: Type, at: Location) -> Datum:
        found = type_of(datum.value)
        if datum.is_sequence and found.scalar and type.scalar:
            wanted, size = type.count * type.scalar.size, found.count * found.scalar.size
            if size != wanted:
                raise Failed(at, Status.RANGE, f"expected {wanted} bytes, found {size}")
        return Datum(builtins.cast(self.operators, datum.value, type, at), datum.varies)

    def array(self, rows: list[Datum], at: Location) -> Datum:
        parts = []
        for row in rows:
            value = self.operators.as_bit(row.value, at)
            type = type_of(value)
            parts.append(
                Datum(assemble(Type(type.scalar, (1, *type.dimensions)), elements_of(value)), row.varies)
            )
        return self.builtin("concat", parts, at)

    def builtin(self, name: str, data: list[Datum], at: Location) -> Datum:
        if name in BY_AMOUNT:
            return self.binary(name, data[0], data[1], at)
        values = self._alike(data, at) if name == "concat" else [each.value for each in data]
        if name in ("bit", "bits") and any(each.varies for each in data[1:]):
            positions = [known_integer(each, "a bit position", at) for each in values[1:]]
            if (
                not 0
                <= positions[0]
                < positions[-1] + (name == "bit")
                <= (type_of(values[0]).scalar or U32).bits
            ):
                raise Failed(at, Status.RANGE, "there is no such bit")
        value = builtins.call(self.operators, name, values, at)
        if name == "len":
            return Datum(value, data[0].is_sequence)
        return Datum(value, any(each.varies for each in data), any(each.is_sequence for each in data))


def _as_integer(datum: Datum) -> Datum:
    """Beside an `int` that varies, a condition is one too."""
    if isinstance(datum.value, bool):
        return Datum(int(datum.value), datum.varies)
    return datum
