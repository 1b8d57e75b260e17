"""Runs a function of an ELF once, and at chosen instructions tries what would come of skipping that one."""

import random
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from enum import Enum

from maskc.core.support.errors import MaskcError
from maskc.verify.machine import Image, Machine
from maskc.verify.machine.armv7m.calls import CALLER
from maskc.verify.machine.armv7m.instruction import Instruction

_PATIENCE = 2  # a call that takes so many times its usual instructions is taken to hang


class Ending(Enum):
    DETECTED = "detected"  # the call returns an error
    CRASHED = "crashed"  # the core takes a fault, or the call does not return
    DEFERRED = "deferred"  # it gives a secret result that the recombine function refuses
    HARMLESS = "harmless"
    UNDETECTED = "undetected"


@dataclass(frozen=True)
class SkipOutcomes:
    instructions: int  # of one call, among which each skip falls uniformly
    runs: int
    detected: int
    crashed: int
    deferred: int
    harmless: int
    undetected: int


class SkippingMachine(Machine):
    """Each trial goes on from a copy of the state, so what lies before its skip is not run again."""

    def __init__(self, image: Image, seed: int) -> None:
        super().__init__(image)
        self._words = random.Random(seed)
        self.rng = self.allocate(self.host_function(self._fill).to_bytes(8, "little"))
        self._trials: set[int] = set()
        self._steps = self._limit = 0
        self._judge: Callable[[], Ending] = lambda: Ending.HARMLESS
        self._endings: dict[int, Ending] = {}

    def _fill(self, machine: Machine, _context: int, words: int, count: int, _unused: int) -> int:
        self.read(words, 4 * count)  # a wild count is a fault, before any work
        self.write(words, self._words.randbytes(4 * count))
        return 0

    def count_steps(self, symbol: str, *arguments: int) -> int:
        """The instructions of a call with no skip, those that an IT block leaves out included."""
        self._steps = 0
        self.call(symbol, *arguments)
        self._limit = _PATIENCE * self._steps
        return self._steps

    def try_skips(
        self, steps: Iterable[int], judge: Callable[[], Ending], symbol: str, *arguments: int
    ) -> dict[int, Ending]:
        """After `count_steps`. `judge` looks at the result of each trial that returns 0."""
        self._trials, self._judge, self._steps, self._endings = set(steps), judge, 0, {}
        self.call(symbol, *arguments)
        return self._endings

    def _step(self) -> Instruction | None:
        if self._steps in self._trials:
            core, trials, step, words = self._core, self._trials, self._steps, self._words.getstate()
            self._core, self._trials = copy(core), set()
            self._core.registers = list(core.registers)
            with core.memory.undone():
                self._endings[step] = self._trial()
            self._core, self._trials, self._steps = core, trials, step
            self._words.setstate(words)
        self._steps += 1
        return super()._step()

    def _trial(self) -> Ending:
        core = self._core
        skipped = self._decoder.at(core.pc, core.it_state)
        core.pc, core.it_state = skipped.address + skipped.size, skipped.next_it_state * skipped.in_it_block
        try:
            for _ in range(self._steps, self._limit):
                if core.pc == CALLER:
                    return Ending.DETECTED if core.registers[0] else self._judge()
                if self._is_in_image:
                    super()._step()
                else:
                    self._call_host()
        except MaskcError:
            pass
        return Ending.CRASHED
