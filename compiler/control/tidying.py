"""Takes out of a routine the blocks, the steps and the copies that it does not need."""

from collections import Counter
from collections.abc import Iterator

from maskc.compiler.control import words
from maskc.compiler.control.accesses import (
    CONTEXT_HOMES,
    Storage,
    read,
    sources,
    substitute,
    targets,
    touched,
    written,
)
from maskc.compiler.control.paths import follow
from maskc.core.control import (
    Block,
    Call,
    Cell,
    Forget,
    Helper,
    Home,
    If,
    Leave,
    Load,
    Move,
    Operand,
    Region,
    Require,
    Routine,
    Run,
    Set,
    Step,
    While,
    Zero,
    within,
)
from maskc.core.interface import Purpose

_REACH = 64  # steps that are searched before a copy for all that is done with its source


def tidy(routine: Routine) -> None:
    _drop_needless_leaves(routine.body, set())
    left = {step.block for step in within(routine.body) if isinstance(step, Leave)}
    for steps in lists_of(routine.body):
        while blocks := [n for n, step in enumerate(steps) if isinstance(step, Block) and step not in left]:
            for number in reversed(blocks):
                steps[number : number + 1] = getattr(steps[number], "body")  # noqa: B009
    while _drop_unread(routine):
        pass
    uses = Counter(each for step in within(routine.body) for each in touched(step))
    for steps in lists_of(routine.body):
        for step in list(steps):
            _merge(steps, step, uses)
    used = {each for step in within(routine.body) for each in touched(step)}
    routine.frame = [each for each in routine.frame if each in used]


def lists_of(steps: list[Step]) -> Iterator[list[Step]]:
    """Each before those within it, so that it may be changed meanwhile."""
    yield steps
    for step in steps:
        for inner in _inner(step):
            yield from lists_of(inner)


def _inner(step: Step) -> list[list[Step]]:
    if isinstance(step, If):
        return [step.then, step.otherwise]
    return [step.body] if isinstance(step, While | Block) else []


def _drop_needless_leaves(steps: list[Step], ending: set[Block]) -> None:
    """`ending` are the blocks that end where these steps do."""
    while steps and isinstance(last := steps[-1], Leave) and last.block in ending:
        steps.pop()
    for step in steps:
        own = ending if step is steps[-1] and not isinstance(step, While) else set()
        for inner in _inner(step):
            _drop_needless_leaves(inner, own | {step} if isinstance(step, Block) else own)


def _drop_unread(routine: Routine) -> bool:
    needed, has_dropped = {each for step in within(routine.body) for each in read(step)}, False

    def is_needless(step: Step) -> bool:
        if isinstance(step, Require):
            return step.condition == 1
        if isinstance(step, If):
            return not step.then and not step.otherwise and not words.can_fail(step.condition)
        if not isinstance(step, Set | Move | Zero | Call) or any(
            map(words.can_fail, (*targets(step), *sources(step)))
        ):
            return False
        return all(each.home is Home.FRAME and each not in needed for each in written(step))

    for steps in lists_of(routine.body):
        kept = [step for step in steps if not is_needless(step)]
        has_dropped |= len(kept) < len(steps)
        steps[:] = kept
    return has_dropped


def _copied(step: Step) -> tuple[Operand, Storage] | None:
    """Where it copies all of something in the frame to."""
    match step:
        case Call(Helper(Purpose.COPY, _, None), (to,), (Cell() as cell,)):
            return (to, cell) if cell.home is Home.FRAME else None
        case Move(to, source) | Set(to, Load(source)):
            are_whole = (
                all(each == words.whole(each.store) for each in (to, source)) and to.count == source.count
            )
            if are_whole and source.store.home is Home.FRAME and to.store.home in (Home.FRAME, Home.MESSAGE):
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
    else:
        substitute(span, {source: target})
    uses[target] += uses.pop(source) - len(touched(copy))
    del steps[end]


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
