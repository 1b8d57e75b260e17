"""Finishes the contexts: how their secrets are read, and what is known of whether they were ever set."""

from collections import defaultdict
from collections.abc import Sequence

from maskc.compiler.control import words
from maskc.compiler.control.accesses import touched, written
from maskc.compiler.control.paths import lists_of
from maskc.core.control import (
    Call,
    Cell,
    Context,
    Home,
    Load,
    Require,
    Routine,
    Set,
    Status,
    Step,
    Store,
    within,
)


def finish_context(context: Context, routines: Sequence[Routine]) -> None:
    """`routines` are those that use it."""
    steps = [step for routine in routines for step in within(routine.body)]
    used = {each for step in steps for each in touched(step)}
    context.members = [each for each in context.members if each in used]
    keys: dict[str, list[list[Cell]]] = defaultdict(list)  # that each call of a kernel reads
    for step in steps:
        if isinstance(step, Call) and isinstance(step.kernel, str):
            keys[step.kernel].append(_keys_read(step))
    for kernel, (first, *others) in keys.items():
        if always := [cell for cell in first if all(cell in each for each in others)]:
            context.linked[kernel] = always[0]

    # Where no link tells that a key has been set, a byte does.
    def unlinked(step: Step) -> list[Cell]:
        linked = (
            context.linked.get(step.kernel)
            if isinstance(step, Call) and isinstance(step.kernel, str)
            else None
        )
        return [cell for cell in _keys_read(step) if cell is not linked]

    marks = {cell: Store(f"{cell.name}.is_set", Home.KEY, 1) for step in steps for cell in unlinked(step)}
    context.members += marks.values()
    for body in [each for routine in routines for each in lists_of(routine.body)]:
        marked: list[Step] = []
        for step in body:
            marked += [Require(Load(words.whole(marks[cell])), Status.ORDER) for cell in unlinked(step)]
            marked.append(step)
            marked += [
                Set(words.whole(marks[c]), 1) for c in written(step) if isinstance(c, Cell) and c in marks
            ]
        body[:] = marked


def _keys_read(step: Step) -> list[Cell]:
    inputs = step.inputs if isinstance(step, Call) else ()
    return [each for each in inputs if isinstance(each, Cell) and each.home is Home.KEY]
