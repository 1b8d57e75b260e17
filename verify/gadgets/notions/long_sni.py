"""Joint SNI on long codewords: unstored shares are probed at the output, and may be asked of the inputs.

So the sum that expands a polynomial to a new point costs one share, though it depends on all the stored ones.
A set that needs too many shares as it is written may yet need few in another basis, so none is ever refuted.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.support.run import Run
from maskc.verify.gadgets import probes, wiring
from maskc.verify.gadgets.algebra.long_codewords import lengthened
from maskc.verify.gadgets.needs import Needs
from maskc.verify.gadgets.notions.simulation import (
    JointStrongNonInterference,
    SetRuling,
    inner_count,
    seen_by,
)
from maskc.verify.gadgets.probes import ProbeSite


class LongStrongNonInterference(JointStrongNonInterference):
    def __init__(self, needs: Needs, views: Sequence[frozenset[int]], run: Run) -> None:
        super().__init__(Needs(lengthened(needs), needs.field, run), views, run)
        self._stored_outputs = wiring.shared(needs.netlist.outputs)
        inputs, vectors = wiring.shared(needs.netlist.inputs), self.table.vectors
        codes = {port.encoding for port in inputs}
        code = codes.pop() if len(codes) == 1 else None
        # By index, for each unstored share: what takes its factors of the stored shares to 1.
        self._divisors = {
            index: list(map(vectors.inverse, row))
            for index, row in enumerate(code.extension if code else (), code.length if code else 0)
            if code and code.field == needs.field and all(row)
        }
        # By input and index, where a row has its factor of that stored share.
        self._slots = [[self.table.rows[wire].bit_length() - 1 for wire in port.wires] for port in inputs]
        self._linear_terms = union(vectors.full << slot for slots in self._slots for slot in slots)

    def output_sites(self) -> list[ProbeSite]:
        """A witness names an unstored share by the stored ones."""
        own = [frozenset({wire}) for wire in range(len(self.views), len(self.needs.netlist.wires))]
        views, sites = [*self.views, *own], []
        for stored, long in zip(self._stored_outputs, wiring.shared(self.needs.netlist.outputs), strict=True):
            for index, wire in enumerate(long.wires):
                site = probes.site(self.needs, views, [wire], index)
                sites.append(site if wire in stored.wires else replace(site, wires=stored.wires))
        return sites

    def judge(self, chosen: Sequence[ProbeSite]) -> SetRuling:
        table = self.table
        rows = table.drop_masked([row for site in chosen for row in site.rows])
        passes = (
            not self.exceeds(table.shares(rows), chosen)
            or self._fits_beside_an_unstored_share(rows, inner_count(chosen))
            or not self.exceeds(self.needs.on_words(seen_by(chosen)), chosen)
        )
        return SetRuling.PASSES if passes else SetRuling.UNDECIDED

    def _fits_beside_an_unstored_share(self, rows: Sequence[int], allowed: int) -> bool:
        """Taking a multiple of it off each linear form clears the terms that are in that proportion."""
        vectors = self.table.vectors
        fixed = self.all_indices(self.table.shares(row & ~self._linear_terms for row in rows))
        forms = [[row >> slot & vectors.full for slot in slots] for row in rows for slots in self._slots]
        for unstored, divisors in self._divisors.items():
            others = (1 << len(divisors)) - 1 & ~fixed
            ratios = Counter(
                tuple(vectors.multiply(form[index], divisors[index]) for form in forms)
                for index in set_bits(others)
            )
            if (fixed | others | 1 << unstored).bit_count() - max(ratios.values(), default=0) <= allowed:
                return True
        return False
