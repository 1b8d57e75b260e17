"""Free SNI, for gadgets with one output whose randoms are only ever added.

A probe set W passes if there is a set J of output shares such that every proper subset of the other
output shares is uniform given W and J, and J with the shares that W and J need is at most |W| indices
of each input. This is the definition: should those index sets meet in more than J, the further output
shares are uniform, and so cost the simulator nothing.

Uniformity is linear algebra. Take the sums of output shares whose randoms W cancels. Outside J, each of
them must hold all shares or none. So the shares outside J are a class that no such sum splits.
"""

from collections.abc import Sequence

from maskc.core.algebra.gf2 import echelon, set_bits, union
from maskc.core.support.run import Run
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.needs import Needs
from maskc.verify.gadgets.notions.simulation import Notion, SetRuling, counted, earned, ruling, seen_by
from maskc.verify.gadgets.probes import ProbeSite
from maskc.verify.gadgets.search import Links


def obstacle(needs: Needs) -> str | None:
    """Why free SNI cannot be checked of this gadget, if it cannot."""
    inputs, outputs = wiring.shared(needs.netlist.inputs), wiring.shared(needs.netlist.outputs)
    if not inputs or len(outputs) != 1 or any(len(port.wires) != len(outputs[0].wires) for port in inputs):
        return "Free SNI is checked only of gadgets with one output and inputs of as many shares."
    if any(port.encoding for port in inputs + outputs):
        return "Free SNI is checked only of gadgets whose shares add up to the secret."
    table = needs.table
    factors = {value for _, value in table.vectors.entries(union(table.rows) & table.random_terms)}
    if table.random_terms != table.bare_randoms or factors - {1}:
        return "Free SNI is checked only of gadgets whose randoms are added and never multiplied or mapped."
    return None


class FreeStrongNonInterference(Notion):
    is_additive = False

    def __init__(self, needs: Needs, views: Sequence[frozenset[int]], run: Run) -> None:
        super().__init__(needs, views, run)
        self._outputs = [wire for port in wiring.shared(needs.netlist.outputs) for wire in port.wires]
        self._output_rows = needs.rows(self._outputs)
        self._randoms = needs.table.random_terms
        self._output_span = echelon(row & self._randoms for row in self._output_rows)[0]

    def links(self, site: ProbeSite) -> Links:
        # The outputs are always in view, so a random masks only what is left of it beside them.
        parts = [self.table.vectors.reduce_by(self._output_span, row & self._randoms) for row in site.rows]
        random_rows = [row for row in site.rows if row & self._randoms]
        fixed_rows = [row for row in site.rows if not row & self._randoms]
        maskable = len(random_rows) == 1 and self.is_harmless(self.needs.table.shares(fixed_rows), site)
        return Links(union(parts), union(parts) if maskable else 0)

    def combines(self, site: ProbeSite) -> bool:
        shares = self.needs.table.shares(site.rows)
        return bool(union(site.rows) & self._randoms) or not self.is_harmless(shares, site)

    def exceeds(self, shares: int, chosen: Sequence[ProbeSite]) -> bool:
        return self.any_input_above(shares, earned(chosen))

    def judge(self, chosen: Sequence[ProbeSite]) -> SetRuling:
        table, rows = self.needs.table, [row for site in chosen for row in site.rows]
        choices = self._choices(rows, earned(chosen))
        for given in choices:
            rest = table.drop_masked(rows + [self._output_rows[index] for index in set_bits(given)])
            if not self.exceeds(table.shares(rest) | self._in_every_input(given), chosen):
                return SetRuling.PASSES
        surely_fails = may_fail = True
        for given in choices:
            bounds = self.needs.on_bits(seen_by(chosen) + [self._outputs[index] for index in set_bits(given)])
            surely_fails &= self.exceeds(bounds.surely | self._in_every_input(given), chosen)
            may_fail &= self.exceeds(bounds.at_most | self._in_every_input(given), chosen)
        return ruling(surely_fails, may_fail)

    def explain(self, chosen: Sequence[ProbeSite]) -> str:
        if not chosen:
            return "Even with no probe, some proper subset of the output shares is not uniform"
        return (
            f"No choice of {counted(len(chosen), 'share')} of each input simulates"
            f" {counted(len(chosen), 'probe')} and leaves the other output shares uniform"
        )

    def _choices(self, rows: Sequence[int], limit: int) -> list[int]:
        """The least sets J, of at most `limit` output shares, that leave the others uniform."""
        count = len(self._outputs)
        everything = (1 << count) - 1
        probed = [(row & self._randoms) << count for row in rows]
        tagged = [(row & self._randoms) << count | 1 << i for i, row in enumerate(self._output_rows)]
        classes = [everything]
        for cancelled in echelon(probed + tagged, ~everything)[1]:
            classes = [part for whole in classes for part in (whole & cancelled, whole & ~cancelled) if part]
        return [everything ^ free for free in classes if count - free.bit_count() <= limit]

    def _in_every_input(self, indices: int) -> int:
        return union(indices * (mask & -mask) for mask in self.input_masks)
