"""The instructions that pass public values through latches and registers, and the fewest that clear all.

Only a sure feed clears. An immediate is none, so one instruction clears both operand latches only if it has a
public register to read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

from maskc.backends.armv7m.feeds import WRITES, InstructionEncoding, Region, Slot, Taps, encoding
from maskc.backends.armv7m.frame import SINK
from maskc.backends.armv7m.instructions import LOW_REGISTERS
from maskc.core.algebra.gf2 import union
from maskc.core.chip.leakage import LAG, Group, LeakageModel, Tap

# Overwrites `SOURCE_STACK_BYTES` with what the registers hold.
WIPE_BELOW = tuple(
    f"{text}  @ clear"
    for text in (
        "stmdb sp, {r0-r8, r10-r12, lr}",
        "sub r12, sp, #52",
        *["stmdb r12!, {r0-r8, r10, r11, lr}"] * 2,
    )
)
_SWEEP = ("mov.n r1, sp", "sub.w r2, r1, r1", "ldr.n r3, [r1, r2]", "cmp.n r1, r1")


@dataclass(frozen=True)
class Clear:
    """In `text`, {0} and {1} are free registers that it makes public, and {p} is a public one."""

    text: str
    encoding: InstructionEncoding

    @property
    def targets(self) -> int:
        return ("{0}" in self.text) + ("{1}" in self.text)

    @property
    def reads_public(self) -> bool:
        return "{p}" in self.text

    @property
    def empties(self) -> int:
        return self.encoding.effect.empties

    @property
    def shows_old(self) -> bool:
        """Whether a latch gets what its target held."""
        return self.encoding.effect.meets[Slot.OLD] != 0

    def spell(self, targets: Sequence[str] = (), public: str = "") -> str:
        return self.text.format(*targets, p=public) + "  @ clear"


class Clears:
    def __init__(self, model: LeakageModel, has_flash_tables: bool = False) -> None:
        self.model = model
        # The allocator does not follow what registers held a moment ago, and only 16-bit code shows that.
        self.may_be_narrow = not any(latch.lags for latch in model.latches)
        self.may_set_flags = self.may_be_narrow and not any(
            each.get(Tap.FLAGS) for each in model.routes.values()
        )

        def clear(text: str, group: Group, *taps: Tap, region: Region = Region.RAM) -> Clear:
            fed: Taps = {**dict.fromkeys((*taps, Tap.NAMED)), **(WRITES if "{0}" in text else {})}
            low = [Slot.RESULT] * (group is Group.LOAD) if ".n " in text else None
            return Clear(text, encoding(model, group, fed, region, low))

        alu, access = (Tap.RESULT, Tap.WRITTEN), (Tap.ADDRESS, Tap.WORD, Tap.VALUE)
        both, load = (Tap.FIRST, Tap.SECOND, *alu), (*access, Tap.BASE, Tap.WRITTEN)
        self.first = clear("add.w {0}, sp, #0", Group.IMMEDIATE, Tap.FIRST, Tap.IMMEDIATE, *alu)
        self.pair = clear("umull {0}, {1}, {p}, {p}", Group.PRODUCT, *both)
        self.store = clear(f"str.w sp, {SINK}", Group.STORE, Tap.BASE, Tap.DATA, *access)
        self.multiple_store = clear("", Group.STORE_MULTIPLE, Tap.BASE, Tap.DATA, *access).empties
        self._wide_load = clear(f"ldr.w {{0}}, {SINK}", Group.LOAD, *load)
        plain = clear("orr.w {0}, {p}, {p}", Group.REGISTERS, *both)
        shifting = clear("orr.w {0}, {p}, {p}, lsl #1", Group.REGISTERS, *both, Tap.SHIFTED)
        literal = clear("ldr.w {0}, [pc]", Group.LOAD_LITERAL, *access, Tap.WRITTEN, region=Region.FLASH)
        # In the order in which `scrub` writes them: a store is free after a load.
        choices = (
            clear("mov.n {0}, sp", Group.MOVE, Tap.SECOND, *alu),
            self.first,
            shifting if shifting.empties != plain.empties else plain,
            self.pair,
            *[clear("mul {0}, {p}, {p}", Group.PRODUCT, *both)] * bool(self.pair.empties & ~plain.empties),
            clear("add.w sp, sp, #0", Group.IMMEDIATE, Tap.FIRST, Tap.IMMEDIATE, *alu),
            clear("orr.w {p}, {p}, {p}", Group.REGISTERS, *both),
            *[literal] * has_flash_tables,
            clear(f"ldr.n {{0}}, {SINK}", Group.LOAD, *load),
            self._wide_load,
            self.store,
        )
        self.all = tuple(each for each in choices if self.may_be_narrow or each.encoding.opcode.is_wide)
        self.cells = union(each.empties for each in self.all)  # no value may be left in any other
        self.cells_without_register = union(
            each.empties for each in self.all if not (each.targets or each.reads_public)
        )
        self.fewest = cache(self._fewest)

    def sweep(self) -> list[str]:
        """Feeds the flags and the read ports, which only foreign code leaves dirty. Uses r1 to r3."""
        return [] if self.may_be_narrow else list(_SWEEP)

    def _fewest(self, cells: int, has_public: bool = True) -> tuple[Clear, ...]:
        """That empty the cells. Of as many, those that can take a register's stale value away too."""
        useful = [each for each in self.all if each.empties & cells and each is not self.pair]
        for count in range(len(useful) + 1):
            covers = [
                choice
                for choice in combinations(useful, count)
                if not cells & ~union(each.empties for each in choice)
                and (has_public or not choice or not choice[0].reads_public)
            ]
            if covers:
                return max(covers, key=lambda choice: sum(c.targets > c.shows_old for c in choice))
        return (self.first, *self._fewest(cells))

    def scrub(self, stale: Sequence[str], public: Sequence[str], cells: int) -> list[str]:
        """Makes the `stale` registers and the cells public. The `public` ones are free, and hold no data."""
        chosen = self.fewest(cells & self.cells)
        waiting, clean = list(stale), list(public)
        taken: dict[Clear, str] = {}
        for each in sorted(chosen, key=lambda each: not each.encoding.low):
            fitting = [r for r in waiting if r in LOW_REGISTERS or not each.encoding.low]
            if each.targets > each.shows_old and fitting and (clean or len(waiting) > 1):
                waiting.remove(taken.setdefault(each, fitting[0]))
        lines = []
        if len(waiting) % 2 or (waiting and not clean):
            clean.append(waiting.pop(0))
            lines.append(self.first.spell(clean[-1:]))
        while waiting:
            pair, waiting = waiting[:2], waiting[2:]
            lines.append((self.pair if pair[1:] else self.first).spell(pair, clean[0]))
            clean += pair
        for each in chosen:
            fitting = [r for r in clean if r in LOW_REGISTERS or not each.encoding.low]
            if each.targets and each not in taken and not fitting:
                each, fitting = self._wide_load, clean
            lines.append(each.spell([taken[each]] if each in taken else fitting[:1], clean[0]))
        settled = bool(chosen) and chosen[-1] is self.store
        return lines + ["nop  @ clear"] * (LAG - settled) * (bool(stale) and not self.may_be_narrow)
