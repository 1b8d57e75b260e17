"""Straight-line code from start to end: select, order, fit, search, allocate.

The search is seeded and counted in steps, never timed, so the same input always gives the same code.
"""

from copy import deepcopy
from multiprocessing.pool import ThreadPool

from maskc.backends.armv7m.allocation import REGISTERS, Line, NeedsPageRegister, Target, allocate
from maskc.backends.armv7m.instructions import Instruction
from maskc.backends.armv7m.scheduling import first_orders
from maskc.backends.armv7m.search import improve
from maskc.backends.armv7m.selection import Selected, select
from maskc.backends.armv7m.spilling import fit
from maskc.backends.armv7m.stays import SpillSlots, to_moves
from maskc.backends.plan import Plan, Straight

# The most steps of search at effort 1: for one instruction, for one piece, and for one kernel.
_STEPS_EACH, _STEPS_A_PIECE, _STEPS_A_KERNEL = 3000, 6_000_000, 48_000_000
_HARDENED_STEPS_A_RUN = 1_000_000  # of one piece: a step that counts clears takes three times as long


def compile_straights(plan: Plan, target: Target, effort: int) -> tuple[dict[Straight, list[Line]], int]:
    """The code of each, and the number of spill slots that they use."""
    hardened = target.model.has_transitions
    runs = {step: count for step, count in plan.run_counts().items() if isinstance(step, Straight)}
    selections = {straight: select(straight, hardened) for straight in runs}
    steps = _share_out_steps({s: (sum(map(len, selections[s].units)), runs[s]) for s in runs}, hardened)

    def schedule(straight: Straight, registers: int) -> list[Instruction]:
        selected = selections[straight]
        code = min((fit(order, registers, hardened) for order in first_orders(selected.units)), key=len)
        if code and effort:
            code = improve(code, registers, target.model, effort * steps[straight])
        return [*code, *fit(selected.last, registers, hardened)]

    registers = {s: len(REGISTERS) - _reaches_far(selected, target) for s, selected in selections.items()}
    with ThreadPool() as pool:
        jobs = {
            s: pool.apply_async(schedule, (s, registers[s])) for s in sorted(runs, key=lambda s: -steps[s])
        }
        schedules = [jobs[straight].get() for straight in runs]
    slots, lines = SpillSlots(by_index=target.model.memory_overwrite), {}
    for straight, code in zip(runs, schedules, strict=True):
        before = deepcopy(slots)
        try:
            lines[straight] = allocate(to_moves(code, slots, hardened), target, registers[straight])
        except NeedsPageRegister:  # for a far spill slot
            slots, fewer = before, len(REGISTERS) - 1
            lines[straight] = allocate(to_moves(schedule(straight, fewer), slots, hardened), target, fewer)
    return lines, slots.count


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
