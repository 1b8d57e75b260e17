"""Tells whether each result of a netlist depends on one of its inputs alone, though they share words between.

Every bit is kept as a sum of atoms, so that a transposition cancels exactly. An atom is a bit of an input, or
a bit that a non-linear operation makes; it depends on the inputs that the operation's operands depend on.
"""

from collections.abc import Sequence

from maskc.core.algebra.gf2 import union
from maskc.core.algebra.on_bits import BitLogic
from maskc.core.algebra.operations import Operation
from maskc.core.builder import outputs_of, replay
from maskc.core.netlist import Netlist, Wire

_Bit = frozenset[int]


class _Dependencies(BitLogic[_Bit]):
    zero, one = _Bit(), _Bit({0})

    def __init__(self) -> None:
        self._inputs = [0]  # those that each atom depends on; atom 0 is the constant

    def atom(self, inputs: int) -> _Bit:
        self._inputs.append(inputs)
        return frozenset({len(self._inputs) - 1})

    def read(self, *bits: _Bit) -> int:
        return union(self._inputs[atom] for bit in bits for atom in bit)

    def product(self, a: _Bit, b: _Bit) -> _Bit:
        return self.atom(self.read(a, b))

    def nonlinear(self, operation: Operation, *operands: Sequence[_Bit]) -> list[_Bit]:
        inputs = union(self.read(*operand) for operand in operands)
        return [self.atom(inputs) for _ in range(operation.type.bits)]


def inputs_read(netlist: Netlist, possible: Sequence[int]) -> list[int]:
    """For each result, a set that has every input that it depends on, as a bit each."""
    logic = _Dependencies()

    def make(position: int, wire: Wire, operands: list[list[_Bit]]) -> list[_Bit]:
        assert wire.operation is not None
        return logic.apply(wire.operation, *operands)

    types = [netlist.wires[position].type for port in netlist.inputs for position in port.wires]
    inputs = [
        [logic.atom(1 << number) if mask >> bit & 1 else logic.zero for bit in range(type.bits)]
        for number, (type, mask) in enumerate(zip(types, possible, strict=True))
    ]
    return [logic.read(*bits) for bits in outputs_of(netlist, replay(netlist, inputs, make))]
