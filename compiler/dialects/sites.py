"""Where to put what must happen to each result of a kernel, without unrolling the loop that made it."""

from collections.abc import Container
from dataclasses import dataclass

from xdsl.ir import Operation as Op
from xdsl.ir import SSAValue

from maskc.compiler.dialects.circuit import FuncOp, LoopOp


@dataclass(frozen=True)
class Site:
    """One operand of one op."""

    op: Op
    index: int

    @property
    def value(self) -> SSAValue:
        return self.op.operands[self.index]

    def interpose(self, *ops: Op) -> None:
        """Puts `ops` before the op, and has it read the result of the last."""
        assert self.op.parent is not None
        self.op.parent.insert_ops_before(ops, self.op)
        self.op.operands[self.index] = ops[-1].results[0]


def result_sites(kernel: FuncOp, apart: Container[SSAValue] = ()) -> list[Site]:
    """A site for each result. Those that a loop collects for no other use share the one in its body.

    They do not if only some of them are among `apart`.
    """
    end = kernel.terminator
    in_loop: dict[SSAValue, Site] = {}
    for loop in kernel.body.ops:
        if isinstance(loop, LoopOp):
            for index, collection in enumerate(loop.collections, loop.carry_count):
                are_results = all(v.has_one_use() and v.get_user_of_unique_use() is end for v in collection)
                if are_results and len({value in apart for value in collection}) == 1:
                    in_loop.update(dict.fromkeys(collection, Site(loop.terminator, index)))
    return [in_loop.get(value) or Site(end, index) for index, value in enumerate(end.operands)]
