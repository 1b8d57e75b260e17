"""Decides where the kernel asks its source for randomness, and for how much.

Randoms are drawn in blocks into one pool for each stream, so that RAM does not grow with the rounds. A
block is cut between gadgets only: a gadget's inner values never wait in memory while the source runs.
"""

from collections import defaultdict
from dataclasses import dataclass
from math import ceil

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass

from maskc.compiler.dialects.circuit import CallOp, FuncOp, LoopOp, functions_of, kernel_of
from maskc.compiler.dialects.leaves import integer, scalar_of
from maskc.compiler.dialects.share import UNIFORM, DrawOp, GadgetStartOp, RandomOp

_SMALLEST_DRAW, _SMALLEST_POOL, _LARGEST_POOL = 16, 128, 2048  # in words
_NEAR_POOL = 320  # with more, one instruction may not reach all of the frame, and that takes a register


class RandomCounts:
    """How many random words each op of a module uses: of one stream, or else of all."""

    def __init__(self, module: ModuleOp, stream: int | None = None) -> None:
        self._stream = stream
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
        is_counted = isinstance(op, RandomOp) and self._stream in (None, op.stream)
        return scalar_of(op.results[0].type).words if is_counted else 0


def counts_by_stream(module: ModuleOp) -> dict[int, RandomCounts]:
    """The uniform stream first, whether it is used or not."""
    streams = {UNIFORM, *(op.stream for op in module.walk() if isinstance(op, RandomOp))}
    return {stream: RandomCounts(module, stream) for stream in sorted(streams)}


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
        _place(kernel_of(op).body, counts, counts_by_stream(op), limit, set())


def _is_straight(function: FuncOp) -> bool:
    return not any(isinstance(op, CallOp | LoopOp) for op in function.body.ops)


def _draws_for_itself(op: CallOp | LoopOp, needed: int, limit: int) -> bool:
    """If it does, its randoms lie at fixed places and no register has to point at them."""
    if isinstance(op, LoopOp) and needed < _SMALLEST_DRAW * op.trip_count:
        return needed > _LARGEST_POOL
    return needed > limit // 2


def _place(
    block: Block, counts: RandomCounts, streams: dict[int, RandomCounts], limit: int, done: set[Block]
) -> None:
    if block in done:
        return
    done.add(block)
    draws: dict[Op, int] = {}  # the words to draw before an op
    served: dict[Op, list[Op]] = defaultdict(list)  # the ops that use them
    current: Op | None = None
    for piece in _pieces(block):
        first, needed = piece[0], sum(map(counts.of, piece))
        if isinstance(first, CallOp | LoopOp) and _draws_for_itself(first, needed, limit):
            body = first.body if isinstance(first, LoopOp) else counts.functions[first.symbol].body
            _place(body, counts, streams, limit, done)
            current = None
        elif current and draws[current] + needed <= limit:
            draws[current] += needed
        elif needed or current is None:
            current, draws[first] = first, needed
        if current:
            served[current] += piece
    for op, users in served.items():
        for stream, of_stream in streams.items():
            if words := sum(map(of_stream.of, users)):
                block.insert_op_before(draw := DrawOp.create(attributes={"words": integer(words)}), op)
                if stream != UNIFORM:
                    draw.attributes["nonzero_bits"] = integer(stream)


def _pieces(block: Block) -> list[list[Op]]:
    """Splits a block wherever it may be cut."""
    pieces: list[list[Op]] = []
    for op in block.ops:
        if (
            not pieces
            or isinstance(op, CallOp | LoopOp | GadgetStartOp)
            or isinstance(op.prev_op, CallOp | LoopOp)
        ):
            pieces.append([])
        pieces[-1].append(op)
    return pieces
