"""Chooses the functions to expand at their calls, where look-ups can share words and dead code can go.

An expanded call may still become a function, with all that unroll alike: this bounds work, not code.
"""

from collections import Counter

from maskc.compiler.frontend.trace import Invocation, KeptBody, LoopBody, Trace, nodes_of, routines_of

_MOST_OF_ONE = 40_000  # operations in all the copies of one function
_MOST_OF_ALL = 100_000
_CALL = 4  # a call takes as long to expand as this many operations


def copies_of(trace: Trace) -> tuple[Counter[Trace], set[KeptBody]]:
    """How many times the items of the trace and of each routine will stand, and the functions to expand."""
    routines = routines_of(trace)
    sites: dict[Trace, list[KeptBody]] = {}
    own: dict[Trace, int] = {}
    sizes: dict[Trace, int] = {}  # with all that it invokes expanded
    for caller in (*routines, trace):
        nodes = list(nodes_of(caller.items))
        sites[caller] = [node.routine for node in nodes if isinstance(node, Invocation)]
        own[caller] = sum(node.operation is not None for node in nodes) + _CALL * len(sites[caller])
        sizes[caller] = own[caller] + sum(sizes[callee] for callee in sites[caller])
    copies, expanded, left = Counter([trace]), set(), _MOST_OF_ALL
    for caller in (trace, *reversed(routines)):
        count = copies[caller]
        fits = count == 1 or count * sizes[caller] <= min(left, _MOST_OF_ONE)
        if fits and isinstance(caller, KeptBody) and not isinstance(caller, LoopBody):
            expanded.add(caller)
            left -= (count - 1) * own[caller]
        else:
            copies[caller] = 1
        for callee in sites[caller]:
            copies[callee] += copies[caller]
    return copies, expanded
