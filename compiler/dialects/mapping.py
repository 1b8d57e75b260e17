"""Does one thing to each of many values, as a loop, so that the code does not grow with their number."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects.circuit import LoopOp, end_with

Row = Sequence[SSAValue]


def map_over(
    rows: Sequence[Row], turn: Callable[[Block, Row], Row], block: Block, at: LocationAttr | None
) -> list[Row]:
    """Adds the loop to `block`. `turn` adds the ops for one row to a block, and gives that row's results."""
    if len(rows) == 1:
        return [turn(block, rows[0])]
    body = Block(arg_types=[value.type for value in rows[0]])
    end_with(body, turn(body, body.args))
    block.add_op(loop := LoopOp.of(len(rows), [], list(zip(*rows, strict=True)), body, at))
    return list(zip(*loop.collections, strict=True))


def fuse_into_reader(loop: LoopOp) -> None:
    """If a later loop alone reads its results, as one stream, that loop makes them, so they need no room.

    `loop` is one of `map_over`, with one result a turn.
    """
    (made,) = loop.collections
    reader = made[0].get_user_of_unique_use()
    if not isinstance(reader, LoopOp) or not all(value.has_one_use() for value in made):
        return
    streams = [tuple(stream) for stream in reader.streams]
    if tuple(made) not in streams:
        return
    number, body, end = streams.index(tuple(made)), reader.body, loop.terminator
    read, old = loop.streams, body.args[reader.carry_count + number]
    arguments = [body.insert_arg(each.type, len(body.args)) for each in loop.body.args]
    Rewriter.inline_block(loop.region.detach_block(loop.body), InsertPoint.at_start(body), arguments)
    old.replace_all_uses_with(end.operands[0])
    Rewriter.erase_op(end)
    body.erase_arg(old)
    others = [*streams[:number], *streams[number + 1 :], *read]
    initial = reader.operands[: reader.carry_count]
    fused = LoopOp.of(reader.trip_count, initial, others, reader.region.detach_block(body), reader.location)
    Rewriter.replace_op(reader, fused)
    Rewriter.erase_op(loop)
