"""Part of a program's trace as a circuit on single bits.

An *atom* is an input bit, or an output bit of a non-linear gate. Every other bit is a *form*: an XOR of
atoms, held as an integer with a 1 for each. Atom 0 is the constant 1. So shifts, masks and XORs cancel
exactly, and a bit of a transposed word depends on one input bit, not on every word that it passed through.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from operator import xor

import numpy as np
from numpy.typing import NDArray

from maskc.compiler.frontend.trace import Node, Trace, nodes_of
from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.algebra.on_bits import BitLogic
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import GF2
from maskc.core.support.errors import MaskcError

MOST_ATOMS = 1 << 15  # a form takes a bit for each atom before it

BitForm = int
BitArray = NDArray[np.uint8]  # each 0 or 1
_AND = Operation(Kind.AND, GF2)


@dataclass(frozen=True)
class BitGate:
    operation: Operation
    operands: tuple[tuple[BitForm, ...], ...]  # the bits of each, lowest first
    first: int  # the atom that is the lowest bit of its result

    @property
    def atoms(self) -> BitForm:
        return self.operation.type.mask << self.first

    def apply(self, operands: list[list[BitArray]]) -> list[BitArray]:
        operation = self.operation
        if operation.kind is Kind.AND:
            return [operands[0][0] & operands[1][0]]
        if operation.kind is Kind.MUL:
            return _product(operation, *operands)
        if operation.kind is Kind.POW and operation.type.bits > 8:
            result = operands[0]
            for digit in f"{operation.amount:b}"[1:]:
                result = _product(operation, result, result)
                result = _product(operation, result, operands[0]) if digit == "1" else result
            return result
        index = sum(bit.astype(np.intp) << place for place, bit in enumerate(operands[0]))
        return [np.asarray(plane.take(index, mode="clip")) for plane in _planes(operation)]


@dataclass(frozen=True)
class BitCircuit:
    """Only what the outputs need."""

    inputs: dict[int, tuple[Node, int]]  # by atom: an input of the trace, and which of its bits
    gates: tuple[BitGate, ...]
    outputs: tuple[BitForm, ...]


def evaluate(
    gates: Sequence[BitGate], outputs: Sequence[BitForm], inputs: Mapping[int, BitArray]
) -> list[BitArray]:
    """The outputs, given each input atom. Arrays of different shapes broadcast."""
    values = {0: np.ones((), np.uint8), **inputs}

    def value_of(form: BitForm) -> BitArray:
        return reduce(xor, (values[atom] for atom in set_bits(form)), np.zeros((), np.uint8))

    for gate in gates:
        results = gate.apply([[value_of(form) for form in operand] for operand in gate.operands])
        values.update(enumerate(results, gate.first))
    return [value_of(form) for form in outputs]


class Splitter(BitLogic[BitForm]):
    """Splits the nodes of one trace into forms."""

    zero, one = 0, 1

    def __init__(self, trace: Trace) -> None:
        self._nodes = list(nodes_of(trace.items))
        self._order = {node: index for index, node in enumerate(trace.inputs)}
        self._inputs: dict[Node, int] = {}  # the first atom of each that has been met
        self._gates: dict[tuple[Operation, tuple[tuple[BitForm, ...], ...]], BitGate] = {}
        self._atoms = 1

    def forms(self, wanted: Sequence[Node]) -> list[list[BitForm]]:
        """The bits of each node, lowest first."""
        uses = Counter(wanted)
        for node in reversed(self._nodes):
            if node in uses:
                uses.update(node.operands)
        known: dict[Node, list[BitForm]] = {}

        def used(node: Node) -> list[BitForm]:
            if node.constant is not None:
                return self.constant(node.constant, node.type.bits)
            if node.operation is None:
                if node not in self._inputs:
                    self._inputs[node] = self._allocate(node.type.bits)
                return [1 << self._inputs[node] + bit for bit in range(node.type.bits)]
            uses[node] -= 1
            return known[node] if uses[node] else known.pop(node)

        for node in self._nodes:
            if node in uses:
                assert node.operation is not None
                known[node] = self.apply(node.operation, *map(used, node.operands))
        return [used(node) for node in wanted]

    def circuit(self, outputs: Sequence[BitForm]) -> BitCircuit:
        live, gates = union(outputs), []
        for gate in reversed(self._gates.values()):
            if gate.atoms & live:
                gates.append(gate)
                live |= union(form for operand in gate.operands for form in operand)
        inputs = {
            first + bit: (node, bit)
            for node, first in sorted(self._inputs.items(), key=lambda item: self._order[item[0]])
            for bit in range(node.type.bits)
            if live >> first + bit & 1
        }
        return BitCircuit(inputs, tuple(reversed(gates)), tuple(outputs))

    def _allocate(self, count: int) -> int:
        self._atoms += count
        if self._atoms > MOST_ATOMS:
            raise MaskcError(
                f"the intermediate lies too deep: past the limit of {MOST_ATOMS:,} input bits and non-linear "
                "bits before it; name an earlier one"
            )
        return self._atoms - count

    def _gate(self, operation: Operation, *operands: Sequence[BitForm]) -> list[BitForm]:
        key = operation, tuple(map(tuple, operands))
        if key not in self._gates:
            self._gates[key] = BitGate(*key, self._allocate(operation.type.bits))
        return [1 << self._gates[key].first + bit for bit in range(operation.type.bits)]

    def product(self, a: BitForm, b: BitForm) -> BitForm:
        return 0 if a ^ b == self.one else self._gate(_AND, [min(a, b)], [max(a, b)])[0]

    def nonlinear(self, operation: Operation, *operands: Sequence[BitForm]) -> list[BitForm]:
        if operation.kind is Kind.LOOKUP:
            return self._gate(operation, operands[0][: (len(operation.table) - 1).bit_length() or 1])
        return self._gate(operation, *operands)


@cache
def _planes(operation: Operation) -> BitArray:
    """Each bit of the results of a small function, as a table."""
    size = len(operation.table) or 1 << operation.type.bits
    results = [operation.evaluate(index) for index in range(size)]
    return np.array(
        [[result >> bit & 1 for result in results] for bit in range(operation.type.bits)], np.uint8
    )


def _product(operation: Operation, a: list[BitArray], b: list[BitArray]) -> list[BitArray]:
    field = operation.field
    rows = np.broadcast_arrays(*a, *b)
    left = np.array(rows[: field.bits])
    wide = np.zeros((2 * field.bits, *left.shape[1:]), np.uint8)
    for place, bit in enumerate(rows[field.bits :]):
        wide[place : place + field.bits] ^= left & bit
    taps = np.array(list(set_bits(field.polynomial & field.mask)), np.intp)
    for place in reversed(range(field.bits - 1)):
        wide[place + taps] ^= wide[place + field.bits]
    return list(wide[: field.bits].copy())
