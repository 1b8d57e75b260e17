"""Finds how long a kept loop's turn must be for its look-ups to share words, as they would unrolled."""

from collections import Counter
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from maskc.compiler.frontend.trace import Invocation, Item, KeptBody, LoopBody, Node, nodes_of
from maskc.compiler.tables.layers import is_secret_look_up
from maskc.compiler.tables.slices import MOST_LANES
from maskc.core.algebra.operations import Operation

_OF_ROUTINES: WeakKeyDictionary[KeptBody, Counter[Operation]] = WeakKeyDictionary()


def turns_for_look_ups(items: list[Item], carried: Iterable[Node]) -> int:
    """How many turns fill a word with look-ups of each table, if none waits for an earlier turn."""
    waiting = {node for node in carried if node.secret}
    counts: Counter[Operation] = Counter()
    for node in nodes_of(items):
        own = _look_ups(node)
        if not waiting.isdisjoint(node.operands):
            if own:
                return 1
            waiting.add(node)
        counts.update(own)
    return max(1, MOST_LANES // min(counts.values(), default=MOST_LANES))


def _look_ups(node: Node) -> dict[Operation, int]:
    """Those of an inner loop stay in it, and so do not count."""
    if isinstance(node, Invocation) and not isinstance(routine := node.routine, LoopBody):
        if routine not in _OF_ROUTINES:
            counts = _OF_ROUTINES[routine] = Counter()
            for inner in nodes_of(routine.items):
                counts.update(_look_ups(inner))
        return _OF_ROUTINES[routine]
    return {node.operation: 1} if node.operation and is_secret_look_up(node) else {}
