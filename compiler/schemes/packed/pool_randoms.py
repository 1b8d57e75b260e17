"""Cuts narrow randoms from whole random words. Only for a scheme that takes a probe to see one element."""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from maskc.compiler.dialects.circuit import WithBody, plain_op
from maskc.compiler.dialects.leaves import integer, scalar_of
from maskc.compiler.dialects.share import GadgetStartOp, RandomOp, share_op, share_type
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U32
from maskc.core.domains import common_lot


@dataclass(frozen=True)
class PoolRandoms(ModulePass):
    """Replaces randoms of at most 16 bits by pieces of random words, so that fewer are drawn.

    For `packed:probe=element`.

        r = random byte; t = random byte   ->   w = random word; r = w & 0xff; t = w >> 8 & 0xff

    Before and after: tests/compiler/schemes/packed/pool_randoms.mlir
    """

    name = "pool-randoms"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in [inner.body for inner in op.walk() if isinstance(inner, WithBody)]:
            _Pool().serve(block)


class _Pool:
    def __init__(self) -> None:
        self._word: SSAValue | None = None
        self._used = 0  # of its bits
        self._taken = 0  # words, in this gadget

    def serve(self, block: Block) -> None:
        start = None
        for op in list(block.ops):
            if isinstance(op, GadgetStartOp):
                start, self._taken = op, 0
            elif start and isinstance(op, RandomOp) and scalar_of(op.result.type).bits <= U32.bits // 2:
                Rewriter.replace_op(op, ops := list(self._cut(op)))
                start.attributes["length"] = integer(start.length.value.data + len(ops) - 1)

    def _cut(self, random: RandomOp) -> Iterator[Op]:
        scalar, at, wide = scalar_of(random.result.type), random.location, share_type(U32, 0)
        if self._word is None or self._used + scalar.bits > U32.bits:
            yield (word := RandomOp.create(result_types=[wide], attributes={"cell": integer(0)}, location=at))
            if random.lot is not None:
                word.attributes["lot"] = integer(common_lot(self._taken))
            self._word, self._used, self._taken = word.result, 0, self._taken + 1
        value = self._word
        if self._used:
            yield (shifted := share_op(Operation(Kind.SHR, U32, self._used), [value], wide, at))
            value = shifted.result
        self._used += scalar.bits
        yield (mask := plain_op(Operation(Kind.CONSTANT, U32, scalar.mask), [], False, at))
        yield (low := share_op(Operation(Kind.AND, U32), [value, mask.result], wide, at))
        yield share_op(Operation(Kind.CONVERT, scalar), [low.result], random.result.type, at)
