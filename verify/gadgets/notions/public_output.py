"""NI with a public output, for gadgets that are linear over GF(2).

On codewords, every wire is a linear form in the free input shares and the randoms. What some probes and all
outputs show of the inputs is the space of their combinations that hold no random. They can be simulated
exactly if that space is spanned by the decoded results, the public inputs and the shares that are allowed.

The outputs are always in view, so they are eliminated from every wire once and for all.
"""

from collections.abc import Sequence
from itertools import combinations, product

from maskc.core.algebra.gf2 import union
from maskc.core.algebra.scalars import GF2
from maskc.core.netlist import Netlist, Role
from maskc.core.support.run import Run
from maskc.verify.gadgets import probes, wiring
from maskc.verify.gadgets.algebra import encodings
from maskc.verify.gadgets.algebra.bit_polynomials import BitModel
from maskc.verify.gadgets.algebra.elimination import MonomialTable
from maskc.verify.gadgets.algebra.polynomials import FieldPolynomial, Symbols
from maskc.verify.gadgets.algebra.word_polynomials import WordModel
from maskc.verify.gadgets.needs import Needs
from maskc.verify.gadgets.notions.simulation import Notion, SetRuling, counted, earned
from maskc.verify.gadgets.probes import ProbeSite
from maskc.verify.gadgets.search import Links


class NotLinear(Exception):
    pass


class PublicOutput(Notion):
    def __init__(self, needs: Needs, views: Sequence[frozenset[int]], run: Run) -> None:
        """Raises `NotLinear`."""
        super().__init__(needs, views, run)
        gadget, draft = needs.netlist, wiring.Draft()
        places = encodings.on_codewords(draft, gadget)
        results = [
            lane
            for port in gadget.outputs
            for lane in encodings.decoded(draft, port, [places[wire] for wire in port.wires])
        ]
        forms = self._linear_forms(Netlist(gadget.name, tuple(draft.wires), (), ()))
        vectors, randoms = self.table.vectors, self.table.random_terms
        self._random_columns = [
            vectors.columns(union(forms[position]))
            for position, wire in enumerate(draft.wires)
            if wire.role is Role.RANDOM
        ]
        public = [places[port.wires[0]] for port in gadget.inputs if port.public]
        given = vectors.echelon((row for wire in results + public for row in forms[wire]), randoms)[1]
        known = vectors.echelon(given)[0]
        outputs = (row for port in gadget.outputs for wire in port.wires for row in forms[places[wire]])
        in_view, shown = vectors.echelon(outputs, randoms)
        self._shown = [vectors.reduce_by(known, row) for row in shown]
        self._rows = []
        for place in places:
            run.check()
            rows = (vectors.reduce_by(known, vectors.reduce_by(in_view, row)) for row in forms[place])
            self._rows.append({vectors.normalised(row) for row in rows} - {0})
        self._spans: dict[tuple[int, ...], dict[int, int]] = {}
        self._answers: dict[tuple[int, frozenset[int]], bool] = {}

    def _linear_forms(self, netlist: Netlist) -> list[list[int]]:
        """By wire, its rows in `table`: one if whole values are linear, or else one for each bit."""
        words = WordModel(netlist, self.needs.field, self.run)
        if all(_is_linear(words.symbols, polynomial) for polynomial in words.polynomials):
            self.table = MonomialTable(words.symbols, words.polynomials, self.needs.field, self.run)
            self._passing = SetRuling.PASSES
            return [[row] for row in self.table.rows]
        model, wires = BitModel(netlist, self.run), []
        for position in range(len(netlist.wires)):
            wires.append([dict.fromkeys(bit, 1) for bit in model.expand(position) or ()])
            if not wires[-1] or not all(_is_linear(model.symbols, bit) for bit in wires[-1]):
                raise NotLinear
        self.table = MonomialTable(model.symbols, [bit for bits in wires for bit in bits], GF2, self.run)
        self._passing, rows = SetRuling.PASSES_ON_BITS, iter(self.table.rows)
        return [[next(rows) for _ in bits] for bits in wires]

    def rows_of(self, wire: int) -> set[int]:
        """What it shows beyond the outputs and the decoded results."""
        return self._rows[wire]

    def sites(self) -> list[ProbeSite]:
        inner = [
            ProbeSite(
                (wire,),
                tuple(sorted(seen)),
                tuple(sorted({row for x in seen for row in self._rows[x]})),
                is_draw=probes.is_draw(self.needs.netlist, wire),
            )
            for wire, seen in enumerate(self.views)
        ]
        return probes.undominated(inner, self.run)

    def links(self, site: ProbeSite) -> Links:
        touched = keys = 0
        for random, columns in enumerate(self._random_columns):
            if union(site.rows) & columns:
                touched |= 1 << random
                if not self.table.vectors.echelon(site.rows, columns)[1]:
                    keys |= 1 << random
        return Links(touched, keys)

    def exceeds(self, shares: int, chosen: Sequence[ProbeSite]) -> bool:
        return self.any_input_above(shares, earned(chosen))

    def judge(self, chosen: Sequence[ProbeSite]) -> SetRuling:
        vectors = self.table.vectors
        rows = vectors.echelon((row for site in chosen for row in site.rows), self.table.random_terms)[1]
        shown = frozenset(map(vectors.normalised, rows + self._shown)) - {0}
        question = earned(chosen), shown
        if question not in self._answers:
            self._answers[question] = self._is_spanned(*question)
        return self._passing if self._answers[question] else SetRuling.FAILS

    def _is_spanned(self, limit: int, shown: frozenset[int]) -> bool:
        vectors = self.table.vectors
        choices = [combinations(port.wires, min(limit, len(port.wires))) for port in self.inputs]
        for choice in product(*choices):
            self.run.check()
            shares = sum(choice, ())
            if shares not in self._spans:
                self._spans[shares] = vectors.echelon(row for x in shares for row in self._rows[x])[0]
            if not any(vectors.reduce_by(self._spans[shares], row) for row in shown):
                return True
        return False

    def explain(self, chosen: Sequence[ProbeSite]) -> str:
        if not chosen:
            return "Even with no probe, the outputs tell more than the decoded results do"
        return (
            f"The decoded results and {counted(len(chosen), 'share')} of each input cannot simulate"
            f" {counted(len(chosen), 'probe')} together with the outputs"
        )


def _is_linear(symbols: Symbols, polynomial: FieldPolynomial) -> bool:
    return all(
        not symbols.support(term) or (term.bit_count() == 1 and term & symbols.variables)
        for term in polynomial
    )
