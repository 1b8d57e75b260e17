"""Looks for a witness around the events that defeated the proof.

The graph only suggests sets of probes. Each is decided exactly, on the binary's own terms, by `Judge`.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice

from maskc.core.graph import Use
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.binary.by_events.judge import Judge
from maskc.verify.binary.by_gadgets.probes import Probes
from maskc.verify.binary.by_gadgets.wiring import KnownWire
from maskc.verify.binary.run.execution import VALUE, Event, Execution

_MOST_COMPLETIONS = 300
_MOST_NEARBY_SETS = 3000
_MOST_UNDECIDED = 20  # each of these is slow
_NEIGHBOURS = 24  # events on each side


def find_attack(
    execution: Execution, probes: Probes, suspects: Sequence[Event], order: int, run: Run
) -> tuple[str, list[Event]] | None:
    """The evidence, and at most `order` events."""
    on_main_path = set(map(id, execution.events))
    suspects = sorted((event for event in suspects if id(event) in on_main_path), key=lambda e: e.step)
    judge = Judge(execution, run)
    if judge.results_vary():
        return None
    # A gadget is blamed for the first probes that defeat it, and a plainer leak may be among its others.
    local = [
        event for events in probes.local.values() for event in events.values() if id(event) in on_main_path
    ]
    candidates = chain(
        islice(_completions(execution, probes, [*suspects, *local], order), _MOST_COMPLETIONS),
        islice(_nearby_sets(execution, suspects, order), _MOST_NEARBY_SETS),
    )
    undecided = 0
    for events in candidates:
        ruling = judge.decide([form for event in events for form in judge.view(event)])
        if ruling.verdict is Verdict.INSECURE:
            return ruling.evidence, sorted(events, key=lambda event: event.step)
        undecided += ruling.verdict is Verdict.UNPROVEN
        if undecided == _MOST_UNDECIDED:
            break
    return None


def _completions(
    execution: Execution, probes: Probes, suspects: Sequence[Event], order: int
) -> Iterator[list[Event]]:
    """An event that holds two shares of one sharing or more, with probes on enough of the others."""
    shown: dict[KnownWire, Event] = {}
    for event in execution.events:
        support = probes.support(event.terms[0]) if event.kind == VALUE else None
        if support and len(support) == 1:
            shown.setdefault(support[0], event)
    for suspect in suspects:
        held: dict[Use, set[int]] = {}
        for sharing, index in probes.shares_under(suspect):
            held.setdefault(sharing, set()).add(index)
        for sharing, indices in held.items():
            for word in range(sharing.type.words):
                others = [
                    share for n, share in enumerate(probes.shares_of(sharing, word)) if n not in indices
                ][: max(order + 1 - len(indices), 0)]
                if len(indices) > 1 and all(share in shown for share in others):
                    yield [suspect, *(shown[share] for share in others)]


def _nearby_sets(execution: Execution, suspects: Sequence[Event], order: int) -> Iterator[list[Event]]:
    """The smallest sets first, and suspects with each other before suspects with their neighbours."""
    first = list({event.terms: event for event in suspects}.values())[:_NEIGHBOURS]
    values = list({e.terms: e for e in reversed(execution.events) if e.kind == VALUE}.values())[::-1]
    values.sort(key=lambda event: event.step)
    for size in range(1, order + 1):
        yield from map(list, combinations(first, size))
        for suspect in first[: _NEIGHBOURS * (size > 1)]:
            middle = bisect_left(values, suspect.step, key=lambda event: event.step)
            nearby = values[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS]
            yield from ([suspect, *others] for others in combinations(nearby, size - 1))
