"""Under `ipm:mul=dependent`, answers a product of related operands with another gadget."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass

from maskc.compiler.dialects import gadget


@dataclass(frozen=True)
class MarkRelated(ModulePass):
    """Gives products the gadget that takes related operands, in place of a refresh.

    For `ipm:mul=dependent`.

        mul(x, x^2)   ->   mul(x, x^2) {related}

    Before and after: tests/compiler/schemes/linear/mark_related.mlir
    """

    name = "mark-related"
    products: Sequence[gadget.GadgetOp]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for product in self.products:
            product.attributes["related"] = UnitAttr()
