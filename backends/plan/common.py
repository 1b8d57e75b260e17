"""The routines that several kernels of one output have in common, and how their frames make room for them.

Such a routine is one object in all their plans, and is written once. Its code names fixed words of the frame,
so those lie at the bottom of each kernel's frame, at the same offsets. If f calls a and b, and g calls b:

    f:  | a's words | b's words | f's own ... |
    g:  |  unused   | b's words | g's own |
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from typing import Any, NamedTuple

from maskc.backends.plan.steps import Plan, Routine


class FrameLayout(NamedTuple):
    offsets: dict[Hashable, int]
    end: int


def common_routines(plans: Mapping[str, Plan]) -> dict[Routine, list[str]]:
    """With the kernels that call each. One comes after those that it calls, which are common too."""
    users = defaultdict(list)
    for symbol, plan in plans.items():
        for routine in plan.routines:
            users[routine].append(symbol)
    return {routine: symbols for routine, symbols in users.items() if len(symbols) > 1}


def families(plans: Mapping[str, Plan]) -> list[dict[str, Plan]]:
    """The plans, in groups that have no routine in common with one another."""
    family = {symbol: frozenset([symbol]) for symbol in plans}
    for symbols in common_routines(plans).values():
        joined = frozenset[str]().union(*(family[symbol] for symbol in symbols))
        family.update(dict.fromkeys(joined, joined))
    return [{s: plan for s, plan in plans.items() if s in each} for each in dict.fromkeys(family.values())]


def common_storage(plans: Mapping[str, Plan]) -> dict[Hashable, set[str]]:
    """What common routines keep in the frame, with the kernels that must agree on its place."""
    users: dict[Hashable, set[str]] = defaultdict(set)
    for routine, symbols in common_routines(plans).items():
        for part in routine.parts():
            users[part].update(symbols)
    return dict(users)


def lay_out(
    sizes: Mapping[str, Mapping[Any, int]],
    common: Mapping[Hashable, Collection[str]],
    starts: Mapping[str, int],
) -> dict[str, FrameLayout]:
    """From each kernel's start on: what is common, the small first, and then the rest in its order."""
    offsets: dict[str, dict[Hashable, int]] = {symbol: {} for symbol in sizes}
    ends = dict(starts)

    def place(key: Hashable, symbols: Collection[str]) -> None:
        offset = max(ends[symbol] for symbol in symbols)
        for symbol in symbols:
            offsets[symbol][key], ends[symbol] = offset, offset + sizes[symbol][key]

    agreed = {key: size for own in sizes.values() for key, size in own.items() if key in common}
    for key in sorted(agreed, key=agreed.__getitem__):
        place(key, common[key])
    for symbol, own in sizes.items():
        for key in own:
            if key not in offsets[symbol]:
                place(key, [symbol])
    return {symbol: FrameLayout(offsets[symbol], ends[symbol]) for symbol in sizes}
