"""Proves what the helpers that loop over memory do, for every count.

At the head of each loop it guesses many invariants, and drops those that some arrival does not meet, until
all that are left hold: Flanagan and Leino's Houdini.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import partial
from itertools import combinations

from maskc.verify.control.flow import Flow, effect_of
from maskc.verify.control.path import Path
from maskc.verify.control.words import Word
from maskc.verify.machine.armv7m.decoder import Decoder
from maskc.verify.machine.armv7m.instruction import LR, PC, SP, WORD
from maskc.verify.machine.state import Fault

_MOST_STEPS = 2000
_RETURN = -2
_BLANKED = PC  # kept behind the registers: how many bytes from the start are zero


class Job(Enum):
    """The pointers come first, from r0 on, and then the count of bytes."""

    BLANK = "blank"  # stores zero in each word, by aligned words, and touches nothing else
    ZERO = "zero"  # stores only zeros, and only there
    MOVE = "move"  # stores only behind the first pointer, and loads only behind the second

    @property
    def pointers(self) -> int:
        return 2 if self is Job.MOVE else 1


class _LoopPath(Path):
    def __init__(self, pc: int, job: Job) -> None:
        super().__init__(pc)
        self.job = job
        *self.pointers, self.count = self.registers[: job.pointers + 1]
        self.registers.append(self.constant(0))
        self.exits[self.registers[LR]] = _RETURN
        self.facts = frozenset(self.not_above(self.count, self.xor(each, WORD)) for each in self.pointers)
        if job is Job.BLANK:
            self.facts |= {self.is_zero(self.remainder(self.count, 4))}

    def equal(self, a: Word, b: Word) -> Word:
        return self.is_zero(self.subtract(a, b))

    def base_of(self, word: Word) -> Word:
        """The pointer that it was computed from, or 0."""
        return next((each for each in self.pointers if each.parts[0] in word.parts), self.constant(0))

    def _offset(self, address: Word, size: int, pointer: Word) -> Word:
        offset = self.subtract(address, pointer)
        if not self.shows(*self.lies_within(offset, self.constant(size), self.count)):
            raise Fault("it may reach beyond the bytes that it is given")
        return offset

    def load(self, address: Word, size: int, alignment: int) -> Word:
        if self.job is not Job.MOVE:
            raise Fault("it loads what it should only zero")
        self._offset(address, size, self.pointers[1])
        return self.unknown(0, (1 << 8 * size) - 1)

    def store(self, address: Word, size: int, alignment: int, value: Word) -> None:
        offset = self._offset(address, size, self.pointers[0])
        if self.job is not Job.MOVE and value.high:
            raise Fault("it may store something other than zero")
        if self.job is Job.BLANK:
            if size != 4 or not self.shows(self.equal(offset, self.registers[_BLANKED])):
                raise Fault("it does not blank one whole word after another")
            self.registers[_BLANKED] = self.add(offset, 4)


_Guess = Callable[[list[Word]], Word]


@dataclass
class _Head:
    fixed: dict[int, Word]  # registers that hold the same at each arrival
    guesses: list[_Guess]


class LoopProof:
    def __init__(self, decoder: Decoder, extent: range, job: Job) -> None:
        self._decoder, self._flow = decoder, Flow(decoder, extent)
        self._start = _LoopPath(extent.start, job)
        self._heads: dict[int, _Head] = {}
        self.at = extent.start  # where it has got to

    def spoilt_registers(self) -> frozenset[int]:
        """Raises `Fault` unless the code does its job."""
        start, spoilt = self._start, set[int]()
        pending = [start.fork()]
        for _ in range(_MOST_STEPS):
            if not pending:
                return frozenset(spoilt)
            path = pending.pop()
            if path.pc == _RETURN:
                spoilt.update(r for r in range(PC) if path.registers[r] is not start.registers[r])
                if start.job is Job.BLANK and not path.shows(
                    path.equal(path.registers[_BLANKED], path.count)
                ):
                    raise Fault("it may return before all is blank")
            elif path.pc not in self._flow.loop_heads or self._generalise(path):
                self.at = path.pc
                for after in path.step(self._decoder.at(path.pc, path.it_state)):
                    if after.registers[SP] is not start.registers[SP]:
                        raise Fault("it moves the stack pointer")
                    pending += [after] * (not after.prover.contradict(after.facts))
        raise Fault("its paths are too many")

    def _generalise(self, path: _LoopPath) -> bool:
        """Makes it any state that meets the invariants. False if that state has been run."""
        if path.it_state:
            raise Fault("a loop begins inside an IT block")
        old = self._heads.get(path.pc)
        head = old or _Head(dict(enumerate(path.registers)), list(self._guesses(path.registers)))
        head = self._heads[path.pc] = _Head(
            {register: word for register, word in head.fixed.items() if path.registers[register] is word},
            [guess for guess in head.guesses if path.shows(guess(path.registers))],
        )
        if head == old:
            return False
        path.registers = [
            head.fixed.get(register) or path.add(path.unknown(), path.base_of(word))
            for register, word in enumerate(path.registers)
        ]
        path.facts = self._start.facts | {guess(path.registers) for guess in head.guesses}
        path.spoil_flags()
        return True

    def _guesses(self, first: list[Word]) -> Iterator[_Guess]:
        s, code = self._start, self._flow.code.values()
        changing = sorted({r for i in code for r in effect_of(i).writes if r < SP} | {_BLANKED})
        strides = sorted({0, 1, *(i.operand.constant for i in code if i.name in ("add", "sub"))})

        def offset(words: list[Word], register: int) -> Word:
            return s.subtract(words[register], s.base_of(first[register]))

        def has_room(a: int, stride: int, words: list[Word]) -> Word:
            return s.and_(*s.lies_within(offset(words, a), s.constant(stride), s.count))

        def is_aligned(a: int, words: list[Word]) -> Word:
            return s.is_zero(s.remainder(offset(words, a), 4))

        def is_the_rest(a: int, b: int, stride: int, words: list[Word]) -> Word:
            return s.equal(s.add(s.add(offset(words, a), offset(words, b)), stride), s.count)

        def keep_pace(a: int, b: int, words: list[Word]) -> Word:
            return s.equal(offset(words, a), offset(words, b))

        for a in changing:
            yield partial(is_aligned, a)
            yield from (partial(has_room, a, stride) for stride in strides)
        for a, b in combinations(changing, 2):
            yield partial(keep_pace, a, b)
            yield from (partial(is_the_rest, a, b, stride) for stride in strides)
