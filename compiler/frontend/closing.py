"""Makes a `LoopBody` of a turn whose assumptions hold, and finds what the loop leaves in its variables."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import chain

from maskc.compiler.frontend.carries import initial_values
from maskc.compiler.frontend.memory import Flow, TurnMemory
from maskc.compiler.frontend.streams import table_of
from maskc.compiler.frontend.trace import Item, LoopBody, Node, free_values, nodes_of
from maskc.compiler.frontend.values import Element
from maskc.compiler.frontend.varying import Constants, Integer, Turns, Unlike, Varying
from maskc.core.algebra.operations import Kind, Operation


@dataclass(frozen=True)
class _Carry:
    argument: Node
    initial: Node
    next: Node


class Closing:
    def __init__(self, turns: Turns, items: list[Item]) -> None:
        self._turns, self._items = turns, items
        self._carries: list[_Carry] = []
        self._streams = {argument: values for values, argument in turns.streams.items()}
        self._made = set(nodes_of(items))  # and the carries' arguments
        self._collected: dict[Node, int] = {}
        self._last: dict[Node, int] = {}  # the number of a carry whose next value this is

    @property
    def carried(self) -> list[Node]:
        return [carry.argument for carry in self._carries]

    def carry(self, memory: TurnMemory, flows: dict[Integer, Flow]) -> None:
        """A read from further back than the last turn takes a chain of carries, which reads share."""
        chains: dict[tuple[int, tuple[Element, ...]], Node] = {}
        for position, flow in sorted(flows.items(), key=lambda pair: pair[1].distance):
            entry, value = memory.entries[position], memory.written[flow.write]
            if position not in memory.assumed or not (isinstance(entry, Node) and isinstance(value, Node)):
                continue
            initial = initial_values(memory, position, flow)
            for start in reversed(range(flow.distance)):
                key, first = (flow.write, initial[start:]), initial[start]
                assert isinstance(first, Node)
                if not start or key not in chains:
                    chains[key] = _like(entry) if start else entry
                    self._add(_Carry(chains[key], first, value))
                value = chains[key]

    def _add(self, carry: _Carry) -> None:
        self._last.setdefault(carry.next, len(self._carries))
        self._carries.append(carry)
        self._made.add(carry.argument)

    def leave(
        self, memory: TurnMemory, last: dict[int, tuple[int, int]]
    ) -> Callable[[list[Node]], dict[int, Element]]:
        """From the loop's results to the elements that it changes. All carries must be known by now."""
        places: dict[int, dict[int, int]] = defaultdict(dict)  # by write and position, the turn
        for position, (write, turn) in last.items():
            places[write][position] = turn
        known: dict[int, Element] = {}
        carried: dict[int, int] = {}
        collected: dict[int, int] = {}
        for write, turns in places.items():
            value = memory.written[write]
            if not isinstance(value, Node) or value not in self._made:
                known.update((position, self._in_turn(value, turn)) for position, turn in turns.items())
            elif set(turns.values()) == {self._turns.count - 1}:
                if value not in self._last:
                    self._add(_Carry(_like(value), self._turns.recorder.constant(value.type, 0), value))
                carried.update(dict.fromkeys(turns, self._last[value]))
            else:
                start = self._collected.setdefault(value, len(self._collected)) * self._turns.count
                collected.update((position, start + turn) for position, turn in turns.items())

        def elements(results: list[Node]) -> dict[int, Element]:
            numbers = carried | {position: len(self._carries) + i for position, i in collected.items()}
            return known | {position: results[number] for position, number in numbers.items()}

        return elements

    def _in_turn(self, value: Element, turn: int) -> Element:
        """A value that the body does not compute."""
        if isinstance(value, Varying) and value.turns is self._turns:
            return value.in_turn(turn)
        if isinstance(value, Constants) and value.values.turns is self._turns:
            return self._turns.recorder.constant(value.type, value.values.in_turn(turn))
        return self._streams[value][turn] if isinstance(value, Node) and value in self._streams else value

    def finish(self, name: str) -> tuple[LoopBody, list[Node]]:
        """The body, and the operands of its invocation."""
        own = {*self._made, *self._streams, *self._turns.constants.values()}
        if not all(map(own.isdisjoint, self._streams.values())):
            raise Unlike(self._turns)  # an array that was made in the turn is read at a varying index
        invariants: list[Node] = []
        streams: dict[Node, Sequence[Node]] = {}
        for node in free_values(self._items, [*(carry.next for carry in self._carries), *self._collected]):
            if node not in own:
                invariants.append(node)
            elif isinstance(node, Constants) and node.values.slope:
                self._count(node)
            elif node not in self._made:
                streams[node] = table_of(node) if isinstance(node, Constants) else self._streams[node]
        inputs = [*self.carried, *invariants, *streams]
        outputs = [*(carry.next for carry in self._carries), *self._collected]
        turns, carries = self._turns, len(self._carries)
        body = LoopBody(inputs, self._items, outputs, name, turns.at, turns.count, carries, len(streams))
        return body, [*(carry.initial for carry in self._carries), *invariants, *chain(*streams.values())]

    def _count(self, counter: Constants) -> None:
        recorder, type = self._turns.recorder, counter.type
        step = recorder.constant(type, counter.values.slope & type.mask)
        with recorder.into(self._items):
            next = recorder.apply(Operation(Kind.ADD, type), (counter, step), self._turns.at)
        self._add(_Carry(counter, recorder.constant(type, counter.values.first[0]), next))


def structure_of(body: LoopBody) -> Hashable:
    """Equal for bodies that differ only in which nodes they are made of."""
    nodes = [*body.inputs, *nodes_of(body.items)]
    numbers = {node: number for number, node in enumerate(nodes)}
    inputs = tuple((node.type, node.secret, node.possible) for node in body.inputs)
    steps = tuple(
        (node.action, node.at, *(numbers.get(operand, operand) for operand in node.operands))
        for node in nodes[len(inputs) :]
    )
    outputs = tuple(numbers.get(output, output) for output in body.outputs)
    return body.at, body.trips, body.carries, body.streams, inputs, steps, outputs


def _like(node: Node) -> Node:
    return Node(node.type, node.secret, node.possible)
