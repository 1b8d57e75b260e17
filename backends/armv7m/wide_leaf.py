"""The Thumb-2 code of a wide field's leaf: a word program, with registers chosen and accesses paired.

Every value in a leaf is a function of its operands, which count as one probe, so any two may meet and
nothing is cleared inside it. Hardened, it leaves behind nothing but its result: not in a register, a
latch, or a word of the workspace.
"""

from collections import defaultdict, deque
from dataclasses import dataclass
from functools import cache
from itertools import chain, count, pairwise

from maskc.backends.armv7m.clears import Clears
from maskc.backends.armv7m.instructions import is_immediate, load_constant
from maskc.backends.wide.words import FULL, RESULT_WORDS, Action, Shift, WordProgram, WordStep

_Resource = str | int  # a register, or a word of the workspace


@dataclass(frozen=True)
class _Instruction:
    text: str  # that of an access has no address, and a gap for its width
    reads: tuple[_Resource, ...]
    writes: tuple[_Resource, ...]
    word: int | None = None  # that it loads or stores

    @property
    def is_load(self) -> bool:
        return self.word in self.reads

    def commutes_with(self, other: "_Instruction") -> bool:
        return not ({*self.writes} & {*other.reads, *other.writes} or {*self.reads} & {*other.writes})


@dataclass(frozen=True)
class LeafCode:
    code: tuple[_Instruction, ...]
    used: tuple[int, ...]  # words of the workspace; past its operands, those are for spills
    registers: tuple[str, ...]  # that it may write

    @property
    def words(self) -> int:
        return self.used[-1] + 1

    def lines(self, workspace: int, clears: Clears | None) -> list[str]:
        """`workspace` is its distance from the stack pointer. With `clears` it is hardened."""

        def spelt(text: str, word: int | None) -> str:
            width = ".w" if clears and not clears.may_be_narrow else ""
            return text if word is None else f"{text.format(width)}, [sp, #{workspace + 4 * word}]"

        body = [spelt(each.text, each.word) for each in self.code]
        if clears is None:
            return body
        blanks = {word: spelt("str.w sp", word) + "  @ clear" for word in self.used}
        last = [text for word, text in blanks.items() if word >= RESULT_WORDS]
        written = {resource for each in self.code for resource in each.writes}
        stale = [register for register in self.registers if register in written]
        scrub = clears.scrub(stale, [], clears.cells & ~(clears.store.empties * bool(last)))
        return [*(text for word, text in blanks.items() if word < RESULT_WORDS), *body, *scrub, *last]


@cache
def leaf_code(program: WordProgram, registers: tuple[str, ...]) -> LeafCode:
    code = _paired(_Allocator(program, registers).run())
    operands = range(RESULT_WORDS, RESULT_WORDS + program.inputs)
    used = sorted({*operands, *(each.word for each in code if each.word is not None)})
    return LeafCode(tuple(code), tuple(used), registers)


class _Allocator:
    """Belady's rule: the value that is needed last gives up its register."""

    def __init__(self, program: WordProgram, registers: tuple[str, ...]) -> None:
        self._program = program
        self._code: list[_Instruction] = []
        self._registers: dict[int, str] = {}
        self._free = deque(registers)  # the longest free first, which lets loads move up
        self._homes = {value: RESULT_WORDS + value for value in range(program.inputs)}
        self._vacant = list(range(len(program.outputs)))  # words of the result, free for spills until then
        self._constants: dict[int, int] = {}
        self._uses: dict[int, deque[int]] = defaultdict(deque)
        for time, step in enumerate(program.steps):
            for value in dict.fromkeys(step.operands):
                self._uses[value].append(time)

    def run(self) -> list[_Instruction]:
        self._deliver(tuple(range(self._program.inputs)))
        for step in self._program.steps:
            if step.action is Action.CONSTANT:
                self._constants[step.results[0]] = step.constant
            else:
                self._compute(step)
            self._deliver(step.results)
        return self._code

    def _deliver(self, values: tuple[int, ...]) -> None:
        for word, value in enumerate(self._program.outputs):
            if value in values:
                self._vacant.remove(word)
                register = self._fetch(value, values)
                for lodger in [other for other, home in self._homes.items() if home == word]:
                    self._fetch(lodger, values)
                    del self._homes[lodger]
                self._store(register, word)
                self._homes.setdefault(value, word)
        self._release(values)

    def _compute(self, step: WordStep) -> None:
        sources = [self._fetch(value, step.operands) for value in step.operands]
        for value in set(step.operands):
            self._uses[value].popleft()
        if len(sources) == 4:  # the sum replaces its addend, which nothing else reads
            targets = [self._registers.pop(value) for value in step.operands[2:]]
        else:
            if step.action is not Action.AND or _mask_in_one(step):
                self._release(step.operands)
            targets = [self._take(step.operands) for _ in step.results]
        self._release(step.operands)
        self._registers.update(zip(step.results, targets, strict=True))
        self._code += (
            _Instruction(text, (*sources,), (*targets,)) for text in _spell(step, targets, sources)
        )

    def _release(self, values: tuple[int, ...]) -> None:
        for value in values:
            if not self._uses[value]:
                self._homes.pop(value, None)
                if value in self._registers:
                    self._free.append(self._registers.pop(value))

    def _fetch(self, value: int, kept: tuple[int, ...]) -> str:
        if value not in self._registers:
            register = self._registers[value] = self._take(kept)
            if value in self._constants:
                texts = load_constant(register, self._constants[value])
                self._code += (_Instruction(text, (), (register,)) for text in texts)
            else:
                word = self._homes[value]
                self._code.append(_Instruction(f"ldr{{}} {register}", (word,), (register,), word))
        return self._registers[value]

    def _take(self, kept: tuple[int, ...]) -> str:
        if self._free:
            return self._free.popleft()
        victim = max((v for v in self._registers if v not in kept), key=lambda v: self._uses[v][0])
        register = self._registers.pop(victim)
        if victim not in self._homes and victim not in self._constants:
            taken = set(self._homes.values())
            self._homes[victim] = next(w for w in chain(self._vacant, count(RESULT_WORDS)) if w not in taken)
            self._store(register, self._homes[victim])
        return register

    def _store(self, register: str, word: int) -> None:
        self._code.append(_Instruction(f"str{{}} {register}", (register,), (word,), word))


def _shifted(register: str, shift: Shift) -> str:
    if shift.rotates and shift.distance:
        return f"{register}, ror #{32 - shift.distance}"
    name = "lsl" if shift.distance > 0 else "lsr"
    return f"{register}, {name} #{abs(shift.distance)}" if shift.distance else register


def _mask_in_one(step: WordStep) -> str | None:
    """The one instruction that does an AND, if there is one, with its registers left open."""
    mask = step.constant
    if step.shift.distance:
        return None
    if is_immediate(mask):
        return f"and {{}}, {{}}, #{mask:#x}"
    if is_immediate(mask ^ FULL):
        return f"bic {{}}, {{}}, #{mask ^ FULL:#x}"
    return None if mask & mask + 1 else f"ubfx {{}}, {{}}, #0, #{mask.bit_length()}"


def _spell(step: WordStep, targets: list[str], sources: list[str]) -> list[str]:
    target, last = targets[0], _shifted(sources[-1], step.shift)
    match step.action:
        case Action.MULTIPLY:
            return [f"{'umlal' if sources[2:] else 'umull'} {', '.join([*targets, *sources[:2]])}"]
        case Action.XOR:
            return [f"eor {target}, {sources[0]}, {last}"]
        case Action.AND if pattern := _mask_in_one(step):
            return [pattern.format(target, last)]
        case Action.AND:
            return [*load_constant(target, step.constant), f"and {target}, {target}, {last}"]
        case _:
            return [f"mov.w {target}, {last}"]


def _paired(code: list[_Instruction]) -> list[_Instruction]:
    """An access that follows a load saves a cycle, so each moves to where it makes most such pairs."""

    def pairs(*row: _Instruction) -> int:
        return sum(first.is_load and second.word is not None for first, second in pairwise(row))

    def gain(access: _Instruction, position: int) -> int:
        before, after = code[max(position - 1, 0) : position], code[position : position + 1]
        return pairs(*before, access, *after) - pairs(*before, *after)

    for _ in range(3):
        for start in range(len(code)):
            if code[start].word is not None:
                access, first, last = code.pop(start), start, start
                while first and access.commutes_with(code[first - 1]):
                    first -= 1
                while last < len(code) and access.commutes_with(code[last]):
                    last += 1
                code.insert(max([start, *range(first, last + 1)], key=lambda p: gain(access, p)), access)
    return code
