"""Comparisons, `and`, `or`, `not` and `select`. On run-time values they give a bit, and none branches."""

import operator as python
from collections.abc import Callable, Iterable
from functools import reduce

from maskc.compiler.frontend.operators import Operators, common_scalar
from maskc.compiler.frontend.trace import Node
from maskc.compiler.frontend.values import (
    Array,
    Type,
    Value,
    assemble,
    elements_of,
    integer_of,
    is_known,
    not_known,
    type_of,
)
from maskc.compiler.frontend.varying import holds
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import U32, Word
from maskc.core.support.errors import Location

COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "==": python.eq,
    "!=": python.ne,
    "<": python.lt,
    "<=": python.le,
    ">": python.gt,
    ">=": python.ge,
}

Truth = bool | Node  # a loose 1 or 0 if it is not known
Placed = tuple[Value, Location]


def compare(operators: Operators, operator: str, left: Placed, right: Placed, at: Location) -> Truth:
    (a, _), (b, _) = sides = [
        (int(value) if isinstance(value, bool) else value, place) for value, place in (left, right)
    ]
    if operator in ("==", "!=") and not (_is_number(a) and _is_number(b)):
        differs = _as_truth(operators, differ(operators, a, b, at), at)
        return differs if operator == "!=" else negated(operators, differs, at)
    for value, place in sides:
        if isinstance(value, Node) and value.secret:
            raise not_known(value, "a condition", place)
    return holds(COMPARISONS[operator], *(integer_of(value, "a condition", place) for value, place in sides))


def truth(operators: Operators, value: Value, at: Location) -> Truth:
    """Whether a scalar is not 0."""
    if isinstance(value, bool):
        return value
    if isinstance(value, Node) and not is_known(value):
        return _as_truth(operators, any_bit(operators, [value], at), at)
    return holds(python.ne, integer_of(value, "a condition", at), 0)


def negated(operators: Operators, value: Truth, at: Location) -> Truth:
    if isinstance(value, bool):
        return not value
    return operators.loose(
        operators.record(Kind.XOR, U32, (value, operators.recorder.constant(U32, 1)), at), at
    )


def joined(operators: Operators, operator: str, truths: Iterable[Truth], at: Location) -> Truth:
    """`and` or `or`. It stops at an operand that is known to decide."""
    deciding, bits = operator == "or", []
    for each in truths:
        if each is deciding:
            return deciding
        if isinstance(each, Node):
            bits.append(each)
    if len(bits) < 2:
        return bits[0] if bits else not deciding
    kind = Kind.OR if deciding else Kind.AND
    return operators.loose(reduce(lambda a, b: operators.record(kind, U32, (a, b), at), bits), at)


def _is_number(value: Value) -> bool:
    return is_known(value) if isinstance(value, Node) else not isinstance(value, Array)


def _as_truth(operators: Operators, bit: Node, at: Location) -> Truth:
    return operators.loose(bit, at) if bit.constant is None else bool(bit.constant)


def differ(operators: Operators, left: Value, right: Value, at: Location) -> Node:
    """1 or 0, as a u32."""
    a, b = _alike(operators, "a comparison", left, right, at)
    return any_bit(
        operators, [operators.record(Kind.XOR, x.type, (x, y), at) for x, y in zip(a, b, strict=True)], at
    )


def any_bit(operators: Operators, nodes: list[Node], at: Location) -> Node:
    """1 unless all are 0, as a u32."""
    words = [
        operators.convert(operators.shift(">>", node, low, at), U32, at)
        for node in nodes
        for low in range(0, node.type.bits, 32)
    ]
    word = reduce(lambda a, b: operators.record(Kind.OR, U32, (a, b), at), words)
    for level in reversed(range((word.possible.bit_length() - 1).bit_length())):
        word = operators.record(Kind.OR, U32, (word, operators.shift(">>", word, 1 << level, at)), at)
    return operators.record(Kind.AND, U32, (word, operators.recorder.constant(U32, 1)), at)


def select(operators: Operators, bit: Truth, x: Value, y: Value, at: Location) -> Value:
    """`x` if `bit` is 1, and `y` if it is 0."""
    a, b = _alike(operators, "`select`", x, y, at)
    type = a[0].type
    if isinstance(bit, bool):
        return assemble(Type(type, type_of(x).dimensions), [*(a if bit else b)])
    mask = operators.convert(bit, type, at)
    for level in range(isinstance(type, Word) * (type.bits - 1).bit_length()):
        mask = operators.record(Kind.XOR, type, (mask, operators.shift("<<", mask, 1 << level, at)), at)
    product = Kind.AND if isinstance(type, Word) else Kind.MUL
    gaps = (operators.record(Kind.XOR, type, pair, at) for pair in zip(a, b, strict=True))
    changes = (operators.record(product, type, (gap, mask), at) for gap in gaps)
    return assemble(
        Type(type, type_of(x).dimensions),
        [operators.record(Kind.XOR, type, pair, at) for pair in zip(b, changes, strict=True)],
    )


def _alike(
    operators: Operators, what: str, left: Value, right: Value, at: Location
) -> tuple[list[Node], list[Node]]:
    type = Type(common_scalar([left, right]) or U32, type_of(left).dimensions)
    a, b = (
        [each for each in elements_of(operators.coerce(value, type, at)) if isinstance(each, Node)]
        for value in (left, right)
    )
    return a, b
