"""The circuit dialect's ops on arrays, which stand for long runs of values at every stage.

They compute nothing and move nothing: each only says where values lie. Work on the elements is a loop's.

    %odd = "circuit.slice"(%a) {start = 1, step = 2} : (!circuit.array<i32, 600>) -> !circuit.array<i32, 300>
    %x = "circuit.get"(%odd) {index = 4} : (!circuit.array<i32, 300>) -> i32
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import DenseArrayBase, IntegerAttr, IntegerType, LocationAttr
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, attr_def, irdl_op_definition, operand_def, result_def
from xdsl.utils.exceptions import VerifyException

from maskc.compiler.dialects.leaves import (
    ArrayType,
    array_type,
    element_of,
    from_words,
    integer,
    is_secret,
    length_of,
    plain_type,
    scalar_of,
    table_attribute,
)
from maskc.core.algebra.scalars import Scalar

LONG_ARRAY = 256  # limbs, from which a buffer is worth being one value


@irdl_op_definition
class SliceOp(IRDLOperation):
    """Evenly spaced elements, as many as its type says. The step may be negative."""

    name = "circuit.slice"
    array = operand_def(ArrayType)
    result = result_def(ArrayType)
    start = attr_def(IntegerAttr)
    step = attr_def(IntegerAttr)

    @classmethod
    def of(cls, array: SSAValue, indices: range, at: LocationAttr | None) -> SliceOp:
        type = array_type(element_of(array.type), len(indices))
        attributes = {"start": integer(indices.start), "step": integer(indices.step)}
        return cls.create(operands=[array], result_types=[type], attributes=attributes, location=at)

    @property
    def indices(self) -> range:
        return spaced(self.start.value.data, self.step.value.data, length_of(self.result))

    def verify_(self) -> None:
        if element_of(self.array.type) != element_of(self.result.type):
            raise VerifyException("a slice must have the elements of its array")
        if not (self.step.value.data and is_within(self.indices, length_of(self.array))):
            raise VerifyException("a slice must lie within its array, and have a step")


@irdl_op_definition
class GetOp(IRDLOperation):
    name = "circuit.get"
    array = operand_def(ArrayType)
    result = result_def()
    position = attr_def(IntegerAttr, attr_name="index")

    @classmethod
    def of(cls, array: SSAValue, index: int, at: LocationAttr | None) -> GetOp:
        types, attributes = [element_of(array.type)], {"index": integer(index)}
        return cls.create(operands=[array], result_types=types, attributes=attributes, location=at)

    @property
    def index(self) -> int:
        return self.position.value.data

    def verify_(self) -> None:
        if self.result.type != element_of(self.array.type) or not 0 <= self.index < length_of(self.array):
            raise VerifyException("circuit.get must give an element of its array")


@irdl_op_definition
class TableOp(IRDLOperation):
    """Public constants, listed in 32-bit words."""

    name = "circuit.table"
    result = result_def(ArrayType)
    entries = attr_def(DenseArrayBase[IntegerType])

    @classmethod
    def of(cls, scalar: Scalar, values: Sequence[int], at: LocationAttr | None) -> TableOp:
        types = [array_type(plain_type(scalar), len(values))]
        attributes = {"entries": table_attribute(tuple(values), scalar.words)}
        return cls.create(result_types=types, attributes=attributes, location=at)

    @property
    def values(self) -> tuple[int, ...]:
        return from_words(self.entries.get_values(), scalar_of(self.result.type).words)

    def verify_(self) -> None:
        words = length_of(self.result) * scalar_of(self.result.type).words
        if is_secret(self.result) or len(self.entries) != words:
            raise VerifyException("a table must be public, and have an entry for each element")


ArrayOp = SliceOp | GetOp | TableOp


def spaced(start: int, step: int, count: int) -> range:
    return range(start, start + step * count, step)


def is_within(indices: range, length: int) -> bool:
    return bool(indices) and 0 <= indices[0] < length and 0 <= indices[-1] < length


def origin_of(array: SSAValue) -> tuple[SSAValue, range]:
    """The argument, table or collection that an array is a slice of, and its indices there."""
    indices = range(length_of(array))
    while isinstance(op := array.owner, SliceOp):
        outer = op.indices
        array, indices = op.array, spaced(outer[indices[0]], outer.step * indices.step, len(indices))
    return array, indices
