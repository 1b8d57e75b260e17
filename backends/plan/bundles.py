"""Gives each bundle its place, so that what makes it writes it where its reader wants it.

A routine takes its bundles, and the places for those that it gives, by address. A bundle has one reader,
so it has at most one place where it must be. The few that cannot be made there are copied by a routine.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, OpResult, SSAValue
from xdsl.ir import Operation as Op
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.backends.plan.steps import Area, Place
from maskc.compiler.dialects.bundle import JoinOp, SplitOp, width_of
from maskc.compiler.dialects.circuit import CallOp, FuncOp, LoopOp, YieldOp, end_with, kernel_of


def insert_copies(module: ModuleOp) -> None:
    """Afterwards, each bundle that must lie in a certain place is made by a call or a join just for it.

    For `rpc`. A bundle that has another place already is copied by a routine.
    Before and after: tests/backends/plan/insert_copies.mlir
    """
    copiers: dict[Attribute, FuncOp] = {}

    def copied(value: SSAValue, reader: Op) -> SSAValue:
        if value.type not in copiers:
            body = Block(arg_types=[value.type])
            body.add_op(split := SplitOp.of(body.args[0], width_of(value), None))
            body.add_op(join := JoinOp.of(split.results, None))
            name = f"{kernel_of(module).symbol}.move.{len(copiers) + 1}"
            copiers[value.type] = FuncOp.of(name, end_with(body, join.results), None)
            Rewriter.insert_op(copiers[value.type], InsertPoint.at_start(module.body.block))
        call = CallOp.of(copiers[value.type], [value], reader.location)
        Rewriter.insert_op(call, InsertPoint.before(reader))
        return call.results[0]

    for op in [op for op in module.walk() if isinstance(op, JoinOp | LoopOp | YieldOp)]:
        streams = op.streams if isinstance(op, LoopOp) else []
        lined_up = {value for stream in streams if _is_lined_up(stream) for value in stream}
        for index, value in enumerate(op.operands):
            is_free = isinstance(value.owner, CallOp | JoinOp) and value.has_one_use()
            if width_of(value) and not is_free and value not in lined_up:
                op.operands[index] = copied(value, op)
        # A turn may read a carry until its end, so the next ones are moved into place only then.
        if isinstance(op, YieldOp) and isinstance(loop := op.parent_op(), LoopOp):
            for index, value in enumerate(op.operands[: loop.carry_count]):
                if width_of(value):
                    op.operands[index] = copied(value, op)


def _is_lined_up(stream: Sequence[SSAValue]) -> bool:
    """Whether it takes evenly spaced turns of one collection of an earlier loop."""
    first, loop = stream[0], stream[0].owner
    if not (width_of(first) and isinstance(loop, LoopOp) and all(value.owner is loop for value in stream)):
        return False
    indices = [value.index - loop.carry_count for value in stream if isinstance(value, OpResult)]
    steps = {after - before for before, after in pairwise(indices)}
    return min(indices) >= 0 and len({index // loop.trip_count for index in indices}) == len(steps) == 1


class BundlePlaces:
    """Places the bundles of one body, and the shares that are split off them."""

    def __init__(
        self, homes: dict[SSAValue, Place], last_use: Mapping[SSAValue, int], new_area: Callable[[], Area]
    ) -> None:
        self._homes, self._last_use, self._new_area = homes, last_use, new_area
        self._free: dict[int, list[Place]] = defaultdict(list)  # by width, so that a word keeps its index
        self._taken: list[tuple[int, int, Place]] = []  # the last use, the width and the place of each
        self._slots: Area | None = None

    def assign(self, ops: Sequence[Op], yielded: Sequence[SSAValue], results: Sequence[Place]) -> None:
        self._homes.update((v, place) for v, place in zip(yielded, results, strict=True) if width_of(v))
        for loop in (op for op in ops if isinstance(op, LoopOp)):
            count = loop.carry_count
            for value, result in zip(loop.operands[:count], loop.results[:count], strict=True):
                if width_of(value):
                    self._line_up([value])
                    self._homes[result] = self._homes[value]
            for row in (*loop.streams, *loop.collections):
                if width_of(row[0]) and row[0] not in self._homes:
                    self._line_up(row)
        for position, op in enumerate(ops):
            if isinstance(op, SplitOp):
                places = pieces_at(self._homes[op.whole], op.results)
                self._homes.update(zip(op.results, places, strict=True))
            for value in filter(width_of, op.results):
                self._place(value)
            for taken in [taken for taken in self._taken if taken[0] <= 2 * position]:
                self._taken.remove(taken)
                self._free[taken[1]].append(taken[2])

    def _line_up(self, row: Sequence[SSAValue]) -> None:
        area = self._new_area()
        self._homes.update((value, area.grow(width_of(value))) for value in row)

    def _place(self, value: SSAValue) -> Place:
        if value not in self._homes:
            use = value.first_use
            if use and isinstance(join := use.operation, JoinOp):
                self._homes[value] = pieces_at(self._place(join.whole), join.operands)[use.index]
            else:
                width = width_of(value)
                self._slots = self._slots or self._new_area()
                free = self._free[width]
                self._homes[value] = free.pop() if free else self._slots.grow(width)
                self._taken.append((self._needed_until(value), width, self._homes[value]))
        return self._homes[value]

    def _needed_until(self, value: SSAValue) -> int:
        splits = (use.operation for use in value.uses if isinstance(use.operation, SplitOp))
        pieces = (self._needed_until(piece) for split in splits for piece in split.results)
        made_of = value.owner.operands if isinstance(value.owner, JoinOp) else ()  # even if nothing reads it
        return max([*(self._last_use.get(each, 0) for each in (value, *made_of)), *pieces])


def pieces_at(whole: Place, pieces: Sequence[SSAValue]) -> list[Place]:
    return [whole.moved(4 * (width_of(pieces[0]) or 1) * index) for index in range(len(pieces))]
