"""Evaluates one body of the compiler's graph on the binary's own words, and lists what each wire is.

The graph is a hint. Each of its gadgets is shown to do its task and each random gets a word of its own, so
it is a masked program whatever the compiler did. `bodies.py` ties its arguments and results to the binary.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.gf2 import set_bits
from maskc.core.algebra.operations import Kind
from maskc.core.builder import replay
from maskc.core.gadget import Gadget
from maskc.core.graph import GadgetGraph, GraphArray, Part, Public, Slice, Use, Value
from maskc.core.netlist import Role, Wire
from maskc.core.task import TaskKind
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.by_gadgets.meanings import Meanings
from maskc.verify.binary.by_gadgets.normal_form import NormalWord
from maskc.verify.binary.by_gadgets.supply import Supply
from maskc.verify.binary.by_gadgets.tasks import CheckedGadget, CheckedGadgets
from maskc.verify.binary.by_gadgets.wide import NormalValue, fits, masks_of, values_in
from maskc.verify.binary.run.arguments import ArgumentKind
from maskc.verify.binary.run.symbolic_memory import BufferRow
from maskc.verify.binary.run.terms import Variable

_LONGEST_SUM = 256  # in atoms; a longer sum of shares is abbreviated, or time would grow with its square


class Drawn(NamedTuple):
    """What a word of the source is for."""

    use: Use
    position: int
    occasion: tuple[Hashable, ...] = ()  # the calls and turns that lead to the use, if the word is lent


@dataclass(eq=False)
class KnownWire:
    """All that is known of a word which is a wire, or a part of one. One word may be several wires.

    A probe on a word of a wide wire is taken to show that whole wire.
    """

    age: float  # it depends on no random of a step after the one at this position
    domains: int = 0  # the share indices in whose domains it is
    shares: list[tuple[Use, int]] = field(default_factory=list)  # each as its sharing and its index
    inside: dict[Use, list[int]] = field(default_factory=dict)  # its positions in gadgets that are no maps
    columns: set[tuple[Use, int]] = field(default_factory=set)  # without domains: each map, and its index
    permuted: list["KnownWire"] = field(default_factory=list)  # wires with the same bits in another order
    is_open: bool = False  # it can be simulated from a public result
    is_result: bool = False  # it is one, and so depends on no mask
    drawn: Drawn | None = None  # of a random alone
    lot: int = 0  # of a random that other code has left, and that is for no use here

    @property
    def is_lent(self) -> bool:
        return bool(self.drawn and self.drawn.occasion)


class Wiring:
    def __init__(
        self, graph: GadgetGraph, supply: Supply, checked: CheckedGadgets, meanings: Meanings
    ) -> None:
        self._supply, self._checked, self._meanings = supply, checked, meanings
        self.places: dict[NormalWord, KnownWire] = {}
        self._sharing = graph.sharing
        self.gadgets: dict[Use, CheckedGadget] = {}  # but for maps and decodings
        self.positions = {step: position for position, step in enumerate(graph.steps)}
        self.randoms: dict[int, NormalWord] = {}  # the wire that each random word gives
        self.values: dict[Value, list[NormalWord]] = {}  # the words of one share after another
        self.arrays: dict[GraphArray, tuple[Sequence[BufferRow], int]] = {}  # by word, and their age
        self._ages: dict[Value, int] = {}
        self._ports: dict[Use, list[list[NormalWord]]] = {}  # of a use that gives no single sharing
        self._parts: dict[tuple[Use, int], Part] = {}
        self._codes: dict[Value, Encoding | None] = {}  # of what gadgets give
        self.spare_lanes: dict[Value, range] = {}  # that are known to hold 0
        self._results = {
            (result.operands[0], result.port)
            for result in graph.scalar_results
            if isinstance(result, Public) and is_decoded(result)
        }

    def is_stored_form(self, node: Value) -> bool:
        """Whether it has the encoding of a buffer, as all must that enters or leaves a body."""
        return isinstance(node, Public) or self._code(node) == self._sharing.encoding(node.type, 1)

    def _code(self, node: Value) -> Encoding | None:
        return self._codes[node] if node in self._codes else self._sharing.encoding(node.type, 1)

    def give(self, node: Value, words: list[NormalWord], age: int) -> None:
        """Defines an argument, or a result of a scope."""
        is_computed = node.gadget if isinstance(node, Use) else node.operation
        if node in self.values or is_computed or node.operands or node.element or isinstance(node, Part):
            raise Doubt("the graph defines a value twice")
        self.define(node, words, age)

    def define(self, node: Value, words: list[NormalWord], age: int) -> None:
        values = values_in(words, node.type)
        if not all(fits(value, masks_of(node.type)) for value in values):
            raise Doubt("a value of the graph may have more bits than its type")
        self.values[node], self._ages[node] = words, age
        if isinstance(node, Public):
            if node.constant is not None and values != [self._meanings.constants(node.constant, node.type)]:
                raise Doubt("the graph has a wrong constant")
        else:
            for index, word in _numbered_words(values):
                place = self._place(word, age)
                place.domains |= self.domain_of(index)
                place.shares.append((node, index))

    def domain_of(self, index: int) -> int:
        return 1 << index if self._checked.has_domains else 0

    def open(self, word: NormalWord) -> None:
        self._place(word, -1).is_open = True

    def lend(
        self, number: int, role: KnownWire, mask: int, is_nonzero: bool, age: int, turn: Hashable
    ) -> None:
        """Notes what a word of the source is to the routine or the turn that gets it."""
        place = self._place(self._random(number, mask, is_nonzero), age)
        place.domains = role.domains
        place.drawn = role.drawn and role.drawn._replace(occasion=(turn, *role.drawn.occasion))

    def element(self, array: GraphArray, index: int) -> list[NormalWord]:
        meanings = self._meanings
        if not 0 <= index < array.length or (array.constants is None) != (array in self.arrays):
            raise Doubt(f"the graph reads an element that `{array.name}` does not have")
        if array.constants is not None:
            return list(meanings.constants(array.constants[index], array.type))
        rows, _ = self.arrays[array]
        return meanings.cut((meanings.of(row.read(row.offsets[index])) for row in rows), array.type)

    def unread_element(self, variable: Variable) -> KnownWire | None:
        """A share in an array, which only loops read. It is in its domain, as any share is."""
        for array, (rows, age) in self.arrays.items():
            if (
                array.is_secret
                and variable.kind is ArgumentKind.SECRET
                and any(variable.argument == row.argument for row in rows)
            ):
                return KnownWire(age, self.domain_of(variable.share))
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
                raise Doubt(f"the graph reads `{top.name}` before it is made, or where it is no sharing")
            elif is_decoded(top):
                self._take_port(top, top.port)
            elif missing := [operand for operand in top.operands if operand not in self.values]:
                pending += missing
            else:
                self.define(top, self._public(top), max((self._ages[o] for o in top.operands), default=-1))
        return self.values[node]

    def _read(self, node: Value, where: Slice) -> None:
        array, is_computed = where.array, node.gadget if isinstance(node, Use) else node.operation
        if (
            (node.type, isinstance(node, Use), len(where.indices)) != (array.type, array.is_secret, 1)
            or is_computed
            or node.operands
            or isinstance(node, Part)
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

    def _public(self, node: Public) -> list[NormalWord]:
        operands = [tuple(self.values[operand]) for operand in node.operands]
        if node.operation is None or any(isinstance(operand, Use) for operand in node.operands):
            raise Doubt("the graph calls a value public that is neither an input nor made of public ones")
        return list(self._meanings.evaluate(node.operation, operands))

    def step(self, use: Use) -> None:
        if use.gadget is None and not isinstance(use, Part):
            self.value(use)
        elif use in self.values or use in self._ports or use.element:
            raise Doubt(f"the graph defines `{use.name}` twice")
        elif isinstance(use, Part):
            self._take_port(use, use.port)
        elif use.gadget:
            self._run(use, use.gadget)

    def _take_port(self, node: Part | Public, port: int) -> None:
        source = node.operands[0] if len(node.operands) == 1 else None
        if not (
            isinstance(source, Use)
            and source.gadget
            and 0 <= port < len(self._ports.get(source, ()))
            and (node.type, isinstance(node, Part)) == (source.type, bool(source.gadget.task.lanes))
            and not (isinstance(node, Part) and node.gadget)
        ):
            raise Doubt("the graph takes a result that no gadget has given")
        if isinstance(node, Part) and self._parts.setdefault((source, port), node) is not node:
            raise Doubt("the graph takes one result twice, as if it were two sharings")
        self._codes[node] = source.gadget.netlist.outputs[port].encoding
        self.define(node, self._ports[source][port], self._ages[source])

    def _run(self, use: Use, gadget: Gadget) -> None:
        checked, netlist, task = self._checked.of(gadget), gadget.netlist, gadget.task
        operands = [values_in(self.value(operand), operand.type) for operand in use.operands]
        given = [
            (
                len(shares),
                node.type,
                isinstance(node, Public),
                self._code(node) if isinstance(node, Use) else None,
            )
            for shares, node in zip(operands, use.operands, strict=True)
        ]
        taken = [(len(p.wires), netlist.wires[p.wires[0]].type, p.public, p.encoding) for p in netlist.inputs]
        if given != taken or task.operation.type != use.type:
            raise Doubt(f"the types around `{use.name}` do not fit it")

        wires = self._wires(gadget, list(chain(*operands)))
        inherited = max((self._ages[operand] for operand in use.operands), default=-1)
        age = self._ages[use] = self.positions[use] if netlist.random_count else inherited
        if task.kind is TaskKind.DECODE:
            self._unmask(use, task.results, wires)
            for word in (word for port in netlist.outputs for at in port.wires for word in wires[at]):
                self.places[word].is_result = True
        elif checked.is_map:
            self._place_map(use, checked, wires)
        else:
            self._place_inside(use, checked, wires)
        ports = [[word for position in port.wires for word in wires[position]] for port in netlist.outputs]
        if task.kind is TaskKind.CHECK:  # its results are 0
            for word in chain(*ports):
                self.open(word)
        if task.results > 1 or not task.lanes:
            self._ports[use] = ports
            return
        self._codes[use] = netlist.outputs[0].encoding
        self.define(use, ports[0], age)
        is_permutation = task.kind is TaskKind.AFFINE and task.operation.kind in (Kind.ROTL, Kind.BITREV)
        if (
            is_permutation
            and checked.is_map
            and use.shared_operands
            and not self._codes[use]
            and use.type.words == 1
        ):
            for (before,), after in zip(operands[0], ports[0], strict=True):
                self.places[before].permuted.append(self.places[after])

    def _unmask(self, use: Use, lanes: int, wires: list[NormalValue]) -> None:
        (source,) = use.shared_operands
        if any((use, lane) not in self._results and not self._is_zero(source, lane) for lane in range(lanes)):
            raise Doubt("the graph unmasks a value that is no public result")
        if source.gadget is None:
            raise Doubt("the graph unmasks a value that no gadget of the same routine has made")
        for word in chain(*wires):
            self._place(word, self._ages[use]).is_open = True

    def _is_zero(self, node: Use, lane: int) -> bool:
        while node.task_kind is TaskKind.REFRESH:
            node = node.shared_operands[0]
        if node.gadget and node.task_kind is TaskKind.MIX:
            return all(term.target != lane for term in node.gadget.task.terms)
        return lane in self.spare_lanes.get(node, ())

    def _wires(self, gadget: Gadget, inputs: list[NormalValue]) -> list[NormalValue]:
        meanings = self._meanings

        def make(position: int, wire: Wire, operands: list[NormalValue]) -> NormalValue:
            if wire.role is Role.COMPUTED and wire.operation:
                return meanings.evaluate(wire.operation, operands)
            return tuple(draw(position, wire.role, mask) for mask in masks_of(wire.type))

        def draw(position: int, role: Role, mask: int) -> NormalWord:
            return self._random(self._supply.take(gadget, position), mask, role is Role.NONZERO)

        return replay(gadget.netlist, inputs, make)

    def _random(self, number: int, mask: int, is_nonzero: bool) -> NormalWord:
        self.randoms[number] = (
            self._meanings.nonzero_word(number, mask.bit_length())
            if is_nonzero
            else self._meanings.masked(self._meanings.random_word(number), mask)
        )
        return self.randoms[number]

    def _abbreviate(self, gadget: Gadget, wires: list[NormalValue], longest: int) -> None:
        outputs = (word for port in gadget.netlist.outputs for wire in port.wires for word in wires[wire])
        long = [word for word in outputs if len(word.maps) > longest and word not in self.places]
        # An output may go into other wires, whose forms the machine's values must still match. It does in a
        # layer, and where wires coincide: with b0 = b1, ISW's c0 is also the r + a0 b1 that goes into c1.
        may_be_read = long and (gadget.task.kind is TaskKind.LAYER or len(set(wires)) < len(wires))
        read = {
            word
            for wire, value in zip(gadget.netlist.wires, wires, strict=True)
            for operand in (wire.operands if may_be_read else ())
            for word in wires[operand]
            if word not in value
        }
        if names := {word: self._meanings.abbreviate(word) for word in long if word not in read}:
            # Where products vanish, as with equal operands, earlier wires are these same words.
            wires[:] = [tuple(names.get(word, word) for word in wire) for wire in wires]

    def _place_map(self, use: Use, checked: CheckedGadget, wires: list[NormalValue]) -> None:
        if len(use.shared_operands) > 1:
            self._abbreviate(checked.gadget, wires, _LONGEST_SUM)
        for position, word in _numbered_words(wires):
            for index in set_bits(checked.domains[position]):
                place = self._place(word, self._ages[use])
                place.domains |= self.domain_of(index)
                if not self._checked.has_domains:
                    place.columns.add((use, index))

    def _place_inside(self, use: Use, checked: CheckedGadget, wires: list[NormalValue]) -> None:
        self.gadgets[use], netlist = checked, checked.netlist
        self._abbreviate(checked.gadget, wires, 1)
        ages = [
            self._ages[operand]
            for operand, port in zip(use.operands, netlist.inputs, strict=True)
            for _ in port.wires
        ]
        ages = replay(
            netlist,
            ages,
            lambda _, wire, below: self.positions[use] if wire.role.is_drawn else max(below, default=-1),
        )
        for position, word in _numbered_words(wires):
            place = self._place(word, ages[position])
            place.domains |= checked.domains[position]
            if len(operands := netlist.wires[position].operands) == 1:  # it tells no more than that one does
                place.domains |= checked.domains[operands[0]]
            place.inside.setdefault(use, []).append(position)
            if netlist.wires[position].role.is_drawn:
                place.drawn = Drawn(use, position)


def _numbered_words(values: Sequence[NormalValue]) -> Iterator[tuple[int, NormalWord]]:
    """Each with the position of its value."""
    return ((position, word) for position, value in enumerate(values) for word in value)


def is_decoded(node: Value | Slice) -> bool:
    if not isinstance(node, Public) or node.operation or len(node.operands) != 1:
        return False
    return isinstance(node.operands[0], Use) and node.operands[0].task_kind is TaskKind.DECODE
