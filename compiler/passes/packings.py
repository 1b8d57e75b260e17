"""Turns independent multiplications into packings and one product of those, and mends what the rule rejects.

At first a packing serves every batch that needs the same values. The rule then says which must be packed
anew, and which lanes must be separated before a linear map may mix them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.algebra.scalars import Field
from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import WithBody
from maskc.compiler.dialects.leaves import scalar_of
from maskc.compiler.passes.batches import in_batches, product_kind, reorder
from maskc.compiler.passes.results import Site


@dataclass(frozen=True)
class BatchProducts(ModulePass):
    name = "batch-products"
    width: Callable[[Field], int]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in [inner.body for inner in op.walk() if isinstance(inner, WithBody)]:
            self._batch(block)

    def _batch(self, block: Block) -> None:
        batches = in_batches(block, product_kind)
        if all(len(batch) == 1 for batch in batches):
            return
        reorder(block, batches)
        packings: dict[tuple[SSAValue, ...], SSAValue] = {}
        for batch in batches:
            if (
                isinstance(first := batch[0], gadget.MulOp)
                and (width := self.width(first.operation.field)) > 1
            ):
                for start in range(0, len(batch) - 1, width):  # a product that is left alone stays as it is
                    _multiply_packed(batch[start : start + width], packings)


def _multiply_packed(products: list[Op], packings: dict[tuple[SSAValue, ...], SSAValue]) -> None:
    before, at, type = InsertPoint.before(products[0]), products[0].location, products[0].results[0].type
    sides = [tuple(product.operands[side] for product in products) for side in range(2)]
    for side in sides:
        if side not in packings:
            packed = gadget.shared_type(scalar_of(type), len(side))
            Rewriter.insert_op(
                pack := gadget.PackOp.create(operands=side, result_types=[packed], location=at), before
            )
            packings[side] = pack.result
    operands = [packings[side] for side in sides]
    joined = gadget.MulOp.create(operands=operands, result_types=[type] * len(products), location=at)
    Rewriter.insert_op(joined, before)
    for product, result in zip(products, joined.results, strict=True):
        Rewriter.replace_op(product, [], [result])


@dataclass(frozen=True)
class MendPackings(ModulePass):
    name = "mend-packings"
    repacked: Sequence[Site]  # each gets a packing of its own
    separated: Sequence[SSAValue]  # results of ops, or arguments of the kernel

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for site in self.repacked:
            packing = site.value.owner
            assert isinstance(packing, gadget.PackOp)
            if not site.value.has_one_use():
                site.interpose(packing.clone())
        for value in self.separated:
            owner = value.owner
            maker = owner if isinstance(owner, Op) else owner.parent_op()
            assert maker is not None
            lane = gadget.SeparateOp.create(
                operands=[value], result_types=[value.type], location=maker.location
            )
            Rewriter.insert_op(
                lane, InsertPoint.after(owner) if isinstance(owner, Op) else InsertPoint.at_start(owner)
            )
            value.replace_uses_with_if(
                lane.result, lambda use: not isinstance(use.operation, gadget.SeparateOp)
            )
