"""The leakage model: a family of chips. Hardening, proofs and traces all read it; `model_file` makes it.

An instruction feeds a latch surely or perhaps, so a latch has a set of possible contents. Any feed makes an
event with each of them. A sure feed then replaces the set, and a possible one joins it.

    eor.w r8, r6, r4     operand B holds r4
    add r9, sp, #0       an immediate perhaps feeds it: it holds r4 or 0
    eor.w r10, r7, r5    the events are r4 ^ r5 and 0 ^ r5; now it holds r5
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from maskc.core.support.errors import MaskcError

LAG = 2
# Of the dead stack, in which `fill` may leave its words: its own small frame, and that of an interrupt.
SOURCE_STACK_BYTES = 148


class Tap(Enum):
    """What an instruction can feed to a latch, in that order. docs/reference/formats.md defines each."""

    PC = "pc"
    NAMED = "named"
    BASE = "base"
    INDEX = "index"
    DESTINATION = "destination"
    FIRST = "first"
    SECOND = "second"
    IMMEDIATE = "immediate"
    ACCUMULATOR = "accumulator"
    SHIFTED = "shifted"
    RESULT = "result"
    DATA = "data"
    ADDRESS = "address"
    WORD = "word"
    VALUE = "value"
    WRITTEN = "written"
    FLAGS = "flags"


class Group(Enum):
    """Instructions that feed alike. docs/reference/formats.md lists those of each."""

    REGISTERS = "registers"
    IMMEDIATE = "immediate"
    MOVE = "move"
    SHIFT = "shift"
    UNARY = "unary"
    CONSTANT = "constant"
    HALFWORD = "halfword"
    FIELD = "field"
    VARIABLE_SHIFT = "variable_shift"
    PRODUCT = "product"
    LOAD = "load"
    LOAD_INDEXED = "load_indexed"
    LOAD_LITERAL = "load_literal"
    LOAD_MULTIPLE = "load_multiple"
    STORE = "store"
    STORE_INDEXED = "store_indexed"
    STORE_MULTIPLE = "store_multiple"
    FPU_MOVE = "fpu_move"
    BRANCH = "branch"


LOADS = (Group.LOAD, Group.LOAD_INDEXED, Group.LOAD_LITERAL, Group.LOAD_MULTIPLE)
STORES = (Group.STORE, Group.STORE_INDEXED, Group.STORE_MULTIPLE)
ALU = tuple(group for group in Group if group not in (*LOADS, *STORES, Group.FPU_MOVE, Group.BRANCH))


class Opcode(NamedTuple):
    """All that the feeds of an instruction depend on."""

    group: Group
    is_wide: bool  # 32 bits, not 16


OPCODES = tuple(Opcode(group, is_wide) for group in Group for is_wide in (False, True))


@dataclass(frozen=True)
class Feed:
    tap: Tap
    opcodes: frozenset[Opcode]
    is_sure: bool = True
    chips: frozenset[str] = frozenset()  # the named ones on which a possible feed happens
    is_instead: bool = False  # where it happens, the sure feed just before it does not
    source: str = field(default="", compare=False)


class Bus(Enum):
    """Which memories a latch serves."""

    SHARED = "shared"
    PERHAPS_SHARED = "perhaps shared"  # an access surely replaces only what came by the same memory
    RAM = "RAM"
    FLASH = "flash"


@dataclass(frozen=True)
class Latch:
    name: str
    feeds: tuple[Feed, ...]
    bus: Bus = Bus.SHARED
    skipped: Feed | None = None  # how an instruction that does not run feeds it, but for the tap
    chips: tuple[str, ...] = ()  # the named ones that have it
    lags: bool = False  # in place of a register, it perhaps gets what that held up to `LAG` instructions ago

    def covers(self, other: "Latch") -> bool:
        """Whether it has every event of the other: all its feeds, and no further one that is sure."""
        own, others = ({(f.tap, op, f.is_sure) for f in x.feeds for op in f.opcodes} for x in (self, other))
        return (
            {feed for feed in own if feed[2]} <= others
            and {feed[:2] for feed in others} <= {feed[:2] for feed in own}
            and (self.bus is other.bus or self.bus is Bus.PERHAPS_SHARED)
            and bool(self.skipped or not other.skipped)
        )


@dataclass(frozen=True)
class Member:
    """A named member of the family."""

    name: str
    source: str
    separate_memories: bool = False


class Route(NamedTuple):
    latch: int  # its place among the model's
    feed: Feed


Routes = Mapping[Tap, Sequence[Route]]  # in the order of `Tap`


@dataclass(frozen=True)
class LeakageModel:
    name: str
    register_overwrite: bool = False
    memory_overwrite: bool = False
    latches: tuple[Latch, ...] = ()
    flash_cache: bool = False  # the time of a load from flash may depend on the addresses of earlier ones
    chips: tuple[Member, ...] = ()
    source_leaks: bool = False  # a probe may see all words of one `fill`, which leaves them in its wake too

    @property
    def has_transitions(self) -> bool:
        return self.register_overwrite or self.memory_overwrite or bool(self.latches)

    @cached_property
    def routes(self) -> Mapping[Opcode, Routes]:
        """Where each tap of an instruction goes."""
        routes: dict[Opcode, dict[Tap, list[Route]]] = {opcode: {} for opcode in OPCODES}
        for tap in Tap:
            for number, latch in enumerate(self.latches):
                feeds = [feed for feed in latch.feeds if feed.tap is tap]
                for opcode in OPCODES:
                    if found := [feed for feed in feeds if opcode in feed.opcodes]:
                        strongest = max(found, key=lambda feed: (feed.is_sure, feed.is_instead))
                        routes[opcode].setdefault(tap, []).append(Route(number, strongest))
        return routes

    def members(self, name: str | None = None) -> "LeakageModel":
        """One named chip, or all of them side by side. Nothing is uncertain on those."""
        known = [chip.name for chip in self.chips]
        if name is not None and name not in known:
            choices = f"it has {', '.join(known)}" if known else "it names none"
            raise MaskcError(f"the {self.name} model has no chip `{name}`; {choices}")
        if not known:
            return self
        chips = tuple(chip for chip in self.chips if name in (None, chip.name))
        latches = (each for latch in self.latches for chip in chips for each in _on_chip(latch, chip))
        return replace(self, latches=tuple(latches), chips=chips)


def _on_chip(latch: Latch, chip: Member) -> Iterator[Latch]:
    if chip.name not in latch.chips:
        return
    own = [feed for feed in latch.feeds if chip.name in feed.chips]
    displaced = {opcode for feed in own if feed.is_instead for opcode in feed.opcodes}
    feeds = [Feed(feed.tap, feed.opcodes - displaced) for feed in latch.feeds if feed.is_sure]
    feeds += [Feed(feed.tap, feed.opcodes) for feed in own]
    reads_skipped = latch.skipped and chip.name in latch.skipped.chips
    skipped = replace(latch.skipped, is_sure=True) if latch.skipped and reads_skipped else None
    is_split = latch.bus is Bus.PERHAPS_SHARED and chip.separate_memories
    for bus in (Bus.RAM, Bus.FLASH) if is_split else (Bus.SHARED,):
        yield Latch(latch.name, tuple(feeds), bus, skipped, (chip.name,), latch.lags)


VALUE = LeakageModel("value")
