"""Straight-line code from start to end: select, order, fit, search, allocate.

The search is seeded and counted in steps, never timed, so the same input always gives the same code.
"""

from copy import deepcopy
from dataclasses import replace
from multiprocessing.pool import ThreadPool

from maskc.backends.armv7m.frame import Frame
from maskc.backends.armv7m.instructions import PAGE_REGISTER, Form, Instruction
from maskc.backends.armv7m.schedule.allocation import allocate
from maskc.backends.armv7m.schedule.annealing import improve
from maskc.backends.armv7m.schedule.live_ranges import ScheduledOp, SpillSlots, with_live_ranges
from maskc.backends.armv7m.schedule.ordering import first_orders
from maskc.backends.armv7m.schedule.spilling import shortest_fit
from maskc.backends.armv7m.selection import Selected, select
from maskc.backends.armv7m.spelling import Line, spell
from maskc.backends.armv7m.target import Target
from maskc.backends.plan.steps import Plan, Straight
from maskc.core.algebra.gf2 import union

# The most steps of search at effort 1: for one instruction, for one piece, and for one kernel.
_STEPS_EACH, _STEPS_A_PIECE, _STEPS_A_KERNEL = 3000, 6_000_000, 48_000_000
_HARDENED_STEPS_A_RUN = 1_000_000  # of one piece: a step that counts clears takes three times as long
_NARROWEST_BEAM, _WIDEST_BEAM, _STEPS_A_PATH = 8, 256, 16  # of the allocator, which gets a like share


def compile_straights(
    plan: Plan, target: Target, effort: int
) -> tuple[dict[Straight, list[Line]], Frame, SpillSlots]:
    """The code of each, the frame, and the spill slots in it that they use."""
    hardened, by_index = target.model.has_transitions, target.model.memory_overwrite
    runs = {step: count for step, count in plan.run_counts().items() if isinstance(step, Straight)}
    selections = {straight: _select(straight, target) for straight in runs}
    sizes = {straight: sum(map(len, selected.units)) for straight, selected in selections.items()}
    steps = _share_out_steps({s: (sizes[s], runs[s]) for s in runs}, hardened)
    without_page = tuple(name for name in target.registers if name != PAGE_REGISTER)
    registers = {s: without_page if _reaches_far(selections[s], target) else target.registers for s in runs}

    def schedule(straight: Straight) -> list[Instruction]:
        selected, count = selections[straight], len(registers[straight]) - target.stores_need_register
        code = shortest_fit(first_orders(selected.units), count, hardened)
        if code and effort:
            with_live_ranges(code, own := SpillSlots(by_index), hardened)
            likely = replace(target, frame=target.frame.with_slots(own.count))
            code = improve(code, count, likely, effort * steps[straight])
        return [*code, *shortest_fit([selected.last], count, hardened)]

    with ThreadPool() as pool:
        jobs = {s: pool.apply_async(schedule, (s,)) for s in sorted(runs, key=lambda s: -steps[s])}
        slots, ops = SpillSlots(by_index), dict[Straight, list[ScheduledOp]]()
        for straight in runs:
            before = deepcopy(slots)
            ops[straight] = with_live_ranges(jobs[straight].get(), slots, hardened)
            places = filter(None, (op.instruction.memory for op in ops[straight]))
            if PAGE_REGISTER in registers[straight] and any(target.frame.locate(p)[0] for p in places):
                slots, registers[straight] = before, without_page  # for a far spill slot
                ops[straight] = with_live_ranges(schedule(straight), slots, hardened)
        final = replace(target, frame=target.frame.with_slots(slots.count))
        paths = {s: effort * hardened * steps[s] // (_STEPS_A_PATH * sizes[s] + 1) for s in runs}
        widths = {s: min(max(_NARROWEST_BEAM, count), _WIDEST_BEAM) for s, count in paths.items()}
        allocated = pool.starmap(allocate, [(ops[s], final, registers[s], widths[s]) for s in runs], 1)
    return {s: spell(*each, final) for s, each in zip(runs, allocated, strict=True)}, final.frame, slots


def _select(straight: Straight, target: Target) -> Selected:
    selected = select(straight, target.model.has_transitions)
    for instruction in (i for unit in selected.units for i in unit if i.form is Form.ALU):
        fed = union(target.encodings(instruction)[0].effect.meets) & target.clears.cells
        instruction.clears_by_register = bool(fed & ~target.clears.cells_without_register)
    return selected


def _share_out_steps(work: dict[Straight, tuple[int, int]], hardened: bool) -> dict[Straight, int]:
    """By each piece's own size and runs where the total allows, so that kernels can share a cached search."""
    steps = {
        s: min(_STEPS_A_PIECE, size * min(_STEPS_EACH, 75 + size * runs)) for s, (size, runs) in work.items()
    }
    if hardened:
        steps = {s: min(count, _HARDENED_STEPS_A_RUN * work[s][1]) for s, count in steps.items()}
    halvings = (max(sum(steps.values()) - 1, 0) // _STEPS_A_KERNEL).bit_length()
    return {straight: count >> halvings for straight, count in steps.items()}


def _reaches_far(selected: Selected, target: Target) -> bool:
    code = [*(instruction for unit in selected.units for instruction in unit), *selected.last]
    places = [*(i.memory for i in code), *(value.home for i in code for value in i.operands)]
    return any(target.frame.locate(place)[0] for place in places if place)
