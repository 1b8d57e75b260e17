"""Brings independent work side by side where loops and calls hide it, to fill the lanes of codewords.

Several turns of a loop without carries become one turn, and several calls of a function one call. In the
widened body each op stands once for each of them. Inner loops and calls are widened with it, not unrolled.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects.circuit import CallOp, FuncOp, LoopOp, WithBody, functions_of, uses_within
from maskc.compiler.dialects.conversion import Conversion
from maskc.compiler.dialects.leaves import is_secret
from maskc.compiler.passes.gadget.batches import in_batches, lane_wise_kind, product_kind, reorder


@dataclass(frozen=True)
class WidenToLanes(ModulePass):
    """Merges `lanes` independent turns of a loop into one turn, and as many calls into one call.

    For `code`, `packed`, `packed-shamir` and `multiplicative`, whose next pass batches what it finds side by
    side.

        4 turns of y = x * k   ->   2 turns of y0 = x0 * k; y1 = x1 * k

    Before and after: tests/compiler/passes/gadget/widen_to_lanes.mlir
    """

    name = "widen-to-lanes"
    lanes: int
    products_only: bool = False  # other secrets stay in sharings of their own

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        widener = _Widener(op, self.lanes, self.products_only)
        for function in functions_of(op).values():
            widener.widen_within(function)
        called = {next(reversed(functions_of(op)))}
        for name, function in reversed(functions_of(op).items()):
            if name in called:
                called.update(call.symbol for call in function.walk() if isinstance(call, CallOp))
            else:
                Rewriter.erase_op(function)


class _Copies(Conversion):
    """Makes `count` of each value, next to one another."""

    def __init__(self, count: int, functions: dict[str, FuncOp], shared: Iterable[SSAValue]) -> None:
        super().__init__()
        self._count, self.functions = count, functions
        self.values.update((value, [value] * count) for value in shared)

    def types(self, type: Attribute) -> Sequence[Attribute]:
        return [type] * self._count

    def convert(self, op: Op, block: Block) -> Sequence[SSAValue]:
        copies = [
            op.clone({old: self.values[old][copy] for old in op.operands}) for copy in range(self._count)
        ]
        block.add_ops(copies)
        return [copy.results[0] for copy in copies]


class _Widener:
    def __init__(self, module: ModuleOp, lanes: int, products_only: bool) -> None:
        self._lanes, self._products_only, self._functions = lanes, products_only, functions_of(module)
        self._is_full: dict[str, bool] = {}

    def widen_within(self, owner: WithBody) -> None:
        for loop in [op for op in owner.body.ops if isinstance(op, LoopOp)]:
            self.widen_within(loop)
            if not loop.carry_count and not self._fills_lanes(loop):
                self._widen_loop(loop)
        batches = in_batches(owner.body, self._kind)
        if any(len(batch) > 1 and isinstance(batch[0], CallOp) for batch in batches):
            reorder(owner.body, batches)
            for batch in batches:
                calls = [op for op in batch if isinstance(op, CallOp)]
                for start in range(0, len(calls) - 1, self._lanes):
                    self._join_calls(calls[start : start + self._lanes])

    def _kind(self, op: Op) -> Hashable | None:
        if isinstance(op, CallOp):
            if op.symbol not in self._is_full:
                self._is_full[op.symbol] = self._fills_lanes(self._functions[op.symbol])
            return None if self._is_full[op.symbol] else op.symbol
        if isinstance(op, LoopOp):
            return None if self._fills_lanes(op) else op
        return product_kind(op) if self._products_only else lane_wise_kind(op)

    def _fills_lanes(self, owner: WithBody) -> bool:
        """Whether the secrets that it gives, and each batch of its work, make whole codewords."""
        given = () if self._products_only else owner.terminator.operands
        results = Counter(value.type for value in given if is_secret(value))
        kinds: dict[Op, Hashable | None] = {op: self._kind(op) for op in owner.body.ops}
        batches = [batch for batch in in_batches(owner.body, kinds.get) if kinds[batch[0]] is not None]
        return not any(count % self._lanes for count in (*results.values(), *map(len, batches)))

    def _widened_body(self, owner: WithBody, count: int) -> Block:
        callees = {op.symbol for op in owner.walk() if isinstance(op, CallOp)}
        functions = {name: self._widened_function(name, count) for name in sorted(callees)}
        return _Copies(count, functions, uses_within(owner)).body(owner)

    def _widened_function(self, name: str, count: int) -> FuncOp:
        original, wide = self._functions[name], f"{name}.x{count}" if count > 1 else name
        if wide not in self._functions:
            self._functions[wide] = FuncOp.of(wide, self._widened_body(original, count), original.location)
            Rewriter.insert_op(self._functions[wide], InsertPoint.after(original))
        return self._functions[wide]

    def _join_calls(self, calls: list[CallOp]) -> None:
        callee = self._widened_function(calls[0].symbol, len(calls))
        arguments = [
            value for copies in zip(*(call.operands for call in calls), strict=True) for value in copies
        ]
        Rewriter.insert_op(
            joined := CallOp.of(callee, arguments, calls[0].location), InsertPoint.before(calls[0])
        )
        for copy, call in enumerate(calls):
            Rewriter.replace_op(call, [], joined.results[copy :: len(calls)])

    def _widen_loop(self, loop: LoopOp) -> None:
        lanes, streams, before = self._lanes, loop.streams, InsertPoint.before(loop)
        collected: list[list[SSAValue]] = [[] for _ in loop.collections]
        trips = loop.trip_count // lanes
        rolled = trips * lanes if trips > 1 else 0
        if rolled:
            parts = [stream[copy:rolled:lanes] for stream in streams for copy in range(lanes)]
            wide = LoopOp.of(trips, [], parts, self._widened_body(loop, lanes), loop.location)
            Rewriter.insert_op(wide, before)
            collections = wide.collections
            for index, values in enumerate(collected):
                copies = collections[index * lanes : (index + 1) * lanes]
                values += [value for turn in zip(*copies, strict=True) for value in turn]
        for start in range(rolled, loop.trip_count, lanes):
            count = min(lanes, loop.trip_count - start)
            body = self._widened_body(loop, count)
            end = body.last_op
            assert end is not None
            Rewriter.inline_block(
                body, before, [v for stream in streams for v in stream[start : start + count]]
            )
            for index, values in enumerate(collected):
                values += end.operands[index * count : (index + 1) * count]
            Rewriter.erase_op(end)
        Rewriter.replace_op(loop, [], [value for values in collected for value in values])
