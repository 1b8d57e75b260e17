"""Writes the loops, calls, guards and draws around the straight-line code of one section.

The stack pointer does not move within a kernel. So a failed draw, at any depth, can jump to the exit.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from maskc.backends.armv7m.clears import WIPE_BELOW, Clears
from maskc.backends.armv7m.contracts import Emitted
from maskc.backends.armv7m.frame import EXIT, SOURCE, Frame
from maskc.backends.armv7m.holding import COUNTER, Holdings
from maskc.backends.armv7m.instructions import add_constant, load_constant
from maskc.backends.armv7m.spelling import Line, frame_address
from maskc.backends.armv7m.wide_leaf import LeafCode, leaf_code
from maskc.backends.code import routine_symbol
from maskc.backends.plan.steps import Draw, Guard, Place, Plan, Repeat, Routine, Step, Straight, within
from maskc.backends.wide.words import WordProgram
from maskc.core.contract import LEAF_MARK
from maskc.core.interface import CONTEXT, FAULT

_MOST_INLINE_DRAWS = 12
_REACH_OF_CONDITIONAL_BRANCH = 200_000  # in instructions
_LOOP_LINES = 2  # that count the turns


@dataclass
class AssemblyFile:
    """What all the sections of one file have in common."""

    clears: Clears
    registers: tuple[str, ...]
    for_size: bool = False
    names: dict[Routine, str] = field(default_factory=dict)  # of all but the leaves that lie in their caller
    code: dict[Straight, list[Line]] = field(default_factory=dict)
    holdings: Holdings = field(default_factory=Holdings)
    emitted: dict[Repeat | Routine, Emitted] = field(default_factory=dict)

    @property
    def saved(self) -> str:
        """One register more than a kernel must keep, so that the stack stays aligned to eight bytes."""
        return "r4-r12" if "r9" in self.registers else "r3-r8, r10-r12"

    def leaf_code(self, program: WordProgram) -> LeafCode:
        """The smaller program has a callee, whose return has only a 16-bit encoding."""
        smaller = program.smaller if self.for_size and self.clears.may_be_narrow else None
        return leaf_code(smaller or program, self.registers)


def plain(*texts: str) -> list[Line]:
    return [Line(text) for text in texts]


def function(symbol: str, body: list[Line], on_entry: Sequence[str]) -> list[Line]:
    head = plain("", ".balign 4", f".type {symbol}, %function", f"{symbol}:", ".cfi_startproc", *on_entry)
    return [*head, *body, *plain(".cfi_endproc", f".size {symbol}, . - {symbol}")]


def _placed(code: list[Line]) -> list[Line]:
    """What comes before the first instruction that has a source line prepares for it."""
    first = next((line.at for line in code if line.at), None)
    return [Line(line.text, line.at or first) for line in code]


class Section:
    """A kernel with the routines that are its alone, or else one common routine.

    For a common routine, `plan` and `frame` are those of any kernel that calls it.
    """

    def __init__(
        self,
        symbol: str,
        routines: Sequence[Routine],
        plan: Plan,
        frame: Frame,
        output: AssemblyFile,
        is_common: bool,
    ) -> None:
        self._symbol, self._routines, self._frame, self._output = symbol, routines, frame, output
        self._is_common, self._clears = is_common, output.clears
        self._labels = self._loops = self._leaves = 0
        self._kernel_steps = [] if is_common else plan.steps
        self.is_hardened = output.clears.model.has_transitions
        # Hardened code leaves all public, but for the public shares that a precomputation makes.
        self.leaves_shares = not self.is_hardened or any(each.name == CONTEXT for each in plan.buffers)
        draws = plan.draws()
        self.follows_source = bool(draws) and output.clears.model.source_leaks
        self._draws_in_lots = any(draw.lot for draw in draws)
        self.keeps_wake = self.follows_source and not self._draws_in_lots
        steps = within([*self._kernel_steps, *(step for routine in routines for step in routine.steps)])
        self._draw_symbol = (
            ""  # of the routine that calls the source, if there are too many draws to repeat that
        )
        if sum(isinstance(step, Draw) for step in steps) > _MOST_INLINE_DRAWS:
            self._draw_symbol = routine_symbol(symbol, len(routines), "kernel.draw")
        # Then the registers are cleared for the source by a routine too, if its 16-bit return can do no harm.
        is_called = (
            bool(self._draw_symbol) and self.leaves_shares and self.is_hardened and self._clears.may_be_narrow
        )
        self._scrub_symbol = routine_symbol(symbol, len(routines) + 1, "kernel.scrub") * is_called

    def routines(self, unwinding: Sequence[str]) -> list[Line]:
        """The end of the section."""
        lines = []
        for routine in self._routines:
            name, steps = self._output.names[routine], self._leaf(routine) or self.steps(routine.steps)
            code = [*self.access("str", "lr", routine), *steps, *self.access("ldr", "pc", routine)]
            self._output.emitted[routine] = Emitted(name, len(code))
            lines += function(name, code, unwinding)
        if self._draw_symbol:
            call = [*plain("mov r4, lr"), *self._call_source(), *plain("bx r4")]
            lines += function(self._draw_symbol, call, unwinding)
        if self._scrub_symbol:
            lines += function(self._scrub_symbol, plain(*self._scrub_for_source("lr"), "bx lr"), unwinding)
        # The pipeline reads the two instructions behind a return, so they are not left to the linker.
        return lines + plain("nop", "nop", ".fnend")

    def label(self) -> str:
        self._labels += 1
        return f".L{self._symbol}_{self._labels}"

    def access(self, mnemonic: str, register: str, key: Hashable) -> list[Line]:
        """Loads or stores a word of control. r12 is free between steps."""
        page, rest = self._frame.control(key)
        reach = add_constant("r12", "sp", page) if page else []
        return plain(*reach, f"{mnemonic} {register}, [{'r12' if page else 'sp'}, #{rest}]")

    def scrub(self, registers: Sequence[str]) -> list[str]:
        return self._clears.scrub(registers, [], self._clears.cells) if self.leaves_shares else []

    def steps(self, steps: list[Step]) -> list[Line]:
        lines: list[Line] = []
        for step in steps:
            match step:
                case Straight():
                    lines += _placed(self._output.code[step])
                case Repeat():
                    lines += self._loop(step)
                case Draw():
                    lines += self._draw(step, is_first=not lines and steps is self._kernel_steps)
                case Guard(place):
                    lines += self._guard(place)
                case Routine() if step in self._output.names:
                    lines.append(Line(f"bl {self._output.names[step]}"))
                case Routine():  # a leaf with this one call
                    lines += self._leaf(step)
        return lines

    def _leaf(self, routine: Routine) -> list[Line]:
        if routine.leaf is None:
            return []
        code = self._output.leaf_code(routine.leaf)
        texts = code.lines(self._frame.workspace, self._clears if self.is_hardened else None)
        mark, self._leaves = f"{self._symbol}{LEAF_MARK}{self._leaves}", self._leaves + 1
        return [Line(text, routine.at) for text in (f"{mark}:", *texts, f"{mark}.end:")]

    def _loop(self, loop: Repeat) -> list[Line]:
        top, body = self.label(), self.steps(loop.body)
        far = ["it ne"] * (len(body) >= _REACH_OF_CONDITIONAL_BRANCH)
        entry, self._loops = f"{self._symbol}.loop{self._loops}", self._loops + 1
        if holding := self._output.holdings.of_loop.get(loop):
            for register, stride in holding.strides.items():
                body += plain(*add_constant(register, register, stride))
        else:
            body = [*self.access("str", COUNTER, loop), *body, *self.access("ldr", COUNTER, loop)]
        self._output.emitted[loop] = Emitted(entry, len(body) + _LOOP_LINES, f"{entry}.end", holding)
        # The pipeline reads the two instructions behind the branch, which must not name a share.
        padding = ["nop  @ clear"] * 2 * bool(self.is_hardened and holding and holding.has_shares)
        return [
            *plain(*load_constant(COUNTER, loop.trips), f"{entry}:", f"{top}:"),
            *body,
            *plain(f"subs {COUNTER}, #1", *far, f"{entry}.end:", f"bne {top}", *padding),
        ]

    def _leave(self, status: int) -> list[Line]:
        """A common routine does not know its kernel, which has left the address of its exit in the frame."""
        way = self.access("ldr", "pc", EXIT) if self._is_common else plain(f"b.w .L{self._symbol}_exit")
        return [Line(f"mov r8, #{status}"), *way]

    def _guard(self, place: Place) -> list[Line]:
        passed = self.label()
        test = plain(*frame_address("r0", *self._frame.locate(place)), "ldr r0, [r0]", f"cbz r0, {passed}")
        return [*test, *self._leave(FAULT), Line(f"{passed}:")]

    def _scrub_for_source(self, *kept: str) -> list[str]:
        # The call itself sets r0 to r3 and lr, though a latch may see what they held.
        registers = self._output.registers if self.is_hardened else self._output.registers[4:-1]
        return self.scrub([register for register in registers if register not in kept])

    def _draw(self, draw: Draw, is_first: bool) -> list[Line]:
        """The source is foreign code, so it must find no share to save on its stack or to meet in a latch."""
        scrub = [f"bl {self._scrub_symbol}"] if self._scrub_symbol else self._scrub_for_source()
        return [
            *plain(*scrub * (not is_first)),
            *self.access("ldr", "r0", SOURCE),
            *plain(*frame_address("r1", *self._frame.locate(Place(draw.pool, 0)))),
            *plain(*load_constant("r2", draw.words), *[f"adds r0, #{8 * draw.source}"] * bool(draw.source)),
            *plain(*(f"str r2, [r1, #{4 * word}]  @ clear" for word in range(draw.words * draw.blanks_pool))),
            *(plain(f"bl {self._draw_symbol}") if self._draw_symbol else self._call_source()),
        ]

    def _call_source(self) -> list[Line]:
        """Then clears what it may have left of its words: in its registers, the latches and its stack."""
        clears, wake, drawn = self._clears, [], self.label()
        if self.follows_source:
            cells = clears.cells & ~(clears.multiple_store * self._draws_in_lots)
            wake = [
                *clears.scrub(("r1", "r2", "r3", "r12", "lr"), [], cells),
                *clears.sweep(),
                *WIPE_BELOW * self._draws_in_lots,
            ]
        call = plain("ldr r3, [r0]", "ldr r0, [r0, #4]", "blx r3", *wake, f"cbz r0, {drawn}")
        failure = self._leave(1) if self._is_common else plain(f"b.w .L{self._symbol}_failed")
        return [*call, *failure, Line(f"{drawn}:")]
