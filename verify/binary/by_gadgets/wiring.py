"""Evaluates the compiler's graph on the binary's own inputs and random words, and lists what each wire is.

The graph is a hint. Here each of its gadgets is shown to do its task and each random gets a word of its
own, so it is a masked program whatever the compiler did. `check_outputs` then ties it to the binary.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

from maskc.core.algebra.operations import Kind
from maskc.core.builder import outputs_of, replay
from maskc.core.gadget import Gadget, is_share_wise
from maskc.core.graph import GadgetGraph, Public, Use
from maskc.core.interface import Buffer, Direction
from maskc.core.netlist import Port, Property, Role, Wire
from maskc.core.support.run import Run
from maskc.core.task import Job
from maskc.verify.binary.algebra.sharings import scaling
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.by_gadgets.linear_gadget import LinearGadget
from maskc.verify.binary.by_gadgets.meanings import Meanings
from maskc.verify.binary.by_gadgets.normal_form import NormalWord
from maskc.verify.binary.by_gadgets.scales import factors_of
from maskc.verify.binary.by_gadgets.supply import Supply
from maskc.verify.binary.run.execution import Execution, Fill
from maskc.verify.binary.run.terms import Op

_LONGEST_SUM = 256  # in atoms; a longer sum of shares is abbreviated, or time would grow with its square
_OPERANDS = {Job.MUL: [False, False], Job.REFRESH: [False], Job.DECODE: [False]}


@dataclass(eq=False)
class KnownWire:
    """All that is known of a word which is a wire. One word may be several wires."""

    age: int  # it depends on no random of a use after the one at this position
    domains: int = 0  # the share indices in whose domains it is
    share: tuple[Use, int] | None = None
    inside: dict[Use, list[int]] = field(default_factory=dict)  # its positions in products and refreshes
    permuted: list["KnownWire"] = field(default_factory=list)  # wires with the same bits in another order
    is_open: bool = False  # it can be simulated from a public result


class Wiring:
    def __init__(
        self,
        graph: GadgetGraph,
        buffers: Sequence[Buffer],
        fills: Sequence[Fill],
        meanings: Meanings,
        deadline: Run,
    ) -> None:
        self._graph, self._buffers, self._meanings = graph, buffers, meanings
        self.places: dict[NormalWord, KnownWire] = {}
        self.gadgets: dict[Use, LinearGadget] = {}  # of the products and refreshes
        self.positions = {use: position for position, use in enumerate(graph.uses)}
        self.randoms: dict[int, NormalWord] = {}  # the wire that each random word gives
        self._supply = Supply(fills, graph.scheme.has_domains)
        self.values: dict[Use | Public, list[NormalWord]] = {}
        self._ages: dict[Use | Public, int] = {}
        self._checked: dict[int, LinearGadget | None] = {}
        self._results = {result.operands[0] for result in graph.scalar_results if _is_decoded(result)}

        inputs = [shares for position in range(len(buffers)) for shares in self._inputs(position)]
        if len(inputs) != len(graph.scalar_arguments):
            raise Doubt("the graph has other inputs than the function")
        for argument, (buffer, shares) in zip(graph.scalar_arguments, inputs, strict=True):
            expected = graph.scheme.shares if isinstance(argument, Use) else 0
            if (buffer.shares, buffer.shape.limb) != (expected, argument.type) or argument in self.values:
                raise Doubt("the graph has other inputs than the function")
            self._define(argument, shares, -1)
        for use in graph.uses:
            deadline.check()
            if (use.gadget is None) != (use in self.values):
                raise Doubt(f"the graph defines `{use.name}` twice or not at all")
            if use.gadget:
                self._run(use, use.gadget)

    def check_outputs(self, execution: Execution) -> None:
        buffer, meanings = self._buffers[0], self._meanings
        results = [self._value(result) for result in self._graph.scalar_results]
        if any(execution.outputs[1:]):
            raise Doubt("the function writes to an input")
        if [len(result) for result in results] != [buffer.shares or 1] * buffer.shape.limb_count:
            raise Doubt("the graph has other results than the function")
        if buffer.shares:
            expected = [result[share] for share in range(buffer.shares) for result in results]
        else:
            size = buffer.shape.limb.size
            parts = [self._byte(word, n) for (word,) in results for n in range(size)]
            expected = [self._joined(parts[start : start + 4]) for start in range(0, len(parts), 4)]
        written = [meanings.of(term) for term in execution.outputs[0]]
        if written != expected or any(word.ones >> buffer.shape.limb.bits for r in results for word in r):
            raise Doubt(f"what the function writes to `{buffer.name}` was not shown to be the graph's result")

    def _inputs(self, position: int) -> Iterator[tuple[Buffer, list[NormalWord]]]:
        buffer, meanings = self._buffers[position], self._meanings
        limb = buffer.shape.limb
        for index in range(buffer.shape.limb_count * (buffer.direction is not Direction.OUT)):
            words = [meanings.buffer_word(position, index, share) for share in range(buffer.shares)]
            if not buffer.shares:
                offsets = range(index * limb.size, (index + 1) * limb.size)
                parts = [self._byte(meanings.buffer_word(position, at // 4), at % 4) for at in offsets]
                words = [self._joined(parts)]
            yield buffer, [meanings.masked(word, limb.mask) for word in words]

    def _byte(self, word: NormalWord, which: int) -> NormalWord:
        return self._meanings.masked(self._meanings.shifted(Op.LSR, word, 8 * which), 0xFF)

    def _joined(self, parts: Sequence[NormalWord]) -> NormalWord:
        meanings = self._meanings
        return reduce(meanings.xor, (meanings.shifted(Op.LSL, part, 8 * n) for n, part in enumerate(parts)))

    def _place(self, word: NormalWord, age: int) -> KnownWire:
        place = self.places.setdefault(word, KnownWire(age))
        place.age = min(place.age, age)
        return place

    def _define(self, node: Use | Public, words: list[NormalWord], age: int) -> None:
        self.values[node], self._ages[node] = words, age
        if isinstance(node, Use) and node.job is not Job.DECODE:
            for index, word in enumerate(words):
                place = self._place(word, age)
                place.domains |= 1 << index
                place.share = place.share or (node, index)

    def _value(self, node: Use | Public) -> list[NormalWord]:
        pending = [node]
        while pending:
            top = pending[-1]
            if top in self.values:
                pending.pop()
            elif isinstance(top, Use):
                raise Doubt(f"the graph reads `{top.name}` before it is made")
            elif missing := [operand for operand in top.operands if operand not in self.values]:
                pending += missing
            else:
                self._define(top, [self._public(top)], max((self._ages[o] for o in top.operands), default=-1))
        return self.values[node]

    def _public(self, node: Public) -> NormalWord:
        operands = [self.values[operand][0] for operand in node.operands]
        if _is_decoded(node):
            return operands[0]
        if node.operation is None or any(isinstance(operand, Use) for operand in node.operands):
            raise Doubt("the graph calls a value public that is neither an input nor made of public ones")
        return self._meanings.apply(node.operation, operands)

    def _run(self, use: Use, gadget: Gadget) -> None:
        if id(gadget) not in self._checked:
            self._checked[id(gadget)] = self._check(gadget)
        operands = [self._value(operand) for operand in use.operands]
        wires = gadget.netlist.wires
        given = [(len(words), operand.type) for words, operand in zip(operands, use.operands, strict=True)]
        taken = [(len(port.wires), wires[port.wires[0]].type) for port in gadget.netlist.inputs]
        made = {gadget.task.operation.type, *(wires[w].type for w in gadget.netlist.outputs[0].wires)}
        if given != taken or made != {use.type}:
            raise Doubt(f"the types around `{use.name}` do not fit it")
        for operand, (word, *_) in zip(use.operands, operands, strict=True):
            if isinstance(operand, Use) and operand.job is Job.DECODE:
                raise Doubt(f"`{use.name}` takes as secret what is handled unmasked")
            claimed = operand.constant if isinstance(operand, Public) else None
            if claimed is not None and word is not self._meanings.constant(claimed):
                raise Doubt(f"the graph has a wrong constant for `{use.name}`")

        words = self._wires(gadget, [word for words in operands for word in words])
        inherited = max((self._ages[operand] for operand in use.operands), default=-1)
        age = self.positions[use] if gadget.netlist.random_count else inherited
        if linear := self._checked[id(gadget)]:
            self._place_inside(use, gadget, linear, words)
        elif use.job is Job.DECODE:
            if use not in self._results:
                raise Doubt("the graph unmasks a value that is no public result")
            for word in words:
                self._place(word, age).is_open = True
        elif gadget.task.operation.kind is Kind.XOR and len(use.shared_operands) == 2:
            self._abbreviate(gadget, words, _LONGEST_SUM)
        self._define(use, outputs_of(gadget.netlist, words), age)
        is_permutation = use.job is Job.AFFINE and gadget.task.operation.kind in (Kind.ROTL, Kind.BITREV)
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
                words[position] = self._meanings.abbreviate(words[position])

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

    def _check(self, gadget: Gadget) -> LinearGadget | None:
        netlist, job, shares = gadget.netlist, gadget.task.job, self._graph.scheme.shares
        if any(wire.type.bits > 32 for wire in netlist.wires):
            raise Doubt(f"`{gadget.name}` has values wider than a word")
        publics = [port.public for port in netlist.inputs]
        is_decoding = job is Job.DECODE
        shared = [port for port in (*netlist.inputs, *netlist.outputs) if not port.public]
        if (
            [port.public for port in netlist.outputs] != [is_decoding]
            or any(
                p.encoding != self._graph.scheme.encoding(netlist.wires[p.wires[0]].type, 1) for p in shared
            )
            or any(
                p.encoding and p.encoding.field.bits != netlist.wires[p.wires[0]].type.bits for p in shared
            )
            or any(
                claim.property is Property.JOINT_SNI for claim in gadget.claims
            )  # the rule would believe it
            or job not in (Job.AFFINE, *_OPERANDS)
            or any(len(p.wires) != (1 if p.public else shares) for p in (*netlist.inputs, *netlist.outputs))
            or (job is not Job.AFFINE and publics != _OPERANDS.get(job))
        ):
            raise Doubt(f"`{gadget.name}` is no gadget on sharings of one value each")
        if job in (Job.MUL, Job.REFRESH):
            return LinearGadget(netlist)
        if netlist.random_count or not self._does_its_task(gadget):
            raise Doubt(f"`{gadget.name}` was not shown to do its task")
        return None

    def _as_boolean(self, port: Port, shares: list[NormalWord]) -> list[NormalWord]:
        if port.encoding is None:
            return shares
        field, pairs = port.encoding.field, zip(factors_of(port.encoding), shares, strict=True)
        return [self._meanings.mapped(scaling(field, factor), share) for factor, share in pairs]

    def _does_its_task(self, gadget: Gadget) -> bool:
        """Runs a decoding or an affine gadget on unknowns of its own."""
        meanings, netlist, operation = self._meanings, gadget.netlist, gadget.task.operation

        def make(position: int, wire: Wire, operands: list[NormalWord]) -> NormalWord:
            if wire.role is Role.COMPUTED and wire.operation:
                return meanings.apply(wire.operation, operands)
            return meanings.atom(object(), wire.type.mask)

        ports = [[make(w, netlist.wires[w], []) for w in port.wires] for port in netlist.inputs]
        outputs = outputs_of(netlist, replay(netlist, [word for port in ports for word in port], make))
        # A product with a public element is the same map whatever the factors of the shares.
        codes = {port.encoding for port in (*netlist.inputs, *netlist.outputs) if not port.public}
        is_scaling = gadget.task.job is Job.AFFINE and operation.kind is Kind.MUL and len(codes) == 1
        if not is_scaling or any(code and code.field != operation.type for code in codes):
            ports = [self._as_boolean(*pair) for pair in zip(netlist.inputs, ports, strict=True)]
            outputs = self._as_boolean(netlist.outputs[0], outputs)
        if gadget.task.job is not Job.AFFINE:
            return reduce(meanings.xor, outputs) is reduce(meanings.xor, ports[0])

        def image(index: int | None) -> NormalWord:
            """Of the shares of one index, or else of zero."""
            shares = [meanings.constant(0) if index is None else port[index % len(port)] for port in ports]
            return meanings.apply(
                operation, [p[0] if len(p) == 1 else s for p, s in zip(ports, shares, strict=True)]
            )

        expected = [image(0), *(meanings.xor(image(i), image(None)) for i in range(1, len(outputs)))]
        is_affine = operation.is_affine([not port.public for port in netlist.inputs])
        return is_affine and is_share_wise(gadget) and outputs == expected


def _is_decoded(node: Use | Public) -> bool:
    if not isinstance(node, Public) or node.operation or len(node.operands) != 1:
        return False
    return isinstance(node.operands[0], Use) and node.operands[0].job is Job.DECODE
