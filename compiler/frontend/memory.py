"""A variable that a kept loop assigns: what a turn reads and writes of it, and which write each read sees.

In `for t in 16..64 { w[t] = w[t - 2] ^ w[t - 16] }` the reads see the write of 2 and of 16 turns ago, so they
are carries. In `s[i] ^= k` the read sees no write, so it is a stream.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from maskc.compiler.frontend.streams import gather
from maskc.compiler.frontend.trace import Node
from maskc.compiler.frontend.values import Element, Type
from maskc.compiler.frontend.varying import (
    LONGEST_PERIOD,
    SHORT_PERIOD,
    Integer,
    Restart,
    Turns,
    Unlike,
    Varying,
    in_turn,
    in_turns,
)

_FURTHEST_CARRY = 64


@dataclass(frozen=True)
class Assumption:
    """What a read that sees no write of its own turn is taken to give, until a pass bears it out."""

    is_carried: bool
    secret: bool = False
    possible: int = 0
    slope: int = 0  # what an `int` gains in each turn


@dataclass(frozen=True)
class Flow:
    """A read sees the write of this number from `distance` turns ago."""

    write: int
    distance: int


@dataclass(frozen=True)
class _Access:
    position: Integer
    is_write: bool
    write: int | None  # its own number, or that of the write of this turn that a read was given


class TurnMemory:
    """`before` gives the elements as they were before the loop."""

    def __init__(
        self, turns: Turns, type: Type, before: Callable[[int], Element], assumed: dict[Integer, Assumption]
    ) -> None:
        self.turns, self.type, self.before, self.assumed = turns, type, before, assumed
        self.entries: dict[Integer, Element] = {}  # what was read before this turn wrote there
        self.written: list[Element] = []
        self._latest: dict[Integer, int] = {}  # the number of the last write to each position
        self._accesses: list[_Access] = []
        self._read_since_write: set[Integer] = set()

    def read(self, position: Integer) -> Element:
        if isinstance(position, Varying) and position.depth > self.turns.depth:
            return gather(self.read, position)
        self._check(position)
        write = self._latest.get(position)
        if position not in self._read_since_write:
            self._read_since_write.add(position)
            self._accesses.append(_Access(position, False, write))
        if write is not None:
            return self.written[write]
        if position not in self.entries:
            self.entries[position] = self._entry(position)
        return self.entries[position]

    def write(self, position: Integer, element: Element) -> None:
        self._check(position)
        self._latest[position] = len(self.written)
        self._accesses.append(_Access(position, True, len(self.written)))
        self._read_since_write.clear()
        self.written.append(element)

    def _check(self, position: Integer) -> None:
        self.turns.spend(1)
        if isinstance(position, Varying):
            if position.turns is not self.turns:
                raise Unlike(self.turns)
            if position.repeats_within(LONGEST_PERIOD):
                raise position.restart()

    def _entry(self, position: Integer) -> Element:
        assumption = self.assumed.get(position)
        if assumption and not assumption.is_carried and isinstance(position, Varying):
            return gather(self.before, position)
        if assumption and assumption.is_carried and self.type.scalar:
            return Node(self.type.scalar, assumption.secret, assumption.possible)
        first = self.before(in_turn(position, 0))
        if assumption and assumption.is_carried:
            if not isinstance(first, int):
                raise Unlike(self.turns)
            return self.turns.sequence([first], assumption.slope)
        return first

    def resolve(self) -> tuple[dict[Integer, Flow], dict[int, tuple[int, int]]]:
        """The entries that see a write, and for each position the write that is left there and its turn."""
        accesses, count = self._accesses, self.turns.count
        # Where no position varies, the second turn is like all later ones.
        played = count if any(isinstance(access.position, Varying) for access in accesses) else 2
        self.turns.spend(played * len(accesses) // 8)
        last: dict[int, tuple[int, int]] = {}
        seen: dict[int, tuple[int, int]] = {}  # by access, the write and its distance
        columns = [in_turns(access.position, played) for access in accesses]
        for turn, positions in enumerate(zip(*columns, strict=True), count - played):
            age = turn - (count - played)
            for number, (access, position) in enumerate(zip(accesses, positions, strict=True)):
                if access.is_write:
                    last[position] = access.write or 0, turn
                    continue
                source = last.get(position)
                found = source and (source[0], turn - source[1])
                if access.write is not None:
                    is_regular = found == (access.write, 0)
                elif found and number not in seen:
                    is_regular = 0 < found[1] == age <= _FURTHEST_CARRY
                    seen[number] = found
                else:
                    is_regular = found == seen.get(number)
                if not is_regular:
                    raise self._restart(age)
        flows = {accesses[number].position: Flow(*found) for number, found in seen.items()}
        for number, access in enumerate(accesses):  # an entry may be read on both sides of another write
            flow = flows.get(access.position)
            if access.write is None and flow and seen.get(number) != (flow.write, flow.distance):
                raise self._restart(flow.distance)
        return flows, last

    def _restart(self, regular_turns: int) -> Restart:
        for access in self._accesses:
            if isinstance(position := access.position, Varying) and 1 < len(position.first) <= min(
                SHORT_PERIOD, self.turns.count // 2
            ):
                return Restart(self.turns, period=len(position.first))  # as for `out[i / 4] ^= x`
        return Restart(self.turns, count=regular_turns)
