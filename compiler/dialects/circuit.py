"""The circuit dialect: the plain cipher, on scalars whose types carry their secrecy.

A short array is gone: each element is a value of its own. A long one is one value, at a kernel's top level
only; see arrays.py. The functions, calls, loops and arrays of this dialect hold the later stages too, as do
its operations on public values.

    %y = "circuit.and"(%x, %m) : (!circuit.secret<i32>, i32) -> !circuit.secret<i32>
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Sequence
from functools import cache
from itertools import islice

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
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

from maskc.compiler.dialects.arrays import GetOp, SliceOp, TableOp, spaced
from maskc.compiler.dialects.leaves import (
    ArrayType,
    FieldType,
    Leaf,
    MaskedType,
    array_type,
    integer,
    integers,
    is_secret,
    leaf_ops,
    length_of,
    plain_type,
    scalar_of,
)
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Scalar
from maskc.core.interface import Buffer, Direction, Purpose, Shape, locate_results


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
    its results are those of the buffers that it writes. In place of its values, a buffer that is read may
    have one array, or one for each share.

    If a result is an array, `layout` has a start, a step and a count for each result: the values that it
    fills, as `locate_results` counts them. All shares of a result go by one entry. Such an array is all that
    a loop collects, and has no other use, so the loop can write it in place.
    """

    name = "circuit.func"
    sym_name = attr_def(StringAttr)
    purpose = opt_attr_def(StringAttr)
    interface = opt_attr_def(ArrayAttr[BufferAttr])
    layout = opt_attr_def(DenseArrayBase[IntegerType])
    rows = opt_attr_def(DictionaryAttr)  # by the name of a buffer that has them, the dimensions of one
    traits = traits_def(IsolatedFromAbove())

    @classmethod
    def of(cls, name: str, body: Block, at: LocationAttr | None) -> FuncOp:
        return cls.create(attributes={"sym_name": StringAttr(name)}, regions=[Region(body)], location=at)

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        def row_of(buffer: BufferAttr) -> Shape | None:
            dimensions = self.rows.data.get(buffer.label.data) if self.rows else None
            if not isinstance(dimensions, DenseArrayBase):
                return None
            return Shape(scalar_of(buffer.scalar), dimensions.get_values())

        return tuple(
            Buffer(
                buffer.label.data,
                Shape(scalar_of(buffer.scalar), buffer.dimensions.get_values()),
                buffer.shares.value.data,
                Direction(buffer.direction.data),
                buffer.lanes.value.data,
                row_of(buffer),
            )
            for buffer in self.interface or ()
        )

    @property
    def kernel_purpose(self) -> Purpose:
        assert self.purpose is not None
        return Purpose(self.purpose.data)

    @property
    def arguments_by_buffer(self) -> dict[Buffer, Sequence[SSAValue]]:
        """Of the buffers that a kernel reads."""
        arguments, start, found = self.body.args, 0, {}
        for buffer in self.buffers:
            if buffer.direction is not Direction.OUT:
                count = (buffer.shares or 1) * (1 if length_of(arguments[start]) else buffer.values)
                found[buffer], start = arguments[start : start + count], start + count
        return dict(found)

    @property
    def result_layout(self) -> list[range] | None:
        """None if the results simply fill their buffers in order."""
        if self.layout is None:
            return None
        numbers = self.layout.get_values()
        return [spaced(*numbers[first : first + 3]) for first in range(0, len(numbers), 3)]

    @property
    def placed_results(self) -> list[tuple[Buffer, range, Sequence[SSAValue]]]:
        """Each result of a kernel: its buffer, the values of that which it fills, and its shares."""
        yielded = iter(self.terminator.operands)
        return [
            (buffer, where, list(islice(yielded, buffer.shares or 1)))
            for buffer, where in locate_results(self.buffers, self.result_layout)
        ]

    def lay_out(self, results: Sequence[range]) -> None:
        self.attributes["layout"] = integers(tuple(n for r in results for n in (r.start, r.step, len(r))))

    def verify_(self) -> None:
        for op in self.walk():
            values = op.body.args if isinstance(op, LoopOp) else ()
            may_hold = self.purpose and op.parent is self.body and isinstance(op, _ON_ARRAYS)
            if any(map(length_of, (*values, *(() if may_hold else (*op.operands, *op.results))))):
                raise VerifyException("only a kernel's own slices, gets, loops and yield may use arrays")
        if any(map(length_of, self.body.args)):
            lengths = [(b.values, length_of(v)) for b, row in self.arguments_by_buffer.items() for v in row]
            if len(lengths) != len(self.body.args) or any(length not in (0, n) for n, length in lengths):
                raise VerifyException("an array argument must be a whole buffer of a kernel")
        if self.layout is not None or any(map(length_of, self.terminator.operands)):
            self._verify_layout()

    def _verify_layout(self) -> None:
        results, numbers = self.terminator.operands, self.layout.get_values() if self.layout else ()
        if not all(isinstance(v.owner, LoopOp) and v.has_one_use() for v in results if length_of(v)):
            raise VerifyException("a result that is an array must be a loop's collection with no other use")
        if not self.purpose or len(numbers) % 3 or not all(numbers[1::3]):
            raise VerifyException("a kernel's layout must list a start, a step and a count for each result")
        try:
            located = locate_results(self.buffers, self.result_layout)
        except ValueError as error:
            raise VerifyException(str(error)) from None
        counts = [len(where) for buffer, where in located for _ in range(buffer.shares or 1)]
        if counts != [length_of(value) or 1 for value in results]:
            raise VerifyException("a kernel's layout must match its results")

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
        if rows := {buffer.name: integers(buffer.row.dimensions) for buffer in buffers if buffer.row}:
            self.attributes["rows"] = DictionaryAttr(rows)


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

    Each stream and each collection is a *row*: `trips` scalars, or else one array of that length.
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
        arrays: Container[int] = (),
    ) -> LoopOp:
        """`arrays` are the collections that are to be arrays, counted from 0."""
        assert body.last_op is not None
        yielded = [value.type for value in body.last_op.operands]
        types = yielded[: len(initial)]
        for number, type in enumerate(yielded[len(initial) :]):
            types += [array_type(type, trips)] if number in arrays else [type] * trips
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
        return self._rows(tuple(self.operands))

    @property
    def collections(self) -> list[Sequence[SSAValue]]:
        return self._rows(self.results)

    @property
    def has_arrays(self) -> bool:
        return any(map(length_of, (*self.operands, *self.results)))

    def _rows(self, values: Sequence[SSAValue]) -> list[Sequence[SSAValue]]:
        rows, start = [], self.carry_count
        while start < len(values):
            rows.append(values[start : start + (1 if length_of(values[start]) else self.trip_count)])
            start += len(rows[-1])
        return rows

    def verify_(self) -> None:
        count, trips = self.carry_count, self.trip_count
        if trips < 1 or count < 0:
            raise VerifyException("a loop must have turns, and no negative number of carries")

        def matches(inside: Sequence[SSAValue], rows: list[Sequence[SSAValue]]) -> bool:
            return len(inside) == count + len(rows) and all(
                [each.type for each in row] in ([value.type] * trips, [array_type(value.type, trips)])
                for value, row in zip(inside[count:], rows, strict=True)
            )

        sides = (self.operands, self.results, self.body.args, self.terminator.operands)
        if (
            len({tuple(value.type for value in side[:count]) for side in sides}) > 1
            or not matches(self.body.args, self.streams)
            or not matches(self.terminator.operands, self.collections)
        ):
            raise VerifyException("a loop's operands and results must match its body")


_ON_ARRAYS = (LoopOp, YieldOp, SliceOp, GetOp, TableOp)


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
    "circuit",
    [FuncOp, CallOp, *_ON_ARRAYS, *_PLAIN_OPS.values()],
    [FieldType, SecretType, ArrayType, BufferAttr],
)


def structure_of(owner: Block, describe: Callable[[Op], Hashable]) -> Hashable:
    """Equal for bodies that differ only in names and in source lines. `describe` says what an op does."""
    numbers: dict[SSAValue, int] = {}

    def of_block(block: Block) -> Hashable:
        parts: list[Hashable] = [block.arg_types]
        for argument in block.args:
            numbers[argument] = len(numbers)
        for op in block.ops:
            inner = of_block(op.body) if isinstance(op, WithBody) else None
            parts.append(
                (op.name, describe(op), inner, tuple(numbers[o] for o in op.operands), *op.result_types)
            )
            for result in op.results:
                numbers[result] = len(numbers)
        return tuple(parts)

    return of_block(owner)


def attributes_of(op: Op) -> Hashable:
    return tuple(op.attributes.items())
