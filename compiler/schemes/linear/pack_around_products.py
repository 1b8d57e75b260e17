"""Runs independent multiplications on packed sharings, and switches to and from single ones where it must.

A product that reads all the lanes of an earlier one takes its packed result as it is.
"""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import WithBody
from maskc.compiler.dialects.leaves import scalar_of
from maskc.compiler.schemes.packed.packings import Packings, packed_operands, product_batches
from maskc.core.algebra.linear_maps import identity_map
from maskc.core.algebra.scalars import Field
from maskc.core.task import MixTerm


@dataclass(frozen=True)
class SwitchPackings(ModulePass):
    """Packs the operands of independent products, multiplies once, and unpacks what is read singly.

    For `packed-shamir`.

        x0 * y0; x1 * y1   ->   p = mul(pack(x0, x1), pack(y0, y1)); lane 0 of p; lane 1 of p

    Before and after: tests/compiler/schemes/linear/switch_packings.mlir
    """

    name = "switch-packings"
    width: Callable[[Field], int]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in [inner.body for inner in op.walk() if isinstance(inner, WithBody)]:
            self._switch(block)

    def _switch(self, block: Block) -> None:
        packings: Packings = {}
        unpacked: list[Op] = []
        for products in product_batches(block, self.width):
            at, scalar = products[0].location, scalar_of(products[0].results[0].type)
            joined = gadget.multiply(*packed_operands(products, packings), at)
            lanes = [
                gadget.mix(
                    [MixTerm(0, 0, lane, identity_map(scalar.bits))],
                    joined.results,
                    gadget.shared_type(scalar),
                    at,
                )
                for lane in range(len(products))
            ]
            Rewriter.insert_op([joined, *lanes], InsertPoint.before(products[0]))
            singles: tuple[SSAValue, ...] = tuple(lane.result for lane in lanes)
            for product, single in zip(products, singles, strict=True):
                Rewriter.replace_op(product, [], [single])
            packings[singles] = joined.result
            unpacked += lanes
        for op in unpacked:
            if op.results[0].first_use is None:
                Rewriter.erase_op(op)
