"""The meaning and the typing of each operator, on integers, words, field elements and arrays."""

import operator as python
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat

from maskc.compiler.frontend.budget import Budget
from maskc.compiler.frontend.streams import folded, typed_constants
from maskc.compiler.frontend.trace import Loose, Node, Recorder
from maskc.compiler.frontend.values import (
    Array,
    Digits,
    Element,
    Formula,
    Literal,
    Type,
    Value,
    assemble,
    describe,
    elements_of,
    integer_of,
    is_known,
    is_loose,
    known_integer,
    not_known,
    type_of,
)
from maskc.compiler.frontend.varying import Constants, Integer, Varying, combine, fixed, is_within
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U8, U32, Field, Scalar, Word
from maskc.core.support import limits
from maskc.core.support.errors import Location, SourceError

_ON_INTEGERS: dict[str, Callable[[int, int], int]] = {
    "+": python.add,
    "-": python.sub,
    "*": python.mul,
    "/": python.floordiv,
    "%": python.mod,
    "**": python.pow,
    "<<": python.lshift,
    ">>": python.rshift,
    "&": python.and_,
    "|": python.or_,
    "^": python.xor,
}
_ON_WORDS = {"^": Kind.XOR, "&": Kind.AND, "|": Kind.OR, "+": Kind.ADD, "-": Kind.SUB}
_ON_FIELDS = {"+": Kind.XOR, "-": Kind.XOR, "*": Kind.MUL}
_BITWISE = ("&", "|", "^")
_IN_CONTROL = ("*", "/", "%")  # on words, which no kernel does
_BY_ADDER = (Kind.ADD, Kind.SUB)
BY_AMOUNT = ("<<", ">>", "rotl", "rotr", "**")
_NEED_WIDTH = ("~", "rotl", "rotr", "bitrev")


_MANY_ELEMENTS = 1024


@dataclass(frozen=True)
class Elementwise:
    """Each source has `groups` equal parts. `function` makes a part of the result from one of each."""

    sources: list[list[Element]]
    groups: int
    function: Callable[[list[list[Element]]], list[Element]]
    result: Type
    at: Location


class Operators:
    """Applies operators, recording the operations that they stand for."""

    def __init__(self, recorder: Recorder, budget: Budget) -> None:
        self.recorder, self.budget = recorder, budget
        self.as_loop: Callable[[Elementwise], list[Element]] | None = None

    def elementwise(self, work: Elementwise) -> list[Element]:
        """The elements of the result. `function` must also take whole sources."""
        elements = max(work.result.count, *map(len, work.sources))
        if self.as_loop and work.groups > 1 and elements >= _MANY_ELEMENTS and work.result.scalar:
            return self.as_loop(work)
        return work.function(work.sources)

    def record(
        self, kind: Kind, type: Scalar, operands: tuple[Node, ...], at: Location, amount: int = 0
    ) -> Node:
        steps = 2
        is_folded = operands[0].constant is not None and operands[-1].constant is not None
        # A product of constants is computed here, bit by bit.
        folding = type.bits // 8 * (2 * amount.bit_length() or 1) if kind in (Kind.MUL, Kind.POW) else 0
        steps += folding * is_folded
        if kind in _BY_ADDER and any(operand.secret for operand in operands):
            steps = 4 * type.bits  # about what the operations of its adder would take
        sure = 0 if is_folded or amount else 2
        self.budget.spend(steps, at, incidental=steps - sure)
        operation = Operation(kind, type, amount)
        varies = isinstance(operands[0], Constants) or isinstance(operands[-1], Constants)
        return (varies and folded(operation, operands, folding)) or self.recorder.apply(
            operation, operands, at
        )

    def zero(self, type: Type, at: Location) -> Value:
        self.budget.copy(type.count, at)
        element = self.recorder.constant(type.scalar, 0) if type.scalar else 0
        return assemble(type, [element] * type.count)

    def convert(self, value: Node, type: Scalar, at: Location) -> Node:
        value = self.recorder.firm(value)
        return value if value.type == type else self.record(Kind.CONVERT, type, (value,), at)

    def as_bit(self, value: Value, at: Location) -> Value:
        """A known condition as the 1 or 0 that it would be at run time. Anything else stays as it is."""
        return self.loose(int(value), at) if isinstance(value, bool) else value

    def loose(self, value: Element, at: Location) -> Node:
        return self.recorder.loose(value if isinstance(value, Node) else self.typed(value, U32, at), at)

    def like(self, array: Value, elements: list[Element], at: Location) -> list[Element]:
        """New elements for an array, which is loose as a whole or not at all."""
        return [self.loose(each, at) for each in elements] if is_loose(array) else elements

    def coerce(self, value: Value, type: Type, at: Location) -> Value:
        """Gives integers and loose words the type that their place needs. Nothing else converts by itself."""
        if not isinstance(type.scalar, Field) and not type.dimensions:
            value = self.as_bit(value, at)
        found = type_of(value)
        adapts = not isinstance(type.scalar, Field) and is_loose(value)
        if found == type and type.scalar and not adapts:
            return value
        if found.dimensions != type.dimensions or (found.scalar and not adapts) or isinstance(value, bool):
            raise SourceError(at, f"expected {type}, found {describe(value)}")
        self.budget.spend(type.count, at)
        if type.scalar is None:
            return assemble(type, [integer_of(element, "this", at) for element in elements_of(value)])
        return assemble(type, [self.typed(element, type.scalar, at) for element in elements_of(value)])

    def typed(self, value: Element, type: Scalar, at: Location) -> Node:
        if isinstance(value, Node):
            if isinstance(value, Loose) and isinstance(type, Word):
                return self.convert(value, type, at)
            if value.type != type:
                raise SourceError(at, f"expected {type}, found {value.type}")
            return value
        if isinstance(value, Formula) and _computes_in(value, type):
            return self._read_as(value, type)
        number = integer_of(value, "this", at)
        if isinstance(number, Varying) and is_within(number, 0, type.mask):
            return typed_constants(number.turns, number, type)
        if not 0 <= (number := fixed(number)) <= type.mask:
            hint = "; an integer has no width, so give it a type before `~` or `-`" if number < 0 else ""
            raise SourceError(at, f"{number:#x} does not fit in {type}{hint}")
        return self.recorder.constant(type, number)

    def literal_beside(self, value: Value, other: Value, at: Location) -> Value:
        """Gives an operator on bare literals the meaning that it has in the type of `other`."""
        is_typed = isinstance(other, Node) and not isinstance(other, Loose)
        if (
            is_typed
            and isinstance(value, Formula)
            and (type := type_of(other).scalar)
            and _computes_in(value, type)
        ):
            return self._read_as(value, type)
        return value

    def _read_as(self, formula: Formula, type: Scalar) -> Node:
        steps = [formula]
        while isinstance(left := steps[-1].left, Formula) and _computes_in(left, type):
            steps.append(left)
        result = self.typed(steps[-1].left, type, formula.at)
        for step in reversed(steps):
            result = self._on_scalar(step.operator, result, step.right, step.at)
        return result

    def apply(self, operator: str, left: Value, right: Value | None, at: Location) -> Value:
        """`right` is None for a unary operator. Arrays of one type combine element by element."""
        if isinstance(left, Node) and isinstance(right, Node) and operator not in BY_AMOUNT:
            return self._on_scalar(operator, left, right, at)  # the commonest case
        left, right = self.as_bit(left, at), None if right is None else self.as_bit(right, at)
        if operator in BY_AMOUNT and right is not None:
            if (
                isinstance(right, Node)
                and not is_known(right)
                and not _is_control_word(left, or_integer=True)
            ):
                what = "an exponent" if operator == "**" else "a shift or rotation amount"
                raise SourceError(at, not_known(right, what, at).message)
            amount = integer_of(
                right, "an exponent" if operator == "**" else "a shift or rotation amount", at
            )
            if (
                isinstance(amount, Varying)
                and operator in ("rotl", "rotr")
                and (word := type_of(left).scalar)
            ):
                amount = combine("%", python.mod, amount, word.bits)
            right = fixed(amount)
        if not isinstance(left, Array) and not isinstance(right, Array):
            return self._on_elements(operator, left, right, at)
        type = type_of(left)
        self.budget.spend(type.count, at)
        sources, scalar = [elements_of(left)], type.scalar
        uniform = right if operator in BY_AMOUNT and isinstance(right, int) else None
        if right is not None and uniform is None:
            if type.dimensions != type_of(right).dimensions:
                raise SourceError(
                    at, f"`{operator}` needs operands of one type, not {type} and {describe(right)}"
                )
            sources, scalar = [*sources, elements_of(right)], common_scalar([left, right])

        def on_parts(parts: list[list[Element]]) -> list[Element]:
            pairs = zip(parts[0], parts[1] if parts[1:] else repeat(uniform), strict=False)
            return [self._on_elements(operator, a, b, at) for a, b in pairs]

        results = self.elementwise(
            Elementwise(sources, type.count, on_parts, Type(scalar, type.dimensions), at)
        )
        return Array(Type(type_of(results[0]).scalar, type.dimensions), results) if results else left

    def _on_elements(self, operator: str, left: Element, right: Element | None, at: Location) -> Element:
        if isinstance(left, Node):
            return self._on_scalar(operator, left, right, at)
        if isinstance(right, Node):
            typed = (
                self.loose(left, at)
                if isinstance(right, Loose) and has_no_width(left)
                else self.typed(left, right.type, at)
            )
            return self._on_scalar(operator, typed, right, at)
        self.budget.spend(1, at)
        needs_width = operator in _NEED_WIDTH or _needs_width(left) or _needs_width(right)
        bare = isinstance(left, Literal) and (isinstance(right, Literal | None) or operator in BY_AMOUNT)
        if operator in "/%" or not (needs_width or bare):
            if isinstance(left, Varying) or isinstance(right, Varying):
                return _on_varying(operator, left, right, at)
            return _on_integers(operator, left, right, at)
        if isinstance(left, Varying) or isinstance(right, Varying):
            raise next(each for each in (left, right) if isinstance(each, Varying)).restart()
        try:
            integer: int | SourceError = _on_integers(operator, left, right, at)
        except SourceError as error:
            integer = error
        return Formula(
            operator, left if isinstance(left, Formula) else Digits(left), right, at, integer, needs_width
        )

    def _on_scalar(self, operator: str, left: Node, right: Element | None, at: Location) -> Node:
        if isinstance(left, Loose) or isinstance(right, Loose):
            return self._on_loose(operator, left, right, at)
        type = left.type
        if right is None:
            return self._unary(operator, left, at)
        if operator in BY_AMOUNT:
            amount = known_integer(right, "this", at)
            if (operator == "**") != isinstance(type, Field):
                raise _not_defined(operator, type, at)
            return (
                self._power(left, amount, at) if operator == "**" else self.shift(operator, left, amount, at)
            )
        kind = (_ON_WORDS if isinstance(type, Word) else _ON_FIELDS).get(operator)
        if kind is None and not (
            operator in _IN_CONTROL and _is_control_word(left) and _is_control_word(right, or_integer=True)
        ):
            raise _not_defined(operator, type, at)
        if isinstance(right, Node) and right.type != type:
            raise SourceError(at, f"`{operator}` needs operands of one type, not {type} and {right.type}")
        other = right if isinstance(right, Node) else self.typed(right, type, at)
        if kind is None:
            a, b = (known_integer(each, f"an operand of `{operator}`", at) for each in (left, other))
            return self.recorder.constant(type, _on_integers(operator, a, b, at) & type.mask)
        return self.record(kind, type, (left, other), at)

    def _on_loose(self, operator: str, left: Node, right: Element | None, at: Location) -> Node:
        firm = [each.type for each in (left, right) if isinstance(each, Node) and not isinstance(each, Loose)]
        type = firm[0] if firm else narrowest([left, right]) if operator in _BITWISE else U32
        other = self.typed(right, type, at) if isinstance(right, Node) else right
        result = self._on_scalar(operator, self.typed(left, type, at), other, at)
        stays_loose = operator in _BITWISE and not firm and right is not None and has_no_width(right)
        return self.loose(result, at) if stays_loose else result

    def _unary(self, operator: str, value: Node, at: Location) -> Node:
        if operator == "-":
            return self._on_scalar("-", self.recorder.constant(value.type, 0), value, at)
        if operator == "~" and isinstance(value.type, Field):
            raise _not_defined(operator, value.type, at)
        return self.record(Kind.NOT if operator == "~" else Kind.BITREV, value.type, (value,), at)

    def shift(self, operator: str, value: Node, amount: int, at: Location) -> Node:
        type = value.type
        if operator in ("rotl", "rotr"):
            kind, amount = Kind.ROTL, (amount if operator == "rotl" else -amount) % type.bits
        elif amount < 0:
            raise SourceError(at, f"cannot shift by {amount}")
        elif amount >= type.bits:
            return self.recorder.constant(type, 0)
        else:
            kind = Kind.SHL if operator == "<<" else Kind.SHR
        return self.record(kind, type, (value,), at, amount) if amount else value

    def _power(self, value: Node, exponent: int, at: Location) -> Node:
        assert isinstance(value.type, Field)
        if exponent < 0:
            raise SourceError(
                at, f"an exponent cannot be negative; the inverse is `** {value.type.mask - 1}`"
            )
        exponent = value.type.reduce_exponent(exponent)
        if exponent <= 1:
            return value if exponent else self.recorder.constant(value.type, 1)
        return self.record(Kind.POW, value.type, (value,), at, exponent)


def common_scalar(values: Sequence[Value]) -> Scalar | None:
    """The type that the integers and the loose words among `values` take from the others."""
    typed = [value for value in values if type_of(value).scalar]
    return type_of(min(typed, key=is_loose)).scalar if typed else None


def has_no_width(value: Value) -> bool:
    """Whether it is loose, or integers that mean the same in every word. `~0` does not."""
    if type_of(value).scalar:
        return is_loose(value)
    return not any(isinstance(each, Formula) and _computes_in(each, U32) for each in elements_of(value))


def narrowest(elements: Iterable[Element | None]) -> Word:
    """For work on loose words. It is a byte if that will do, since some schemes hold no wider word."""
    bits = (each.possible if isinstance(each, Node) else each for each in elements)
    return U8 if all(isinstance(each, int) and 0 <= each <= U8.mask for each in bits) else U32


def _is_control_word(value: Value, or_integer: bool = False) -> bool:
    """Whether a control program can compute on it."""
    if isinstance(value, Node):
        return isinstance(value.type, Word) and value.type.bits <= U32.bits and not value.secret
    return or_integer and not isinstance(value, Array)


def _needs_width(value: Element | None) -> bool:
    return isinstance(value, Formula) and value.needs_width


def _computes_in(formula: Formula, type: Scalar) -> bool:
    """Whether the literals take `type` before the operator applies, rather than its result after."""
    if formula.needs_width:
        return True
    if isinstance(type, Field):
        return formula.operator in _ON_FIELDS or formula.operator == "**"
    return isinstance(formula.integer, int) and formula.integer < 0


def _on_varying(operator: str, left: Element, right: Element | None, at: Location) -> Integer:
    a, b = (0, left) if right is None else (left, right)  # the one unary operator that needs no width is `-`
    function = partial(_on_integers, operator, at=at)
    return combine(operator, function, integer_of(a, "this", at), integer_of(b, "this", at))


def _on_integers(operator: str, left: Element, right: Element | None, at: Location) -> int:
    a = known_integer(left, "this", at)
    if operator in _NEED_WIDTH[1:]:
        raise SourceError(at, f"`{operator}` needs a word; give the number a type, as in `u32(1)`")
    if right is None:
        return ~a if operator == "~" else -a
    b = known_integer(right, "this", at)
    if b == 0 and operator in "/%":
        raise SourceError(at, "division by zero")
    if b < 0 and operator in BY_AMOUNT:
        raise SourceError(at, f"the right side of `{operator}` cannot be negative")
    least_bits = {"<<": b, "**": (a.bit_length() - 1) * b}.get(operator, 0)
    if (
        least_bits > limits.INTEGER_BITS
        or (result := _ON_INTEGERS[operator](a, b)).bit_length() > limits.INTEGER_BITS
    ):
        raise SourceError(at, f"this integer is past the limit of {limits.INTEGER_BITS} bits")
    return result


def _not_defined(operator: str, type: Scalar, at: Location) -> SourceError:
    if isinstance(type, Word):
        hint = "words have ^ & | ~ + - << >> rotl rotr" + ", and public ones of up to 32 bits * / %" * (
            operator in _IN_CONTROL
        )
    else:
        hint = "field elements have + * and **; convert to a word, as in `u8(x)`, to work on the bits"
    return SourceError(at, f"`{operator}` is not defined on {type}; {hint}")
