"""The word programs of a wide field's operations, each made for its field's polynomial."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

from maskc.backends.wide.carryless import Polynomial, add, multiply, word_product
from maskc.backends.wide.words import FULL, ZERO, Bits, Shift, WordBuilder, WordProgram
from maskc.core.algebra.gf2 import set_bits
from maskc.core.algebra.scalars import Field

_HEAVIEST_SPARSE_CONSTANT = 14  # in set bits for each word; past it, integer products beat shifts


def words_of(number: int, count: int) -> tuple[int, ...]:
    return tuple(number >> 32 * word & FULL for word in range(count))


def _ones(field: Field) -> tuple[int, ...]:
    return words_of(field.mask, field.words)


@cache
def product(field: Field) -> WordProgram:
    return replace(
        _product(field, None), smaller=_product(field, word_product()) if field.words > 1 else None
    )


def _product(field: Field, callee: WordProgram | None) -> WordProgram:
    builder, words = WordBuilder(_ones(field) * 2, callee), field.words
    whole = multiply(builder, builder.inputs[:words], builder.inputs[words:])
    return builder.finish(_reduced(builder, field, whole, 2 * field.bits - 1))


@cache
def scaling(field: Field, factor: int) -> WordProgram:
    builder = WordBuilder(_ones(field))
    whole = _times_constant(builder, builder.inputs, factor)
    return builder.finish(_reduced(builder, field, whole, field.bits + factor.bit_length() - 1))


@cache
def frobenius(field: Field, squarings: int) -> WordProgram:
    """x^(2^squarings), by so many squarings or as one linear map, whichever is shorter."""
    images, root = [1], field.power(2, 1 << squarings)
    while len(images) < field.bits:
        images.append(field.multiply(images[-1], root))
    at_once = linear(tuple(images), field.words)
    # Nearly each mask of the linear map takes two instructions to load, so it counts double.
    if len(_squared(field, 1).steps) * squarings > 2 * len(at_once.steps):
        return at_once
    return _squared(field, squarings)


@cache
def linear(columns: tuple[int, ...], words: int) -> WordProgram:
    """The map that sends bit i to `columns[i]`, a diagonal of its matrix at a time."""
    builder = WordBuilder(words_of((1 << len(columns)) - 1, -(-len(columns) // 32)))
    diagonals: list[dict[tuple[int, int], int]] = [defaultdict(int) for _ in range(words)]
    for source, column in enumerate(columns):
        for target in range(column.bit_length()):
            diagonals[target // 32][source // 32, (target - source) % 32] |= (
                column >> target & 1
            ) << target % 32
    return builder.finish(
        [
            builder.total(
                builder.masked(builder.shifted(builder.inputs[word], Shift(turn, rotates=True)), mask)
                for (word, turn), mask in sorted(masks.items())
            )
            for masks in diagonals
        ]
    )


@lru_cache(maxsize=4096)
def shifting(ones: tuple[int, ...], distance: int, words: int) -> WordProgram:
    """The low `words` of a value moved up by `distance`, or down if that is negative."""
    builder = WordBuilder(ones)
    return builder.finish(_shifted_sum(builder, builder.inputs, [distance], 32 * words))


@cache
def _squared(field: Field, times: int) -> WordProgram:
    builder = WordBuilder(_ones(field))
    value = builder.inputs
    for _ in range(times):
        halves = (half for x in value for half in (builder.masked(x, 0xFFFF), builder.shifted(x, Shift(-16))))
        value = _reduced(builder, field, [_spread(builder, half) for half in halves], 2 * field.bits - 1)
    return builder.finish(value)


def _spread(builder: WordBuilder, half: Bits) -> Bits:
    """Bit i goes to bit 2i."""
    for distance in (8, 4, 2, 1):
        half = builder.settled(half)
        both = builder.xor(half, builder.shifted(half, Shift(distance)))
        half = builder.masked(both, FULL // ((1 << distance) + 1))
    return half


def _reduced(builder: WordBuilder, field: Field, whole: Polynomial, length: int) -> Polynomial:
    """Barrett's reduction of `length` bits, which is exact for polynomials. A sparse modulus takes shifts."""
    bits, excess = field.bits, length - field.bits
    if excess <= 0:
        return _low_bits(builder, whole, bits)
    high = _low_bits(builder, _shifted_sum(builder, whole, [-bits], excess), excess)
    high = [builder.settled(word) for word in high]
    reciprocal = _quotient(1 << length - 1, field.polynomial)
    quotient = _times_constant(builder, high, reciprocal, down=excess - 1)[: len(high)]
    quotient = [builder.settled(word) for word in _low_bits(builder, quotient, excess)]
    multiple = _times_constant(builder, quotient, field.polynomial & field.mask)
    return _low_bits(builder, add(builder, whole, multiple), bits)


def _quotient(dividend: int, divisor: int) -> int:
    quotient = 0
    while (distance := dividend.bit_length() - divisor.bit_length()) >= 0:
        quotient |= 1 << distance
        dividend ^= divisor << distance
    return quotient


def _times_constant(builder: WordBuilder, a: Polynomial, constant: int, down: int = 0) -> Polynomial:
    """Without its lowest `down` bits."""
    words, bits = max(len(a), -(-constant.bit_length() // 32)), 32 * len(a) + constant.bit_length() - down
    if constant.bit_count() <= _HEAVIEST_SPARSE_CONSTANT * (words + 2) // 2:
        distances = [bit - down for bit in set_bits(constant)]
        return _shifted_sum(builder, a, distances, bits)
    padded = [*a, *[ZERO] * (words - len(a))]
    whole = multiply(builder, padded, [Bits(word) for word in words_of(constant, words)])
    return _shifted_sum(builder, whole, [-down], bits)


def _shifted_sum(builder: WordBuilder, a: Polynomial, distances: Sequence[int], bits: int) -> Polynomial:
    """The words that hold the low `bits` of the sum of `a` moved up by each of `distances`."""
    result = []
    for start in range(0, bits, 32):
        moves = [(word, distance + 32 * i - start) for distance in distances for i, word in enumerate(a)]
        moves.sort(key=lambda move: move[1] != 0)  # a sum starts best with a word that stays in place
        result.append(builder.total(builder.shifted(x, Shift(by)) for x, by in moves if abs(by) < 32))
    return result


def _low_bits(builder: WordBuilder, a: Polynomial, bits: int) -> Polynomial:
    masks = words_of((1 << bits) - 1, -(-bits // 32))
    return [builder.masked(a[i], mask) if i < len(a) else ZERO for i, mask in enumerate(masks)]
