"""Public words as the control checker knows them: sums of multiples of atoms, modulo 2^32.

An atom is an unknown, or an operation that is no such sum. Equal words are one object.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from itertools import count

from maskc.verify.machine.armv7m.instruction import WORD
from maskc.verify.machine.concrete import Core
from maskc.verify.machine.memory import Memory
from maskc.verify.machine.state import Words

_CONCRETE = Core(Memory([]))


class Op(Enum):
    UNKNOWN = auto()
    BELOW = auto()
    QUOTIENT = auto()
    REMAINDER = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    OTHER = auto()  # known by its range alone


@dataclass(eq=False, slots=True)
class Atom:
    number: int
    op: Op
    operands: tuple[Word, ...]
    low: int
    high: int


@dataclass(eq=False, slots=True)
class Word:
    number: int
    constant: int
    parts: tuple[tuple[Atom, int], ...]  # with factors from -2^31 on
    low: int
    high: int
    wraps: int | None  # how many times 2^32 the sum is above the word, if that is always the same


class Algebra(Words[Word]):
    """A *bit* is a word that is 0 or 1. A shallow copy shares the words."""

    def __init__(self) -> None:
        self._numbers = count()
        self._words: dict[tuple[int, tuple[tuple[Atom, int], ...]], Word] = {}
        self._applied: dict[tuple[Op | str, tuple[Word, ...]], Word] = {}

    def constant(self, value: int) -> Word:
        return self._word(value, ())

    def unknown(self, low: int = 0, high: int = WORD) -> Word:
        if low == high:
            return self.constant(low)
        return self._word(0, ((Atom(next(self._numbers), Op.UNKNOWN, (), low, high), 1),))

    def _word(self, constant: int, parts: tuple[tuple[Atom, int], ...]) -> Word:
        if word := self._words.get((constant, parts)):
            return word
        low = constant + sum(min(factor * atom.low, factor * atom.high) for atom, factor in parts)
        high = constant + sum(max(factor * atom.low, factor * atom.high) for atom, factor in parts)
        span = (low & WORD, high & WORD, low >> 32) if low >> 32 == high >> 32 else (0, WORD, None)
        word = self._words[constant, parts] = Word(next(self._numbers), constant, parts, *span)
        return word

    def _sum(self, constant: int, parts: Iterable[tuple[Atom, int]]) -> Word:
        factors: dict[Atom, int] = {}
        for atom, factor in parts:
            factors[atom] = (factors.get(atom, 0) + factor + (1 << 31) & WORD) - (1 << 31)
        kept = sorted((part for part in factors.items() if part[1]), key=lambda part: part[0].number)
        return self._word(constant & WORD, tuple(kept))

    def _apply(self, op: Op | str, operands: tuple[Word, ...], low: int = 0, high: int = WORD) -> Word:
        if low == high:
            return self.constant(low)
        if (op, operands) not in self._applied:
            atom = Atom(next(self._numbers), op if isinstance(op, Op) else Op.OTHER, operands, low, high)
            self._applied[op, operands] = self._word(0, ((atom, 1),))
        return self._applied[op, operands]

    def _of(self, a: Word | int) -> Word:
        return self.constant(a) if isinstance(a, int) else a

    def _other(self, name: str, a: Word, b: Word | int, high: int = WORD) -> Word:
        b = self._of(b)
        if a.parts or b.parts:
            return self._apply(name, (a, b), 0, high)
        return self.constant(getattr(_CONCRETE, name)(a.constant, b.constant))

    def _constant_last(self, a: Word, b: Word | int) -> tuple[Word, Word]:
        b = self._of(b)
        return (a, b) if a.parts else (b, a)

    def add(self, a: Word, b: Word | int) -> Word:
        a, b = self._constant_last(a, b)
        if b.parts:
            return self._sum(a.constant + b.constant, a.parts + b.parts)
        return self._word(a.constant + b.constant & WORD, a.parts)

    def subtract(self, a: Word, b: Word) -> Word:
        return self.add(a, self.mul(b, WORD))

    def mul(self, a: Word, b: Word | int) -> Word:
        a, b = self._constant_last(a, b)
        if b.parts:
            return self._apply("mul", (a, b), 0, min(a.high * b.high, WORD))
        return self._sum(a.constant * b.constant, ((atom, factor * b.constant) for atom, factor in a.parts))

    def xor(self, a: Word, b: Word | int) -> Word:
        a, b = self._constant_last(a, b)
        if not b.parts:
            if not a.parts:
                return self.constant(a.constant ^ b.constant)
            if b.constant == 0:
                return a
            if _is_low_mask(b.constant) and a.high <= b.constant:
                return self.subtract(b, a)
        return self._apply(Op.XOR, (a, b), 0, _filled(a.high | b.high))

    def and_(self, a: Word, b: Word | int) -> Word:
        a, b = self._constant_last(a, b)
        if not b.parts:
            if not a.parts or not b.constant:
                return self.constant(a.constant & b.constant)
            if _is_low_mask(b.constant):
                return self.remainder(a, b.constant + 1)
            if _is_low_mask(b.constant ^ WORD):
                return self.mul(self.divide(a, -b.constant & WORD), -b.constant & WORD)
        return self._apply(Op.AND, (a, b), 0, min(a.high, b.high))

    def or_(self, a: Word, b: Word | int) -> Word:
        a, b = self._constant_last(a, b)
        if not a.parts:
            return self.constant(a.constant | b.constant)
        if b.high == 0:
            return a
        return self._apply(Op.OR, (a, b), max(a.low, b.low), _filled(a.high | b.high))

    def remainder(self, a: Word, divisor: int) -> Word:
        if _is_low_mask(divisor - 1):  # what wraps round is a multiple too
            a = self._word(a.constant % divisor, tuple(part for part in a.parts if part[1] % divisor))
        if a.high < divisor:
            return a
        if a.wraps is not None and all(factor % divisor == 0 for _, factor in a.parts):
            return self.constant((a.constant - (a.wraps << 32)) % divisor)
        return self._apply(Op.REMAINDER, (a, self.constant(divisor)), 0, divisor - 1)

    def divide(self, a: Word, b: Word | int) -> Word:
        b = self._of(b)
        if b.parts or not b.constant:
            return self._other("divide", a, b, a.high)
        if b.constant == 1:
            return a
        return self._apply(Op.QUOTIENT, (a, b), a.low // b.constant, a.high // b.constant)

    def mul_high(self, a: Word, b: Word | int) -> Word:
        return self._other("mul_high", a, b)

    def lsl(self, a: Word, amount: Word | int) -> Word:
        amount = self._of(amount)
        return self._other("lsl", a, amount) if amount.parts else self.mul(a, 1 << amount.constant & WORD)

    def lsr(self, a: Word, amount: Word | int) -> Word:
        amount = self._of(amount)
        if amount.parts:
            return self._other("lsr", a, amount, a.high)
        return self.divide(a, 1 << amount.constant) if amount.constant < 32 else self.constant(0)

    def asr(self, a: Word, amount: Word | int) -> Word:
        return self._other("asr", a, amount) if a.high >> 31 else self.lsr(a, amount)

    def ror(self, a: Word, amount: Word | int) -> Word:
        return self._other("ror", a, amount)

    def below(self, a: Word, b: Word | int) -> Word:
        b = self._of(b)
        return self._apply(Op.BELOW, (a, b), int(a.high < b.low), int(a.low < b.high and a is not b))

    def leading_zeros(self, a: Word) -> Word:
        return self._apply("leading_zeros", (a,), 32 - a.high.bit_length(), 32 - a.low.bit_length())

    def not_above(self, a: Word, b: Word) -> Word:
        return self.xor(self.below(b, a), 1)

    def is_zero(self, a: Word) -> Word:
        return self.below(a, 1)

    def lies_within(self, offset: Word, size: Word, whole: Word) -> list[Word]:
        """The bits that say so together."""
        return [self.not_above(offset, whole), self.not_above(size, self.subtract(whole, offset))]


def _is_low_mask(value: int) -> bool:
    return value & value + 1 == 0


def _filled(value: int) -> int:
    return (1 << value.bit_length()) - 1
