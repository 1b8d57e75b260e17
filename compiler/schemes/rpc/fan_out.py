"""Gives each reader of a sharing a copy of its own, so that no sharing is read twice."""

from collections import Counter
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import LoopOp, functions_of, uses_within
from maskc.compiler.dialects.leaves import is_secret


@dataclass(frozen=True)
class CopyFanOut(ModulePass):
    """Sends a sharing with m readers through a chain of m - 1 copies.

    For `rpc`, whose bound assumes that no sharing is read twice.

        mul(x, x)   ->   a, b = copy(x); mul(a, b)

    Before and after: tests/compiler/schemes/rpc/copy_fan_out.mlir
    """

    name = "copy-fan-out"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_of(op).values():
            _carry_captures(function.body)
            _copy(function.body)


def _carry_captures(block: Block) -> None:
    """Every turn reads what a loop captures. As a carry, each turn passes a copy on to the next."""
    for loop in [op for op in block.ops if isinstance(op, LoopOp)]:
        body, count = loop.body, loop.carry_count
        _carry_captures(body)
        read = dict.fromkeys(value for op in body.ops for value in uses_within(op))
        captured = [v for v in read if is_secret(v) and not loop.is_ancestor(v.owner)]
        if not captured:
            continue
        carries = [body.insert_arg(value.type, count + n) for n, value in enumerate(captured)]
        inside = dict(zip(captured, carries, strict=True))
        for op in body.walk():
            op.operands = [inside.get(value, value) for value in op.operands]
        end = loop.terminator
        end.operands = [*end.operands[:count], *carries, *end.operands[count:]]
        initial, streams = [*loop.operands[:count], *captured], loop.streams
        new = LoopOp.of(loop.trip_count, initial, streams, loop.region.detach_block(body), loop.location)
        Rewriter.replace_op(loop, new, [*new.results[:count], *new.results[len(initial) :]])


def _copy(block: Block) -> None:
    ops = list(block.ops)
    unread = Counter(value for op in ops for value in op.operands if is_secret(value))
    rest: dict[SSAValue, SSAValue] = {}
    for op in ops:
        operands = []
        for value in op.operands:
            mine = rest.get(value, value)
            unread[value] -= 1
            if unread[value] > 0:
                block.insert_op_before(copy := gadget.copy(mine, op.location), op)
                mine, rest[value] = copy.results
            operands.append(mine)
        op.operands = operands
        if isinstance(op, LoopOp):
            _copy(op.body)
