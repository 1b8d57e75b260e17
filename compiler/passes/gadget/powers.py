"""Rewrites each power as the fewest multiplications, with affine squarings between them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.leaves import location_of
from maskc.compiler.passes.circuit.lower import gadgets_for
from maskc.core.algebra.chains import AdditionChain, Product, shortest_chain
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.builder import Builder
from maskc.core.rewrites import Rewrite, RewriteLog


@dataclass(frozen=True)
class ExpandPowers(ModulePass):
    """Turns each power that is not affine into squarings and multiplications.

    For every scheme that has no gadget for powers.

        x^7   ->   x * (x * x^2)^2

    Before and after: tests/compiler/passes/gadget/expand_powers.mlir
    """

    name = "expand-powers"
    log: RewriteLog
    chain: Callable[[Field, int], AdditionChain] = shortest_chain

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for power in [inner for inner in op.walk() if isinstance(inner, gadget.PowOp)]:
            rewrite = _as_chain(power.operation, self.chain(power.operation.field, power.operation.amount))
            self.log.setdefault(rewrite, location_of(power))
            Rewriter.replace_op(power, gadgets_for(rewrite.after, power.operands, power.location))


@cache
def _as_chain(power: Operation, chain: AdditionChain) -> Rewrite:
    before, after = Builder(), Builder()
    whole = before.apply(power, *before.input(power.type))
    powers = {1: after.input(power.type)[0]}
    for step in chain:
        if isinstance(step, Product):
            powers[step.exponent] = powers[step.left] * powers[step.right]
        else:
            powers[step.exponent] = powers[step.base].apply(Kind.POW, amount=step.power)
    return Rewrite(before.finish("power", [whole]), after.finish("power", [powers[power.amount]]))
