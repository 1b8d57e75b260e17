"""How many wires carry each value of a gadget, by the convention of IronMask."""

from collections import Counter

from maskc.core.netlist import Netlist, Role
from maskc.verify.gadgets.wiring import shared


def wire_counts(netlist: Netlist) -> dict[int, int]:
    """By position, for the values that have wires. One that is read k times passes k - 1 copy gates.

    An output share belongs to the gadget that reads it. Public values have nothing to leak.
    """
    public = {wire for port in (*netlist.inputs, *netlist.outputs) if port.public for wire in port.wires}
    for position, wire in enumerate(netlist.wires):
        if wire.operation and public.issuperset(wire.operands):
            public.add(position)
    reads, outputs = _reads(netlist), output_shares(netlist)
    return {
        position: max(1, 2 * reads[position] - 1)
        for position in range(len(netlist.wires))
        if position not in public and position not in outputs
    }


def reread_outputs(netlist: Netlist) -> dict[int, int]:
    """The wires that the convention leaves out: a copy gate's two for each read of an output share."""
    reads = _reads(netlist)
    return {position: 2 * reads[position] for position in sorted(output_shares(netlist)) if reads[position]}


def _reads(netlist: Netlist) -> Counter[int]:
    return Counter(operand for wire in netlist.wires for operand in wire.operands)


def output_shares(netlist: Netlist) -> set[int]:
    shares = (wire for port in shared(netlist.outputs) for wire in port.wires)
    return {wire for wire in shares if netlist.wires[wire].role is Role.COMPUTED}
