"""Comparisons, `and`, `or`, `not` and `select`. On run-time values they give a bit, and none branches."""

import operator as python
from collections.abc import Callable, Iterable
from functools import reduce
from typing import cast

from maskc.compiler.frontend import idioms
from maskc.compiler.frontend.operators import Operators, common_scalar, has_no_width, narrowest
from maskc.compiler.frontend.trace import Idiom, Node
from maskc.compiler.frontend.values import (
    Array,
    Element,
    Type,
    Value,
    assemble,
    describe,
    elements_of,
    integer_of,
    is_known,
    is_loose,
    not_known,
    type_of,
)
from maskc.compiler.frontend.varying import holds
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import U8, U32, Scalar, Word
from maskc.core.builder import Builder
from maskc.core.support.errors import Location, SourceError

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
    a, b = left[0], right[0]
    if operator in ("==", "!="):
        a, b = operators.literal_beside(a, b, at), operators.literal_beside(b, a, at)
        if not (_is_number(a) and _is_number(b)):
            differs = _differ(operators, operator, a, b, at)
            return differs if operator == "!=" else negated(operators, differs, at)
    sides = (a, left[1]), (b, right[1])
    for value, place in sides:
        if isinstance(value, Node) and value.secret:
            raise not_known(value, "a condition", place)
    return holds(COMPARISONS[operator], *(integer_of(value, "a condition", place) for value, place in sides))


def truth(operators: Operators, value: Value, at: Location) -> Truth:
    """Whether a scalar is not 0."""
    if isinstance(value, bool):
        return value
    if isinstance(value, Node) and not is_known(value):
        return _any_bit(operators, [value], at)
    return holds(python.ne, integer_of(value, "a condition", at), 0)


def negated(operators: Operators, value: Truth, at: Location) -> Truth:
    if isinstance(value, bool):
        return not value
    return cast(Node, operators.apply("^", value, 1, at))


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
    return reduce(lambda a, b: cast(Node, operators.apply("|" if deciding else "&", a, b, at)), bits)


def select(operators: Operators, bit: Truth, x: Value, y: Value, at: Location) -> Value:
    """`x` if `bit` is 1, and `y` if it is 0. Of integers it makes a loose word."""
    x, y = operators.as_bit(x, at), operators.as_bit(y, at)
    stays_loose = has_no_width(x) and has_no_width(y)
    scalar = common_scalar([x, y])
    if stays_loose or not scalar:
        scalar = narrowest([*elements_of(x), *elements_of(y)])
    a, b = _as_nodes(operators, "select", x, y, scalar, at)
    if isinstance(bit, bool):
        chosen = a if bit else b
    else:
        gaps = [operators.record(Kind.XOR, scalar, pair, at) for pair in zip(a, b, strict=True)]
        live = [gap for gap in dict.fromkeys(gaps) if gap.possible]
        operands = [operators.convert(bit, U8, at), *live]
        changes = dict(zip(live, _idiom(operators, idioms.scaled, operands, at) if live else [], strict=True))
        chosen = [
            operators.record(Kind.XOR, scalar, (each, changes[gap]), at) if gap in changes else each
            for each, gap in zip(b, gaps, strict=True)
        ]
    elements: list[Element] = [operators.loose(each, at) if stays_loose else each for each in chosen]
    return assemble(Type(U32 if stays_loose else scalar, type_of(x).dimensions), elements)


def _is_number(value: Value) -> bool:
    return is_known(value) if isinstance(value, Node) else not isinstance(value, Array)


def _differ(operators: Operators, operator: str, left: Value, right: Value, at: Location) -> Truth:
    """Words are compared as the numbers that they are, so nothing is cut."""
    sides = [operators.as_bit(each, at) for each in (left, right)]
    widths = [narrowest(elements_of(each)) if is_loose(each) else type_of(each).scalar for each in sides]
    scalar = common_scalar(sides) or U32
    if all(isinstance(each, Word) for each in widths):
        scalar = max(filter(None, widths), key=lambda each: each.bits)
        sides = [operators.convert(each, scalar, at) if isinstance(each, Node) else each for each in sides]
    elif any(map(is_loose, sides)) and scalar == U32:
        scalar = narrowest([*elements_of(sides[0]), *elements_of(sides[1])])
    a, b = _as_nodes(operators, operator, sides[0], sides[1], scalar, at)
    pairs = zip(a, b, strict=True)
    gaps = [x if y.constant == 0 else operators.record(Kind.XOR, scalar, (x, y), at) for x, y in pairs]
    return _any_bit(operators, gaps, at)


def _any_bit(operators: Operators, nodes: list[Node], at: Location) -> Truth:
    if any(node.constant for node in nodes):
        return True
    live = [node for node in dict.fromkeys(map(operators.recorder.firm, nodes)) if node.possible]
    bits = []
    for part in ([node for node in live if node.secret == secret] for secret in (False, True)):
        if len(part) == 1 and part[0].possible == 1:
            bits.append(operators.convert(part[0], U8, at))
        elif part:
            bits += _idiom(operators, idioms.any_bit, part, at)
    return joined(operators, "or", (operators.loose(bit, at) for bit in bits), at)


def _as_nodes(
    operators: Operators, what: str, left: Value, right: Value, scalar: Scalar, at: Location
) -> tuple[list[Node], list[Node]]:
    type = Type(scalar, type_of(left).dimensions)
    for each in (left, right):
        found = type_of(each)
        adapts = not found.scalar or (is_loose(each) and isinstance(scalar, Word))
        if found.dimensions != type.dimensions or not (adapts or found == type):
            raise SourceError(
                at, f"`{what}` needs operands of one type, not {describe(left)} and {describe(right)}"
            )
    a, b = ([operators.typed(each, scalar, at) for each in elements_of(side)] for side in (left, right))
    return a, b


def _idiom(
    operators: Operators, definition: idioms.Circuit, operands: list[Node], at: Location
) -> list[Node]:
    builder = Builder()
    inputs = [builder.input(node.type)[0] for node in operands]
    netlist = builder.finish("idiom", definition(inputs, [node.possible for node in operands]))
    operators.budget.spend(len(netlist.wires), at, incidental=len(netlist.wires))
    scope = Idiom(definition.__name__, at, [], operands, [])
    with operators.recorder.into(scope.items):
        scope.results = operators.recorder.replay(netlist, operands, at)
    operators.recorder.items.append(scope)
    return scope.results
