"""Puts the bodies of functions in place of their calls, where that saves code or is worth its size."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects.bundle import width_of
from maskc.compiler.dialects.circuit import (
    CallOp,
    FuncOp,
    attributes_of,
    functions_of,
    kernel_of,
    structure_of,
)
from maskc.compiler.dialects.leaves import Leaf
from maskc.compiler.dialects.share import RandomOp

_CALL_OVERHEAD = 10  # in operations, beside one for each value that goes through memory
_LARGE = 100  # in operations
_LEAST_GAIN = 0.08  # the share of a call's work that inlining must save


@dataclass(frozen=True)
class InlineCalls(ModulePass):
    """Inlines what is called from one place, and what is costly to call while all fits in `budget`.

    For every scheme: once on the plain circuit with no budget, and once on shares.
    Before and after: tests/compiler/passes/circuit/inline_calls.mlir
    """

    name = "inline-calls"
    budget: int = 0  # in operations
    kept: frozenset[str] = frozenset()  # the functions that stay in any case

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        calls = defaultdict(list)
        for inner in op.walk():
            if isinstance(inner, CallOp):
                calls[inner.symbol].append(inner)
        functions = functions_of(op)
        total = sum(map(_size, functions.values())) if self.budget else 0
        for name, function in functions.items():  # callees first, so the calls in a copy are settled
            sites = calls[name]
            if name in self.kept:
                continue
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


def large_functions(module: ModuleOp) -> frozenset[str]:
    return frozenset(name for name, each in functions_of(module).items() if _size(each) >= _LARGE)


def common_functions(modules: Iterable[ModuleOp]) -> set[FuncOp]:
    """Those that stand, with one structure, under callers of several structures."""
    kinds: dict[Hashable, int] = {}
    kind_of: dict[FuncOp, int] = {}
    callers: dict[int, set[int]] = defaultdict(set)

    def describe(op: Op) -> Hashable:
        return kind_of[functions[op.symbol]] if isinstance(op, CallOp) else attributes_of(op)

    for module in modules:
        functions, kernel = functions_of(module), kernel_of(module)
        for function in functions.values():
            structure = kernel if function is kernel else structure_of(function.body, describe)
            kind = kind_of[function] = kinds.setdefault(structure, len(kinds))
            for call in (op for op in function.walk() if isinstance(op, CallOp)):
                callers[kind_of[functions[call.symbol]]].add(kind)
    return {function for function, kind in kind_of.items() if len(callers[kind]) > 1}


def _size(function: FuncOp) -> int:
    return sum(isinstance(op, Leaf | RandomOp) for op in function.walk())


def _inline(function: FuncOp, call: CallOp) -> None:
    terminator = function.terminator
    Rewriter.inline_block(function.body, InsertPoint.before(call), call.operands)
    Rewriter.replace_op(call, [], list(terminator.operands))
    Rewriter.erase_op(terminator)
