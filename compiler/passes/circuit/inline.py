"""Puts the bodies of functions in place of their calls, where that saves code or is worth its size."""

from collections import defaultdict
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects.bundle import width_of
from maskc.compiler.dialects.circuit import CallOp, FuncOp, functions_of
from maskc.compiler.dialects.leaves import Leaf
from maskc.compiler.dialects.share import RandomOp

_CALL_OVERHEAD = 10  # in operations, beside one for each value that goes through memory
_LEAST_GAIN = 0.08  # the share of a call's work that inlining must save


@dataclass(frozen=True)
class InlineCalls(ModulePass):
    """Inlines what is called from one place, and what is costly to call while all fits in `budget`.

    For every scheme: once on the plain circuit with no budget, and once on shares.
    Before and after: tests/compiler/passes/circuit/inline_calls.mlir
    """

    name = "inline-calls"
    budget: int = 0  # in operations

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        calls = defaultdict(list)
        for inner in op.walk():
            if isinstance(inner, CallOp):
                calls[inner.symbol].append(inner)
        functions = functions_of(op)
        total = sum(map(_size, functions.values())) if self.budget else 0
        for name, function in functions.items():  # callees first, so the calls in a copy are settled
            sites = calls[name]
            if any(map(width_of, (*function.body.args, *function.terminator.operands))):
                continue  # bundles go by address, so the call is cheap, and a nest must stay nested
            if len(sites) > 1 and self.budget:
                size = _size(function)
                overhead = len(sites[0].operands) + len(sites[0].results) + _CALL_OVERHEAD
                growth = size * (len(sites) - 1)
                if overhead < _LEAST_GAIN * size or growth > max(self.budget - total, total // 8):
                    continue
                total += growth
            elif len(sites) != 1:
                continue
            for call in sites:
                _inline(function if call is sites[-1] else function.clone(), call)
            Rewriter.erase_op(function)


def _size(function: FuncOp) -> int:
    return sum(isinstance(op, Leaf | RandomOp) for op in function.walk())


def _inline(function: FuncOp, call: CallOp) -> None:
    terminator = function.terminator
    Rewriter.inline_block(function.body, InsertPoint.before(call), call.operands)
    Rewriter.replace_op(call, [], list(terminator.operands))
    Rewriter.erase_op(terminator)
