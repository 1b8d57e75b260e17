"""Writing a netlist as a `.sage` file, within the part of the format that IronMask reads."""

from maskc.core.algebra.operations import Kind
from maskc.core.netlist import Netlist, Role, Wire
from maskc.core.support.errors import MaskcError
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.notions.nonzero_randoms import has_nonzeros

_MOST_SHARES = 32


def write_sage(netlist: Netlist) -> str:
    """The inputs become a and b, the outputs c and d, the randoms r0, r1, ... and the rest t0, t1, ..."""
    _require_expressible(netlist)
    inputs, outputs = "ab"[: len(netlist.inputs)], "cd"[: len(netlist.outputs)]
    names: dict[int, str] = {}
    for letter, port in zip(inputs, netlist.inputs, strict=True):
        names |= {wire: f"{letter}{index}" for index, wire in enumerate(port.wires)}
    randoms = [position for position, wire in enumerate(netlist.wires) if wire.role is Role.RANDOM]
    names |= {wire: f"r{index}" for index, wire in enumerate(randoms)}
    aliases = []  # for outputs that have a name already
    for letter, port in zip(outputs, netlist.outputs, strict=True):
        for index, position in enumerate(port.wires):
            if position in names:
                aliases.append(f"{letter}{index} = {names[position]}")
            else:
                names[position] = f"{letter}{index}"
    unnamed = [position for position in range(len(netlist.wires)) if position not in names]
    names |= {wire: f"t{index}" for index, wire in enumerate(unnamed)}

    lines = [
        f"#SHARES {len(netlist.inputs[0].wires)}",
        f"#IN {' '.join(inputs)}",
        f"#RANDOMS {' '.join(names[wire] for wire in randoms) or 'r0'}",  # IronMask needs at least one
        f"#OUT {' '.join(outputs)}",
        "",
    ]
    for position, wire in enumerate(netlist.wires):
        if wire.operation:
            operator = " + " if wire.operation.kind is Kind.XOR else " * "
            value = operator.join(names[operand] for operand in wire.operands)
            lines.append(f"{names[position]} = {f'![ {value} ]' if wire.registered else value}")
    return "\n".join([*lines, *aliases, ""])


def _require_expressible(netlist: Netlist) -> None:
    def refusal(feature: str) -> MaskcError:
        return MaskcError(f"{netlist.name} cannot be written as a .sage file: it has {feature}")

    ports = netlist.inputs + netlist.outputs
    if has_nonzeros(netlist):
        raise refusal("values that must not be 0")
    if len(netlist.inputs) not in (1, 2) or len(netlist.outputs) not in (1, 2):
        raise refusal("other than one or two inputs and one or two outputs")
    if any(port.public for port in ports):
        raise refusal("a public port")
    if any(port.encoding for port in ports):
        raise refusal("an encoding other than shares that add up to the secret")
    if len({port.bundle for port in ports}) > 1:
        raise refusal("several bundles")
    if len({len(port.wires) for port in ports}) > 1:
        raise refusal("ports with different numbers of shares")
    if len(ports[0].wires) > _MOST_SHARES:
        raise refusal(f"more than {_MOST_SHARES} shares")
    if len({wire.type for wire in netlist.wires}) > 1:
        raise refusal("values of several types")
    holds_product: list[bool] = []
    for wire in netlist.wires:
        is_product = wire.operation is not None and wiring.is_product(wire.operation)
        inherited = any(holds_product[operand] for operand in wire.operands)
        if is_product and inherited:
            raise refusal("a product of products")
        if wire.operation and not is_product and not _is_sum_or_alias(netlist, wire):
            raise refusal(f"the operation `{wire.operation.kind.value}`")
        holds_product.append(is_product or inherited)


def _is_sum_or_alias(netlist: Netlist, wire: Wire) -> bool:
    return wiring.is_alias(netlist, wire) or (wire.operation is not None and wire.operation.kind is Kind.XOR)
