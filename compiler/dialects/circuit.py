"""The circuit dialect: the plain cipher, on scalars whose types carry their secrecy.

Arrays are gone; a loop lists the values that it reads and makes in each turn. The functions, calls and
loops of this dialect hold the later stages too, as do its operations on public values.

    %y = "circuit.and"(%x, %m) : (!circuit.secret<i32>, i32) -> !circuit.secret<i32>
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    IntegerType,
    LocationAttr,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
)
from xdsl.ir import Attribute, Block, Dialect, ParametrizedAttribute, Region, SSAValue
from xdsl.ir import Operation as Op
from xdsl.irdl import (
    IRDLOperation,
    attr_def,
    irdl_attr_definition,
    irdl_op_definition,
    opt_attr_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import IsolatedFromAbove, IsTerminator
from xdsl.utils.exceptions import VerifyException

from maskc.compiler.dialects.leaves import (
    FieldType,
    Leaf,
    MaskedType,
    integer,
    integers,
    is_secret,
    leaf_ops,
    plain_type,
    scalar_of,
)
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Scalar
from maskc.core.interface import Buffer, Direction, Purpose, Shape


@irdl_attr_definition
class SecretType(MaskedType):
    name = "circuit.secret"
    plain: Attribute


@cache
def value_type(scalar: Scalar, secret: bool) -> Attribute:
    return SecretType(plain_type(scalar)) if secret else plain_type(scalar)


class PlainOp(Leaf):
    """An operation that the compiler may rewrite as it likes."""

    def verify_(self) -> None:
        super().verify_()
        if any(map(is_secret, self.operands)) and not is_secret(self.result):
            raise VerifyException("what derives from a secret must be secret")


_PLAIN_OPS = leaf_ops("circuit", PlainOp, list(Kind))


def plain_op(
    operation: Operation, operands: Sequence[SSAValue], secret: bool, at: LocationAttr | None
) -> PlainOp:
    return _PLAIN_OPS[operation.kind].of(operation, operands, value_type(operation.type, secret), at)


@irdl_attr_definition
class BufferAttr(ParametrizedAttribute):
    """A `Buffer`. Until gadgets are expanded, a secret one counts as one share."""

    name = "circuit.buffer"
    label: StringAttr
    scalar: Attribute
    dimensions: DenseArrayBase[IntegerType]
    shares: IntegerAttr
    direction: StringAttr
    lanes: IntegerAttr


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends a function with its results, or a turn with the next carries and then what is collected."""

    name = "circuit.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator())


class WithBody(IRDLOperation):
    """Once gadgets are expanded, `shares` lists for each argument of the body and then for each value that it
    yields which share of its sharing that is, or -1 if it is public. Only the program's own functions and
    loops have it. A type cannot tell: a constant may be several shares, and some schemes have no domains.
    """

    region = region_def("single_block")
    shares = opt_attr_def(DenseArrayBase[IntegerType])

    @property
    def body(self) -> Block:
        return self.regions[0].block

    @property
    def terminator(self) -> YieldOp:
        last = self.body.last_op
        assert isinstance(last, YieldOp)
        return last

    @property
    def boundary(self) -> list[SSAValue]:
        """The arguments of the body, and then what it yields."""
        return [*self.body.args, *self.terminator.operands]


@irdl_op_definition
class FuncOp(WithBody):
    """A function. A kernel also has a purpose and buffers.

    A kernel's arguments are the values of the buffers that it reads, in order, each with all its shares;
    its results are those of the buffer that it writes.
    """

    name = "circuit.func"
    sym_name = attr_def(StringAttr)
    purpose = opt_attr_def(StringAttr)
    interface = opt_attr_def(ArrayAttr[BufferAttr])
    traits = traits_def(IsolatedFromAbove())

    @classmethod
    def of(cls, name: str, body: Block, at: LocationAttr | None) -> FuncOp:
        return cls.create(attributes={"sym_name": StringAttr(name)}, regions=[Region(body)], location=at)

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        return tuple(
            Buffer(
                buffer.label.data,
                Shape(scalar_of(buffer.scalar), buffer.dimensions.get_values()),
                buffer.shares.value.data,
                Direction(buffer.direction.data),
                buffer.lanes.value.data,
            )
            for buffer in self.interface or ()
        )

    @property
    def kernel_purpose(self) -> Purpose:
        assert self.purpose is not None
        return Purpose(self.purpose.data)

    def make_kernel(self, purpose: Purpose, buffers: Sequence[Buffer]) -> None:
        self.attributes["purpose"] = StringAttr(purpose.value)
        self.attributes["interface"] = ArrayAttr(
            BufferAttr(
                StringAttr(buffer.name),
                plain_type(buffer.shape.scalar),
                integers(buffer.shape.dimensions),
                integer(buffer.shares),
                StringAttr(buffer.direction.value),
                integer(buffer.lanes),
            )
            for buffer in buffers
        )


@irdl_op_definition
class CallOp(IRDLOperation):
    name = "circuit.call"
    arguments = var_operand_def()
    values = var_result_def()
    callee = attr_def(SymbolRefAttr)

    @classmethod
    def of(cls, callee: FuncOp, arguments: Sequence[SSAValue], at: LocationAttr | None) -> CallOp:
        types = [value.type for value in callee.terminator.operands]
        attributes = {"callee": SymbolRefAttr(callee.symbol)}
        return cls.create(operands=arguments, result_types=types, attributes=attributes, location=at)

    @property
    def symbol(self) -> str:
        return self.callee.root_reference.data


@irdl_op_definition
class LoopOp(WithBody):
    """Runs its body `trips` times. The body may use any value from before the loop.

    Operands: the first value of each carry, then for each stream its value in every turn.
    Arguments of the body: the carries, then one value of each stream.
    Results: the last value of each carry, then for each collected value what it was in every turn.
    """

    name = "circuit.loop"
    inputs = var_operand_def()
    outputs = var_result_def()
    trips = attr_def(IntegerAttr)
    carries = attr_def(IntegerAttr)

    @classmethod
    def of(
        cls,
        trips: int,
        initial: Sequence[SSAValue],
        streams: Sequence[Sequence[SSAValue]],
        body: Block,
        at: LocationAttr | None,
    ) -> LoopOp:
        assert body.last_op is not None
        yielded = [value.type for value in body.last_op.operands]
        types = yielded[: len(initial)] + [type for type in yielded[len(initial) :] for _ in range(trips)]
        return cls.create(
            operands=[*initial, *(value for stream in streams for value in stream)],
            result_types=types,
            attributes={"trips": integer(trips), "carries": integer(len(initial))},
            regions=[Region(body)],
            location=at,
        )

    @property
    def trip_count(self) -> int:
        return self.trips.value.data

    @property
    def carry_count(self) -> int:
        return self.carries.value.data

    @property
    def streams(self) -> list[Sequence[SSAValue]]:
        return self._by_turn(tuple(self.operands))

    @property
    def collections(self) -> list[Sequence[SSAValue]]:
        return self._by_turn(self.results)

    def _by_turn(self, values: Sequence[SSAValue]) -> list[Sequence[SSAValue]]:
        trips = self.trip_count
        return [values[start : start + trips] for start in range(self.carry_count, len(values), trips)]

    def verify_(self) -> None:
        def spread(values: Sequence[SSAValue]) -> list[Attribute]:
            counts = [1] * self.carry_count + [self.trip_count] * (len(values) - self.carry_count)
            return [value.type for value, count in zip(values, counts, strict=False) for _ in range(count)]

        carried = slice(self.carry_count)
        if (
            spread(self.body.args) != list(self.operand_types)
            or spread(self.terminator.operands) != list(self.result_types)
            or self.operand_types[carried] != self.result_types[carried]
        ):
            raise VerifyException("a loop's operands and results must match its body")


def end_with(block: Block, values: Sequence[SSAValue]) -> Block:
    block.add_op(YieldOp.create(operands=values))
    return block


def functions_of(module: ModuleOp) -> dict[str, FuncOp]:
    """By name, each after those that it calls."""
    return {op.symbol: op for op in module.ops if isinstance(op, FuncOp)}


def kernel_of(module: ModuleOp) -> FuncOp:
    """A module holds one kernel, last, after the functions that only it uses."""
    last = module.body.block.last_op
    assert isinstance(last, FuncOp)
    return last


def uses_within(op: Op) -> list[SSAValue]:
    """The values from outside that an op or its body uses, in order."""
    inner = list(op.walk())
    made: set[SSAValue] = {value for nested in inner for value in nested.results}
    made.update(argument for nested in inner if isinstance(nested, WithBody) for argument in nested.body.args)
    return list(dict.fromkeys(value for nested in inner for value in nested.operands if value not in made))


CIRCUIT = Dialect(
    "circuit", [FuncOp, CallOp, LoopOp, YieldOp, *_PLAIN_OPS.values()], [FieldType, SecretType, BufferAttr]
)
