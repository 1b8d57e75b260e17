"""Reads a gadget on inner products as a gadget on Boolean shares.

If the secret is the sum of L[i] X[i], then the L[i] X[i] are Boolean shares of it. In the products and the
refreshes of `ipm` each wire is a non-zero constant, its *scale*, times a wire of a Boolean gadget on those.
A probe on the one tells exactly as much as a probe on the other.
"""

from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.matrices import rank
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.netlist import Netlist
from maskc.verify.binary.by_gadgets.doubt import Doubt


def factors_of(encoding: Encoding) -> tuple[int, ...]:
    """L. Raises `Doubt` unless the codewords of a secret are all the vectors with that inner product."""
    factors, rows = encoding.decoder[0], encoding.generator
    if (
        encoding.lanes != 1
        or not all(factors)
        or [encoding.decode(row) for row in rows] != [[1], *[[0]] * (encoding.length - 1)]
        or rank(encoding.field, rows) != encoding.length
    ):
        raise Doubt("the encoding is no inner product")
    return factors


def find_scales(netlist: Netlist) -> list[int]:
    """For each wire. Raises `Doubt` if a sum has terms of two scales, or a linear map is no scaling."""
    wires, ports = netlist.wires, (*netlist.inputs, *netlist.outputs)
    scales, encoding = [1] * len(wires), ports[0].encoding
    if any(port.encoding != encoding for port in ports):
        raise Doubt(f"`{netlist.name}` mixes encodings")
    if encoding is None:
        if any(wire.operation and wire.operation.kind is Kind.LINEAR for wire in wires):
            raise Doubt(f"`{netlist.name}` uses a linear map, which is no sum and no product")
        return scales
    field = encoding.field
    inverses = list(map(field.inverse, factors_of(encoding)))
    fixed = [pair for port in ports for pair in zip(port.wires, inverses, strict=True)]

    # Any scale would be right for a random. It takes the one that the sums which hold it ask for.
    for position, scale in fixed:
        scales[position] = scale
    for position, wire in reversed(list(enumerate(wires))):
        if wire.operation and wire.operation.kind in (Kind.XOR, Kind.LINEAR):
            for operand in wire.operands:
                scales[operand] = field.multiply(
                    scales[position], field.inverse(_factor(field, wire.operation))
                )
    for position, scale in fixed:
        scales[position] = scale

    for position, wire in enumerate(wires):
        if (operation := wire.operation) is None:
            continue
        below = [scales[operand] for operand in wire.operands]
        if operation.kind is Kind.MUL and operation.type == field:
            scales[position] = field.multiply(*below)
        elif operation.kind in (Kind.XOR, Kind.LINEAR) and len(set(below)) == 1:
            scales[position] = field.multiply(below[0], _factor(field, operation))
        else:
            raise Doubt(f"`{netlist.name}` is no Boolean gadget with its wires scaled")
    if any(scales[position] != scale for position, scale in fixed):
        raise Doubt(f"the outputs of `{netlist.name}` are no codeword of its result")
    return scales


def _factor(field: Field, operation: Operation) -> int:
    if operation.kind is Kind.XOR:
        return 1
    images = tuple(operation.evaluate(1 << bit) for bit in range(field.bits))
    if not images[0] or images != field.scaling(images[0]):
        raise Doubt("a linear map in a product or a refresh is no product with a non-zero constant")
    return images[0]
