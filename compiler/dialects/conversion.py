"""Copies a module's functions, calls and loops while each value becomes any number of new ones.

An array becomes as many arrays as its element becomes scalars.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.ir import Operation as Op

from maskc.compiler.dialects.arrays import ArrayOp, GetOp, SliceOp, TableOp
from maskc.compiler.dialects.circuit import CallOp, FuncOp, LoopOp, WithBody, end_with, functions_of
from maskc.compiler.dialects.leaves import ArrayType, array_type, element_of, integers, length_of, scalar_of


class Conversion(ABC):
    def __init__(self) -> None:
        self.functions: dict[str, FuncOp] = {}
        self.values: dict[SSAValue, Sequence[SSAValue]] = {}

    @abstractmethod
    def types(self, type: Attribute) -> Sequence[Attribute]:
        """What stands for a type that is no array."""

    @abstractmethod
    def convert(self, op: Op, block: Block) -> Sequence[SSAValue]:
        """Adds to `block` what stands for a leaf op, and gives what stands for its results in turn."""

    def shares(self, owner: WithBody) -> Sequence[int] | None:
        """`WithBody.shares` of its copy."""
        if owner.shares is None:
            return None
        pairs = zip(owner.boundary, owner.shares.get_values(), strict=True)
        return [share for value, share in pairs for _ in self.types(value.type)]

    def flat(self, values: Iterable[SSAValue]) -> list[SSAValue]:
        return [new for value in values for new in self.values[value]]

    def copy(self, op: Op, block: Block) -> Sequence[SSAValue]:
        operands = self.flat(op.operands)
        block.add_op(
            new := op.create(
                operands=operands,
                result_types=op.result_types,
                attributes=op.attributes,
                location=op.location,
            )
        )
        return new.results

    def run(self, module: ModuleOp) -> None:
        for name, function in functions_of(module).items():
            new = FuncOp.of(name, self.body(function), function.location)
            new.attributes.update(function.attributes)
            self._number_shares(function, new)
            self.functions[name] = new
            module.body.block.detach_op(function)
        module.body.block.add_ops(self.functions.values())

    def _number_shares(self, old: WithBody, new: WithBody) -> None:
        if not (isinstance(old, FuncOp) and old.purpose) and (shares := self.shares(old)) is not None:
            new.attributes["shares"] = integers(tuple(shares))

    def _parts(self, type: Attribute) -> Sequence[Attribute]:
        if isinstance(type, ArrayType):
            return [array_type(part, type.length.data) for part in self.types(type.element)]
        return self.types(type)

    def _bind(self, old: Iterable[SSAValue], new: Sequence[SSAValue]) -> None:
        remaining = iter(new)
        for value in old:
            self.values[value] = [next(remaining) for _ in self._parts(value.type)]

    def body(self, owner: WithBody) -> Block:
        block = Block(arg_types=[new for type in owner.body.arg_types for new in self._parts(type)])
        self._bind(owner.body.args, block.args)
        for op in list(owner.body.ops)[:-1]:
            if isinstance(op, CallOp):
                self._call(op, block)
            elif isinstance(op, LoopOp):
                self._loop(op, block)
            elif isinstance(op, ArrayOp):
                block.add_ops(parts := self._on_arrays(op))
                self.values[op.result] = [part.results[0] for part in parts]
            else:
                self._bind(op.results, self.convert(op, block))
        return end_with(block, self.flat(owner.terminator.operands))

    def _call(self, op: CallOp, block: Block) -> None:
        block.add_op(call := CallOp.of(self.functions[op.symbol], self.flat(op.operands), op.location))
        self._bind(op.results, call.results)

    def _on_arrays(self, op: ArrayOp) -> list[Op]:
        if isinstance(op, SliceOp):
            return [SliceOp.of(part, op.indices, op.location) for part in self.values[op.array]]
        if isinstance(op, GetOp):
            return [GetOp.of(part, op.index, op.location) for part in self.values[op.array]]
        # A public value only ever falls into its words, the low one first.
        scalars, values = map(scalar_of, self.types(element_of(op.result.type))), op.values
        return [
            TableOp.of(scalar, [value >> 32 * word & scalar.mask for value in values], op.location)
            for word, scalar in enumerate(scalars)
        ]

    def _loop(self, op: LoopOp, block: Block) -> None:
        initial = self.flat(op.operands[: op.carry_count])
        streams = [
            part for stream in op.streams for part in zip(*(self.values[v] for v in stream), strict=True)
        ]
        lengths = [length_of(row[0]) for row in op.collections for _ in self._parts(row[0].type)]
        arrays = {number for number, length in enumerate(lengths) if length}
        block.add_op(loop := LoopOp.of(op.trip_count, initial, streams, self.body(op), op.location, arrays))
        self._number_shares(op, loop)
        self._bind(op.results[: op.carry_count], loop.results)
        collections = iter(loop.collections)
        for collection in op.collections:
            parts = [next(collections) for _ in self._parts(collection[0].type)]
            self.values.update(zip(collection, zip(*parts, strict=True), strict=True))
