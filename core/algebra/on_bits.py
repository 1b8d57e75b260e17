"""The leaf operations on values that are lists of symbolic bits, the lowest first.

A bit is an XOR of atoms, as a set of them: an integer with a 1 for each, or a frozenset where there are many.
So `^` adds two bits, an empty one is 0, and all that is linear cancels exactly. What a product of two bits
is, a new atom or a polynomial, is left to a subclass of `BitLogic`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Generic, Protocol, Self, TypeVar

from maskc.core.algebra.gf2 import from_bits, set_bits
from maskc.core.algebra.operations import Kind, Operation


class _Summable(Protocol):
    def __xor__(self, other: Self, /) -> Self: ...


Bit = TypeVar("Bit", bound=_Summable)


def combine(columns: Sequence[int], bits: Sequence[Bit], width: int, zero: Bit) -> list[Bit]:
    """The `width` bits of the image under the linear map that sends bit i to `columns[i]`."""
    result = [zero] * width
    for column, bit in zip(columns, bits, strict=True):
        if bit:
            for place in _places(column):
                result[place] = result[place] ^ bit if result[place] else bit
    return result


class BitLogic(ABC, Generic[Bit]):
    zero: Bit
    one: Bit

    @abstractmethod
    def product(self, a: Bit, b: Bit) -> Bit:
        """The AND of two bits that differ, and are not constant."""

    @abstractmethod
    def nonlinear(self, operation: Operation, *operands: Sequence[Bit]) -> list[Bit]:
        """A look-up, a power that is not linear, or a field product of which no factor is constant."""

    def constant(self, value: int, width: int) -> list[Bit]:
        return [self.one if value >> place & 1 else self.zero for place in range(width)]

    def and_(self, a: Bit, b: Bit) -> Bit:
        if not a or b in (a, self.one):
            return a
        return b if not b or a == self.one else self.product(a, b)

    def majority(self, a: Bit, b: Bit, carry: Bit) -> Bit:
        return carry ^ self.and_(a ^ carry, b ^ carry)

    def apply(self, operation: Operation, a: Sequence[Bit] = (), b: Sequence[Bit] = ()) -> list[Bit]:
        match operation.kind:
            case Kind.CONSTANT:
                return self.constant(operation.amount, operation.type.bits)
            case Kind.XOR:
                return [x ^ y for x, y in zip(a, b, strict=True)]
            case Kind.AND:
                return [self.and_(x, y) for x, y in zip(a, b, strict=True)]
            case Kind.OR:
                return [x ^ y ^ self.and_(x, y) for x, y in zip(a, b, strict=True)]
            case Kind.NOT:
                return [x ^ self.one for x in a]
            case Kind.ADD:
                return self._sum(a, b, self.zero)
            case Kind.SUB:
                return self._sum(a, [y ^ self.one for y in b], self.one)
            case Kind.MUL:
                for factor, other in (a, b), (b, a):
                    if all(bit in (self.zero, self.one) for bit in factor):
                        return self._linear(operation, other, from_bits(map(bool, factor)))
                return self.nonlinear(operation, a, b)
            case Kind.POW if not operation.amount:
                return self.constant(1, operation.type.bits)
        return self._linear(operation, a) if operation.is_affine([True]) else self.nonlinear(operation, a)

    def _sum(self, a: Sequence[Bit], b: Sequence[Bit], carry: Bit) -> list[Bit]:
        total = [a[0] ^ b[0] ^ carry]
        for place in range(1, len(a)):
            carry = self.majority(a[place - 1], b[place - 1], carry)
            total.append(a[place] ^ b[place] ^ carry)
        return total

    def _linear(self, operation: Operation, bits: Sequence[Bit], second: int = 0) -> list[Bit]:
        return combine(_columns(operation, len(bits), second), bits, operation.type.bits, self.zero)


@lru_cache(1 << 12)
def _columns(operation: Operation, width: int, second: int) -> list[int]:
    return [operation.evaluate(1 << place, second) for place in range(width)]


@lru_cache(1 << 12)
def _places(column: int) -> list[int]:
    return list(set_bits(column))
