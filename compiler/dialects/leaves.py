"""What the dialects share: scalar types, source locations, and ops that stand for one leaf operation."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Self, TypeVar

from xdsl.dialects.builtin import (
    DenseArrayBase,
    FileLineColLoc,
    IntAttr,
    IntegerAttr,
    IntegerType,
    LocationAttr,
    Signedness,
    StringAttr,
    i64,
)
from xdsl.ir import Attribute, OpResult, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.ir import Operation as Op
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    opt_attr_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field, Scalar, Word
from maskc.core.support.errors import Location

_KINDS = {kind.value: kind for kind in Kind}
_WIDE_INTEGER = IntegerType(128, Signedness.UNSIGNED)


class CompactType(ParametrizedAttribute, TypeAttribute):
    """A type that prints its integer parameters as bare numbers."""

    def print_parameters(self, printer: Printer) -> None:
        def print_one(parameter: Attribute) -> None:
            if isinstance(parameter, IntAttr):
                printer.print_int(parameter.data)
            else:
                printer.print_attribute(parameter)

        with printer.in_angle_brackets():
            printer.print_list(self.parameters, print_one)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        def parse_one() -> Attribute:
            number = parser.parse_optional_integer()
            return parser.parse_attribute() if number is None else IntAttr(number)

        return parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parse_one)


@irdl_attr_definition
class FieldType(CompactType):
    """`!circuit.gf<8, 283>` is GF(2^8) modulo 0x11b. Words are the built-in `i8`, `i16` and `i32`."""

    name = "circuit.gf"
    bits: IntAttr
    polynomial: IntAttr


class MaskedType(CompactType):
    """A secret scalar in any dialect. The first parameter is its plain type."""

    plain: Attribute


@irdl_attr_definition
class ArrayType(CompactType):
    """`!circuit.array<!circuit.secret<i32>, 600>`. Its element is a scalar type of any dialect."""

    name = "circuit.array"
    element: Attribute
    length: IntAttr

    def verify(self) -> None:
        if isinstance(self.element, ArrayType) or self.length.data < 1:
            raise VerifyException("an array holds one or more scalars")


@cache
def array_type(element: Attribute, length: int) -> ArrayType:
    return ArrayType(element, IntAttr(length))


def element_of(type: Attribute) -> Attribute:
    """A type that is no array gives itself."""
    return type.element if isinstance(type, ArrayType) else type


def length_of(value: SSAValue) -> int:
    """0 if it is no array."""
    return value.type.length.data if isinstance(value.type, ArrayType) else 0


@cache
def plain_type(scalar: Scalar) -> Attribute:
    if isinstance(scalar, Field):
        return FieldType(IntAttr(scalar.bits), IntAttr(scalar.polynomial))
    return IntegerType(scalar.bits)


def scalar_of(type: Attribute) -> Scalar:
    type = element_of(type)
    if isinstance(type, MaskedType):
        type = type.plain
    if isinstance(type, FieldType):
        return Field(type.bits.data, type.polynomial.data)
    assert isinstance(type, IntegerType)
    return Word(type.width.data)


def is_secret(value: SSAValue) -> bool:
    return isinstance(element_of(value.type), MaskedType)


@cache
def location_attribute(at: Location | None) -> LocationAttr | None:
    return None if at is None else FileLineColLoc(StringAttr(at.file), IntAttr(at.line), IntAttr(at.column))


def location_of(op: Op) -> Location | None:
    at = op.location
    return (
        Location(at.filename.data, at.line.data, at.column.data) if isinstance(at, FileLineColLoc) else None
    )


@cache
def integer(value: int) -> IntegerAttr:
    return IntegerAttr(value, i64 if value.bit_length() < 64 else _WIDE_INTEGER)


@cache
def integers(values: tuple[int, ...]) -> DenseArrayBase[IntegerType]:
    return DenseArrayBase.from_list(i64, values)


@cache
def table_attribute(entries: tuple[int, ...], words: int) -> DenseArrayBase[IntegerType]:
    return integers(in_words(entries, words))


def in_words(entries: tuple[int, ...], words: int) -> tuple[int, ...]:
    return tuple(entry >> 32 * word & 0xFFFFFFFF for entry in entries for word in range(words))


def from_words(parts: tuple[int, ...], words: int) -> tuple[int, ...]:
    if words == 1:
        return parts
    return tuple(
        sum(parts[i + word] << 32 * word for word in range(words)) for i in range(0, len(parts), words)
    )


class Leaf(IRDLOperation):
    """One `Operation`, whose amount and table are attributes. A table lists its entries in 32-bit words."""

    inputs = var_operand_def()
    outputs = var_result_def()  # one, but for gadgets that work on several lanes
    amount = opt_attr_def(IntegerAttr)
    table = opt_attr_def(DenseArrayBase[IntegerType])

    @classmethod
    def of(
        cls, operation: Operation, operands: Sequence[SSAValue], type: Attribute, at: LocationAttr | None
    ) -> Self:
        attributes: dict[str, Attribute] = {}
        if operation.amount or operation.kind is Kind.CONSTANT:
            attributes["amount"] = integer(operation.amount)
        if operation.table:
            attributes["table"] = table_attribute(operation.table, operation.type.words)
        return cls.create(operands=operands, result_types=[type], attributes=attributes, location=at)

    @property
    def result(self) -> OpResult:
        return self.results[0]

    @property
    def kind(self) -> Kind:
        return _KINDS[self.name.partition(".")[2]]

    @property
    def operation(self) -> Operation:
        amount, table = self.amount, self.table
        type = scalar_of(self.results[0].type)
        return Operation(
            self.kind,
            type,
            0 if amount is None else amount.value.data,
            () if table is None else from_words(table.get_values(), type.words),
        )

    def width_of(self, values: Sequence[SSAValue]) -> int:
        return len(values)

    def verify_(self) -> None:
        arity, width = self.kind.arity, self.width_of(self.results)
        if not width or self.width_of(self.operands) != arity * width:
            raise VerifyException(f"{self.name} takes {arity} operands for each result")
        changes_type = self.kind.changes_type
        if not changes_type and any(scalar_of(o.type) != scalar_of(self.result.type) for o in self.operands):
            raise VerifyException(f"the operands of {self.name} must be of its result's scalar type")


LeafT = TypeVar("LeafT", bound=Leaf)


def leaf_ops(dialect: str, base: type[LeafT], kinds: Sequence[Kind]) -> dict[Kind, type[LeafT]]:
    """One op for each kind, named as in `circuit.xor`."""
    return {
        kind: irdl_op_definition(type(f"{kind.name.title()}Op", (base,), {"name": f"{dialect}.{kind.value}"}))
        for kind in kinds
    }


def constant_of(value: SSAValue) -> int | None:
    owner = value.owner
    return owner.operation.amount if isinstance(owner, Leaf) and owner.kind is Kind.CONSTANT else None
