"""The built-in functions: rotations, conversions and array handling. All are GF(2)-linear."""

import math
from collections.abc import Container
from functools import partial

from maskc.compiler.frontend.operators import Elementwise, Operators, common_scalar, has_no_width
from maskc.compiler.frontend.trace import Node
from maskc.compiler.frontend.values import (
    Array,
    Element,
    Type,
    Value,
    assemble,
    checked_type,
    describe,
    elements_of,
    integer_of,
    is_loose,
    known_integer,
    type_of,
)
from maskc.compiler.frontend.varying import Varying
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import U8, U16, U32, U64, Scalar, Word, is_wide
from maskc.core.control import Status
from maskc.core.support import limits
from maskc.core.support.errors import Location, SourceError

TYPES = {"u8": Type(U8), "u16": Type(U16), "u32": Type(U32), "u64": Type(U64), "int": Type(None)}

# How many arguments each takes; None is one or more. `cast` takes a type, so the unroller calls it itself.
ARITIES = {"rotl": 2, "rotr": 2, "bitrev": 1, "bit": 2, "bits": 3, "concat": None, "len": 1, "cast": 2}
LOOSE = "%loose"  # no source can spell it

# A program's own names hide these.
HIDEABLE = {
    "select": 3,
    "reveal": 1,
    "conceal": 1,
    "require": 2,
    "forget_key": 0,
    "forget_message": 0,
    LOOSE: 1,
}
ERRORS = {f"ERROR_{status.name}": int(status) for status in Status}
UNHIDDEN = "%"  # before one of them, in a module whose main file hides it


def meant(name: str, declared: Container[str]) -> str | None:
    """Which of those a name stands for, where no variable has it."""
    plain = name if name == LOOSE else name.removeprefix(UNHIDDEN)
    return plain if name not in declared and (plain in HIDEABLE or plain in ERRORS) else None


def call(operators: Operators, name: str, arguments: list[Value], at: Location) -> Value:
    first = arguments[0]
    if name == "concat":
        return concatenate(operators, arguments, at)
    if name == "len":
        if not isinstance(first, Array):
            raise SourceError(at, f"`len` needs an array, not {describe(first)}")
        return first.type.dimensions[0]
    if name in ("bit", "bits"):
        positions = [known_integer(argument, "a bit position", at) for argument in arguments[1:]]
        return _extract(
            operators, operators.as_bit(first, at), positions[0], positions[-1] + (name == "bit"), at
        )
    return operators.apply(name, first, arguments[1] if arguments[1:] else None, at)


def _extract(operators: Operators, value: Value, start: int, stop: int, at: Location) -> Value:
    if isinstance(value, Array):
        raise SourceError(at, f"bits are taken from a scalar, not from {value.type}")
    width = value.type.bits if isinstance(value, Node) else limits.INTEGER_BITS
    if not 0 <= start < stop <= width:
        raise SourceError(at, f"bits {start}..{stop} are not within {describe(value)}")
    mask = (1 << (stop - start)) - 1
    if isinstance(value, Varying):
        return operators.apply("&", operators.apply(">>", value, start, at), mask, at)
    if not isinstance(value, Node):
        return known_integer(value, "this", at) >> start & mask
    if is_wide(value.type):
        top = operators.shift("<<", value, width - stop, at)
        return operators.shift(">>", top, width - stop + start, at)
    word = value.type if isinstance(value.type, Word) else U8
    shifted = operators.shift(">>", operators.convert(value, word, at), start, at)
    field = operators.record(Kind.AND, word, (shifted, operators.recorder.constant(word, mask)), at)
    return operators.convert(field, value.type, at)


def convert(operators: Operators, value: Value, scalar: Scalar | None, at: Location) -> Value:
    """`T(x)`: widens with zeros or narrows to the low bits, element by element."""
    value = operators.as_bit(value, at)
    type = type_of(value)
    target = Type(scalar, type.dimensions)
    operators.budget.spend(type.count, at)
    if scalar is None:
        return assemble(target, [integer_of(element, "an integer", at) for element in elements_of(value)])
    if type.scalar is None:
        return operators.coerce(value, target, at)
    if type.scalar == scalar and not is_loose(value):
        return assemble(target, list(elements_of(value)))
    old, new = type.scalar, scalar

    def on_parts(parts: list[list[Element]]) -> list[Element]:
        return [operators.convert(operators.typed(element, old, at), new, at) for element in parts[0]]

    work = Elementwise([elements_of(value)], type.count, on_parts, target, at)
    return assemble(target, operators.elementwise(work))


def concatenate(operators: Operators, parts: list[Value], at: Location) -> Array:
    types = [type_of(part) for part in parts]
    if not all(type.dimensions for type in types):
        raise SourceError(at, "`concat` joins arrays; write a single element as `[x]`")
    scalar = common_scalar(parts)
    stays_loose = scalar == U32 and all(map(has_no_width, parts))
    inner = types[0].dimensions[1:]
    result = checked_type(scalar, (sum(type.dimensions[0] for type in types), *inner), at)
    operators.budget.spend(len(parts), at)
    operators.budget.copy(result.count, at)
    elements: list[Element] = []
    for part, type in zip(parts, types, strict=True):
        wanted = Type(scalar, (type.dimensions[0], *inner))
        elements += elements_of(
            part if type == wanted and not is_loose(part) else operators.coerce(part, wanted, at)
        )
    if stays_loose:
        elements = [operators.loose(element, at) for element in elements]
    return Array(result, elements)


def cast(operators: Operators, value: Value, target: Type, at: Location) -> Value:
    """Re-reads the bytes of `value`. A field narrower than its bytes keeps their low bits."""
    source = type_of(value := operators.as_bit(value, at))
    if source.scalar is None:
        raise SourceError(at, "`cast` needs a value with a type; for a number write, say, `u32(1)`")
    if target.scalar is None:
        raise SourceError(at, "an integer has no bytes to cast to; write `int(x)`")
    old, new = source.scalar.size, target.scalar.size
    if source.count * old != target.count * new:
        sizes = f"{source} has {source.count * old} bytes, {target} has {target.count * new}"
        raise SourceError(at, f"`cast` needs types of one size: {sizes}")
    operators.budget.spend(2 * max(source.count, target.count), at)
    function = partial(_recut, operators, source.scalar, target.scalar, at)
    groups = source.count * old // math.lcm(old, new)
    return assemble(
        target, operators.elementwise(Elementwise([elements_of(value)], groups, function, target, at))
    )


def _recut(
    operators: Operators, source: Scalar, target: Scalar, at: Location, parts: list[list[Element]]
) -> list[Element]:
    nodes = [operators.typed(element, source, at) for element in parts[0]]
    old, new = source.size, target.size
    results: list[Element] = []
    for start in range(0, len(nodes) * old, new):
        overlapping = range(start // old, (start + new - 1) // old + 1)
        pieces = [_moved(operators, nodes[i], 8 * (i * old - start), target, at) for i in overlapping]
        joined = pieces[0]
        for piece in pieces[1:]:
            joined = operators.record(Kind.XOR, target, (joined, piece), at)
        results.append(joined)
    return results


def _moved(operators: Operators, value: Node, distance: int, type: Scalar, at: Location) -> Node:
    """`value` as a `type`, its bits moved up by `distance`, or down if that is negative."""
    lowered = operators.shift(">>", value, max(0, -distance), at)
    return operators.shift("<<", operators.convert(lowered, type, at), max(0, distance), at)
