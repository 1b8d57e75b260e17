"""The domains and groups of `domains.py`, for gadgets that refresh their operands before they use them.

The column of share index i holds what is made of shares of index i and of randoms, with those randoms.
It is the domain of i. A product across two columns is in none, and has a group with its factors and its
mask; once masked it joins the column of the output that it is added to.

As in `domains.py` this is a proposal, which verify/binary checks.
"""

from maskc.core.algebra.operations import Kind
from maskc.core.domains import Domains
from maskc.core.netlist import Netlist, Role


def find_columns(netlist: Netlist) -> Domains:
    wires = netlist.wires
    opened = {port.wires[0] for port in netlist.outputs if port.public}
    under, reach = [0] * len(wires), [0] * len(wires)  # the input indices below a wire, the outputs above it
    for ports, indices in (netlist.inputs, under), (netlist.outputs, reach):
        for port in ports:
            for index, position in enumerate(() if port.public else port.wires):
                indices[position] = 1 << index
    for position, wire in enumerate(wires):
        for operand in wire.operands:
            under[position] |= under[operand]
        if position in opened or (opened and under[position].bit_count() > 1):
            under[position] = 0
            opened.add(position)

    columns, groups = list(reach), []
    bare = {
        position
        for position, wire in enumerate(wires)
        if under[position].bit_count() > 1 and wire.operation and wire.operation.kind is not Kind.XOR
    }
    for position, wire in reversed(list(enumerate(wires))):
        if under[position].bit_count() == 1:
            columns[position] = under[position]
        products = bare.intersection(wire.operands)
        groups += [
            tuple(sorted({position, *wire.operands, *wires[product].operands})) for product in products
        ]
        for operand in () if products else wire.operands:
            columns[operand] |= columns[position]

    secret: list[bool] = []
    for position, wire in enumerate(wires):
        is_source = wire.role is Role.RANDOM or bool(under[position] or reach[position])
        secret.append(position not in opened and (is_source or any(secret[o] for o in wire.operands)))
    return Domains(tuple(c if s else None for c, s in zip(columns, secret, strict=True)), tuple(groups))
