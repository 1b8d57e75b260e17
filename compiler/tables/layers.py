"""Brings together the look-ups of one table that do not depend on each other, so that they can share words.

A layer is a stretch of a scope in which no look-up feeds another: usually one round. Its loops and calls are
split in two, the part that makes the indices and the rest, and the look-ups go between them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from maskc.compiler.frontend.trace import CallScope, Item, LoopScope, Node, Result, nodes_of
from maskc.compiler.tables.slices import MOST_LANES
from maskc.compiler.tables.table import NAME, SecretTable
from maskc.core.algebra.operations import Kind

_DEEPEST_TURN = 4  # a loop of S-boxes that are built of smaller ones, but not a loop of whole ciphers

Row = list[Node]  # the look-ups at one index


@dataclass(eq=False)
class LookUpBatch(CallScope):
    """Its items are the look-ups of `rows`."""

    rows: list[Row]


def is_secret_look_up(node: Node) -> bool:
    return node.secret and node.operation is not None and node.operation.kind is Kind.LOOKUP


def rows_of(nodes: Iterable[Node]) -> list[Row]:
    rows = defaultdict(list)
    for node in nodes:
        if node.operation and is_secret_look_up(node):
            rows[node.operands, len(node.operation.table)].append(node)
    return list(rows.values())


def table_of(row: Row) -> SecretTable:
    return SecretTable(row[0].operands[0].type, tuple(node.operation for node in row if node.operation))


def only(items: Iterable[Item], keeps: Callable[[Node], bool]) -> list[Item]:
    """The same scopes, with just some of their nodes."""
    result: list[Item] = []
    for item in items:
        if isinstance(item, Node):
            result += [item] * keeps(item)
        elif isinstance(item, CallScope):
            if inner := only(item.items, keeps):
                result.append(CallScope(item.name, item.at, inner))
        elif any(iterations := [only(iteration, keeps) for iteration in item.iterations]):
            result.append(LoopScope(item.at, iterations))
    return result


def sources_of(values: Iterable[Node], items: Iterable[Item]) -> set[Node]:
    """`values`, and whatever `items` read to make them. An invocation is never parted from its results."""
    needed, nodes = set(values), list(nodes_of(items))
    for node in reversed(nodes):
        if node in needed:
            needed.update(node.operands)
    needed.update([node for node in nodes if isinstance(node, Result) and node.operands[0] in needed])
    return needed


def batched(items: list[Item], pays: Callable[[SecretTable, int], bool]) -> list[Item]:
    """With a `LookUpBatch` wherever it `pays` to do that many look-ups of a table at once."""
    result: list[Item] = []
    layer: list[Item] = []
    depths: dict[Node, int] = {}
    for item in items:
        own = _depths([item], {})
        in_layer = _depths([item], depths)
        is_whole = max(own.values(), default=0) <= 1 or _has_independent_turns(item, own)
        if not is_whole or any(in_layer[node] > own[node] for node in own if is_secret_look_up(node)):
            result += _split(layer, depths, pays)
            layer, depths, in_layer = [], {}, own
        if is_whole:
            depths |= in_layer
            (layer if depths else result).append(item)
        elif isinstance(item, CallScope):
            result.append(CallScope(item.name, item.at, batched(item.items, pays)))
        elif isinstance(item, LoopScope):
            result.append(LoopScope(item.at, [batched(iteration, pays) for iteration in item.iterations]))
    return result + _split(layer, depths, pays)


def _depths(items: list[Item], earlier: dict[Node, int]) -> dict[Node, int]:
    """The most look-ups on a path to each node, if there is any."""
    depths: dict[Node, int] = {}
    for node in nodes_of(items):
        before = max((depths.get(operand) or earlier.get(operand, 0) for operand in node.operands), default=0)
        if depth := before + is_secret_look_up(node):
            depths[node] = depth
    return depths


def _has_independent_turns(item: Item, depths: dict[Node, int]) -> bool:
    if not isinstance(item, LoopScope) or max(depths.values()) > _DEEPEST_TURN:
        return False
    alone = (pair for turn in item.iterations for pair in _depths(turn, {}).items())
    return all(depths[node] == depth for node, depth in alone if is_secret_look_up(node))


def _split(
    layer: list[Item], depths: dict[Node, int], pays: Callable[[SecretTable, int], bool]
) -> list[Item]:
    alike: dict[int, dict[SecretTable, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows_of(depths):
        alike[depths[row[0]]][table_of(row)].append(row)
    result: list[Item] = []
    for depth in sorted(alike):
        batches = [
            rows[start : start + MOST_LANES]
            for table, rows in alike[depth].items()
            for start in range(0, len(rows), MOST_LANES)
            if pays(table, min(MOST_LANES, len(rows) - start))
        ]
        if not batches:
            continue
        first = sources_of((row[0].operands[0] for rows in batches for row in rows), layer)
        result += only(layer, first.__contains__)
        for rows in batches:
            assert rows[0][0].at is not None
            result.append(LookUpBatch(NAME, rows[0][0].at, [node for row in rows for node in row], rows))
            first.update(*rows)
        layer = only(layer, lambda node, done=first: node not in done)  # type: ignore[misc]
    return result + layer
