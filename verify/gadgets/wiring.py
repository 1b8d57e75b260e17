"""Small facts about a netlist that several parts of the checker use."""

from collections.abc import Container, Iterable, Mapping, Sequence
from functools import lru_cache

from maskc.core.algebra.gf2 import Span, union
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field, Scalar
from maskc.core.netlist import Netlist, Port, Role, Wire


def shared(ports: Iterable[Port]) -> list[Port]:
    return [port for port in ports if not port.public]


def share_bits(netlist: Netlist) -> dict[int, int]:
    """By wire, the bit that stands for an input share in a set of shares: the inputs lie end to end."""
    wires = [wire for port in shared(netlist.inputs) for wire in port.wires]
    return {wire: 1 << position for position, wire in enumerate(wires)}


def input_masks(netlist: Netlist) -> list[int]:
    """For each shared input, the set of all its shares."""
    bits = share_bits(netlist)
    return [union(bits[wire] for wire in port.wires) for port in shared(netlist.inputs)]


def is_alias(netlist: Netlist, wire: Wire) -> bool:
    return (
        wire.operation is not None
        and wire.operation.kind is Kind.CONVERT
        and netlist.wires[wire.operands[0]].type == wire.type
    )


def is_product(operation: Operation) -> bool:
    """Whether this is the multiplication of its type, words being a ring under XOR and AND."""
    if operation.kind is Kind.AND:
        return identity(operation.type) == operation.type.mask
    return operation.kind is Kind.MUL


def identity(scalar: Scalar) -> int:
    """The neutral element of that multiplication."""
    return 1 if isinstance(scalar, Field) else scalar.mask


def is_unary_linear(operation: Operation) -> bool:
    if operation.kind is Kind.POW:
        return operation.amount.bit_count() == 1
    return operation.kind in (Kind.SHL, Kind.SHR, Kind.ROTL, Kind.BITREV, Kind.CONVERT, Kind.LINEAR)


@lru_cache(1 << 12)
def columns(operation: Operation, operand: Scalar) -> tuple[int, ...]:
    """The matrix of a linear operation: the image of each bit."""
    return tuple(operation.evaluate(1 << bit) for bit in range(operand.bits))


def is_onto(images: Sequence[int], target: Scalar) -> bool:
    """Whether the linear map with these columns takes a uniform value to a uniform one."""
    return Span(images).rank == target.bits


def cone(netlist: Netlist, wires: Iterable[int], stop: Container[int] = ()) -> list[int]:
    """These wires and all that they are computed from, in order, without looking behind `stop`."""
    found = set(wires)
    pending = list(found)
    while pending:
        if (position := pending.pop()) not in stop:
            new = set(netlist.wires[position].operands) - found
            found |= new
            pending += new
    return sorted(found)


def evaluate(netlist: Netlist, sources: Mapping[int, int], wires: Iterable[int]) -> dict[int, int]:
    """The values of `wires`, which must be a cone. Inputs and randoms absent from `sources` are 0."""
    values: dict[int, int] = {}
    for position in wires:
        wire = netlist.wires[position]
        if wire.operation is None:
            values[position] = sources.get(position, 0)
        else:
            values[position] = wire.operation.evaluate(*(values[operand] for operand in wire.operands))
    return values


class Draft:
    """A netlist that is being put together from others."""

    def __init__(self) -> None:
        self.wires: list[Wire] = []

    def add(self, wire: Wire) -> int:
        self.wires.append(wire)
        return len(self.wires) - 1

    def compute(self, operation: Operation, *operands: int) -> int:
        return self.add(Wire(Role.COMPUTED, operation.type, "", operation, operands))

    def total(self, first: int, *others: int) -> int:
        for other in others:
            first = self.compute(Operation(Kind.XOR, self.wires[first].type), first, other)
        return first

    def include(self, netlist: Netlist, replaced: Mapping[int, int]) -> list[int]:
        """Copy the wires that are not `replaced` by ones already here. Returns where each one is."""
        places: list[int] = []
        for position, wire in enumerate(netlist.wires):
            if position in replaced:
                places.append(replaced[position])
            elif wire.operation is None:
                places.append(self.add(wire))
            else:
                places.append(self.compute(wire.operation, *(places[operand] for operand in wire.operands)))
        return places
