"""Straight-line programs on 32-bit words, with no branch and no table: what a wide field's leaves are.

The builder knows which bits of each word can be set, so what is always zero costs nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import reduce

FULL = 0xFFFFFFFF

# All leaves of a kernel use one workspace in its frame: these words for the result, then the operands.
RESULT_WORDS = 4


@dataclass(frozen=True)
class Shift:
    """To the left, or to the right if `distance` is negative."""

    distance: int = 0
    rotates: bool = False

    def apply(self, word: int) -> int:
        if self.rotates:
            return (word << self.distance | word >> 32 - self.distance) & FULL
        return word << self.distance & FULL if self.distance >= 0 else word >> -self.distance


_UNMOVED = Shift()


class Action(Enum):
    CONSTANT = "constant"
    MOVE = "move"
    AND = "and"
    XOR = "xor"
    MULTIPLY = "multiply"  # two integers, plus a low and a high word if given; makes a low and a high word
    CALL = "call"  # of the program's `callee`, on two words in either order; makes two


@dataclass(frozen=True)
class WordStep:
    """Values are numbered, the inputs first. `shift` applies to the last operand, and `constant` masks it."""

    action: Action
    results: tuple[int, ...]
    operands: tuple[int, ...] = ()
    shift: Shift = _UNMOVED
    constant: int = 0


@dataclass(frozen=True, eq=False)
class WordProgram:
    inputs: int
    steps: tuple[WordStep, ...]
    outputs: tuple[int, ...]
    ones: tuple[int, ...]  # the bits of each output that can be set
    callee: WordProgram | None = None
    smaller: WordProgram | None = None  # the same function in less code, and more time


@dataclass(frozen=True)
class Bits:
    """A value with a shift still to be done or, with no value, the constant `ones`."""

    ones: int
    value: int | None = None
    shift: Shift = _UNMOVED


ZERO = Bits(0)


class WordBuilder:
    def __init__(self, ones: Sequence[int], callee: WordProgram | None = None) -> None:
        self.callee = callee
        self.inputs = [Bits(mask, value) if mask else ZERO for value, mask in enumerate(ones)]
        self._steps: list[WordStep] = []
        self._count = len(ones)

    def _add(self, action: Action, *operands: int, shift: Shift = _UNMOVED, constant: int = 0) -> int:
        first = self._count
        self._count += 2 if action in (Action.MULTIPLY, Action.CALL) else 1
        self._steps.append(WordStep(action, tuple(range(first, self._count)), operands, shift, constant))
        return first

    def _value(self, x: Bits) -> int:
        if x.value is None:
            return self._add(Action.CONSTANT, constant=x.ones)
        return self._add(Action.MOVE, x.value, shift=x.shift) if x.shift.distance else x.value

    def settled(self, x: Bits) -> Bits:
        """The same, computed here once for all its uses."""
        return Bits(x.ones, self._value(x)) if x.ones else ZERO

    def shifted(self, x: Bits, shift: Shift) -> Bits:
        ones = shift.apply(x.ones)
        if x.value is None or not ones:
            return Bits(ones)
        return Bits(ones, self._value(x), shift) if shift.distance else x

    def masked(self, x: Bits, mask: int) -> Bits:
        ones = x.ones & mask
        if x.value is None or not ones:
            return Bits(ones)
        if ones == x.ones:
            return x
        return Bits(ones, self._add(Action.AND, x.value, shift=x.shift, constant=mask))

    def xor(self, x: Bits, y: Bits) -> Bits:
        if x.value is None and y.value is None:
            return Bits(x.ones ^ y.ones)
        if not (x.ones and y.ones):
            return x if x.ones else y
        if x.shift.distance:
            x, y = y, x
        operands = self._value(x), self._value(replace(y, shift=_UNMOVED))
        return Bits(x.ones | y.ones, self._add(Action.XOR, *operands, shift=y.shift))

    def total(self, terms: Iterable[Bits]) -> Bits:
        return reduce(self.xor, terms, ZERO)

    def multiply(self, x: Bits, y: Bits, addend: Sequence[Bits], ones: int) -> list[Bits]:
        """x y + addend as integers, of which the caller knows the bits that can be set."""
        low = self._add(Action.MULTIPLY, *map(self._value, (x, y, *addend)))
        # A half that is always zero keeps its value, as the next product may be added to it.
        return [Bits(ones & FULL, low), Bits(ones >> 32, low + 1)]

    def call(self, x: Bits, y: Bits, ones: int) -> list[Bits]:
        low = self._add(Action.CALL, self._value(x), self._value(y))
        return [Bits(ones & FULL, low), Bits(ones >> 32, low + 1)]

    def finish(self, outputs: Sequence[Bits]) -> WordProgram:
        """Without the steps that no output needs."""
        values = tuple(self._value(x if x.ones else ZERO) for x in outputs)
        needed, steps = set(values), []
        for step in reversed(self._steps):
            if needed.intersection(step.results):
                needed.update(step.operands)
                steps.append(step)
        return WordProgram(
            len(self.inputs), tuple(reversed(steps)), values, tuple(x.ones for x in outputs), self.callee
        )
