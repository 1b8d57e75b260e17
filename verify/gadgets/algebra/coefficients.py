"""The field that a gadget's constants lie in, and its linear maps as polynomials over that field."""

from collections import Counter
from functools import cache, lru_cache, reduce
from operator import xor

from maskc.core.algebra import matrices
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import GF2, Field
from maskc.core.algebra.vectors import vectors_over
from maskc.core.netlist import Netlist
from maskc.verify.gadgets import wiring

_MOST_LINEARISED_BITS = 8  # a map of k bits has up to k terms, and a product of two such has k * k
_OF_EVERY_FIELD = (Kind.XOR, Kind.MUL, Kind.POW)


def coefficient_field(netlist: Netlist) -> Field:
    """The field of its encodings, or else its commonest. GF(2) if nothing in it belongs to one field."""
    for port in netlist.outputs + netlist.inputs:
        if port.encoding:
            return port.encoding.field
    fields = Counter(wire.type for wire in netlist.wires if isinstance(wire.type, Field))
    is_generic = all(
        wire.operation is None
        or wire.operation.kind in _OF_EVERY_FIELD
        or (wire.operation.kind is Kind.CONSTANT and wire.operation.amount <= 1)
        or wiring.is_alias(netlist, wire)
        for wire in netlist.wires
    )
    return GF2 if is_generic or not fields else fields.most_common(1)[0][0]


@lru_cache(1 << 12)
def linearised(field: Field, columns: tuple[int, ...]) -> tuple[int, ...] | None:
    """The c[j] for which the linear map is the sum of c[j] * x^(2^j); one alone for a product with a
    constant. None for any other map of a wide field.
    """
    if columns == field.scaling(columns[0]):
        return columns[:1]
    if field.bits > _MOST_LINEARISED_BITS:
        return None
    multiply = vectors_over(field).multiply
    return tuple(reduce(xor, map(multiply, row, columns)) for row in _interpolation(field))


@cache
def _interpolation(field: Field) -> matrices.Matrix:
    """The inverse of the matrix that takes those coefficients to the images of the bits."""
    bits = range(field.bits)
    rows = [[field.power(1 << i, 1 << j) for j in bits] + [int(i == j) for j in bits] for i in bits]
    return tuple(row[field.bits :] for row in matrices.echelon(field, rows))
