"""Has a value made where it would be copied to."""

from collections import Counter
from typing import TypeGuard

from maskc.compiler.control import words
from maskc.compiler.control.accesses import (
    CONTEXT_HOMES,
    Storage,
    parts,
    read,
    rewrite,
    substitute,
    touched,
    written,
)
from maskc.compiler.control.paths import follow, lists_of
from maskc.core.control import (
    Call,
    Cell,
    Forget,
    Helper,
    Home,
    Load,
    Move,
    Operand,
    Region,
    Routine,
    Run,
    Set,
    Step,
    within,
)
from maskc.core.interface import Purpose

_REACH = 64  # steps that are searched before a copy for all that is done with its source


def merge_copies(routine: Routine) -> None:
    uses = Counter(each for step in within(routine.body) for each in touched(step))
    for steps in lists_of(routine.body):
        for step in list(steps):
            _merge(steps, step, uses)


def _copied(step: Step) -> tuple[Operand, Storage] | None:
    """Where it copies all of something in the frame to."""
    match step:
        case Call(Helper(Purpose.COPY, _, None), (to,), (Cell() as cell,)):
            return (to, cell) if cell.home is Home.FRAME else None
        case Move(to, source) | Set(to, Load(source)):
            is_whole = source == words.whole(source.store) and to.count == source.count
            # A public member of the key's part must not be left half written by an error.
            may_take = to.store.home in (Home.FRAME, Home.MESSAGE) and not words.can_fail(to)
            if is_whole and may_take and source.store.home is Home.FRAME:
                return to, source.store
    return None


def _merge(steps: list[Step], copy: Step, uses: Counter[Storage]) -> None:
    """Has a value made where it is copied to, if that place is not needed meanwhile."""
    if not (found := _copied(copy)) or words.home_of(found[0]) is found[1]:
        return
    (to, source), end = found, steps.index(copy)
    first, missing = end, uses[source] - touched(copy).count(source)
    while missing and first > max(0, end - _REACH):
        first -= 1
        missing -= sum(touched(step).count(source) for step in within([steps[first]]))
    span, target = steps[first:end], words.home_of(to)
    if missing or not _leaves_room(span, source, target):
        return
    if isinstance(to, Region) and isinstance(source, Cell):  # rows, which only a kernel's result may go to
        users = [step for step in within(span) if source in touched(step)]
        if words.can_fail(to) or not all(
            isinstance(step, Call) and source not in read(step) for step in users
        ):
            return
        for step in users:
            assert isinstance(step, Call)
            step.outputs = tuple(to if each is source else each for each in step.outputs)
    elif isinstance(to, Cell) or to == words.whole(to.store):
        substitute(span, {source: target})
    elif not _move_into(span, source, to):
        return
    uses[target] += uses.pop(source) - len(touched(copy))
    del steps[end]


def _move_into(span: list[Step], source: Storage, to: Region) -> bool:
    """A run-time index could then reach past `to`, so it must have none."""

    def is_of_source(thing: object) -> TypeGuard[Region]:
        return isinstance(thing, Region) and thing.store is source

    if any(is_of_source(each) and words.can_fail(each) for step in within(span) for each in parts(step)):
        return False
    rewrite(
        span,
        lambda each: (
            Region(to.store, words.add(to.start, each.start), each.count) if is_of_source(each) else each
        ),
    )
    return True


def _leaves_room(span: list[Step], source: Storage, target: Storage) -> bool:
    """Whether each path writes the source, and from then on has no use for the target."""
    is_needed = False

    def after(is_written: bool, step: Step) -> bool:
        nonlocal is_needed
        writes = source in written(step)
        may_use = target in touched(step) or (isinstance(step, Run | Forget) and target.home in CONTEXT_HOMES)
        # A kernel can go from one half of a cell to the other, but has plain bytes apart.
        goes_in_place = isinstance(source, Cell) == isinstance(target, Cell) and (
            isinstance(source, Cell) or isinstance(step, Set | Move)
        )
        is_needed |= may_use and (is_written or (writes and (not goes_in_place or target in written(step))))
        return is_written or writes

    at_end, on_leaving = follow(span, False, after)
    return not is_needed and at_end == {True} and True not in on_leaving
