"""Does one thing to each of many values, as a loop, so that the code does not grow with their number."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Block, SSAValue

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
