"""Finishes an export's routine, and finds what its wrapper must know."""

from dataclasses import replace

from maskc.compiler.control import words
from maskc.compiler.control.accesses import read, substitute, touched, written
from maskc.compiler.control.hints import Hint, Restart
from maskc.compiler.control.library import Library
from maskc.compiler.control.openings import Opening
from maskc.compiler.control.paths import follow, lists_of
from maskc.compiler.control.unmasking import check_unmasked
from maskc.core.control import (
    Call,
    Cell,
    Entry,
    Forget,
    Helper,
    Home,
    Move,
    Region,
    Require,
    Routine,
    Run,
    Set,
    Status,
    Step,
    Store,
    reached,
    within,
)
from maskc.core.interface import Purpose
from maskc.core.support.errors import SourceError


def is_copy(call: Call) -> bool:
    return isinstance(call.kernel, Helper) and call.kernel.purpose is Purpose.COPY


def place_arrays(opening: Opening, library: Library) -> None:
    """Puts each array of run-time length in the buffer of the result that it is."""
    body = opening.routine.body
    for store in dict.fromkeys(each for step in within(body) for each in touched(step)):
        if not isinstance(store, Store) or store not in library.origins:
            continue
        variable = library.origins[store].variable
        result = opening.placed.get(store)
        if result is None or not _has_it_alone(opening, store, result):
            raise SourceError(
                variable.at,
                f"`{variable.name}` has a run-time length and is written, so it needs the caller's buffer: "
                "return all of it, and no other array in its place while it is in use",
            )
        if store in library.unmasked:
            check_unmasked(opening, store, library)
    wholes = {
        Region(store, 0, library.origins[store].extent): words.whole(result)
        for store, result in opening.placed.items()
        if words.expanded(library.origins[store].extent, library.definitions) == opening.counts[result]
    }
    for step in within(body):  # the whole of a result needs no check
        if isinstance(step, Run):
            step.outputs = tuple(wholes.get(each, each) for each in step.outputs)
            step.inputs = tuple(
                wholes.get(each, each) if isinstance(each, Region) else each for each in step.inputs
            )
    substitute(body, opening.placed)


def _has_it_alone(opening: Opening, store: Store, result: Store) -> bool:
    """Whether it is neither used nor returned once something else has gone into that buffer."""
    others = {result, *(each for each, to in opening.placed.items() if to is result)} - {store}
    is_shared = False

    def after(state: str, step: Step) -> str:
        nonlocal is_shared
        if store in touched(step) or store in opening.returns.get(step, ()):
            is_shared |= state == "overwritten" or (
                isinstance(step, Call | Run) and not others.isdisjoint(touched(step))
            )
            state = "in use"
        return "overwritten" if state == "in use" and not others.isdisjoint(written(step)) else state

    follow(opening.routine.body, "unused", after)
    return not is_shared


def check_readers(opening: Opening) -> None:
    """A parameter cannot be refreshed where it is, so one with a second reader is copied first."""
    calls = [step for step in within(opening.routine.body) if isinstance(step, Call) and not is_copy(step)]
    readers = {(words.home_of(each), call.kernel, n) for call in calls for n, each in enumerate(call.inputs)}
    shared = [key for store, key in opening.secrets.items() if sum(each[0] is store for each in readers) > 1]
    if shared:
        raise Restart(Hint.COPY, *shared)


def make_entry(opening: Opening) -> Entry:
    routine, steps = opening.routine, _all_steps(opening.routine)
    sets_key = any(
        (isinstance(step, Forget) and step.part is Home.KEY)
        or any(isinstance(each, Cell) and each.home is Home.KEY for each in written(step))
        for step in steps
    )
    entry = Entry(routine, opening.counts, [], [], sets_key)
    for output in routine.outputs:
        for input in routine.inputs:
            if not output.row and not input.row and input.home is Home.INPUT:
                _note_overlap(entry, output, input)
    _note_beginning(entry)
    return entry


def _all_steps(routine: Routine) -> list[Step]:
    return [step for each in reached(routine) for step in within(each.body)]


def _note_overlap(entry: Entry, output: Store, input: Store) -> None:
    is_copied = is_read_late = False

    def after(is_written: bool, step: Step) -> bool:
        nonlocal is_copied, is_read_late
        writes, reads = output in written(step), input in read(step)
        is_read_late |= reads and (is_written or (writes and isinstance(step, Run)))
        if isinstance(step, Move) and writes and step.source == replace(step.to, store=input):
            is_copied = True  # which changes nothing if they are one buffer
            return is_written
        return is_written or writes

    follow(entry.routine.body, False, after)
    if is_read_late or is_copied:
        (entry.apart if is_read_late else entry.in_place).append((output, input))


def _note_beginning(entry: Entry) -> None:
    """A call that is refused for a length writes nothing, or if it has begun to, leaves only zeros."""
    routine, is_late = entry.routine, False

    def after(has_begun: bool, step: Step) -> bool:
        nonlocal is_late
        has_begun |= any(each in routine.outputs for each in written(step))
        inner = _all_steps(step.routine) if isinstance(step, Run) else [step]
        is_late |= has_begun and any(isinstance(e, Require) and e.status is Status.LENGTH for e in inner)
        return has_begun

    follow(routine.body, False, after)
    if not is_late:
        return
    mark = entry.has_begun = Store("has_begun", Home.OUTPUT, 1)

    for steps in lists_of(routine.body):
        writes = [n for n, step in enumerate(steps) if any(each in routine.outputs for each in written(step))]
        if writes:
            steps.insert(writes[0], Set(words.whole(mark), 1))
    routine.outputs.append(mark)
