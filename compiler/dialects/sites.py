"""Where to put what must happen to each result of a kernel, without unrolling the loop that made it."""

from collections.abc import Container, Mapping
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
    return _yield_sites(kernel, {value: value in apart for value in kernel.terminator.operands})


def _yield_sites(owner: FuncOp | LoopOp, kinds: Mapping[SSAValue, bool]) -> list[Site]:
    """Only values of one kind share a site."""
    end = owner.terminator
    in_loop: dict[SSAValue, Site] = {}
    for loop in (op for op in owner.body.ops if isinstance(op, LoopOp)):
        whole = {
            index: collection
            for index, collection in enumerate(loop.collections, loop.carry_count)
            if all(v in kinds and v.has_one_use() and kinds[v] == kinds[collection[0]] for v in collection)
        }
        sites = _yield_sites(loop, {loop.terminator.operands[i]: kinds[each[0]] for i, each in whole.items()})
        in_loop.update((value, sites[index]) for index, collection in whole.items() for value in collection)
    return [in_loop.get(value) or Site(end, index) for index, value in enumerate(end.operands)]
