"""Turns independent multiplications into packings and one product of those, and repairs what is rejected.

At first a packing serves every batch that needs the same values. The rule then says which must be packed
anew, and which lanes must be separated before a linear map may mix them.
"""

from collections.abc import Callable, Iterator, Sequence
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
from maskc.compiler.dialects.sites import Site
from maskc.compiler.passes.gadget.batches import in_batches, product_kind, reorder
from maskc.core.algebra.scalars import Field

Packings = dict[tuple[SSAValue, ...], SSAValue]  # by the sharings in them


@dataclass(frozen=True)
class BatchProducts(ModulePass):
    """Makes independent products one product of two packings, which gives a sharing for each.

    For `packed`.

        z0 = x0 * y0; z1 = x1 * y1   ->   z0, z1 = mul(pack(x0, x1), pack(y0, y1))

    Before and after: tests/compiler/schemes/packed/batch_products.mlir
    """

    name = "batch-products"
    width: Callable[[Field], int]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in [inner.body for inner in op.walk() if isinstance(inner, WithBody)]:
            packings: Packings = {}
            for products in product_batches(block, self.width):
                first, operands = products[0], packed_operands(products, packings)
                types = [first.results[0].type] * len(products)
                joined = gadget.MulOp.create(operands=operands, result_types=types, location=first.location)
                Rewriter.insert_op(joined, InsertPoint.before(first))
                for product, result in zip(products, joined.results, strict=True):
                    Rewriter.replace_op(product, [], [result])


def product_batches(block: Block, width: Callable[[Field], int]) -> Iterator[list[Op]]:
    """Reorders the block, and gives the products that can go together. One that is left alone is left out."""
    batches = in_batches(block, product_kind)
    if any(len(batch) > 1 for batch in batches):
        reorder(block, batches)
    for batch in batches:
        first = batch[0]
        if batch[1:] and isinstance(first, gadget.MulOp) and (most := width(first.operation.field)) > 1:
            yield from (batch[start : start + most] for start in range(0, len(batch) - 1, most))


def packed_operands(products: list[Op], packings: Packings) -> tuple[SSAValue, SSAValue]:
    """Packs each side of a batch, unless those values have been packed before."""
    left, right = (tuple(product.operands[side] for product in products) for side in range(2))
    for side in (left, right):
        if side not in packings:
            packed = gadget.shared_type(scalar_of(side[0].type), len(side))
            pack = gadget.PackOp.create(operands=side, result_types=[packed], location=products[0].location)
            Rewriter.insert_op(pack, InsertPoint.before(products[0]))
            packings[side] = pack.result
    return packings[left], packings[right]


@dataclass(frozen=True)
class RepairPackings(ModulePass):
    """Gives products a packing of their own, and sharings masks of their own, where the rule asks.

    For `packed`.

        p = pack(y0, y1); mul(x, p); mul(z, p)   ->   mul(x, pack(y0, y1)); mul(z, pack(y0, y1))

    Before and after: tests/compiler/schemes/packed/repair_packings.mlir
    """

    name = "repair-packings"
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
