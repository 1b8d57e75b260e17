"""What `==` and `select` come down to: whether any bit is set, and values times one bit.

A trace has each as it is defined. legalize.py puts products of words, or products in a field, in its place,
and logs that for proof.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import count
from typing import NamedTuple

from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U8, U32, Field, Scalar, Word, is_wide
from maskc.core.builder import Value

BYTE = Field(8, 0x11B)  # for words, where no field is given

# From operands, and the bits of each that can be 1, to results.
Circuit = Callable[[Sequence[Value], Sequence[int]], list[Value]]


def any_bit(values: Sequence[Value], possible: Sequence[int]) -> list[Value]:
    """A u8: 1 unless all are 0."""
    words = (down(value, low).converted(U32) for value in values for low in range(0, value.type.bits, 32))
    word = reduce(_either, words)
    return [down(_either(word, _negative(word)), 31).converted(U8)]


# `any_bit` is done in three kinds of step: pack the bits, join two words or elements, and make a bit of the
# last. The first two keep whether any bit is set, and are proved to: z3 could not prove all at once.


def packed_in_words(values: Sequence[Value], possible: Sequence[int]) -> list[Value]:
    return _packed(values, possible, _layout(possible, U32.bits), U32)


def packed_in_elements(values: Sequence[Value], possible: Sequence[int]) -> list[Value]:
    """A small field serves itself, since a scheme's keys may fit no other."""
    own = values[0].type
    field = own if isinstance(own, Field) and 1 < own.bits <= 8 else BYTE
    return _packed(values, possible, _layout(possible, field.bits), field)


def either(values: Sequence[Value], possible: Sequence[int]) -> list[Value]:
    """t^2 + t + c has no root, so a^2 + ab + cb^2 is 0 only if both are."""
    a, b = values
    if not isinstance(field := a.type, Field):
        return [_either(a, b)]
    has_root = {field.multiply(t, t) ^ t for t in range(field.mask + 1)}
    factor = a.builder.constant(field, next(c for c in count() if c not in has_root))
    return [a * b ^ _power(a, 2) ^ factor * _power(b, 2)]


def last_bit(values: Sequence[Value], possible: Sequence[int]) -> list[Value]:
    (value,), width = values, possible[0].bit_length()
    if not isinstance(field := value.type, Field):
        for level in reversed(range((width - 1).bit_length())):
            value = _either(value, down(value, 1 << level))
        return [only(value, 1).converted(U8)]
    degree = next(each for each in range(width, field.bits + 1) if field.bits % each == 0)
    if degree < field.bits:  # the power has fewer products in a subfield
        images = (*_subfield_basis(field, degree), *[0] * (field.bits - degree))
        value = value.builder.apply(Operation(Kind.LINEAR, field, table=images), value)
    return [_power(value, (1 << degree) - 1).converted(U8)]


def scaled(operands: Sequence[Value], possible: Sequence[int]) -> list[Value]:
    """Each but the first, which is 1 or 0, times that. They have one type."""
    bit, *values = operands
    factor = bit.converted(type := values[0].type)
    factor = _negative(factor) if isinstance(type, Word) else factor
    return [value * factor for value in values]


def scaled_by_words(operands: Sequence[Value], possible: Sequence[int]) -> list[Value]:
    mask = operands[0].converted(U32)
    for level in range(5):
        mask ^= up(mask, 1 << level)
    return _on_packed(operands[1:], possible[1:], U32, lambda word: word * mask)


def scaled_in_field(operands: Sequence[Value], possible: Sequence[int]) -> list[Value]:
    if isinstance(operands[1].type, Field):
        return scaled(operands, possible)
    factor = operands[0].converted(BYTE)
    return _on_packed(operands[1:], possible[1:], BYTE, lambda byte: byte * factor)


def on_bits_in_field(kind: Kind, a: Value, b: Value) -> Value:
    """`&` or `|` of words that are 1 or 0."""
    product = (a.converted(BYTE) * b.converted(BYTE)).converted(a.type)
    return product if kind is Kind.AND else a ^ b ^ product


class _Piece(NamedTuple):
    """Neighbouring bits of a value, and their place among the packed words."""

    value: int
    low: int
    bits: int
    word: int
    offset: int


def _pieces(possible: Sequence[int], width: int, is_dense: bool) -> list[_Piece]:
    """If `is_dense` no place is left empty. Else a value keeps its gaps, and is cut at whole words."""
    pieces, place = [], 0
    for number, left in enumerate(possible):
        while left:
            low = (left & -left).bit_length() - 1
            run = left >> low
            bits = (~run & run + 1).bit_length() - 1 if is_dense else (run & (1 << width) - 1).bit_length()
            if not is_dense and place % width + bits > width:
                place += -place % width
            bits = min(bits, width - place % width)
            pieces.append(_Piece(number, low, bits, *divmod(place, width)))
            left, place = left >> low + bits << low + bits, place + bits
    return pieces


def _layout(possible: Sequence[int], width: int) -> list[_Piece]:
    """Moving single bits costs too, so it must save a product."""

    def products(pieces: list[_Piece]) -> int:
        last = pieces[-1]
        return last.word + ((width if last.word else last.offset + last.bits) - 1).bit_length()

    return min((_pieces(possible, width, is_dense) for is_dense in (False, True)), key=products)


def _packed(
    values: Sequence[Value], possible: Sequence[int], pieces: list[_Piece], type: Scalar
) -> list[Value]:
    words: dict[int, Value] = {}
    for piece in pieces:
        part = _moved(values[piece.value], possible[piece.value], piece.low, piece.bits, type, piece.offset)
        words[piece.word] = words[piece.word] ^ part if piece.word in words else part
    return list(words.values())


def _on_packed(
    values: Sequence[Value], possible: Sequence[int], type: Scalar, function: Callable[[Value], Value]
) -> list[Value]:
    """`function` must keep each bit in its place, and 0 as 0."""
    pieces = _pieces(possible, type.bits, is_dense=False)
    words = list(map(function, _packed(values, possible, pieces, type)))
    results: dict[int, Value] = {}
    for number, low, bits, word, offset in pieces:
        part = _moved(words[word], type.mask, offset, bits, values[number].type, low)
        results[number] = results[number] ^ part if number in results else part
    return [results.get(number, value) for number, value in enumerate(values)]


def _moved(value: Value, possible: int, low: int, bits: int, type: Scalar, offset: int) -> Value:
    """Some bits from `low` up, as a `type` that has them from `offset` up."""
    has_more = bool(possible >> low + bits) and offset + bits < type.bits
    if value.type.bits <= 8 and type.bits <= 8 and (low or offset or has_more):
        images = (1 << bit - low + offset if low <= bit < low + bits else 0 for bit in range(value.type.bits))
        return value.builder.apply(Operation(Kind.LINEAR, type, table=tuple(images)), value)
    word = type if isinstance(type, Word) or is_wide(type) else U8
    part = down(value if isinstance(value.type, Word) or is_wide(value.type) else value.converted(U8), low)
    if has_more:
        part = only(part if isinstance(part.type, Word) else part.converted(U32), (1 << bits) - 1)
    return up(part.converted(word), offset).converted(type)


def _subfield_basis(field: Field, degree: int) -> list[int]:
    basis, span = [], {0}
    for element in range(1, field.mask + 1):
        if element not in span and field.power(element, 1 << degree) == element:
            basis.append(element)
            span |= {each ^ element for each in span}
    return basis


def _either(a: Value, b: Value) -> Value:
    return a.apply(Kind.OR, b)


def _negative(value: Value) -> Value:
    return value.builder.constant(value.type, 0).apply(Kind.SUB, value)


def _power(value: Value, exponent: int) -> Value:
    return value.apply(Kind.POW, amount=exponent) if exponent > 1 else value


def only(value: Value, bits: int) -> Value:
    return value * value.builder.constant(value.type, bits & value.type.mask)


def up(value: Value, distance: int) -> Value:
    return value.apply(Kind.SHL, amount=distance) if distance else value


def down(value: Value, distance: int) -> Value:
    return value.apply(Kind.SHR, amount=distance) if distance else value
