"""Finds registers that wait to be cleared at the same time, since UMULL clears two in one cycle.

All that a clear puts in the latches is public, so it may stand anywhere.
"""

from dataclasses import dataclass

_LEAST_TOGETHER = 3


@dataclass(frozen=True)
class Wait:
    """A register that must be cleared before line `due`, and that nothing reads from line `since` on."""

    register: str
    since: int
    due: int


def group_waits(waits: list[Wait], may_insert: list[bool]) -> dict[int, list[Wait]]:
    """Those that gain from being cleared together, by the line before which that is done.

    `waits` are in the order in which they are due, and each group forms as late as its first member allows.
    """
    latest: list[int] = []
    for line, allowed in enumerate(may_insert):
        latest.append(line if allowed or not latest else latest[-1])
    groups: dict[int, list[Wait]] = {}
    taken: set[Wait] = set()
    following: dict[str, list[Wait]] = {}  # of each register, the next one last
    for wait in reversed(waits):
        following.setdefault(wait.register, []).append(wait)
    for wait in waits:
        line = latest[wait.due]
        if wait not in taken and wait.since <= line and line not in groups:
            group = [rest[-1] for rest in following.values() if rest and rest[-1].since <= line]
            group = sorted((w for w in group if w not in taken), key=lambda w: w.due)
            if len(group) >= _LEAST_TOGETHER:
                groups[line] = group[: len(group) - 1 | 1]  # an odd number: one, and then pairs
                taken.update(groups[line])
        following[wait.register].pop()
    return groups
