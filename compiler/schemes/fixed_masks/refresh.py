"""The refresh of a long buffer of words, which draws one mask for each place in a period."""

from dataclasses import replace

from xdsl.ir import Block, SSAValue

from maskc.compiler.dialects.arrays import GetOp, SliceOp
from maskc.compiler.dialects.circuit import FuncOp, LoopOp, end_with
from maskc.compiler.dialects.leaves import array_type, length_of
from maskc.compiler.schemes.fixed_masks.emitter import Emitter, Stored, stored_type
from maskc.compiler.schemes.fixed_masks.masks import Constants
from maskc.core.algebra.scalars import U32
from maskc.core.interface import Purpose
from maskc.core.sharing import Sharing


def kept_period(kernel: FuncOp, sharing: Sharing) -> int:
    """Of the masks that a kernel returns. 0 if each value has its own."""
    if kernel.kernel_purpose is not Purpose.REFRESH:
        return 0
    (buffer,) = kernel.buffers
    period = sharing.mask_period(buffer.shape.limb, buffer.values)
    return period if period < buffer.values else 0


def refresh_by_period(old: FuncOp, period: int) -> FuncOp:
    """Both shares of element i gain mask i mod `period`. See `Sharing.mask_period`."""
    (buffer,) = old.buffers
    emit = Emitter(Constants(None), block := Block())
    masks = [emit.fresh_mask() for _ in range(period)]

    def shares(into: Block, name: str, length: int = 0) -> tuple[SSAValue, SSAValue]:
        type = array_type(stored_type(U32, name), length) if length else stored_type(U32, name)
        return into.insert_arg(type, len(into.args)), into.insert_arg(type, len(into.args))

    def refreshed(pair: tuple[SSAValue, SSAValue], name: str, index: int) -> tuple[SSAValue, SSAValue]:
        return emit.refreshed(Stored(pair, name), masks[index % period]).shares

    results: list[SSAValue] = []
    layout: list[range] = []
    if length_of(old.body.args[0]):
        arrays, trips = shares(block, "u", buffer.values), buffer.values // period
        layout = [range(place, period * trips, period) for place in range(period)]
        block.add_ops(slices := [SliceOp.of(array, row, None) for row in layout for array in arrays])
        emit.enter(turn := Block())
        end_with(turn, [new for place in range(period) for new in refreshed(shares(turn, "u"), "u", place)])
        rows = [each.results for each in slices]
        block.add_op(loop := LoopOp.of(trips, [], rows, turn, None, range(len(rows))))
        emit.enter(block)
        results += loop.results
        for index in range(period * trips, buffer.values):
            block.add_ops(gets := [GetOp.of(array, index, None) for array in arrays])
            results += refreshed((gets[0].result, gets[1].result), "u", index)
            layout.append(range(index, index + 1))
    else:
        for index in range(buffer.values):
            results += refreshed(shares(block, name := f"u{index % period}"), name, index)
    kernel = FuncOp.of(old.symbol, end_with(block, results), None)
    if layout:
        kernel.lay_out(layout)
    kernel.make_kernel(old.kernel_purpose, [replace(buffer, shares=2)])
    return kernel
