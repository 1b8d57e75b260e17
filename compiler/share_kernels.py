"""The kernels that share, recombine, refresh and copy a value, written in the gadget dialect."""

from collections.abc import Sequence
from itertools import chain

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.ir import Operation as Op

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.arrays import LONG_ARRAY
from maskc.compiler.dialects.circuit import FuncOp, LoopOp, end_with
from maskc.compiler.dialects.leaves import array_type, plain_type
from maskc.core.algebra.scalars import Field
from maskc.core.interface import Buffer, Direction, Purpose, Shape


def share_kernel(purpose: Purpose, shape: Shape, may_use_arrays: bool) -> ModuleOp:
    type = plain_type(shape.limb) if purpose is Purpose.SHARE else gadget.shared_type(shape.limb)
    turn = Block(arg_types=[type])
    turn.add_ops(ops := _on_one_limb(purpose, turn.args[0]))
    body = end_with(turn, ops[-1].results)
    count = shape.limb_count
    is_array = may_use_arrays and count >= LONG_ARRAY
    if count > 1:
        body = Block(arg_types=[array_type(type, count)] if is_array else [type] * count)
        body.add_op(loop := LoopOp.of(count, [], [body.args], turn, None, [0] if is_array else []))
        end_with(body, loop.results)
    kernel = FuncOp.of(f"{purpose.value}.{_identifier(shape)}", body, None)
    if is_array:
        kernel.lay_out([range(count)])
    buffers = {
        Purpose.SHARE: [("shared", 1, Direction.OUT), ("plain", 0, Direction.IN)],
        Purpose.RECOMBINE: [("plain", 0, Direction.OUT), ("shared", 1, Direction.IN)],
        Purpose.REFRESH: [("shared", 1, Direction.INOUT)],
        Purpose.COPY: [("to", 1, Direction.OUT), ("from", 1, Direction.IN)],
    }[purpose]
    kernel.make_kernel(
        purpose, [Buffer(name, shape, shares, direction) for name, shares, direction in buffers]
    )
    return ModuleOp([kernel])


def row_copy_kernel(shape: Shape, row: Shape, scatters: bool) -> ModuleOp:
    """Copies rows into one sharing of them all, or if it `scatters` the other way.

    Its one loop goes down the columns or along the rows, whichever makes the shorter body.
    """
    count, width = shape.limb_count, row.limb_count
    type = gadget.shared_type(shape.limb)
    if count // width >= width:
        streams = [range(column, count, width) for column in range(width)]
    else:
        streams = [range(start, start + width) for start in range(0, count, width)]
    turn, body = Block(arg_types=[type] * len(streams)), Block(arg_types=[type] * count)
    turn.add_ops(ops := [op for value in turn.args for op in _on_one_limb(Purpose.COPY, value)])
    end_with(turn, [op.results[0] for op in ops])
    given = [[body.args[index] for index in stream] for stream in streams]
    body.add_op(loop := LoopOp.of(len(streams[0]), [], given, turn, None))
    results = dict(zip(chain(*streams), loop.results, strict=True))
    name = f"{'scatter' if scatters else 'gather'}_{_identifier(row)}.{_identifier(shape)}"
    kernel = FuncOp.of(name, end_with(body, [results[index] for index in range(count)]), None)
    to = Buffer("to", shape, 1, Direction.OUT, row=row if scatters else None)
    source = Buffer("from", shape, 1, Direction.IN, row=None if scatters else row)
    kernel.make_kernel(Purpose.COPY, [to, source])
    return ModuleOp([kernel])


def _on_one_limb(purpose: Purpose, value: SSAValue) -> Sequence[Op]:
    if purpose is Purpose.SHARE:
        return gadget.share(value, None)
    if purpose is Purpose.RECOMBINE:
        return gadget.unmask(value, None)
    return [gadget.refresh(value, "the caller asks for it", None)]


def _identifier(shape: Shape) -> str:
    scalar = shape.scalar
    name = f"gf{scalar.bits}_{scalar.polynomial:x}" if isinstance(scalar, Field) else str(scalar)
    return "x".join([name, *map(str, shape.dimensions)])
