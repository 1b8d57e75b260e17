"""Finds the work that later stages would put side by side in a word, which a kept loop must not part."""

from collections import Counter
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from maskc.compiler.frontend.trace import Invocation, Item, LoopBody, Node, Routine, nodes_of
from maskc.compiler.tables.slices import MOST_LANES
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U32, Word

# Up to this many iterations, a loop of narrow products lists its values, and `PackWords` packs its turns.
# A longer one takes a word's worth of iterations in each turn instead, and may then use arrays.
MOST_LISTED_TURNS = 1024

_OF_ROUTINES: WeakKeyDictionary[Routine, Counter[Operation]] = WeakKeyDictionary()


def turns_for_look_ups(items: list[Item], carried: Iterable[Node]) -> int:
    """How many turns fill a word with look-ups of each table, if none waits for an earlier turn."""
    waiting = {node for node in carried if node.secret}
    counts: Counter[Operation] = Counter()
    for node in nodes_of(items):
        own = {each: count for each, count in _nonlinear(node).items() if each.kind is Kind.LOOKUP}
        if not waiting.isdisjoint(node.operands):
            if own:
                return 1
            waiting.add(node)
        counts.update(own)
    return max(1, MOST_LANES // min(counts.values(), default=MOST_LANES))


def products_in_a_word(nodes: Iterable[Node]) -> int:
    """Of the narrowest bitwise product of secrets among `nodes`."""
    types = {each.type for node in nodes for each in _nonlinear(node) if each.kind is not Kind.LOOKUP}
    widths = (type.bits for type in types if isinstance(type, Word) or type.bits == 1)
    return max(1, U32.bits // min(widths, default=U32.bits))


def _nonlinear(node: Node) -> dict[Operation, int]:
    """The operations that need more than each share alone, with how often the node runs them."""
    if isinstance(node, Invocation):
        routine = node.routine
        if routine not in _OF_ROUTINES:
            counts = _OF_ROUTINES[routine] = Counter()
            for inner in nodes_of(routine.items):
                counts.update(_nonlinear(inner))
        trips = routine.trips if isinstance(routine, LoopBody) else 1
        return {operation: trips * count for operation, count in _OF_ROUTINES[routine].items()}
    if node.operation and not node.operation.is_affine([operand.secret for operand in node.operands]):
        return {node.operation: 1}
    return {}
