"""Has allocator.c choose each instruction's registers, its encoding, and the clears that come before it.

But for what arrives, code finds public values in all registers and latches. If it is hardened it leaves them
so, but for what departs.
"""

import struct
from array import array
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from maskc.backends.armv7m.feeds import InstructionEncoding, Slot
from maskc.backends.armv7m.instructions import REGISTERS, InstructionForm, Value
from maskc.backends.armv7m.schedule import _allocator
from maskc.backends.armv7m.schedule.covers import packed_covers
from maskc.backends.armv7m.schedule.departures import fixed_prices, last_moves, steering_prices
from maskc.backends.armv7m.schedule.live_ranges import LiveRange, ScheduledOp
from maskc.backends.armv7m.target import KernelTarget, cannot_harden
from maskc.backends.plan.exposure import PUBLIC
from maskc.core.algebra.gf2 import set_bits, union

_MOST_LOW_PRICE = 12  # in the units of machine.h


class Allocated(NamedTuple):
    op: ScheduledOp
    clears: list[str]  # that come before it
    encoding: InstructionEncoding
    register: str  # of its result


class Allocation(NamedTuple):
    arrivals: dict[LiveRange, str]
    code: list[Allocated]
    last_clears: list[str]


class _Problem(NamedTuple):
    ops: list[ScheduledOp]
    arrivals: dict[LiveRange, str]
    departures: dict[str, LiveRange]
    named: Collection[str]  # the registers that `prices` tell apart
    prices: list[int]


def allocate(
    ops: Sequence[ScheduledOp], target: KernelTarget, registers: Sequence[str], width: int
) -> Allocation:
    """`width` is that of the beam."""
    if not ops:
        return Allocation({}, [], [])
    edges = [(op, op.instruction.register) for op in ops if op.instruction.is_edge]
    arrivals = {op.result: register for op, register in edges if op.result}
    departures = {register: each for op, register in edges for each in op.reads.values()}
    inner = [op for op in ops if not op.instruction.is_edge]
    prices = steering_prices(inner, departures) if departures else []
    problem = _Problem(inner, arrivals, departures, departures, prices)
    first = _solve(problem, target, registers, width)
    found = arrivals | {each.op.result: each.register for each in first.code if each.op.result}
    if not (moves := last_moves(found, departures, registers)):
        return first
    # The moves need clears too, so those are chosen again, for the same registers.
    prices = fixed_prices([*(each.register for each in first.code), *moves.values()])
    return _solve(
        problem._replace(ops=[*inner, *moves], named=registers, prices=prices), target, registers, width
    )


def _solve(problem: _Problem, target: KernelTarget, registers: Sequence[str], width: int) -> Allocation:
    ops = problem.ops
    choices = [target.encodings(op.instruction) for op in ops]
    cells = list(set_bits(union(each.effect.dirties for options in choices for each in options)))
    answer = _allocator.allocate(_pack(problem, choices, target, registers, cells, width))
    if not answer:
        raise cannot_harden(target.model, "no clearing instructions part two values that must not meet")
    dirty, stale, plain = struct.unpack_from("Q2I", answer)
    done: list[Allocated] = []
    clears: list[str] = []
    for is_clear, choice, first, second, public in struct.iter_unpack("5B3x", answer[16:]):
        if is_clear:
            source = REGISTERS[public] if public < len(REGISTERS) else ""
            clears.append(target.clears.all[choice].spell([REGISTERS[first], REGISTERS[second]], source))
        else:
            done.append(Allocated(ops[len(done)], clears, choices[len(done)][choice], REGISTERS[first]))
            clears = []
    if not target.model.has_transitions:
        return Allocation(problem.arrivals, done, [])
    free = [name for name in registers if name not in problem.departures]
    left, public = ([name for name in free if each >> REGISTERS.index(name) & 1] for each in (stale, plain))
    mask = sum(1 << cells[number] for number in set_bits(dirty))
    # A scrub of any register also waits until no read port can see what the departing ones held before.
    if not left and ((mask and not public) or (problem.departures and not target.clears.may_be_narrow)):
        left, public = free[:1], [name for name in public if name != free[0]]
    return Allocation(problem.arrivals, done, target.clears.scrub(left, public, mask))


class _Values:
    """Numbers values by their exposure. One that may not meet its like gets a number of its own."""

    def __init__(self, matter: bool) -> None:
        self._matter = matter
        self._numbers: dict[Hashable, int] = {PUBLIC: 0}
        self.exposures = [PUBLIC]

    def number(self, value: Value | None, is_shifted: bool = False) -> int:
        if value is None or value.exposure.is_public or not self._matter:
            return 0
        exposure = value.exposure.mapped() if is_shifted else value.exposure
        key = exposure if exposure.may_meet(exposure) else (value, exposure)
        if key not in self._numbers:
            self._numbers[key] = len(self.exposures)
            self.exposures.append(exposure)
        return self._numbers[key]


def _pack(
    problem: _Problem,
    choices: Sequence[tuple[InstructionEncoding, ...]],
    target: KernelTarget,
    registers: Sequence[str],
    cells: list[int],
    width: int,
) -> bytes:
    """`Header`; arrays of `Encoding`, `Clear`, `Value`, groups, `ScheduledOp`, prices; `Costs`; `Covers`."""
    ops, clears = problem.ops, target.clears.all
    encodings = [clear.encoding for clear in clears]
    firsts: dict[int, int] = {}
    for options in choices:
        if firsts.setdefault(id(options), len(encodings)) == len(encodings):
            encodings += options
    values, prices = _Values(target.model.has_transitions), _low_prices(ops, choices)
    ranges: dict[LiveRange | None, int] = {None: 0}
    rows = []
    for before, op, options in zip([None, *ops], ops, choices, strict=False):
        i, first = op.instruction, firsts[id(options)]
        a, b = (op.reads[value] if value else None for value in (i.a, i.b))
        rows += [*map(values.number, (i.result, i.a, i.b)), values.number(i.b, True) if i.is_shifted else 0]
        rows += [ranges.setdefault(each, len(ranges)) for each in (op.result, a, b)]
        dying = (a in op.dying) << Slot.A | (b in op.dying) << Slot.B
        address = (
            (a, b) if i.form is InstructionForm.LOOKUP else () if i.form is InstructionForm.ALU else (a,)
        )
        waits = bool(before and before.result and before.result in address)
        rows += [dying, op.reuses_operands, waits, first, first + len(options), prices.get(op.result, 0)]
        rows.append(bool(i.result and i.result.is_plain))
    for each in problem.departures.values():
        ranges.setdefault(each, len(ranges))
    arrived = [
        next((each for each in problem.arrivals if problem.arrivals[each] == r), None) for r in REGISTERS
    ]
    on_entry = [values.number(each.value) if each else 0 for each in arrived]
    on_entry += [ranges.get(each, 0) for each in arrived]
    plain = _as_set(name for each, name in problem.arrivals.items() if each.value.is_plain)
    ends = list(accumulate((len(each.groups) for each in values.exposures), initial=0))
    cover_numbers, covers = packed_covers(values.exposures, (op.instruction for op in ops))
    described = (
        (each.domains, each.span, each.cell, each.age, each.mask, cover_numbers[each.cover], first, last)
        for each, first, last in zip(values.exposures, ends, ends[1:], strict=False)
    )
    header = [_as_set(registers), width, target.model.register_overwrite]
    header += [len(cells), clears.index(target.clears.store), len(encodings), len(clears)]
    header += [len(values.exposures), ends[-1], len(ops), _as_set(problem.named), plain, *on_entry]
    words = [word for number, each in enumerate(clears) for word in (number, each.targets, each.reads_public)]
    words += [word for row in described for word in row]
    words += [group for each in values.exposures for group in sorted(each.groups)]
    masks = [word for each in encodings for word in each.packed(cells)]
    parts = array("I", header), array("Q", masks), array("I", words + rows + problem.prices)
    return b"".join(part.tobytes() for part in parts) + target.costs.packed() + covers


def _as_set(registers: Iterable[str]) -> int:
    return sum(1 << REGISTERS.index(name) for name in registers)


def _low_prices(
    ops: Sequence[ScheduledOp], choices: Sequence[tuple[InstructionEncoding, ...]]
) -> dict[LiveRange | None, int]:
    """A live range in a low register keeps it from the 16-bit loads that come while it lasts."""
    loads = list(accumulate((Slot.RESULT in options[0].low for options in choices), initial=0))
    starts = {op.result: time for time, op in enumerate(ops)}
    return {
        each: min(_MOST_LOW_PRICE, loads[time] - loads[starts[each] + 1])
        for time, op in enumerate(ops)
        for each in op.dying
        if each in starts
    }
