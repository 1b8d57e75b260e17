"""Places refreshes where a composition rule asks for them, and binds each op to its scheme's gadget."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr
from xdsl.passes import ModulePass

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import YieldOp, kernel_of
from maskc.compiler.dialects.sites import Site
from maskc.compiler.schemes.scheme import Scheme


@dataclass(frozen=True)
class Placement:
    """One refresh, read at all of `sites`. They lie in one block, in order, and now read one value."""

    sites: tuple[Site, ...]
    reason: str


@dataclass(frozen=True)
class PlaceRefreshes(ModulePass):
    """Inserts the refreshes that were planned for what the composition rule rejects.

    For every scheme, unless --refresh is none.

        mul(x, x)   ->   mul(x, refresh(x))

    Before and after: tests/compiler/passes/gadget/place_refreshes.mlir
    """

    name = "place-refreshes"
    placements: Sequence[Placement]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for placement in self.placements:
            first, *others = placement.sites
            at = (kernel_of(op) if isinstance(first.op, YieldOp) else first.op).location
            first.interpose(gadget.refresh(first.value, placement.reason, at))
            for site in others:
                site.op.operands[site.index] = first.value


@dataclass(frozen=True)
class BindGadgets(ModulePass):
    """Writes on each op the gadget that the scheme gives it, and that gadget's claims.

    For every scheme; this makes the `scheme` stage.

        gadget.mul   ->   gadget.mul {gadget = "isw.mul", claims = ["sni", "free-sni"]}

    Before and after: tests/compiler/passes/gadget/bind_gadgets.mlir
    """

    name = "bind-gadgets"
    scheme: Scheme

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for inner in op.walk():
            if isinstance(inner, gadget.GadgetOp):
                bound = self.scheme.gadget(inner.task)
                inner.attributes["gadget"] = StringAttr(bound.name)
                inner.attributes["claims"] = ArrayAttr(
                    StringAttr(claim.property.value) for claim in bound.claims
                )
