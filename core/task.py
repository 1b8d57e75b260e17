"""What a gadget must do, whatever the scheme."""

from dataclasses import dataclass
from enum import Enum
from functools import reduce
from operator import xor

from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Scalar
from maskc.core.builder import Builder, Value
from maskc.core.netlist import Netlist


class TaskKind(Enum):
    AFFINE = "affine"
    MIX = "mix"
    MUL = "mul"
    POW = "pow"
    REFRESH = "refresh"
    DECODE = "decode"
    CHECK = "check"
    PACK = "pack"
    SEPARATE = "separate"
    COPY = "copy"
    ADMIT = "admit"


@dataclass(frozen=True)
class TaskOperand:
    type: Scalar
    lanes: int  # the secrets in its codeword; 0 if it is a plain value


@dataclass(frozen=True)
class MixTerm:
    """Of a mix: adds a GF(2)-linear map of one lane of one operand to one lane of the result."""

    target: int
    operand: int
    lane: int
    columns: tuple[int, ...]  # the image of each bit


@dataclass(frozen=True)
class Task:
    """`operation`, lane by lane. A plain value counts as one lane.

    The lanes of all operands, in order, give the first argument of each result lane and then the second.
    So the same task can gather sharings into a codeword, or spread a codeword over several results.
    A mix is the sum of its `terms` instead. So is a check, whose results are 0 if it has none.
    """

    kind: TaskKind
    operation: Operation
    operands: tuple[TaskOperand, ...]
    lanes: int  # of each result
    results: int = 1
    terms: tuple[MixTerm, ...] = ()
    related: bool = False  # the operands of a product may be share-wise maps of one sharing
    nonzero: bool = False  # the base of a power is never 0

    def specification(self) -> Netlist:
        """The task unmasked, with a port for each lane."""
        builder = Builder()
        operands = [
            [builder.input(operand.type, public=not operand.lanes)[0] for _ in range(operand.lanes or 1)]
            for operand in self.operands
        ]
        width = self.results * (self.lanes or 1)
        if self.kind in (TaskKind.MIX, TaskKind.CHECK):
            outputs = [self._sum_of_terms(builder, operands, target) for target in range(width)]
        else:
            inputs = [lane for operand in operands for lane in operand]
            inputs *= self.results if self.kind is TaskKind.COPY else 1
            outputs = [builder.apply(self.operation, *inputs[lane::width]) for lane in range(width)]
        return builder.finish(self.kind.value, outputs, public=not self.lanes, ports=width)

    def _sum_of_terms(self, builder: Builder, operands: list[list[Value]], target: int) -> Value:
        type = self.operation.type
        parts = [
            builder.apply(Operation(Kind.LINEAR, type, table=term.columns), operands[term.operand][term.lane])
            for term in self.terms
            if term.target == target
        ]
        return reduce(xor, parts) if parts else builder.constant(type, 0)
