"""Takes an AND of secret bytes on half words: a `u8` is stored as a field element, whose code has no AND."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.leaves import scalar_of
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U8, U16


@dataclass(frozen=True)
class WidenByteProducts(ModulePass):
    """Converts both operands of each product of `u8` to `u16`, and the product back.

    For `code`.

        x & y   ->   u8(u16(x) & u16(y))

    Before and after: tests/compiler/schemes/linear/widen_byte_products.mlir
    """

    name = "widen-byte-products"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for old in [inner for inner in op.walk() if isinstance(inner, gadget.MulOp)]:
            if scalar_of(old.result.type) == U8:
                at = old.location
                x, y = (gadget.affine(Operation(Kind.CONVERT, U16), [value], at) for value in old.operands)
                product = gadget.multiply(x.result, y.result, at)
                back = gadget.affine(Operation(Kind.CONVERT, U8), product.results, at)
                Rewriter.replace_op(old, [x, y, product, back])
