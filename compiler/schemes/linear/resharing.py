"""Affine maps for any linear code, after Wu et al., "On Efficient and Secure Code-based Masking".

With D the matrix that decodes, share i times row i of D is an additive share of all the secrets. A map that
the code does not commute with is applied to each of those, and the results are encoded afresh.
"""

from functools import partial

from maskc.compiler.schemes.linear.codewords import (
    LinearScheme,
    as_shares,
    linear_images,
    offsets_of,
    terms_of,
)
from maskc.compiler.schemes.linear.pending_maps import PendingMap, times, total
from maskc.compiler.schemes.scheme import Shares
from maskc.core.algebra.matrices import transposed
from maskc.core.algebra.scalars import Scalar
from maskc.core.builder import Builder, Value
from maskc.core.gadget import Claim, Gadget
from maskc.core.netlist import Property
from maskc.core.task import Task, TaskKind

_RESHARED = (
    "a row that is not probed is encoded afresh, and seen at `order` shares at most (docs/proofs/codes.md)"
)


class ResharingScheme(LinearScheme):
    lanes = 1

    def resharing_claim(self) -> Claim:
        return Claim(Property.SNI, self.order, argument=_RESHARED)

    def define(self, task: Task) -> Gadget:
        if task.kind not in (TaskKind.AFFINE, TaskKind.MIX) or self.is_scaling(task):
            return super().define(task)
        if (factors := self._factors(task)) is not None:
            return self.trace("sum", task, partial(self._sum, task, factors), self.share_wise_claim())
        inputs = sum(operand.lanes > 0 for operand in task.operands)
        return self.trace(
            "L" if inputs == 1 else "Ls", task, partial(self._map, task), self.resharing_claim()
        )

    def _map(self, task: Task, builder: Builder, *operands: Shares) -> Shares:
        """The L gadget, and with several codewords Ls for one of its outputs. D folds into the tables."""
        type, sides = task.operation.type, list(zip(operands, task.operands, strict=True))
        public = [values[0] for values, operand in sides if not operand.lanes]
        offsets = offsets_of(task, builder, operands)
        rows = []
        for i in range(self.shares):
            lanes = [self.additive_shares(values, i) if operand.lanes else [] for values, operand in sides]
            images = linear_images(task, lanes, public)
            rows.append([total(type, [*t, None if i else o]) for t, o in zip(images, offsets, strict=True)])
        return self.encode_rows(builder, type, [row for row in rows if any(row)] or rows[:1])

    def encode_rows(self, builder: Builder, type: Scalar, rows: list[list[Value | None]]) -> Shares:
        """Encodes each additive share of the result afresh, and sums the codewords."""
        z: list[Value | None] = [None] * self.shares
        for row in rows:
            k = [total(type, terms) for terms in self.codeword(builder, type, row)]
            z = [total(type, pair) for pair in zip(z, k, strict=True)]
        return as_shares(builder, type, z)

    def _factors(self, task: Task) -> dict[int, int] | None:
        """By operand, if the task is a sum of whole codewords times constants of the field."""
        type, terms = task.operation.type, terms_of(task)
        if terms is None:
            return None
        field, factors = self.encoding(type).field, {}
        for index, operand in enumerate(task.operands):
            if operand.lanes and (
                own := {(t.target, t.lane, t.columns) for t in terms if t.operand == index}
            ):
                factor = min(own)[2][0]
                scaling = {(lane, lane, field.scaling(factor)) for lane in range(self.lanes)}
                if own != scaling or self.encoding(operand.type).field != field:
                    return None
                factors[index] = factor
        return factors

    def _sum(self, task: Task, factors: dict[int, int], builder: Builder, *operands: Shares) -> Shares:
        """The code is linear, so this goes share by share. What is public is encoded with no mask."""
        type, offsets = task.operation.type, offsets_of(task, builder, operands)
        field, generator = self.encoding(type).field, self.encoding(type).generator
        z = []
        for j, column in enumerate(transposed(generator[: self.lanes])):
            terms: list[PendingMap] = [
                times(field, factor, operands[index][j]) for index, factor in factors.items()
            ]
            terms += [
                times(field, entry, offset) for entry, offset in zip(column, offsets, strict=True) if offset
            ]
            z.append(total(type, terms))
        return as_shares(builder, type, z)
