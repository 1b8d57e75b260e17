"""Integers that differ from turn to turn of a loop, so that one evaluation of its body serves all turns.

Most take the same room for any number of turns: `3 * i + i % 2` is two values and a slope.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice

from maskc.compiler.frontend.budget import Budget
from maskc.compiler.frontend.trace import Node, Recorder
from maskc.core.algebra.scalars import Scalar
from maskc.core.support import limits
from maskc.core.support.errors import Location

SHORT_PERIOD = 64  # a rotation by the loop index repeats after 32 or 64 turns
LONGEST_PERIOD = 1024


@dataclass(eq=False)
class Turns:
    """The turns of one loop, while its body is evaluated for all of them at once."""

    count: int
    depth: int  # how many loops around it are being evaluated in this way
    at: Location
    recorder: Recorder
    budget: Budget
    streams: dict[tuple[Node, ...], Node] = field(default_factory=dict)  # by its value in each turn
    constants: dict[tuple[Scalar, Varying], Constants] = field(default_factory=dict)

    def spend(self, steps: int) -> None:
        self.budget.spend_once(steps, self.at)

    def sequence(self, first: Iterable[int], slope: int = 0) -> Integer:
        """A plain integer if it is the same in every turn."""
        values = tuple(first)
        if len(values) >= self.count:
            values, slope = values[: self.count], 0
        if not slope:
            values = values[: _least_period(values, cyclic=len(values) < self.count)]
        return Varying(self, values, slope) if slope or len(values) > 1 else values[0]


@dataclass
class Restart(Exception):
    """The turns are not alike. They may be if each takes `period` of them, or if only `count` are taken."""

    turns: Turns
    period: int = 1
    count: int = 0


@dataclass
class Unlike(Exception):
    """The turns are not alike, and no restart will help."""

    turns: Turns


@dataclass(frozen=True)
class Varying:
    """It is `first` in the first turns, and then the same again and again, each time `slope` higher."""

    turns: Turns = field(compare=False, repr=False)
    first: tuple[int, ...]
    slope: int
    depth: int = field(init=False)  # so that those of two loops are never equal

    def __post_init__(self) -> None:
        object.__setattr__(self, "depth", self.turns.depth)

    def in_turn(self, turn: int) -> int:
        repeats, phase = divmod(turn, len(self.first))
        return self.first[phase] + self.slope * repeats

    def in_turns(self, count: int) -> Sequence[int]:
        if not self.slope:
            return list(islice(cycle(self.first), count))
        if len(self.first) == 1:
            return range(self.first[0], self.in_turn(count), self.slope)
        return list(map(self.in_turn, range(count)))

    def repeats_within(self, period: int) -> bool:
        """Whether it comes round within `period` turns, and at least twice."""
        return not self.slope and len(self.first) <= min(period, self.turns.count // 2)

    def restart(self) -> Restart:
        """What would make it the same in all turns."""
        if self.repeats_within(LONGEST_PERIOD):
            return Restart(self.turns, period=len(self.first))
        change = next((turn for turn, value in enumerate(self.first) if value != self.first[0]), None)
        return Restart(self.turns, count=change or len(self.first))

    def __add__(self, other: Integer) -> Integer:
        return combine("+", int.__add__, self, other)

    __radd__ = __add__

    def __mul__(self, other: int) -> Integer:
        return combine("*", int.__mul__, self, other)


Integer = int | Varying


@dataclass(eq=False, slots=True, kw_only=True)
class Constants(Node):
    """A constant in each turn."""

    values: Varying


def in_turn(value: Integer, turn: int) -> int:
    return value.in_turn(turn) if isinstance(value, Varying) else value


def in_turns(value: Integer, count: int) -> Sequence[int]:
    return value.in_turns(count) if isinstance(value, Varying) else [value] * count


def fixed(value: Integer) -> int:
    if isinstance(value, Varying):
        raise value.restart()
    return value


def difference(a: Integer, b: Integer) -> Integer:
    return combine("-", int.__sub__, a, b)


def combine(operator: str, function: Callable[[int, int], int], a: Integer, b: Integer) -> Integer:
    """`function` in every turn. If `operator` names it, fewer turns may show what it does in all."""
    loops = sorted({each.turns for each in (a, b) if isinstance(each, Varying)}, key=lambda each: each.depth)
    if not loops:
        return function(fixed(a), fixed(b))
    turns = loops[-1]
    if len(loops) > 1:
        raise Unlike(turns)
    period = min(_period_of(operator, a, b) or turns.count, turns.count)
    turns.spend(1 + period // 2)
    first = list(map(function, in_turns(a, period), in_turns(b, period)))
    if period == turns.count:
        return turns.sequence(first)
    function(in_turn(a, turns.count - 1), in_turn(b, turns.count - 1))  # it may be past a limit by then
    return turns.sequence(first, function(in_turn(a, period), in_turn(b, period)) - first[0])


def _period_of(operator: str, a: Integer, b: Integer) -> int | None:
    """A number of turns after which the result is always higher by one amount."""
    varying = [each for each in (a, b) if isinstance(each, Varying)]
    period = math.lcm(*(len(each.first) for each in varying))
    if operator in ("+", "-") or not any(each.slope for each in varying):
        return period
    if isinstance(a, int) and operator in ("*", "&", "|", "^"):
        a, b = b, a
    if not isinstance(a, Varying) or not isinstance(b, int):
        return None
    if operator in ("*", "<<"):
        return period
    if operator in ("/", "%"):
        modulus = abs(b) or 1
    elif operator in ("&", "|", "^"):
        modulus = 1 << b.bit_length()
    elif operator == ">>" and 0 <= b < 64:
        modulus = 1 << b
    else:
        return None
    repeats = modulus // math.gcd(a.slope, modulus)
    if operator in ("/", "%", ">>") and b > 0 and min(repeats, a.turns.count) > limits.ARRAY_ELEMENTS:
        least = a.first[0] - a.first[0] % modulus
        if is_within(a, least, least + modulus - 1):  # or else the loop is cut where the quotient changes
            return period
    return period * repeats


def holds(comparison: Callable[[int, int], bool], a: Integer, b: Integer) -> bool:
    """The outcome, which must be the same in every turn."""
    if isinstance(a, int) and isinstance(b, int):
        return comparison(a, b)
    gap = difference(a, b)
    if isinstance(gap, int):
        return comparison(gap, 0)
    if not gap.slope:
        return bool(fixed(gap.turns.sequence(int(comparison(value, 0)) for value in gap.first)))
    outcome, period = comparison(gap.first[0], 0), len(gap.first)
    # Each phase moves one way, so its outcome can change only where it passes zero.
    changes = [
        turn
        for phase, value in enumerate(gap.first)
        for repeats in (0, -value // gap.slope, -value // gap.slope + 1)
        if 0 <= (turn := phase + period * repeats) < gap.turns.count
        and comparison(gap.in_turn(turn), 0) != outcome
    ]
    if changes:
        raise Restart(gap.turns, count=min(changes))
    return outcome


def is_within(value: Integer, least: int, most: int) -> bool:
    if isinstance(value, int):
        return least <= value <= most
    return holds(int.__ge__, value, least) and holds(int.__le__, value, most)


def _least_period(values: tuple[int, ...], cyclic: bool) -> int:
    """Of a short one, or else their number. If `cyclic`, the values themselves repeat."""
    for period in range(1, min(SHORT_PERIOD, len(values) // 2) + 1):
        divides = not cyclic or len(values) % period == 0
        if divides and values[period] == values[0] and values[period:] == values[:-period]:
            return period
    return len(values)
