"""Affine maps for any linear code, after Wu et al., "On Efficient and Secure Code-based Masking".

With D the matrix that decodes, share i times row i of D is an additive share of all the secrets. A map that
the code does not commute with is applied to each of those, and the results are encoded afresh. The result
may have another code than the operands, so this also converts between encodings.
"""

from functools import partial

from maskc.compiler.schemes.linear.codewords import (
    LinearScheme,
    as_shares,
    linear_images,
    offsets_of,
)
from maskc.compiler.schemes.linear.pending_maps import total
from maskc.compiler.schemes.scheme import Shares
from maskc.core.algebra.scalars import Scalar
from maskc.core.builder import Builder, Value
from maskc.core.gadget import Claim, Gadget
from maskc.core.netlist import Property
from maskc.core.task import Task, TaskKind

_RESHARED = (
    "a row that is not probed is encoded afresh, and seen at `order` shares at most (docs/proofs/codes.md)"
)


class ResharingScheme(LinearScheme):
    def resharing_claim(self) -> Claim:
        return Claim(Property.SNI, self.order, argument=_RESHARED)

    def define(self, task: Task) -> Gadget:
        if task.kind not in (TaskKind.AFFINE, TaskKind.MIX) or self.is_scaling(task):
            return super().define(task)
        if (maps := self.share_maps(task)) is not None:
            return self.trace("sum", task, partial(self.share_wise_sum, task, maps), self.share_wise_claim())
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
        for i in range(max(map(len, operands), default=1)):
            lanes = [self.additive_shares(values, i) if operand.lanes else [] for values, operand in sides]
            images = linear_images(task, lanes, public)
            rows.append([total(type, [*t, None if i else o]) for t, o in zip(images, offsets, strict=True)])
        return self.encode_rows(builder, type, rows)

    def encode_rows(self, builder: Builder, type: Scalar, rows: list[list[Value | None]]) -> Shares:
        """Encodes each additive share of the result afresh, and sums the codewords.

        Row i is made of share i, so one who sees that index may as well see the masks of the row.
        """
        z: list[Value | None] = [None] * self.encoding(type).length
        for i in [i for i, row in enumerate(rows) if any(row)] or [0]:
            k = [total(type, terms) for terms in self.codeword(builder, type, rows[i], domain=i)]
            z = [total(type, pair) for pair in zip(z, k, strict=True)]
        return as_shares(builder, type, z)
