"""Runs a kernel of any stage on values of any kind, following its calls and loops."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Generic, TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation as Op
from xdsl.ir import SSAValue

from maskc.compiler.dialects.arrays import GetOp, SliceOp, TableOp
from maskc.compiler.dialects.circuit import (
    CallOp,
    LoopOp,
    WithBody,
    YieldOp,
    functions_of,
    kernel_of,
    plain_op,
)
from maskc.compiler.dialects.leaves import length_of, scalar_of
from maskc.core.algebra.operations import Kind, Operation

T = TypeVar("T")


def run_kernel(
    module: ModuleOp, arguments: Sequence[T], step: Callable[[Op, list[T]], Sequence[T]]
) -> list[T]:
    """`step` gives the results of each op that computes, and gets a table's entries as constant ops.

    Arguments and results are listed as if there were no arrays: value by value, each with its shares.
    """
    kernel, run = kernel_of(module), _Run(module, step)
    if any(map(length_of, kernel.body.args)):
        remaining = iter(arguments)
        for buffer, row in kernel.arguments_by_buffer.items():
            given = list(islice(remaining, buffer.values * (buffer.shares or 1)))
            if length_of(row[0]):
                run.arrays.update((array, given[share :: len(row)]) for share, array in enumerate(row))
            else:
                run.values.update(zip(row, given, strict=True))
    else:
        run.values.update(zip(kernel.body.args, arguments, strict=True))
    run.ops_of(kernel)
    results, layout = kernel.terminator.operands, kernel.result_layout
    if layout is None:
        return run.listed(results)
    placed = {
        (index, share): element
        for where, (_, _, shares) in zip(layout, kernel.placed_results, strict=True)
        for share, value in enumerate(shares)
        for index, element in zip(where, run.listed([value]), strict=True)
    }
    return [placed[key] for key in sorted(placed)]


class _Run(Generic[T]):
    def __init__(self, module: ModuleOp, step: Callable[[Op, list[T]], Sequence[T]]) -> None:
        self._functions, self._step = functions_of(module), step
        self.values: dict[SSAValue, T] = {}  # nothing recurses, so the latest value of each is enough
        self.arrays: dict[SSAValue, Sequence[T]] = {}

    def listed(self, values: Sequence[SSAValue]) -> list[T]:
        return [each for value in values for each in self.arrays.get(value) or [self.values[value]]]

    def ops_of(self, owner: WithBody) -> None:
        values, arrays = self.values, self.arrays
        for op in owner.body.ops:
            if isinstance(op, LoopOp):
                self._loop(op)
            elif isinstance(op, SliceOp):
                arrays[op.result] = [arrays[op.array][index] for index in op.indices]
            elif isinstance(op, GetOp):
                values[op.result] = arrays[op.array][op.index]
            elif isinstance(op, TableOp):
                constants = (Operation(Kind.CONSTANT, scalar_of(op.result.type), n) for n in op.values)
                arrays[op.result] = [
                    self._step(plain_op(c, [], False, op.location), [])[0] for c in constants
                ]
            elif not isinstance(op, YieldOp):
                operands = [values[operand] for operand in op.operands]
                results = (
                    self._body(self._functions[op.symbol], operands)
                    if isinstance(op, CallOp)
                    else self._step(op, operands)
                )
                values.update(zip(op.results, results, strict=True))

    def _body(self, owner: WithBody, inputs: Sequence[T]) -> list[T]:
        self.values.update(zip(owner.body.args, inputs, strict=True))
        self.ops_of(owner)
        return [self.values[value] for value in owner.terminator.operands]

    def _loop(self, op: LoopOp) -> None:
        count, turns = op.carry_count, []
        carried, streams = self.listed(op.operands[:count]), list(map(self.listed, op.streams))
        for turn in range(op.trip_count):
            yielded = self._body(op, [*carried, *(stream[turn] for stream in streams)])
            carried = yielded[:count]
            turns.append(yielded[count:])
        self.values.update(zip(op.results[:count], carried, strict=True))
        for row, collected in zip(op.collections, zip(*turns, strict=True), strict=True):
            if length_of(row[0]):
                self.arrays[row[0]] = collected
            else:
                self.values.update(zip(row, collected, strict=True))
