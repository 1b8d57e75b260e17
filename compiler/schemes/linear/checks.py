"""Tests each redundant codeword before a gadget would turn a fault in it into a valid codeword.

The syndromes of a stretch of code are gathered, and one guard reads them: at its end, and before anything
is unmasked.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass

from maskc.compiler.dialects.circuit import WithBody, plain_op
from maskc.compiler.dialects.gadget import CheckOp, GadgetOp, GuardOp
from maskc.compiler.dialects.leaves import Leaf, is_secret, plain_type, scalar_of
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U8
from maskc.core.netlist import Property
from maskc.core.task import TaskKind


@dataclass(frozen=True)
class CheckCodewords(ModulePass):
    """Computes the syndromes of each codeword that a gadget reads, and fails the call unless all are 0.

    For `code:check=N`. Affine maps and refreshes only carry a fault along, and get no check.

        mul(x, y)   ->   alarm = check(x) | check(y); mul(x, y); guard(alarm)

    Before and after: tests/compiler/schemes/linear/check_codewords.mlir
    """

    name = "check-codewords"
    scheme: Scheme
    syndromes: int  # of one codeword

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in [inner.body for inner in op.walk() if isinstance(inner, WithBody)]:
            self._check(block)

    def _launders(self, op: GadgetOp) -> bool:
        """Share-wise maps and refreshes only add to a codeword, and so carry a fault along."""
        if op.task_kind in (TaskKind.AFFINE, TaskKind.MIX):
            return self.scheme.gadget(op.task).has(Property.SNI, self.scheme.order)
        return op.task_kind is not TaskKind.REFRESH

    def _check(self, block: Block) -> None:
        checked: set[SSAValue] = set()
        alarm: SSAValue | None = None
        for op in list(block.ops):
            added: list[Op] = []
            if isinstance(op, GadgetOp) and self._launders(op):
                for value in dict.fromkeys(filter(is_secret, op.operands)):
                    if value not in checked:
                        checked.add(value)
                        added += self._test(value, alarm, op)
                        alarm = added[-1].results[0]
            if alarm and (
                not isinstance(op, Leaf) or (isinstance(op, GadgetOp) and op.task_kind is TaskKind.DECODE)
            ):
                added.append(GuardOp.create(operands=[alarm], location=op.location))
                alarm = None
            block.insert_ops_before(added, op)

    def _test(self, codeword: SSAValue, alarm: SSAValue | None, reader: Op) -> list[Op]:
        """The last op gives the alarm with the new syndromes in it."""
        at, types = reader.location, [plain_type(scalar_of(codeword.type))] * self.syndromes
        ops: list[Op] = [check := CheckOp.create(operands=[codeword], result_types=types, location=at)]
        for syndrome in check.results:
            ops.append(plain_op(Operation(Kind.CONVERT, U8), [syndrome], False, at))
            if alarm:
                ops.append(plain_op(Operation(Kind.OR, U8), [alarm, ops[-1].results[0]], False, at))
            alarm = ops[-1].results[0]
        return ops
