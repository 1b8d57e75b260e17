"""Finds what REV can make: a word with its bytes reversed, however the program spells that."""

from collections.abc import Iterable

from maskc.backends.plan.steps import Node
from maskc.core.algebra.operations import Kind

_LINEAR = (Kind.XOR, Kind.AND, Kind.SHL, Kind.SHR, Kind.ROTL)
_LONGEST_WAY = 16
_PROBE = 0x1B2D4E87  # a first test, which spares most words the whole one


def byte_swaps(nodes: Iterable[Node]) -> dict[Node, Node]:
    """Each, with the word that it is made of. `nodes` come after their operands."""
    cones: dict[
        Node, tuple[Node, list[Node]]
    ] = {}  # the one word that a node is linear in, and the way from it
    swaps = {}
    for node in nodes:
        if not node.operation or node.operation.kind not in _LINEAR or node.type.bits != 32:
            continue
        varying = [cones.get(each, (each, [])) for each in node.operands if _constant(each) is None]
        is_linear = len(varying) == (2 if node.operation.kind is Kind.XOR else 1)
        if not is_linear or varying[0][0] is not varying[-1][0]:
            continue
        source, way = varying[0][0], list(dict.fromkeys([*varying[0][1], *varying[-1][1], node]))
        if all(_image(source, way, x) == _swapped(x) for x in (_PROBE, *(1 << bit for bit in range(32)))):
            swaps[node] = source
        elif len(way) < _LONGEST_WAY:
            cones[node] = source, way
    return swaps


def _constant(node: Node) -> int | None:
    return node.operation.amount if node.operation and node.operation.kind is Kind.CONSTANT else None


def _image(source: Node, way: list[Node], x: int) -> int:
    values = {source: x}
    for node in way:
        assert node.operation
        values[node] = node.operation.evaluate(
            *(values.get(each, _constant(each) or 0) for each in node.operands)
        )
    return values[way[-1]]


def _swapped(x: int) -> int:
    return int.from_bytes(x.to_bytes(4, "little"), "big")
