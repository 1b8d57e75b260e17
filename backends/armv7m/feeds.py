"""What each encoding that the back end may emit does to the latches of the model.

A *cell* is a latch, or for a bus that memories may not share, the part that one memory leaves in it.
Sets of cells are bit masks.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from typing import NamedTuple

from maskc.core.algebra.gf2 import union
from maskc.core.chip.leakage import LOADS, STORES, Bus, Group, LeakageModel, Opcode, Tap


class Slot(IntEnum):
    """The values of one instruction. The order is that of effect.h."""

    RESULT = 0
    A = 1
    B = 2
    SHIFTED = 3  # B after the shifter
    OLD = 4  # what the result's register held


class Region(Enum):
    RAM = "RAM"
    FLASH = "flash"
    EITHER = "either"  # as a caller's plain buffer may be; the access surely feeds no bus


Taps = Mapping[Tap, Slot | None]  # those that an instruction has; None for a public value


class Effect(NamedTuple):
    """By slot, the cells whose contents the value follows, and those in which it stays."""

    meets: tuple[int, ...]
    stays: tuple[int, ...]
    empties: int

    @property
    def dirties(self) -> int:
        return union(self.stays)


@dataclass(frozen=True)
class InstructionEncoding:
    opcode: Opcode
    effect: Effect
    low: frozenset[Slot] = frozenset()  # whose registers must be r0 to r7
    is_swapped: bool = False  # B is written first
    is_in_place: bool = False  # the result takes the register of the operand that is written first

    def swapped(self) -> "InstructionEncoding":
        meets, stays = ((result, b, a, *rest) for result, a, b, *rest in self.effect[:2])
        return replace(self, effect=Effect(meets, stays, self.effect.empties), is_swapped=True)

    def packed(self, cells: list[int]) -> list[int]:
        """The struct of effect.h."""
        meets, stays, empties = self.effect
        unit = 1 if self.opcode.group in LOADS else 2 if self.opcode.group in STORES else 0
        low = sum(1 << slot for slot in self.low)
        return [
            *(renumbered(mask, cells) for mask in (*meets, *stays, empties)),
            unit,
            low,
            self.opcode.is_wide,
            self.is_in_place * (Slot.B if self.is_swapped else Slot.A),
        ]


def encoding(
    model: LeakageModel,
    group: Group,
    taps: Taps,
    region: Region = Region.RAM,
    low: Iterable[Slot] | None = None,
) -> InstructionEncoding:
    """With `low`, the 16-bit one."""
    opcode = Opcode(group, is_wide=low is None)
    meets, stays, empties = [0] * len(Slot), [0] * len(Slot), 0
    for tap, routes in model.routes[opcode].items():
        for latch, feed in routes if tap in taps else ():
            own = both = 1 << 2 * latch
            if model.latches[latch].bus is Bus.PERHAPS_SHARED:
                both = 3 * own
                own = {Region.RAM: own, Region.FLASH: 2 * own, Region.EITHER: 0}[region]
            if feed.is_sure:
                empties, stays = empties | own, [mask & ~own for mask in stays]
            if (slot := taps[tap]) is not None:
                meets[slot] |= both
                stays[slot] |= own
    return InstructionEncoding(opcode, Effect(tuple(meets), tuple(stays), empties), frozenset(low or ()))


def latch_of(model: LeakageModel, cells: int) -> str:
    return model.latches[(cells.bit_length() - 1) // 2].name


def renumbered(mask: int, cells: Sequence[int]) -> int:
    """With only these cells, numbered from 0."""
    return sum((mask >> cell & 1) << number for number, cell in enumerate(cells))


WRITES: Taps = {Tap.NAMED: Slot.OLD, Tap.DESTINATION: Slot.OLD}
