"""Secrets that are written to a public result of run-time length have to be unmasked as they are written.

A program says that only its results' final values are. So each element must be written once, in a call
that goes on to return them all.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

from maskc.compiler.control.accesses import targets, written
from maskc.compiler.control.library import Library
from maskc.compiler.control.openings import Opening
from maskc.compiler.control.paths import follow
from maskc.core.control import (
    Binary,
    Block,
    Count,
    Home,
    If,
    Operator,
    Region,
    Run,
    Step,
    Store,
    While,
    Word,
    reached,
    within,
)
from maskc.core.support.errors import SourceError

_SOLVER_STEPS = 5_000_000


class _Write(NamedTuple):
    region: Region
    step: Step
    around: tuple[tuple[While | If, bool], ...]  # with the branch that it is in


def check_unmasked(opening: Opening, store: Store, library: Library) -> None:
    body = opening.routine.body
    start, *writes = _writes(body, store, ())  # the first gives it its public start
    pairs = combinations_with_replacement(writes, 2)
    if _may_be_withheld(opening, store, start.step, library):
        cause = "the call may go on to fail, or to return something else"
    elif any(isinstance(each.step, Run) for each in writes) or any(
        _may_overlap(*pair, library) for pair in pairs
    ):
        cause = "it is not plain from `for` loops that each element is written only once"
    else:
        return
    name = library.origins[store].variable.name
    raise SourceError(
        library.unmasked[store],
        f"`{name}` is a public result of run-time length, so this secret would be unmasked as it is written, "
        f"but {cause}. If it may be known, say so with `reveal`",
    )


def _writes(
    steps: Sequence[Step], store: Store, around: tuple[tuple[While | If, bool], ...]
) -> Iterator[_Write]:
    for step in steps:
        for region in targets(step):
            if isinstance(region, Region) and region.store is store:
                yield _Write(region, step, around)
        if isinstance(step, If):
            yield from _writes(step.then, store, (*around, (step, True)))
            yield from _writes(step.otherwise, store, (*around, (step, False)))
        elif isinstance(step, While | Block):
            yield from _writes(
                step.body, store, (*around, (step, True)) if isinstance(step, While) else around
            )


def _may_be_withheld(opening: Opening, store: Store, start: Step, library: Library) -> bool:
    is_withheld = False

    def after(writes: int, step: Step) -> int:
        nonlocal is_withheld
        inner = (
            [s for each in reached(step.routine) for s in within(each.body)]
            if isinstance(step, Run)
            else [step]
        )
        refuses = any(each in library.refusals for each in inner)
        is_dropped = step is start or store not in opening.returns.get(step, [store])
        is_withheld |= writes > 1 and (refuses or is_dropped)
        return min(2, writes + (store in written(step)))

    follow(opening.routine.body, 0, after)
    return is_withheld


def _may_overlap(one: _Write, other: _Write, library: Library) -> bool:
    import z3

    solver, lasting = z3.Solver(), dict[Any, Any]()
    solver.set("rlimit", _SOLVER_STEPS)
    first, second = (_Turn(z3, solver, library, lasting, each) for each in (one, other))
    solver.add(z3.ULT(first.start, second.stop), z3.ULT(second.start, first.stop))
    solver.add(first.start != first.stop, second.start != second.stop)
    # One write, or two in opposite branches, can meet only in different turns of the loops around both.
    turns_differ, is_exclusive = [], one is other
    for (step, branch), (step_of_other, branch_of_other) in zip(one.around, other.around, strict=False):
        if step is not step_of_other or (
            (is_exclusive := is_exclusive or branch != branch_of_other) and one is not other
        ):
            break
        if isinstance(step, While):
            loop = library.loops.get(step)
            turns_differ.append(
                first.counters[loop.counter] != second.counters[loop.counter] if loop else True
            )
    if is_exclusive:
        solver.add(z3.Or(turns_differ))
    return bool(solver.check() != z3.unsat)


class _Turn:
    """One run of a write. Whatever word is not known to last is any word."""

    def __init__(
        self, z3: Any, solver: Any, library: Library, lasting: dict[Any, Any], write: _Write
    ) -> None:
        self._z3, self._solver, self._library, self._lasting = z3, solver, library, lasting
        self.counters: dict[Store, Any] = {}
        for step, _ in write.around:
            if isinstance(step, While) and (loop := library.loops.get(step)):
                index = self.counters[loop.counter] = self._any()
                solver.add(self._term(loop.start) <= index, index < self._term(loop.stop))
        start, count = self._term(write.region.start), self._term(write.region.count)
        self.start, self.stop = start, start + count
        solver.add(start >= 0, count >= 0, self.stop >= 0)

    def _any(self) -> Any:
        return self._z3.FreshConst(self._z3.BitVecSort(32))

    def _term(self, word: Word) -> Any:
        if isinstance(word, int):
            return self._z3.BitVecVal(word, 32)
        if isinstance(word, Binary) and word.operator in (Operator.AND_THEN, Operator.OR_ELSE):
            return self._any()  # its right side may not be evaluated, so it need not be in range
        if isinstance(word, Binary):
            return self._binary(word.operator, self._term(word.left), self._term(word.right))
        store = word.store if isinstance(word, Count) else word.region.store
        if isinstance(word, Count) or store.home is Home.VALUE:
            if word not in self._lasting:
                self._lasting[word] = self._any()
            return self._lasting[word]
        if store in self.counters:
            return self.counters[store]
        definition = self._library.definitions.get(store)
        return self._any() if definition is None else self._term(definition)

    def _binary(self, operator: Operator, a: Any, b: Any) -> Any:
        z3 = self._z3
        if operator in (Operator.INT_ADD, Operator.INT_SUBTRACT, Operator.INT_MULTIPLY):
            x, y = z3.SignExt(32, a), z3.SignExt(32, b)
            exact = (
                x + y
                if operator is Operator.INT_ADD
                else x - y
                if operator is Operator.INT_SUBTRACT
                else x * y
            )
            result = z3.Extract(31, 0, exact)
            self._solver.add(z3.SignExt(32, result) == exact)
            return result
        words = {
            Operator.SUBTRACT: lambda: a - b,
            Operator.MULTIPLY: lambda: a * b,
            Operator.AND: lambda: a & b,
            Operator.DIVIDE: lambda: z3.UDiv(a, b),
            Operator.SHIFT_RIGHT: lambda: z3.LShR(a, b),
            Operator.INT_SHIFT_RIGHT: lambda: a >> b,
        }
        return words[operator]() if operator in words else self._any()
