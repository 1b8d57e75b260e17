"""Evaluates one body of the compiler's graph on the binary's own words, and lists what each wire is.

The graph is a hint. Each of its gadgets is shown to do its task and each random gets a word of its own, so
it is a masked program whatever the compiler did. `bodies.py` ties its arguments and results to the binary.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from maskc.core.algebra.operations import Kind
from maskc.core.builder import outputs_of, replay
from maskc.core.gadget import Gadget
from maskc.core.graph import GadgetGraph, GraphArray, Public, Slice, Use, Value
from maskc.core.netlist import Role, Wire
from maskc.core.task import TaskKind
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.by_gadgets.linear_gadget import LinearGadget
from maskc.verify.binary.by_gadgets.meanings import Meanings
from maskc.verify.binary.by_gadgets.normal_form import NormalWord
from maskc.verify.binary.by_gadgets.supply import Supply
from maskc.verify.binary.by_gadgets.tasks import CheckedGadgets
from maskc.verify.binary.run.arguments import ArgumentKind
from maskc.verify.binary.run.symbolic_memory import BufferRow
from maskc.verify.binary.run.terms import Variable

_LONGEST_SUM = 256  # in atoms; a longer sum of shares is abbreviated, or time would grow with its square


@dataclass(eq=False)
class KnownWire:
    """All that is known of a word which is a wire. One word may be several wires."""

    age: float  # it depends on no random of a step after the one at this position
    domains: int = 0  # the share indices in whose domains it is
    share: tuple[Use, int] | None = None
    inside: dict[Use, list[int]] = field(default_factory=dict)  # its positions in products and refreshes
    permuted: list["KnownWire"] = field(default_factory=list)  # wires with the same bits in another order
    is_open: bool = False  # it can be simulated from a public result
    # Of a random alone. One that is lent to a routine, or that a routine has left, is for no use here.
    drawn_for: tuple[Use, int] | None = None
    is_lent: bool = False
    cell: int = 0
    gadgets: tuple[LinearGadget, ...] = ()


class Wiring:
    def __init__(
        self, graph: GadgetGraph, supply: Supply, checked: CheckedGadgets, meanings: Meanings
    ) -> None:
        self._supply, self._checked, self._meanings = supply, checked, meanings
        self.places: dict[NormalWord, KnownWire] = {}
        self.gadgets: dict[Use, LinearGadget] = {}  # of the products and refreshes
        self.positions = {step: position for position, step in enumerate(graph.steps)}
        self.randoms: dict[int, NormalWord] = {}  # the wire that each random word gives
        self.values: dict[Value, list[NormalWord]] = {}
        self.arrays: dict[GraphArray, tuple[Sequence[BufferRow], int]] = {}  # by share, and their age
        self._ages: dict[Value, int] = {}
        self._results = {result.operands[0] for result in graph.scalar_results if is_decoded(result)}

    def give(self, node: Value, words: list[NormalWord], age: int) -> None:
        """Defines an argument, or a result of a scope."""
        is_computed = node.gadget if isinstance(node, Use) else node.operation
        if node in self.values or is_computed or node.operands or node.element:
            raise Doubt("the graph defines a value twice")
        self.define(node, words, age)

    def define(self, node: Value, words: list[NormalWord], age: int) -> None:
        if any(word.ones & ~node.type.mask for word in words):
            raise Doubt("a value of the graph may have more bits than its type")
        self.values[node], self._ages[node] = words, age
        if isinstance(node, Public):
            if node.constant is not None and words[0] is not self._meanings.constant(node.constant):
                raise Doubt("the graph has a wrong constant")
        elif node.task_kind is not TaskKind.DECODE:
            for index, word in enumerate(words):
                place = self._place(word, age)
                place.domains |= 1 << index
                place.share = place.share or (node, index)

    def open(self, word: NormalWord) -> None:
        self._place(word, -1).is_open = True

    def lend(self, number: int, role: KnownWire, mask: int, age: int) -> None:
        """Notes what a word of the source is to the routine that gets it."""
        word = self.randoms[number] = self._meanings.masked(self._meanings.random_word(number), mask)
        place = self._place(word, age)
        place.domains, place.cell, place.gadgets, place.is_lent = role.domains, role.cell, role.gadgets, True

    def element(self, array: GraphArray, index: int) -> list[NormalWord]:
        meanings = self._meanings
        if not 0 <= index < array.length or (array.constants is None) != (array in self.arrays):
            raise Doubt(f"the graph reads an element that `{array.name}` does not have")
        if array.constants is not None:
            return [meanings.constant(array.constants[index])]
        rows, _ = self.arrays[array]
        return [meanings.masked(meanings.of(row.read(row.offsets[index])), array.type.mask) for row in rows]

    def unread_element(self, variable: Variable) -> KnownWire | None:
        """A share in an array, which only loops read. It is in its domain, as any share is."""
        for array, (rows, age) in self.arrays.items():
            if (
                array.is_secret
                and variable.kind is ArgumentKind.SECRET
                and variable.argument == rows[0].argument
            ):
                return KnownWire(age, 1 << variable.share)
        return None

    def value(self, node: Value) -> list[NormalWord]:
        pending = [node]
        while pending:
            top = pending[-1]
            if top in self.values:
                pending.pop()
            elif top.element:
                self._read(top, top.element)
            elif isinstance(top, Use):
                raise Doubt(f"the graph reads `{top.name}` before it is made")
            elif missing := [operand for operand in top.operands if operand not in self.values]:
                pending += missing
            else:
                self.define(top, [self._public(top)], max((self._ages[o] for o in top.operands), default=-1))
        return self.values[node]

    def _read(self, node: Value, where: Slice) -> None:
        array, is_computed = where.array, node.gadget if isinstance(node, Use) else node.operation
        if (
            (node.type, isinstance(node, Use), len(where.indices)) != (array.type, array.is_secret, 1)
            or is_computed
            or node.operands
            or (array.is_secret and array.constants is not None)
        ):
            raise Doubt(f"the graph reads `{array.name}` as something that it is not")
        self.define(
            node, self.element(array, where.indices[0]), self.arrays[array][1] if array in self.arrays else -1
        )

    def _place(self, word: NormalWord, age: int) -> KnownWire:
        place = self.places.setdefault(word, KnownWire(age))
        place.age = min(place.age, age)
        return place

    def _public(self, node: Public) -> NormalWord:
        operands = [self.values[operand][0] for operand in node.operands]
        if is_decoded(node):
            return operands[0]
        if node.operation is None or any(isinstance(operand, Use) for operand in node.operands):
            raise Doubt("the graph calls a value public that is neither an input nor made of public ones")
        return self._meanings.apply(node.operation, operands)

    def run(self, use: Use, gadget: Gadget) -> None:
        linear = self._checked.linear(gadget)
        operands = [self.value(operand) for operand in use.operands]
        wires = gadget.netlist.wires
        given = [(len(words), operand.type) for words, operand in zip(operands, use.operands, strict=True)]
        taken = [(len(port.wires), wires[port.wires[0]].type) for port in gadget.netlist.inputs]
        made = {gadget.task.operation.type, *(wires[w].type for w in gadget.netlist.outputs[0].wires)}
        publics = [isinstance(operand, Public) for operand in use.operands]
        if given != taken or made != {use.type} or publics != [port.public for port in gadget.netlist.inputs]:
            raise Doubt(f"the types around `{use.name}` do not fit it")
        if any(operand.task_kind is TaskKind.DECODE for operand in use.shared_operands):
            raise Doubt(f"`{use.name}` takes as secret what is handled unmasked")

        words = self._wires(gadget, [word for words in operands for word in words])
        inherited = max((self._ages[operand] for operand in use.operands), default=-1)
        age = self.positions[use] if gadget.netlist.random_count else inherited
        if linear:
            self._place_inside(use, gadget, linear, words)
        elif use.task_kind is TaskKind.DECODE:
            if use not in self._results:
                raise Doubt("the graph unmasks a value that is no public result")
            if any(operand.gadget is None for operand in use.shared_operands):
                raise Doubt("the graph unmasks a value that no gadget of the same routine has made")
            for word in words:
                self._place(word, age).is_open = True
        elif gadget.task.operation.kind is Kind.XOR and len(use.shared_operands) == 2:
            self._abbreviate(gadget, words, _LONGEST_SUM)
        self.define(use, outputs_of(gadget.netlist, words), age)
        is_permutation = use.task_kind is TaskKind.AFFINE and gadget.task.operation.kind in (
            Kind.ROTL,
            Kind.BITREV,
        )
        if is_permutation and [operand.type for operand in use.shared_operands] == [use.type]:
            for before, after in zip(operands[0], self.values[use], strict=True):
                self.places[before].permuted.append(self.places[after])

    def _wires(self, gadget: Gadget, inputs: list[NormalWord]) -> list[NormalWord]:
        meanings = self._meanings

        def make(position: int, wire: Wire, operands: list[NormalWord]) -> NormalWord:
            if wire.role is Role.COMPUTED and wire.operation:
                return meanings.apply(wire.operation, operands)
            number = self._supply.take(gadget, position)
            self.randoms[number] = meanings.masked(meanings.random_word(number), wire.type.mask)
            return self.randoms[number]

        return replay(gadget.netlist, inputs, make)

    def _abbreviate(self, gadget: Gadget, words: list[NormalWord], longest: int) -> None:
        for position in gadget.netlist.outputs[0].wires:
            if len(words[position].maps) > longest and words[position] not in self.places:
                # Where products vanish, as with equal operands, earlier wires are this same word.
                old, new = words[position], self._meanings.abbreviate(words[position])
                words[:] = [new if word is old else word for word in words]

    def _place_inside(self, use: Use, gadget: Gadget, linear: LinearGadget, words: list[NormalWord]) -> None:
        self.gadgets[use] = linear
        self._abbreviate(gadget, words, 1)
        ages = [
            self._ages[operand]
            for operand, port in zip(use.operands, gadget.netlist.inputs, strict=True)
            for _ in port.wires
        ]
        ages = replay(
            gadget.netlist,
            ages,
            lambda _, wire, below: (
                self.positions[use] if wire.role is Role.RANDOM else max(below, default=-1)
            ),
        )
        for position, word in enumerate(words):
            place = self._place(word, ages[position])
            place.domains |= linear.domains[position]
            place.inside.setdefault(use, []).append(position)
            if gadget.netlist.wires[position].role is Role.RANDOM:
                place.drawn_for = use, position
                place.cell, place.gadgets = linear.cells[linear.vectors[position] or 0], (linear,)


def is_decoded(node: Value | Slice) -> bool:
    if not isinstance(node, Public) or node.operation or len(node.operands) != 1:
        return False
    return isinstance(node.operands[0], Use) and node.operands[0].task_kind is TaskKind.DECODE
