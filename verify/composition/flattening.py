"""Several uses of gadgets as one netlist, for the gadget checker."""

from collections.abc import Iterator, Sequence

from maskc.core.algebra.operations import Kind, Operation
from maskc.core.graph import Part, Public, Use
from maskc.core.netlist import Netlist, Port, Role, Wire
from maskc.core.sharing import Sharing
from maskc.verify.gadgets.wiring import Draft


def flatten(uses: Sequence[Use], sharing: Sharing, named: bool = True) -> tuple[Netlist, list[Use]]:
    """The netlist, and for each of its wires the use that it lies in or is first read by.

    Whatever `uses` read from outside becomes an input. Without names, like parts give equal netlists.
    """
    draft = Draft()
    inputs: list[Port] = []
    owners: list[Use] = []
    wires: dict[Use | Public, list[int]] = {}

    def add_input(value: Use | Public) -> None:
        name = value.name if named and isinstance(value, Use) else f"in{len(inputs)}"
        lanes = 0 if isinstance(value, Public) else value.gadget.task.lanes if value.gadget else 1
        count = sharing.length(value.type, lanes) if lanes else 1
        wires[value] = [draft.add(Wire(Role.INPUT, value.type, f"{name}.{index}")) for index in range(count)]
        inputs.append(
            Port(name, tuple(wires[value]), not lanes, sharing.encoding(value.type, lanes) if lanes else None)
        )

    def read(use: Use) -> Iterator[int]:
        for operand in use.operands:
            if isinstance(operand, Public) and operand.constant is not None:
                yield draft.compute(Operation(Kind.CONSTANT, operand.type, operand.constant))
                continue
            if operand not in wires:
                add_input(operand)
            yield from wires[operand]

    for use in uses:
        if isinstance(use, Part):
            (whole,) = use.shared_operands
            assert whole.gadget is not None
            length = len(whole.gadget.netlist.outputs[0].wires)
            wires[use] = wires[whole][use.port * length :][:length]
        elif use.gadget is None:
            add_input(use)
        else:
            netlist = use.gadget.netlist
            own = [wire for port in netlist.inputs for wire in port.wires]
            places = draft.include(netlist, dict(zip(own, read(use), strict=True)))
            wires[use] = [places[wire] for port in netlist.outputs for wire in port.wires]
        owners += [use] * (len(draft.wires) - len(owners))
    return Netlist("kernel", tuple(draft.wires), tuple(inputs), ()), owners
