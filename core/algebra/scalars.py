"""The two kinds of scalar type: machine words and binary fields. A value of either is an `int`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class _Bits:
    bits: int

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1

    @property
    def size(self) -> int:
        """The fewest whole bytes that hold a value."""
        return (self.bits + 7) // 8

    @property
    def words(self) -> int:
        """The fewest 32-bit words that hold a value."""
        return (self.bits + 31) // 32


@dataclass(frozen=True)
class Word(_Bits):
    def __str__(self) -> str:
        return f"u{self.bits}"


@dataclass(frozen=True)
class Field(_Bits):
    """GF(2^bits) in the polynomial basis: bit i of a value is the coefficient of x^i."""

    polynomial: int

    def __str__(self) -> str:
        return f"GF(2^{self.bits}, {self.polynomial:#x})"

    def multiply(self, a: int, b: int) -> int:
        product = 0
        while b:
            if b & 1:
                product ^= a
            b >>= 1
            a <<= 1
            if a >> self.bits:
                a ^= self.polynomial
        return product

    def power(self, base: int, exponent: int) -> int:
        result = 1
        while exponent:
            if exponent & 1:
                result = self.multiply(result, base)
            base = self.multiply(base, base)
            exponent >>= 1
        return result

    def inverse(self, element: int) -> int:
        assert element
        return self.power(element, self.mask - 1)

    def scaling(self, factor: int) -> tuple[int, ...]:
        """The product with `factor` as a GF(2)-linear map: the image of each bit."""
        images = [factor]
        while len(images) < self.bits:
            images.append(self.multiply(images[-1], 2))
        return tuple(images)

    def reduce_exponent(self, exponent: int) -> int:
        """The least exponent with the same power map. Only 0 gives 0, since 0 ** 0 is 1."""
        return (exponent - 1) % self.mask + 1 if exponent else 0

    def is_irreducible(self) -> bool:
        """Ben-Or's test: x^(2^i) + x is the product of the irreducibles whose degree divides i."""
        frobenius = 2
        for _ in range(self.bits // 2):
            frobenius = self.multiply(frobenius, frobenius)
            if _polynomial_gcd(self.polynomial, frobenius ^ 2) != 1:
                return False
        return True


def _polynomial_gcd(a: int, b: int) -> int:
    while b:
        while a.bit_length() >= b.bit_length():
            a ^= b << (a.bit_length() - b.bit_length())
        a, b = b, a
    return a


Scalar = Word | Field


def is_wide(scalar: Scalar) -> bool:
    """Whether it is a field too large for tables, and for any search through its elements."""
    return isinstance(scalar, Field) and scalar.bits > 8


U8, U16, U32, U64 = Word(8), Word(16), Word(32), Word(64)
GF2 = Field(1, 0b11)
