"""From exports with run-time control to inner exports and a control program.

docs/reference/staging.md says how.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from maskc.compiler.control.contexts import finish_context
from maskc.compiler.control.entries import check_readers, make_entry, place_arrays
from maskc.compiler.control.hints import Hint, Hints, Restart
from maskc.compiler.control.library import Evaluator, Library
from maskc.compiler.control.openings import EntryStager, Opening
from maskc.compiler.control.outlines import Kernels
from maskc.compiler.control.tidying import tidy
from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.program import Program
from maskc.compiler.frontend.values import NeedsControl
from maskc.core.control import (
    Block,
    Call,
    Cell,
    ControlProgram,
    Leave,
    Require,
    Routine,
    Run,
    reached,
    within,
)


class Staged(NamedTuple):
    program: Program  # whose `exports` also has the inner ones
    kernels: list[str]  # what to mask: the fixed exports that were asked for, then the inner ones
    control: ControlProgram | None  # None if no export needs any


def needs_control(program: Program, function: str) -> bool:
    try:
        program.trace(function)
    except NeedsControl:
        return True
    return not program.signature(function).results


def stage(program: Program, functions: Sequence[str]) -> Staged:
    fixed = [name for name in functions if not needs_control(program, name)]
    if len(fixed) == len(functions):
        return Staged(program, fixed, None)
    evaluator, hints = Evaluator(program), Hints()
    while True:
        try:
            control, kernels = _attempt(
                Library(program, evaluator, hints), [f for f in functions if f not in fixed]
            )
            break
        except Restart as restart:
            assert not restart.hints <= hints, restart.hints
            hints |= restart.hints
    staged = program.copy()
    for name in control.kernels:
        staged.with_export(kernels.functions[name])
        kernels.check(staged, name)
    return Staged(staged, [*fixed, *control.kernels], control)


def _attempt(library: Library, exports: Sequence[str]) -> tuple[ControlProgram, Kernels]:
    program, openings = library.program, dict[str, Opening]()
    for name in exports:
        function = program.declarations[name]
        assert isinstance(function, syntax.Function)
        stager = EntryStager(library, Routine(name, function.at), name)
        openings[name] = stager.as_entry(function, program.signature(name))
    routines = list(dict.fromkeys(each for opening in openings.values() for each in reached(opening.routine)))
    _inline_what_saves_nothing(library, routines)

    kernels = Kernels(program)
    for outline in library.outlines:
        kernels.fill(outline)
    for opening in openings.values():
        place_arrays(opening, library)
    for routine in routines:
        tidy(routine)
    for opening in openings.values():
        check_readers(opening)
    calls = [step for routine in routines for step in within(routine.body) if isinstance(step, Call)]
    for cell in (each for call in calls for each in call.outputs if each in call.inputs):
        assert isinstance(cell, Cell)
        cell.halves = 2
    contexts = list(dict.fromkeys(routine.context for routine in routines if routine.context))
    for context in contexts:
        finish_context(context, [routine for routine in routines if routine.context is context])
    reveals = [
        reveal._replace(export=name)
        for name, opening in openings.items()
        for routine in reached(opening.routine)
        for reveal in library.reveals.get(routine, ())
    ]
    inner = list(dict.fromkeys(call.kernel for call in calls if isinstance(call.kernel, str)))
    entries = {name: make_entry(opening) for name, opening in openings.items()}
    return ControlProgram(entries, routines, inner, contexts, list(dict.fromkeys(reveals))), kernels


def _inline_what_saves_nothing(library: Library, routines: Sequence[Routine]) -> None:
    runs = Counter(step.routine for each in routines for step in within(each.body) if isinstance(step, Run))

    def is_tiny(routine: Routine) -> bool:
        steps = [step for step in within(routine.body) if not isinstance(step, Block | Leave)]
        return len(steps) <= 1 and not any(isinstance(step, Require) for step in steps)

    kept = {
        key: each.routine for key, each in library.routines.items() if (Hint.INLINE, key) not in library.hints
    }
    lone = [key for key, routine in kept.items() if runs[routine] == 1]
    # One that only runs another is no longer tiny once that is inlined.
    if found := lone or [key for key, routine in kept.items() if is_tiny(routine)]:
        raise Restart(Hint.INLINE, *found)
