"""A secret as an affine function of the lanes of codewords and of public values, not yet computed."""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.ir import SSAValue

from maskc.compiler.dialects.leaves import scalar_of
from maskc.core.algebra.linear_maps import Columns, added, chained, identity_map
from maskc.core.algebra.operations import apply_linear


@dataclass(frozen=True)
class LaneForm:
    terms: dict[tuple[SSAValue, int], Columns] = field(default_factory=dict)  # by value and lane
    constant: int = 0

    @staticmethod
    def of_lane(value: SSAValue, lane: int = 0) -> LaneForm:
        return LaneForm({(value, lane): identity_map(scalar_of(value.type).bits)})

    def __xor__(self, other: LaneForm) -> LaneForm:
        terms = dict(self.terms)
        for lane, columns in other.terms.items():
            terms[lane] = added(terms[lane], columns) if lane in terms else columns
        return LaneForm({lane: c for lane, c in terms.items() if any(c)}, self.constant ^ other.constant)

    def mapped(self, columns: Columns, offset: int) -> LaneForm:
        terms = {lane: chained(own, columns) for lane, own in self.terms.items()}
        return LaneForm(
            {lane: c for lane, c in terms.items() if any(c)}, apply_linear(columns, self.constant) ^ offset
        )
