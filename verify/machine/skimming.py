"""Prices a call without stepping through all of it, for code whose routines have one control path each.

A routine is stepped through the first time that it is called. After that, a call of it adds what that run
cost, and does nothing. So the cycles are exact, and what the code computes is worthless.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from maskc.verify.machine.calls import Machine
from maskc.verify.machine.image import Image
from maskc.verify.machine.instruction import LR, Instruction
from maskc.verify.machine.timing import Pair


@dataclass
class _Trace:
    """Of one run of a routine, from its first instruction to its last."""

    entry: int
    return_address: int
    pairs: defaultdict[Pair, int] = field(default_factory=lambda: defaultdict(int))
    instructions: int = 0
    last: Instruction | None = None


class SkimmingMachine(Machine):
    def __init__(self, image: Image, routines: Collection[int]) -> None:
        """`routines` are addresses of code that only `bl` enters, and that gives nothing in a register."""
        super().__init__(image)
        self._routines = frozenset(routines)
        self._known: dict[int, _Trace] = {}
        self._open: list[_Trace] = []

    def _run(self, pairs: defaultdict[Pair, int], limit: int) -> int:
        core, outermost = self._core, _Trace(0, 0, pairs)
        previous: Instruction | None = None
        count = 0

        def trace() -> _Trace:
            return self._open[-1] if self._open else outermost

        def add(done: _Trace) -> None:
            caller = trace()
            for pair, times in done.pairs.items():
                caller.pairs[pair] += times
            caller.instructions += done.instructions

        while self._is_in_image and count < limit:
            if (instruction := self._step()) is None:
                continue
            if previous is None or previous.name != "bl" or instruction.address not in self._routines:
                trace().pairs[previous, instruction] += 1
            trace().instructions += 1
            previous, count = instruction, count + 1
            if instruction.name == "bl" and core.pc in self._routines:
                trace().pairs[instruction, self._decoder.at(core.pc, 0)] += 1
                if known := self._known.get(core.pc):
                    add(known)
                    previous, count, core.pc = known.last, count + known.instructions, core.registers[LR] & ~1
                else:
                    self._open.append(_Trace(core.pc, core.registers[LR] & ~1))
            elif self._open and core.pc == trace().return_address:
                done = self._open.pop()
                done.last, self._known[done.entry] = instruction, done
                add(done)
        trace().pairs[previous, None] += 1
        return count
