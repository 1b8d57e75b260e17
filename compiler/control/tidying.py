"""Takes out of a routine the blocks, the steps and the copies that it does not need."""

from collections import Counter

from maskc.compiler.control import words
from maskc.compiler.control.accesses import (
    Storage,
    parts,
    read,
    rewrite,
    sources,
    targets,
    touched,
    written,
)
from maskc.compiler.control.merging import merge_copies
from maskc.compiler.control.paths import inner_lists, lists_of
from maskc.core.control import (
    Block,
    Call,
    Home,
    If,
    Leave,
    Load,
    Move,
    Operand,
    Region,
    Require,
    Routine,
    Set,
    Status,
    Step,
    While,
    Word,
    Zero,
    within,
)

_REACH = 8  # steps that are searched for the use of a word or of a region


def tidy(routine: Routine) -> None:
    _drop_needless_leaves(routine.body, set())
    left = {step.block for step in within(routine.body) if isinstance(step, Leave)}
    for steps in lists_of(routine.body):
        while blocks := [n for n, step in enumerate(steps) if isinstance(step, Block) and step not in left]:
            for number in reversed(blocks):
                steps[number : number + 1] = inner_lists(steps[number])[0]
    while _drop_unread(routine):
        pass
    merge_copies(routine)
    uses = Counter(each for step in within(routine.body) for each in touched(step))
    for steps in lists_of(routine.body):
        for step in reversed(list(steps)):
            following = steps[steps.index(step) + 1 :][:_REACH]
            if _is_checked_later(step, following) or _forward(step, following, uses):
                steps.remove(step)
    used = {each for step in within(routine.body) for each in touched(step)}
    routine.frame = [each for each in routine.frame if each in used]


def _drop_needless_leaves(steps: list[Step], ending: set[Block]) -> None:
    """`ending` are the blocks that end where these steps do."""
    while steps and isinstance(last := steps[-1], Leave) and last.block in ending:
        steps.pop()
    for step in steps:
        own = ending if step is steps[-1] and not isinstance(step, While) else set()
        for inner in inner_lists(step):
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


def _is_checked_later(step: Step, following: list[Step]) -> bool:
    """Whether it checks a region that is used before a failure could matter."""
    if not isinstance(step, Require) or step.status is not Status.RANGE:
        return False
    needs = set(read(step))
    for later in following:
        regions = (each for each in _always_evaluated(later) if isinstance(each, Region))
        if any(words.is_in_range(region) == step.condition for region in regions):
            return True
        if not _is_quiet(later) or not needs.isdisjoint(written(later)):
            break
    return False


def _forward(step: Step, following: list[Step], uses: Counter[Storage]) -> bool:
    """Puts a word that is set and then read once in the place of that read."""
    if not isinstance(step, Set) or step.region.store.home is not Home.FRAME or uses[step.region.store] != 2:
        return False
    load, needs = Load(words.whole(step.region.store)), set(read(step))
    if (step.region, step.region.count) != (load.region, 4):
        return False
    for later in following:
        if load in _always_evaluated(later):
            rewrite([later], lambda each: step.value if each == load else each)
            return True
        if not _is_quiet(later) or not needs.isdisjoint(written(later)):
            break
    return False


def _always_evaluated(step: Step) -> list[Word | Operand]:
    """Once, and before it does anything."""
    return [] if isinstance(step, While) else list(parts(step, are_certain=True))


def _is_quiet(step: Step) -> bool:
    """Whether nobody can tell that it came before a failure with RANGE, and not after."""
    if isinstance(step, Require):
        return step.status is Status.RANGE
    return isinstance(step, Set | Move | Zero) and all(
        each.home in (Home.FRAME, Home.MESSAGE) for each in written(step)
    )
