"""On arrays and on symbolic bits, each operation means what it means on integers."""

import random

import numpy as np
import pytest

from maskc.core.algebra import on_arrays
from maskc.core.algebra.gf2 import from_bits, transpose_bits
from maskc.core.algebra.on_bits import BitLogic
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U8, U32, Field

RUNS = 40
BINARY = (Kind.XOR, Kind.AND, Kind.OR, Kind.ADD, Kind.SUB, Kind.MUL)
FIELDS = Field(4, 0x13), Field(8, 0x11B), Field(16, 0x1002B)
CASES = [
    *((Operation(kind, word), word) for word in (U8, U32) for kind in (*BINARY[:-1], Kind.NOT, Kind.BITREV)),
    *((Operation(kind, word, 3), word) for word in (U8, U32) for kind in (Kind.SHL, Kind.SHR, Kind.ROTL)),
    *((Operation(Kind.MUL, field), field) for field in FIELDS),
    *((Operation(Kind.POW, field, exponent), field) for field in FIELDS for exponent in (0, 4, 7)),
    (Operation(Kind.CONVERT, U8), U32),
    (Operation(Kind.CONVERT, U32), U8),
    (Operation(Kind.LINEAR, U32, table=(3, 0, 0x8000_0001, 6)), FIELDS[0]),
    (Operation(Kind.LOOKUP, U8, table=tuple(x * x for x in range(16))), FIELDS[0]),
]


class TruthTables(BitLogic):
    """A bit is its value in each run."""

    zero, one = 0, (1 << RUNS) - 1

    def product(self, a, b):
        return a & b

    def nonlinear(self, operation, *operands):
        results = list(map(operation.evaluate, *(transpose_bits(bits, RUNS) for bits in operands)))
        return transpose_bits(results, operation.type.bits)


def operand_lists(operation, scalar):
    rng = random.Random(0)
    a, b = ([rng.getrandbits(scalar.bits) for _ in range(RUNS)] for _ in range(2))
    fixed = [b[0]] * RUNS
    return [(a, b), (a, a), (a, fixed), (fixed, a)] if operation.kind in BINARY else [(a,), (fixed,)]


def test_on_bits():
    for operation, scalar in CASES:
        for operands in operand_lists(operation, scalar):
            bits = TruthTables().apply(operation, *(transpose_bits(each, scalar.bits) for each in operands))
            assert transpose_bits(bits, RUNS) == list(map(operation.evaluate, *operands)), operation
    assert from_bits(TruthTables().apply(Operation(Kind.CONSTANT, U8, 0xA1))) == 0xA1


@pytest.mark.parametrize(("dtype", "widest"), [(np.uint8, 8), (np.uint32, 32), (np.int64, 32)])
def test_on_arrays(dtype, widest):
    for operation, scalar in CASES:
        for operands in (
            operand_lists(operation, scalar) if max(scalar.bits, operation.type.bits) <= widest else ()
        ):
            arrays = [np.array(each, dtype) for each in operands]
            result = on_arrays.evaluate(operation, arrays, [scalar.bits] * len(arrays), dtype)
            assert result.dtype == dtype
            assert result.tolist() == list(map(operation.evaluate, *operands)), operation
