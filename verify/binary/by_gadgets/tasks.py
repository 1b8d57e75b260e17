"""Shows that each gadget of the hint does the task that it is said to, on the sharings that it is given."""

from functools import reduce

from maskc.core.algebra.operations import Kind
from maskc.core.builder import outputs_of, replay
from maskc.core.gadget import Gadget, is_share_wise
from maskc.core.netlist import Port, Property, Role, Wire
from maskc.core.sharing import Sharing
from maskc.core.task import TaskKind
from maskc.verify.binary.algebra.sharings import scaling
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.by_gadgets.linear_gadget import LinearGadget
from maskc.verify.binary.by_gadgets.meanings import Meanings
from maskc.verify.binary.by_gadgets.normal_form import NormalWord
from maskc.verify.binary.by_gadgets.scales import factors_of

_OPERANDS = {TaskKind.MUL: [False, False], TaskKind.REFRESH: [False], TaskKind.DECODE: [False]}


class CheckedGadgets:
    def __init__(self, sharing: Sharing, meanings: Meanings) -> None:
        self._sharing, self._meanings = sharing, meanings
        self._checked: dict[int, tuple[Gadget, LinearGadget | None]] = {}

    def linear(self, gadget: Gadget) -> LinearGadget | None:
        """None for a decoding and for an affine map. Raises `Doubt`."""
        if id(gadget) not in self._checked:
            self._checked[id(gadget)] = gadget, self._check(gadget)
        return self._checked[id(gadget)][1]

    def _check(self, gadget: Gadget) -> LinearGadget | None:
        netlist, task_kind, shares = gadget.netlist, gadget.task.kind, self._sharing.shares
        if any(wire.type.bits > 32 for wire in netlist.wires):
            raise Doubt(f"`{gadget.name}` has values wider than a word")
        publics = [port.public for port in netlist.inputs]
        is_decoding = task_kind is TaskKind.DECODE
        shared = [port for port in (*netlist.inputs, *netlist.outputs) if not port.public]
        if (
            [port.public for port in netlist.outputs] != [is_decoding]
            or any(p.encoding != self._sharing.encoding(netlist.wires[p.wires[0]].type, 1) for p in shared)
            or any(
                p.encoding and p.encoding.field.bits != netlist.wires[p.wires[0]].type.bits for p in shared
            )
            or (gadget.task.results, gadget.task.lanes) != (1, int(not is_decoding))
            or task_kind not in (TaskKind.AFFINE, *_OPERANDS)
            or any(len(p.wires) != (1 if p.public else shares) for p in (*netlist.inputs, *netlist.outputs))
            or (task_kind is not TaskKind.AFFINE and publics != _OPERANDS.get(task_kind))
        ):
            raise Doubt(f"`{gadget.name}` is no gadget on sharings of one value each")
        # The rule would believe these. Nothing here shows them.
        unshown = (
            (Property.JOINT_SNI, Property.SNI) if task_kind is TaskKind.AFFINE else (Property.JOINT_SNI,)
        )
        if any(claim.property in unshown for claim in gadget.claims):
            raise Doubt(f"`{gadget.name}` claims more than the proof gadget by gadget shows of it")
        if task_kind in (TaskKind.MUL, TaskKind.REFRESH):
            return LinearGadget(netlist)
        if netlist.random_count or not _is_well_typed(gadget) or not self._does_its_task(gadget):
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
        is_scaling = gadget.task.kind is TaskKind.AFFINE and operation.kind is Kind.MUL and len(codes) == 1
        if not is_scaling or any(code and code.field != operation.type for code in codes):
            ports = [self._as_boolean(*pair) for pair in zip(netlist.inputs, ports, strict=True)]
            outputs = self._as_boolean(netlist.outputs[0], outputs)
        if gadget.task.kind is not TaskKind.AFFINE:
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


def _is_well_typed(gadget: Gadget) -> bool:
    """The rule counts on it: to that, a sum with a fresh byte would be a fresh word."""
    netlist, operation = gadget.netlist, gadget.task.operation
    types = [{netlist.wires[wire].type for wire in port.wires} for port in netlist.inputs]
    return len(types) == operation.kind.arity and all(
        len(each) == 1 if operation.kind.changes_type else each == {operation.type} for each in types
    )
