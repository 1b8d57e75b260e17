"""Tells whether each result of a netlist depends on one of its inputs alone, though they share words between.

Every bit is kept as a sum of atoms, so that a transposition cancels exactly. An atom is a bit of an input, or
a bit that a non-linear operation makes; it depends on the inputs that the operation's operands depend on.
"""

from collections.abc import Sequence
from functools import cache, reduce
from operator import or_, xor

from maskc.core.algebra.operations import Kind, Operation
from maskc.core.builder import outputs_of, replay
from maskc.core.netlist import Netlist, Wire

_Bit = frozenset[int]  # a sum of atoms, give or take a constant
_NONE: _Bit = frozenset()


def inputs_read(netlist: Netlist, possible: Sequence[int]) -> list[int]:
    """For each result, a set that has every input that it depends on, as a bit each."""
    atoms: list[int] = []  # the inputs that each depends on

    def atom(inputs: int) -> _Bit:
        atoms.append(inputs)
        return frozenset([len(atoms) - 1])

    def read(*bits: _Bit) -> int:
        return reduce(or_, (atoms[number] for bit in bits for number in bit), 0)

    def make(position: int, wire: Wire, operands: list[list[_Bit]]) -> list[_Bit]:
        operation = wire.operation
        assert operation is not None
        constants = tuple(_constant(netlist.wires[operand]) for operand in wire.operands)
        if operation.is_affine([constant is None for constant in constants]):
            rows = _matrix(operation, constants, tuple(map(len, operands)))
            return [reduce(xor, (operands[k][bit] for k, bit in row), _NONE) for row in rows]
        if operation.kind in (Kind.AND, Kind.OR):
            return [atom(read(a, b)) for a, b in zip(*operands, strict=True)]
        everything = read(*(bit for operand in operands for bit in operand))
        return [atom(everything) for _ in range(wire.type.bits)]

    types = [netlist.wires[position].type for port in netlist.inputs for position in port.wires]
    inputs = [
        [atom(1 << number) if mask >> bit & 1 else _NONE for bit in range(type.bits)]
        for number, (type, mask) in enumerate(zip(types, possible, strict=True))
    ]
    return [read(*bits) for bits in outputs_of(netlist, replay(netlist, inputs, make))]


def _constant(wire: Wire) -> int | None:
    return wire.operation.amount if wire.operation and wire.operation.kind is Kind.CONSTANT else None


@cache
def _matrix(
    operation: Operation, constants: tuple[int | None, ...], widths: tuple[int, ...]
) -> list[list[tuple[int, int]]]:
    """For each bit of an affine result, the operands and bits of them that it adds up."""
    origin = [constant or 0 for constant in constants]

    def image_of(k: int, value: int) -> int:
        return operation.evaluate(*(value if j == k else other for j, other in enumerate(origin)))

    images = {
        (k, bit): image_of(k, 1 << bit) ^ operation.evaluate(*origin)
        for k, width in enumerate(widths)
        if constants[k] is None
        for bit in range(width)
    }
    return [[key for key, image in images.items() if image >> bit & 1] for bit in range(operation.type.bits)]
