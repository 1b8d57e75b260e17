"""What all the exports of one attempt at staging have in common."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from maskc.compiler.control.accesses import Storage
from maskc.compiler.control.hints import Hints
from maskc.compiler.control.operands import Variable
from maskc.compiler.control.outlines import Outline
from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.program import Program
from maskc.compiler.frontend.syntax import Syntax
from maskc.compiler.frontend.unroller import Unroller
from maskc.compiler.frontend.values import NeedsControl, Type, Value, values_of
from maskc.compiler.frontend.variables import Scope
from maskc.core.control import Cell, Context, Region, Require, Reveal, Routine, Store, While, Word
from maskc.core.support import limits
from maskc.core.support.errors import Location, SourceError

_T = TypeVar("_T")


class Evaluator:
    """Runs fixed code on unknown inputs, for the types and the secrecy of what it gives."""

    def __init__(self, program: Program) -> None:
        self._declarations = program.declarations
        self.unroller = Unroller(self._declarations, makes_routines=True)
        self.steps = 0  # that the last run would take with everything unrolled

    def values(self, expression: Syntax) -> tuple[Value, ...]:
        """Of one that names no variable."""
        return values_of(self.run(lambda unroller: unroller.evaluate(expression, {})))

    def coerced(self, value: Value, type: Type, at: Location) -> Value:
        scope: Scope = {}
        let = syntax.Let(at, "value", syntax.Given(at, type), syntax.Given(at, value))
        self.run(lambda unroller: unroller.statement(let, scope))
        return scope["value"].value

    def zero(self, type: Type, at: Location) -> Value:
        scope: Scope = {}
        self.run(
            lambda unroller: unroller.statement(syntax.Let(at, "value", syntax.Given(at, type), None), scope)
        )
        return scope["value"].value

    def run(self, work: Callable[[Unroller], _T]) -> _T:
        try:
            return self._with(self.unroller, work)
        except NeedsControl:
            raise
        except SourceError as error:  # as in `Program.trace`, the whole unrolling has the last word
            if not self.unroller.has_routines:
                raise
            try:
                return self._with(Unroller(self._declarations), work)
            except SourceError:
                raise error from None

    def _with(self, unroller: Unroller, work: Callable[[Unroller], _T]) -> _T:
        unroller.budget.renew()
        with unroller.recorder.into([]):
            result = work(unroller)
        self.steps = unroller.budget.run_steps
        return result


class CountedLoop(NamedTuple):
    counter: Store
    start: Word
    stop: Word


class Origin(NamedTuple):
    """Of an array of run-time length that the program writes. Only the caller has room for it."""

    variable: Variable
    extent: Word  # in bytes or rows


class Subroutine(NamedTuple):
    routine: Routine
    parameters: dict[str, Store | None]  # None for one that is known at compile time
    results: list[str | tuple[Type, Store]]  # a name is that of a parameter which is written in place


@dataclass
class Library:
    program: Program
    evaluator: Evaluator
    hints: Hints
    clock: int = 0
    written_at: dict[Storage, int] = field(default_factory=dict)
    steady: set[Storage] = field(default_factory=set)  # words that do not change while a variable names them
    definitions: dict[Store, Word] = field(default_factory=dict)  # of those that follow from others alone
    in_range: set[Region] = field(
        default_factory=set
    )  # steady regions that were checked where they were made
    constants: dict[bytes, Store] = field(default_factory=dict)
    contexts: dict[str, Context] = field(default_factory=dict)
    context_variables: dict[str, Variable] = field(default_factory=dict)
    origins: dict[Store, Origin] = field(default_factory=dict)
    unclaimed: set[Region | Cell] = field(default_factory=set)  # of those, what a call has just returned
    unmasked: dict[Store, Location] = field(default_factory=dict)  # and those that take secrets as results
    refusals: set[Require] = field(default_factory=set)  # those that the source states
    # By the identities of arguments in the source: those that a call may write in place, and where one did.
    last_uses: set[int] = field(default_factory=set)
    borrowed: dict[int, Region | Cell] = field(default_factory=dict)
    active: list[syntax.Function] = field(default_factory=list)  # being staged, the innermost last
    short_loops: dict[Storage, tuple[Hashable, int]] = field(
        default_factory=dict
    )  # by counter: site and turns
    routines: dict[Hashable, Subroutine] = field(default_factory=dict)
    pinned_by: dict[Variable, Hashable] = field(default_factory=dict)
    lenders: list[Variable] = field(default_factory=list)  # to the calls that are being inlined
    loops: dict[While, CountedLoop] = field(default_factory=dict)
    outlines: list[Outline] = field(default_factory=list)
    reveals: dict[Routine, list[Reveal]] = field(default_factory=dict)
    _steps: int = 0

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    def spend(self, at: Location) -> None:
        self._steps += 1
        if self._steps > limits.CONTROL_STEPS:
            raise SourceError(
                at, f"the code with run-time control is past the limit of {limits.CONTROL_STEPS:,} statements"
            )
