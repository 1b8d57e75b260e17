"""Runs straight-line code on bits that are polynomials over GF(2), of degree 2 at most.

An integer sum is read column by column. A column holds a *count* of terms, whose lowest bit is their XOR.
Its higher bits are no such polynomial, and only a bound on the count is kept of them. If the bound lets them
reach another column, the two become one count, and nothing more is known of the upper one. So a carry can
make a bit unknown, but never wrong.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from maskc.core.algebra.gf2 import from_bits, set_bits
from maskc.verify.binary.run.leaf_calls import PLAIN_JUMPS
from maskc.verify.binary.run.terms import FORMULAS, Op
from maskc.verify.machine import Fault
from maskc.verify.machine.armv7m.instruction import ALWAYS, LR, REGISTER_COUNT, SP, Instruction
from maskc.verify.machine.armv7m.semantics import execute
from maskc.verify.machine.state import State

MOST_WORDS = 8  # of variables

# A polynomial is a bit set of monomials. With x_0 = 1, that of x_i x_j is bit `_ROW * i + j`, for i < j.
# So the constants are 0 and 1, and the affine polynomials are the numbers below 2^_ROW.
Polynomial = int
_ROW = 1 + 32 * MOST_WORDS


def variable(number: int) -> Polynomial:
    """Bit k of word w has the number 32w + k."""
    return 2 << number


def is_affine(polynomial: Polynomial) -> bool:
    return not polynomial >> _ROW


def times(a: Polynomial | None, b: Polynomial | None) -> Polynomial | None:
    """None is a bit of which nothing is known."""
    if a == 0 or b == 1:
        return a
    if b == 0 or a == 1:
        return b
    if a is None or b is None or not (is_affine(a) and is_affine(b)):
        return None
    product = 0
    for i in set_bits(a):
        for j in set_bits(b):
            product ^= 1 << (i if i == j else _ROW * min(i, j) + max(i, j))
    return product


def _plus(a: Polynomial | None, b: Polynomial | None) -> Polynomial | None:
    return None if a is None or b is None else a ^ b


@dataclass(eq=False, slots=True)
class _Count:
    """One integer from 0 to `most`."""

    most: int

    def most_under(self, mask: int) -> int:
        """The greatest value that it may have in these bits."""
        lower = (self.most & -(2 << bit) | (1 << bit) - 1 for bit in set_bits(self.most))
        return max(value & mask for value in (self.most, *lower))


class Bit(NamedTuple):
    polynomial: Polynomial | None
    of: _Count | None = None  # if it is also known as a bit of a count: of which, and which bit
    place: int = 0


Bits = tuple[Bit, ...]  # the lowest first

_ZERO, _ONE, _UNKNOWN = Bit(0), Bit(1), Bit(None)
_ANY: Bits = (_UNKNOWN,) * 32


@lru_cache(maxsize=1 << 10)
def _constant(value: int, width: int = 32) -> Bits:
    return tuple(_ONE if value >> place & 1 else _ZERO for place in range(width))


def _bits(word: Bits | int) -> Bits:
    return _constant(word) if isinstance(word, int) else word


def _value(word: Bits | int) -> int | None:
    polynomials = [bit.polynomial for bit in _bits(word)]
    return from_bits(map(bool, polynomials)) if all(each in (0, 1) for each in polynomials) else None


def _xor(a: Bit, b: Bit) -> Bit:
    if a.polynomial == 0 or b.polynomial == 0:
        return b if a.polynomial == 0 else a
    return Bit(_plus(a.polynomial, b.polynomial))


def _and(a: Bit, b: Bit) -> Bit:
    if a.polynomial == 1 or b.polynomial == 1:
        return b if a.polynomial == 1 else a
    return Bit(times(a.polynomial, b.polynomial))


def _or(a: Bit, b: Bit) -> Bit:
    return _xor(_xor(a, b), _and(a, b))


class _Sum:
    """For each column, a bound on the sum of the integers that start there, and its lowest bit."""

    def __init__(self, width: int) -> None:
        self._most = [0] * width
        self._parity: list[Polynomial | None] = [0] * width

    def _add(self, column: int, parity: Polynomial | None, most: int = 1) -> None:
        if column < len(self._most):
            self._most[column] += most
            self._parity[column] = _plus(self._parity[column], parity)

    def add_product(self, a: Bits, b: Bits) -> None:
        factors = [(j, y.polynomial) for j, y in enumerate(b) if y.polynomial != 0]
        for i, x in enumerate(a):
            for j, y in factors if x.polynomial != 0 else ():
                self._add(i + j, times(x.polynomial, y))

    def add(self, bits: Bits) -> None:
        """What is left of a count is added whole, since its bits need not be able to be set together."""
        kept: defaultdict[tuple[_Count, int], int] = defaultdict(int)
        for column, bit in enumerate(bits):
            if bit.of and bit.place <= column:
                kept[bit.of, column - bit.place] |= 1 << bit.place
            elif bit.polynomial != 0:
                self._add(column, bit.polynomial)
        for (count, column), mask in kept.items():
            self._add(column, bits[column].polynomial if mask & 1 else 0, count.most_under(mask))

    def total(self) -> Bits:
        bits: list[Bit] = []
        while (start := len(bits)) < len(self._most):
            count = _Count(self._most[start])
            bits.append(Bit(self._parity[start], count) if count.most else _ZERO)
            while count.most >> (place := len(bits) - start) and len(bits) < len(self._most):
                count.most += self._most[len(bits)] << place
                bits.append(Bit(None, count, place))
        return tuple(bits)


def multiply_add(a: Bits, b: Bits, addend: Bits) -> Bits:
    """a b + addend as integers, in as many bits as the addend has."""
    x, y, z = map(_value, (a, b, addend))
    if x is not None and y is not None and z is not None:
        return _constant(x * y + z, len(addend))
    total = _Sum(len(addend))
    total.add_product(a, b)
    total.add(addend)
    return total.total()


def run_on_polynomials(
    code: Iterable[Instruction], stack: int, masks: Mapping[int, int]
) -> dict[int, Sequence[Polynomial]]:
    """By address, the words of which all is known afterwards, whatever the rest of the state was before.

    The word at the n-th address of `masks` starts as word n of the variables, with no bit outside its mask.
    Raises `Fault` if the code has a condition, or an access that is not to a whole word at a known address.
    """
    assert len(masks) <= MOST_WORDS
    core = _Core(stack)
    for number, (address, mask) in enumerate(masks.items()):
        core.memory[address] = tuple(Bit(variable(32 * number + k) * (mask >> k & 1)) for k in range(32))
    for instruction in code:
        core.carry_out(instruction)
    words = {
        address: [bit.polynomial for bit in word if bit.polynomial is not None]
        for address, word in core.memory.items()
    }
    return {address: word for address, word in words.items() if len(word) == 32}


class _Core(State[Bits]):
    def __init__(self, stack: int) -> None:
        self.memory: dict[int, Bits] = {}
        self._registers = [_ANY] * REGISTER_COUNT
        self._registers[SP] = _constant(stack)
        self.n = self.z = self.c = self.v = self.ge = self.primask = _ANY

    def carry_out(self, i: Instruction) -> None:
        """A long product is taken whole. Its semantics go half by half, and a count may lie across both."""
        if i.name in PLAIN_JUMPS and i.condition == ALWAYS:  # `code` goes on where it has led
            self._registers[LR] = _ANY
            return
        if i.name not in ("umull", "umlal"):
            execute(self, i)
            return
        assert i.operand.register is not None
        a, b, *halves = map(self.read, (i.operand.register, *i.sources))
        total = multiply_add(a, b, halves[0] + halves[1] if halves else _constant(0, 64))
        for target, half in zip(i.targets, (total[:32], total[32:]), strict=True):
            self.write(target, half)

    def constant(self, value: int) -> Bits:
        return _constant(value)

    def xor(self, a: Bits, b: Bits | int) -> Bits:
        return tuple(map(_xor, a, _bits(b)))

    def and_(self, a: Bits, b: Bits | int) -> Bits:
        return tuple(map(_and, a, _bits(b)))

    def or_(self, a: Bits, b: Bits | int) -> Bits:
        return tuple(map(_or, a, _bits(b)))

    def add(self, a: Bits, b: Bits | int) -> Bits:
        return multiply_add(_constant(1), _bits(b), a)

    def mul(self, a: Bits, b: Bits | int) -> Bits:
        return multiply_add(a, _bits(b), _constant(0))

    def mul_high(self, a: Bits, b: Bits | int) -> Bits:
        return multiply_add(a, _bits(b), _constant(0, 64))[32:]

    def lsl(self, a: Bits, amount: Bits | int) -> Bits:
        return _shifted(amount, lambda n: (_ZERO,) * n + a)

    def lsr(self, a: Bits, amount: Bits | int) -> Bits:
        return _shifted(amount, lambda n: a[n:] + _constant(0))

    def asr(self, a: Bits, amount: Bits | int) -> Bits:
        return _shifted(amount, lambda n: a[n:] + a[-1:] * 32)

    def ror(self, a: Bits, amount: Bits | int) -> Bits:
        return _shifted(amount, lambda n: a[n % 32 :] + a)

    def divide(self, a: Bits, b: Bits | int) -> Bits:
        return _if_constant(Op.DIVIDE, a, b)

    def below(self, a: Bits, b: Bits | int) -> Bits:
        return _if_constant(Op.BELOW, a, b)

    def leading_zeros(self, a: Bits) -> Bits:
        return _if_constant(Op.LEADING_ZEROS, a)

    def decide(self, value: Bits) -> int:
        raise Fault("the code is not straight")

    def read(self, register: int) -> Bits:
        return self._registers[register]

    def write(self, register: int, value: Bits) -> None:
        self._registers[register] = value

    def load(self, address: Bits, size: int, alignment: int) -> Bits:
        return self.memory.get(_word_at(address, size), _ANY)

    def store(self, address: Bits, size: int, alignment: int, value: Bits) -> None:
        self.memory[_word_at(address, size)] = value

    def result(self, value: Bits) -> None:
        """Latches have no bearing on what the code computes."""


def _shifted(amount: Bits | int, moved: Callable[[int], Bits]) -> Bits:
    return _ANY if (distance := _value(amount)) is None else moved(distance)[:32]


def _if_constant(op: Op, *operands: Bits | int) -> Bits:
    values = list(map(_value, operands))
    return _ANY if None in values else _constant(FORMULAS[op](*values))


def _word_at(address: Bits, size: int) -> int:
    if (at := _value(address)) is None or size != 4 or at % 4:
        raise Fault("an access is not to a whole word at a known address")
    return at
