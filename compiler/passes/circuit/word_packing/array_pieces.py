"""Puts pieces in place of an array. A packed loop collects each lane apart, so it cannot give the whole."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects.arrays import GetOp, SliceOp, origin_of, spaced
from maskc.compiler.dialects.circuit import FuncOp, LoopOp
from maskc.compiler.dialects.leaves import length_of


class ArrayPiece(NamedTuple):
    indices: range
    value: SSAValue  # an array, or a scalar for one index


def is_streamed(array: SSAValue) -> bool:
    """Whether a loop reads it. All its pieces must then be scalars."""
    readers = (use.operation for use in array.uses)
    return any(
        isinstance(op, LoopOp) or (isinstance(op, SliceOp) and is_streamed(op.result)) for op in readers
    )


def replace_array(array: SSAValue, pieces: Sequence[ArrayPiece]) -> None:
    """Afterwards nothing reads it."""
    scalars = {indices.start: value for indices, value in pieces if not length_of(value)}

    def redirect(part: SSAValue) -> None:
        _, indices = origin_of(part)
        while use := part.first_use:
            op, position = use.operation, use.index
            if isinstance(op, SliceOp):
                redirect(op.result)
                Rewriter.erase_op(op)
            elif isinstance(op, GetOp):
                Rewriter.replace_op(op, [], [element(indices[op.index], op)])
            else:
                values = (
                    [scalars[i] for i in indices] if isinstance(op, LoopOp) else [p.value for p in pieces]
                )
                op.operands = [*op.operands[:position], *values, *op.operands[position + 1 :]]
                if not isinstance(op, LoopOp):
                    _split_layout(op.parent_op(), position, pieces)

    def element(index: int, reader: GetOp) -> SSAValue:
        if index not in scalars:
            indices, value = next(piece for piece in pieces if index in piece.indices)
            get = GetOp.of(value, indices.index(index), reader.location)
            Rewriter.insert_op(get, InsertPoint.before(reader))
            return get.result
        return scalars[index]

    redirect(array)


def _split_layout(kernel: object, position: int, pieces: Sequence[ArrayPiece]) -> None:
    assert isinstance(kernel, FuncOp)
    layout = kernel.result_layout or []
    whole = layout[position]
    parts = [spaced(whole[indices.start], whole.step * indices.step, len(indices)) for indices, _ in pieces]
    kernel.lay_out([*layout[:position], *parts, *layout[position + 1 :]])
