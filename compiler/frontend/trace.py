"""The trace: a program's full unrolling, as scalar operations grouped by the loops and calls they ran in.

A program means its trace. The interpreter evaluates it, and the compiler folds it back into loops.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Scalar
from maskc.core.support.errors import Location


@dataclass(eq=False, slots=True)
class Node:
    """One scalar. With no operation it is an input. Constants belong to no scope."""

    type: Scalar
    secret: bool
    possible: int  # the bits that can be 1
    operation: Operation | None = None
    operands: tuple[Node, ...] = field(default=(), repr=False)
    at: Location | None = None
    constant: int | None = None


@dataclass(eq=False)
class CallScope:
    name: str
    at: Location
    items: list[Item]


@dataclass(eq=False)
class LoopScope:
    at: Location
    iterations: list[list[Item]]


Item = Node | CallScope | LoopScope


@dataclass
class Trace:
    inputs: list[Node]  # the elements of all parameters, in order
    items: list[Item]
    outputs: list[Node]


def nodes_of(items: Iterable[Item]) -> Iterator[Node]:
    for item in items:
        if isinstance(item, Node):
            yield item
        elif isinstance(item, CallScope):
            yield from nodes_of(item.items)
        else:
            for iteration in item.iterations:
                yield from nodes_of(iteration)


class Recorder:
    """Makes nodes, and appends them to the open scope. What is constant is computed at once."""

    def __init__(self) -> None:
        self.items: list[Item] = []
        self._constants: dict[tuple[Scalar, int], Node] = {}

    def constant(self, type: Scalar, value: int) -> Node:
        """Equal constants are one node, so that nodes can be compared by identity."""
        if (type, value) not in self._constants:
            operation = Operation(Kind.CONSTANT, type, value)
            self._constants[type, value] = Node(type, False, value, operation, constant=value)
        return self._constants[type, value]

    def apply(self, operation: Operation, operands: tuple[Node, ...], at: Location | None) -> Node:
        known, secret = [], False
        for operand in operands:
            secret |= operand.secret
            if operand.constant is not None:
                known.append(operand.constant)
        if len(known) == len(operands):
            return self.constant(operation.type, operation.evaluate(*known))
        node = Node(operation.type, secret, _possible_bits(operation, operands), operation, operands, at)
        self.items.append(node)
        return node


def _possible_bits(operation: Operation, operands: tuple[Node, ...]) -> int:
    masks = [operand.possible for operand in operands]
    match operation.kind:
        case Kind.XOR | Kind.OR:
            return masks[0] | masks[1]
        case Kind.AND | Kind.SHL | Kind.SHR | Kind.ROTL | Kind.BITREV | Kind.CONVERT:
            return operation.evaluate(*masks)
        case Kind.LINEAR | Kind.LOOKUP:
            return (1 << max(operation.table).bit_length()) - 1
        case _:
            return operation.type.mask
