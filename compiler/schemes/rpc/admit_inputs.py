"""Prepares a kernel of `rpc` for its two phases, where some parameters come only after the precomputation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import kernel_of, plain_op
from maskc.compiler.dialects.leaves import is_secret
from maskc.compiler.dialects.mapping import map_over
from maskc.compiler.dialects.unrolling import run_kernel
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.interface import Direction, Purpose


@dataclass(frozen=True)
class MultiplyOnlineFactors(ModulePass):
    """Turns a product with a public parameter into a multiplication of two sharings.

    For `rpc`. Such a product is linear, but cannot be precomputed, since its factor arrives online. So the
    factor becomes the public share of a sharing.

        affine and(x, p)   ->   mul(x, sharing of p)

    Before and after: tests/compiler/schemes/rpc/multiply_online_factors.mlir
    """

    name = "multiply-online-factors"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        products: dict[gadget.AffineOp, None] = {}

        def step(inner: Op, online: list[bool]) -> list[bool]:
            """Whether each result is a public value that depends on a public parameter."""
            is_product = isinstance(inner, gadget.AffineOp) and inner.kind in (Kind.AND, Kind.OR, Kind.MUL)
            if is_product and any(online) and any(map(is_secret, inner.operands)):
                assert isinstance(inner, gadget.AffineOp)
                products[inner] = None
            return [any(online) and not is_secret(result) for result in inner.results]

        run_kernel(op, [not is_secret(value) for value in kernel_of(op).body.args], step)
        for product in products:
            Rewriter.replace_op(product, _as_multiplication(product))


def _as_multiplication(op: gadget.AffineOp) -> list[Op]:
    type, at = op.operation.type, op.location
    public, secret = sorted(op.operands, key=is_secret)
    ops: list[Op] = []

    def add(new: Op) -> SSAValue:
        ops.append(new)
        return new.results[0]

    # x | p is (x & ~p) ^ p.
    factor = add(plain_op(Operation(Kind.NOT, type), [public], False, at)) if op.kind is Kind.OR else public
    shared = add(gadget.affine(Operation(Kind.CONVERT, type), [factor], at))
    product = add(gadget.multiply(secret, shared, at))
    if op.kind is Kind.OR:
        add(gadget.affine(Operation(Kind.XOR, type), [product, public], at))
    return ops


@dataclass(frozen=True)
class AdmitParameters(ModulePass):
    """Masks each secret parameter that arrives online. Each other one is copied, and one copy stored back.

    For `rpc`. With the block online:

        mul(key, block)   ->   k, stored = copy(key); mul(k, admit(block))

    Before and after: tests/compiler/schemes/rpc/admit_parameters.mlir
    """

    name = "admit-parameters"
    online: frozenset[str]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernel = kernel_of(op)
        if kernel.kernel_purpose is not Purpose.EXPORT:
            return
        buffers, arguments = list(kernel.buffers), iter(kernel.body.args)
        opening, stored = Block(), list[SSAValue]()
        admitted: dict[SSAValue, SSAValue] = {}
        for number, buffer in enumerate(kernel.buffers[1:], 1):
            values = [next(arguments) for _ in range(buffer.values)]
            if not buffer.shares:
                continue
            is_online = buffer.name in self.online
            make = gadget.admit if is_online else gadget.copy

            def turn(
                block: Block, value: Sequence[SSAValue], make: Callable[..., Op] = make
            ) -> Sequence[SSAValue]:
                block.add_op(new := make(*value, kernel.location))
                return new.results

            results = map_over([[value] for value in values], turn, opening, kernel.location)
            admitted.update((value, row[0]) for value, row in zip(values, results, strict=True))
            if not is_online:
                buffers[number] = replace(buffer, direction=Direction.INOUT)
                stored += (row[1] for row in results)
        for inner in kernel.body.walk():
            inner.operands = [admitted.get(value, value) for value in inner.operands]
        kernel.terminator.operands = [*kernel.terminator.operands, *stored]
        Rewriter.inline_block(opening, InsertPoint.at_start(kernel.body))
        kernel.make_kernel(Purpose.EXPORT, buffers)
