"""Values of a wide field in the normal form: each is its words, the lowest first.

Whatever is linear over GF(2) is a linear map of the operands' words, so it is the same however it is
computed. The words of a product of two unknowns are atoms.
"""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, reduce
from itertools import cycle

from maskc.core.algebra import word_maps
from maskc.core.algebra.chains import Product, shortest_chain
from maskc.core.algebra.scalars import Field, Scalar
from maskc.core.algebra.word_maps import WORD, WordMap
from maskc.verify.binary.by_gadgets.normal_form import Algebra, NormalWord

NormalValue = tuple[NormalWord, ...]


def split(number: int, words: int) -> tuple[int, ...]:
    return tuple(number >> 32 * word & WORD for word in range(words))


@cache
def masks_of(type: Scalar) -> tuple[int, ...]:
    """The bits that each of its words may have."""
    return split(type.mask, type.words)


def fits(words: Sequence[NormalWord], masks: Sequence[int]) -> bool:
    return len(words) == len(masks) and not any(w.ones & ~mask for w, mask in zip(words, masks, strict=True))


def values_in(words: Sequence[NormalWord], type: Scalar) -> list[NormalValue]:
    """Those whose words these are, one value after another."""
    return [tuple(words[start : start + type.words]) for start in range(0, len(words), type.words)]


class WideAlgebra(Algebra):
    """The operands of a product or a power must fit their field."""

    def constants(self, number: int, type: Scalar) -> NormalValue:
        return tuple(map(self.constant, split(number, type.words)))

    def cut(self, words: Iterable[NormalWord], type: Scalar) -> list[NormalWord]:
        """The words of one value after another, without the bits that the type lacks."""
        return list(map(self.masked, words, cycle(masks_of(type))))

    def combined(self, matrices: Sequence[WordMap], words: Sequence[NormalWord]) -> NormalWord:
        """The sum of each word's image under its matrix."""
        images = (self.mapped(matrix, word) for matrix, word in zip(matrices, words, strict=True) if matrix)
        return reduce(self.xor, images, self.constant(0))

    def linear(self, columns: tuple[int, ...], value: NormalValue, type: Scalar) -> NormalValue:
        """Bit i goes to `columns[i]`, and any further bit to 0."""
        return tuple(self.combined(row, value) for row in _blocks(columns, len(value), type))

    def product(self, field: Field, a: NormalValue, b: NormalValue) -> NormalValue:
        for factor, other in (a, b), (b, a):
            if not any(word.maps for word in factor):
                constant = sum(word.constant << 32 * n for n, word in enumerate(factor))
                return self.linear(_scaling(field, constant), other, field)
        if a == b:
            return self.power(field, a, 2)
        factors = frozenset((a, b))
        return tuple(self.atom((field, factors, n), mask) for n, mask in enumerate(masks_of(field)))

    def power(self, field: Field, a: NormalValue, exponent: int) -> NormalValue:
        """A power that is not linear has no one normal form. This takes the chain that a back end does."""
        if exponent.bit_count() == 1:
            return self.linear(_frobenius(field, exponent), a, field)
        if not exponent:
            return self.constants(1, field)
        powers = {1: a}
        for step in shortest_chain(field, exponent):
            if isinstance(step, Product):
                powers[step.left + step.right] = self.product(field, powers[step.left], powers[step.right])
            else:
                powers[step.base * step.power] = self.power(field, powers[step.base], step.power)
        return powers[exponent]


@lru_cache(maxsize=1 << 12)
def _blocks(columns: tuple[int, ...], words: int, type: Scalar) -> list[list[WordMap]]:
    """For each word of the result, the map of each word of the operand."""
    images = [split(column & type.mask, type.words) for column in columns]
    return [
        [
            sum(word_maps.column(image[to]) << k for k, image in enumerate(images[32 * n : 32 * n + 32]))
            for n in range(words)
        ]
        for to in range(type.words)
    ]


@lru_cache(maxsize=1 << 12)
def _scaling(field: Field, factor: int) -> tuple[int, ...]:
    return field.scaling(factor)


@lru_cache(maxsize=1 << 8)
def _frobenius(field: Field, power: int) -> tuple[int, ...]:
    columns, root = [1], field.power(2, power)
    while len(columns) < field.bits:
        columns.append(field.multiply(columns[-1], root))
    return tuple(columns)
