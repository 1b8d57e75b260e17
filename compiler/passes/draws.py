"""Decides where the kernel asks its source for randomness, and for how much.

Randoms are drawn in blocks into one pool, so that RAM does not grow with the rounds. A block is cut
between gadgets only: a gadget's inner values never wait in memory while the source runs.
"""

from dataclasses import dataclass
from math import ceil

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass

from maskc.compiler.dialects.circuit import CallOp, FuncOp, LoopOp, functions_of, kernel_of
from maskc.compiler.dialects.leaves import integer, scalar_of
from maskc.compiler.dialects.share import DrawOp, GadgetStartOp, RandomOp

_SMALLEST_DRAW, _SMALLEST_POOL, _LARGEST_POOL = 16, 128, 2048  # in words
_NEAR_POOL = 320  # with more, one instruction may not reach all of the frame, and that takes a register


class RandomCounts:
    """How many random words each op of a module uses."""

    def __init__(self, module: ModuleOp) -> None:
        self.functions = functions_of(module)
        self._of_block: dict[Block, int] = {}

    def of_block(self, block: Block) -> int:
        if block not in self._of_block:
            self._of_block[block] = sum(map(self.of, block.ops))
        return self._of_block[block]

    def of(self, op: Op) -> int:
        if isinstance(op, LoopOp):
            return op.trip_count * self.of_block(op.body)
        if isinstance(op, CallOp):
            return self.of_block(self.functions[op.symbol].body)
        return scalar_of(op.result.type).words if isinstance(op, RandomOp) else 0


@dataclass(frozen=True)
class PlaceDraws(ModulePass):
    name = "place-draws"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        counts = RandomCounts(op)
        # Cutting straight-line code costs spills, so the pool grows to hold a function of it whole,
        # or else in a few even parts.
        straight = [counts.of_block(f.body) for f in counts.functions.values() if _is_straight(f)]
        parts = (ceil(count / ceil(count / _NEAR_POOL)) for count in straight if 0 < count <= _LARGEST_POOL)
        limit = max([_SMALLEST_POOL, *parts])
        _place(kernel_of(op).body, counts, limit, set())


def _is_straight(function: FuncOp) -> bool:
    return not any(isinstance(op, CallOp | LoopOp) for op in function.body.ops)


def _draws_for_itself(op: CallOp | LoopOp, needed: int, limit: int) -> bool:
    """If it does, its randoms lie at fixed places and no register has to point at them."""
    if isinstance(op, LoopOp) and needed < _SMALLEST_DRAW * op.trip_count:
        return needed > _LARGEST_POOL
    return needed > limit // 2


def _place(block: Block, counts: RandomCounts, limit: int, done: set[Block]) -> None:
    if block in done:
        return
    done.add(block)
    draws: dict[Op, int] = {}  # the words to draw before an op
    current: Op | None = None
    for first, needed in _pieces(block, counts):
        if isinstance(first, CallOp | LoopOp) and _draws_for_itself(first, needed, limit):
            body = first.body if isinstance(first, LoopOp) else counts.functions[first.symbol].body
            _place(body, counts, limit, done)
            current = None
        elif current and draws[current] + needed <= limit:
            draws[current] += needed
        elif needed or current is None:
            current, draws[first] = first, needed
    for op, words in draws.items():
        if words:
            block.insert_op_before(DrawOp.create(attributes={"words": integer(words)}), op)


def _pieces(block: Block, counts: RandomCounts) -> list[tuple[Op, int]]:
    """Splits a block wherever it may be cut: the first op and the random words of each piece."""
    pieces: list[tuple[Op, int]] = []
    for op in block.ops:
        if (
            not pieces
            or isinstance(op, CallOp | LoopOp | GadgetStartOp)
            or isinstance(op.prev_op, CallOp | LoopOp)
        ):
            pieces.append((op, 0))
        pieces[-1] = pieces[-1][0], pieces[-1][1] + counts.of(op)
    return pieces
