"""Straight-line code from start to end: select, order, fit, search, allocate.

The search is seeded and counted in steps, never timed, so the same input always gives the same code.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from multiprocessing.pool import ThreadPool

from maskc.backends.armv7m.frame import Frame
from maskc.backends.armv7m.holding import Holdings
from maskc.backends.armv7m.instructions import PAGE_REGISTER, Instruction, InstructionForm
from maskc.backends.armv7m.schedule.allocation import allocate
from maskc.backends.armv7m.schedule.annealing import improve
from maskc.backends.armv7m.schedule.live_ranges import ScheduledOp, SpillSlots, with_live_ranges
from maskc.backends.armv7m.schedule.ordering import first_orders
from maskc.backends.armv7m.schedule.spilling import shortest_fit
from maskc.backends.armv7m.selection import Selected, select
from maskc.backends.armv7m.spelling import Line, spell
from maskc.backends.armv7m.target import KernelTarget
from maskc.backends.plan.steps import Plan, Straight
from maskc.core.algebra.gf2 import union

# The most steps of search at effort 1: for one instruction, for one piece, and for one kernel.
_STEPS_EACH, _STEPS_A_PIECE, _STEPS_A_KERNEL = 3000, 6_000_000, 48_000_000
_HARDENED_STEPS_A_RUN = 1_000_000  # of one piece: a step that counts clears takes three times as long
_NARROWEST_BEAM, _WIDEST_BEAM, _STEPS_A_PATH = 8, 256, 16  # of the allocator, which gets a like share


def compile_straights(
    family: Mapping[str, Plan], targets: Mapping[str, KernelTarget], holdings: Holdings, effort: int
) -> tuple[dict[Straight, list[Line]], dict[str, tuple[Frame, SpillSlots]]]:
    """The code of each, and for each kernel its frame and the spill slots in it."""
    model = next(iter(targets.values())).model
    hardened, by_index = model.has_transitions, model.memory_overwrite
    runs = {
        symbol: {step: count for step, count in plan.run_counts().items() if isinstance(step, Straight)}
        for symbol, plan in family.items()
    }
    # Common code finds what it names at the same place in any frame.
    target_of = {straight: targets[symbol] for symbol in family for straight in runs[symbol]}
    selections = {straight: _select(straight, target, holdings) for straight, target in target_of.items()}
    sizes = {straight: sum(map(len, selected.units)) for straight, selected in selections.items()}
    steps = dict.fromkeys(target_of, 0)
    for own in runs.values():
        for straight, count in _share_out_steps({s: (sizes[s], own[s]) for s in own}, hardened).items():
            steps[straight] = max(steps[straight], count)
    registers = {
        s: _without_page(target) if _reaches_far(selections[s], target) else target.registers
        for s, target in target_of.items()
    }
    ops: dict[Straight, list[ScheduledOp]] = {}

    def schedule(straight: Straight) -> list[Instruction]:
        target, selected = target_of[straight], selections[straight]
        count = len(registers[straight]) - target.stores_need_register
        orders = ([*selected.arrivals, *order] for order in first_orders(selected.units))
        code = shortest_fit(orders, count, hardened)
        last = shortest_fit([selected.last], count, hardened)
        if code and effort:
            with_live_ranges(code, own := SpillSlots(by_index), hardened)
            likely = replace(target, frame=target.frame.with_slots(own.count))
            choices = [improve(code, count, likely, effort * steps[straight]), code]
            # The annealer does not know which instructions will be short, so for size it can lose.
            size = partial(_halfwords, target=likely, registers=registers[straight])
            code = min(choices, key=lambda each: size([*each, *last])) if target.for_size else choices[0]
        return [*code, *last]

    def give_slots(straights: Iterable[Straight], taken: SpillSlots) -> SpillSlots:
        """To those that have none yet. They use the `taken` ones again."""
        slots = deepcopy(taken)
        for straight in (straight for straight in straights if straight not in ops):
            before, target = deepcopy(slots), target_of[straight]
            ops[straight] = with_live_ranges(searches[straight].get(), slots, hardened)
            places = filter(None, (op.instruction.memory for op in ops[straight]))
            if PAGE_REGISTER in registers[straight] and any(target.frame.locate(p)[0] for p in places):
                slots, registers[straight] = before, _without_page(target)  # for a far spill slot
                ops[straight] = with_live_ranges(schedule(straight), slots, hardened)
        return slots

    with ThreadPool() as pool:
        searches = {s: pool.apply_async(schedule, (s,)) for s in sorted(steps, key=lambda s: -steps[s])}
        users = Counter(straight for own in runs.values() for straight in own)
        common = give_slots((s for s in users if users[s] > 1), SpillSlots(by_index))
        slots = {symbol: give_slots(own, common) for symbol, own in runs.items()}
        most = max(each.count for each in slots.values())
        frames = {symbol: targets[symbol].frame.with_slots(own.count, most) for symbol, own in slots.items()}
        final = {s: replace(targets[symbol], frame=frames[symbol]) for symbol in family for s in runs[symbol]}
        is_hard = {s: hardened or any(op.instruction.is_edge for op in ops[s][-1:]) for s in steps}
        paths = {s: effort * is_hard[s] * steps[s] // (_STEPS_A_PATH * sizes[s] + 1) for s in steps}
        widths = {s: min(max(_NARROWEST_BEAM, count), _WIDEST_BEAM) for s, count in paths.items()}
        allocated = pool.starmap(allocate, [(ops[s], final[s], registers[s], widths[s]) for s in steps], 1)
    code = {s: spell(each, final[s]) for s, each in zip(steps, allocated, strict=True)}
    return code, {symbol: (frames[symbol], slots[symbol]) for symbol in family}


def _halfwords(code: list[Instruction], target: KernelTarget, registers: tuple[str, ...]) -> int:
    model = target.model
    ops = with_live_ranges(code, SpillSlots(model.memory_overwrite), model.has_transitions)
    found = allocate(ops, target, registers, _NARROWEST_BEAM)
    clears = [*(text for each in found.code for text in each.clears), *found.last_clears]
    return sum(1 + each.encoding.opcode.is_wide for each in found.code) + sum(
        2 - (".n " in c) for c in clears
    )


def _without_page(target: KernelTarget) -> tuple[str, ...]:
    return tuple(name for name in target.registers if name != PAGE_REGISTER)


def _select(straight: Straight, target: KernelTarget, holdings: Holdings) -> Selected:
    selected = holdings.apply(straight, select(straight, target.model.has_transitions, target.for_size))
    for instruction in (i for unit in selected.units for i in unit if i.form is InstructionForm.ALU):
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


def _reaches_far(selected: Selected, target: KernelTarget) -> bool:
    code = [*(instruction for unit in selected.units for instruction in unit), *selected.last]
    places = [*(i.memory for i in code), *(value.home for i in code for value in i.operands)]
    return any(target.frame.locate(place)[0] for place in places if place)
