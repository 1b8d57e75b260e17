"""Hands fitted code to the annealer in annealer.c, and checks and unpacks what comes back.

The annealer only proposes an order. Registers, and every clearing instruction, are decided after it.
"""

import hashlib
from array import array
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from itertools import permutations, product
from threading import Lock
from typing import NamedTuple
from weakref import WeakValueDictionary

from maskc.backends.armv7m.clears import Clears
from maskc.backends.armv7m.feeds import InstructionEncoding, Slot, renumbered
from maskc.backends.armv7m.instructions import (
    Instruction,
    InstructionForm,
    SpillSlot,
    Value,
    load_constant,
    reload,
    spill,
)
from maskc.backends.armv7m.schedule import _annealer
from maskc.backends.armv7m.schedule.covers import packed_covers
from maskc.backends.armv7m.schedule.live_ranges import fetching
from maskc.backends.armv7m.target import KernelTarget
from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.support.cache import memoized

_FORMS = [
    InstructionForm.ALU,
    InstructionForm.LOOKUP,
    InstructionForm.LOAD,
    InstructionForm.STORE,
    InstructionForm.RELOAD,
    InstructionForm.SPILL,
    InstructionForm.ARRIVAL,
    InstructionForm.DEPARTURE,
]
_COMPUTED, _IN_MEMORY, _LITERAL = range(3)
_CELLS = 8  # the search sees no more than these; the allocator sees all
_WORTH_CACHING = 100_000  # steps
_MOST_VALUES = 1 << 15  # it numbers them in 16 bits, and keeps a bit for each two
_SEARCHING: "WeakValueDictionary[str, Lock]" = (
    WeakValueDictionary()
)  # like pieces wait for the first one's answer


class _Cooling(NamedTuple):
    """Temperatures, and the price of one register too many at one instruction, in 1024ths of a cycle."""

    rough: bool
    hot: int
    cold: int
    first_penalty: int
    last_penalty: int


# Runs of loads and clashes make the cost rugged. So the large moves are made first, without them.
_ROUGH = _Cooling(True, 230, 120, 25, 170)
# A looser start lets whole stretches change places. Short code would not find its way back.
_ROUGH_LONG = _Cooling(True, 320, 170, 8, 170)
_FINE = _Cooling(False, 200, 90, 100, 400)
_FINE_HARDENED = _Cooling(False, 230, 75, 80, 400)
_ROUGH_FROM = 500  # steps for each instruction; with fewer, the fine search could not repair what it undoes
_LONG = 600  # instructions; from there on the rough search also gains from twice the steps


def improve(code: list[Instruction], registers: int, target: KernelTarget, steps: int) -> list[Instruction]:
    hardened = target.model.has_transitions
    # With more than two share indices, clashes shape the code too much to be left out at first.
    indices = {i.result.exposure.span for i in code if i.result and i.result.exposure.domains} - {0}
    if steps >= _ROUGH_FROM * len(code) and not (hardened and len(indices) > 2):
        first = (steps, _ROUGH_LONG) if len(code) >= _LONG else (steps // 2, _ROUGH)
        code = _anneal(code, registers, target, *first)
        steps //= 2
    return _anneal(code, registers, target, steps, _FINE_HARDENED if hardened else _FINE)


def _anneal(
    code: list[Instruction], registers: int, target: KernelTarget, steps: int, cooling: _Cooling
) -> list[Instruction]:
    mentioned = [value for i in code for value in (i.result, *i.operands) if value]
    mentioned += [value.base for value in mentioned if value.base]  # what arrives may be fetched anew
    numbers = {value: number for number, value in enumerate(dict.fromkeys([Value(), *mentioned]))}
    if len(numbers) > _MOST_VALUES:
        return code
    problem = _pack(code, numbers, registers, target, steps, cooling)

    def search() -> list[int]:
        return array("i", _annealer.search(problem)).tolist()

    digest = hashlib.sha256(problem).hexdigest()
    with _SEARCHING.setdefault(digest, Lock()):
        rows = memoized(digest, search, code=_annealer.__file__) if steps >= _WORTH_CACHING else search()
    if not rows:
        return code
    values, improved = list(numbers), []
    for position, form, value, swapped in zip(*[iter(rows)] * 4, strict=True):
        if position < 0:
            improved.append((spill if _FORMS[form] is InstructionForm.SPILL else reload)(values[value]))
        else:
            i = code[position]
            improved.append(replace(i, a=i.b, b=i.a) if swapped and i.commutes else i)
    fixed = [
        position
        for position, i in enumerate(code)
        if i.form not in (InstructionForm.RELOAD, InstructionForm.SPILL)
    ]
    loaded_at = {i.result: time for time, i in enumerate(improved) if i.form is InstructionForm.LOAD}
    assert sorted(position for position in rows[::4] if position >= 0) == fixed
    assert all(loaded_at[i.overwrites] < time for time, i in enumerate(improved) if i.overwrites)
    return improved


def _pack(
    code: list[Instruction],
    numbers: dict[Value, int],
    registers: int,
    target: KernelTarget,
    steps: int,
    cooling: _Cooling,
) -> bytes:
    """The structs `Header`, `Encoding`, `Value` and `Op`, the pairs of values that share a group, `Costs`
    and `Covers`.
    """
    model, hardened = target.model, target.model.has_transitions
    members = defaultdict(list)
    for value, number in numbers.items():
        for group in sorted(value.exposure.groups) if hardened else ():
            members[group].append(number)
    pairs = [number for group in members.values() for pair in permutations(group, 2) for number in pair]
    cover_numbers, covers = packed_covers((value.exposure for value in numbers if hardened), code)
    words: list[int] = []
    encodings: dict[InstructionEncoding, int] = {}

    def encoding_of(instruction: Instruction) -> int:
        """The one that shows the least of a stale register: the allocator mostly finds a way to it."""
        options = target.encodings(instruction)
        chosen = min(
            options, key=lambda each: (each.effect.meets[Slot.OLD].bit_count(), not each.opcode.is_wide)
        )
        return encodings.setdefault(chosen, len(encodings))

    def number_of(value: Value | None) -> int:
        return numbers[value] if value else 0

    for value in numbers:
        exposure, literal = value.exposure, value.literal
        origin = _LITERAL if literal is not None else _IN_MEMORY if value.home else _COMPUTED
        rematerialising = len(load_constant("", literal)) if isinstance(literal, int) else 2  # instructions
        blank = model.memory_overwrite and not (exposure.domains or exposure.cover)
        words += [
            exposure.domains,
            exposure.span,
            exposure.cell,
            exposure.age,
            exposure.mask,
            cover_numbers.get(exposure.cover, 0),
            origin,
            number_of(value.base),
            rematerialising * target.costs.alu,
            blank * target.costs.store,
            *(encoding_of(i) for i in _round_trip(value)),
        ]
    made_at = {i.result: position for position, i in enumerate(code) if i.form is InstructionForm.LOAD}
    partners = {position: made_at[i.overwrites] for position, i in enumerate(code) if i.overwrites}
    partners |= {load: store for store, load in partners.items()}
    for position, i in enumerate(code):
        slots = map(number_of, (i.result, i.a, i.b))
        words += [
            _FORMS.index(i.form),
            *slots,
            i.commutes,
            i.needs_spare(hardened),
            0 if i.is_edge else encoding_of(_final(i)),
            partners.get(position, -1),
        ]
    cells = list(set_bits(union(each.effect.dirties for each in encodings)))[:_CELLS]
    header = [registers, steps, hardened and not cooling.rough, model.register_overwrite, *cooling]
    header += [
        len(encodings),
        len(numbers),
        len(code),
        len(pairs) // 2,
        renumbered(target.clears.store.empties, cells),
    ]
    masks = array("Q", [word for each in encodings for word in each.packed(cells)])
    rest = array("I", [word & 0xFFFFFFFF for word in (*words, *pairs)])
    head = array("I", header).tobytes() + _cures(target.clears, tuple(cells))
    return head + masks.tobytes() + rest.tobytes() + target.costs.packed() + covers


def _final(i: Instruction) -> Instruction:
    """As it will be, if its spill slot is a near one."""
    if i.form is InstructionForm.SPILL:
        return replace(i, form=InstructionForm.STORE, memory=SpillSlot(0))
    return fetching(i, SpillSlot(0)) if i.form is InstructionForm.RELOAD else i


def _round_trip(value: Value) -> tuple[Instruction, Instruction]:
    return _final(reload(value)), _final(spill(value))


@lru_cache(maxsize=32)
def _cures(clears: Clears, cells: tuple[int, ...]) -> bytes:
    rows = []
    for has_public, clash in product((False, True), range(1 << _CELLS)):
        mask = sum(1 << cell for number, cell in enumerate(cells) if clash >> number & 1)
        chosen = clears.fewest(mask, has_public)
        rows += [len(chosen), renumbered(union(each.empties for each in chosen), cells)]
    return bytes(rows)
