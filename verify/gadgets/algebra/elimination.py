"""Two rules that simplify what a probe set sees, without changing which shares it depends on.

The polynomials are held as rows: packed vectors over the monomials that occur, so that sums are cheap.
A set of terms is a set of their columns.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.algebra.scalars import Field
from maskc.core.algebra.vectors import vectors_over
from maskc.core.support.run import Run
from maskc.verify.gadgets.algebra.polynomials import FieldPolynomial, Polynomial, Symbols


class MonomialTable:
    def __init__(
        self, symbols: Symbols, polynomials: Sequence[FieldPolynomial], field: Field, run: Run
    ) -> None:
        self.symbols = symbols
        self.vectors = vectors_over(field)
        width = self.vectors.width
        self._run = run
        # Adding a constant hides and shows nothing, so constant terms are left out.
        places: dict[int, int] = {}
        self._supports: list[int] = []
        self.rows: list[int] = []
        for polynomial in polynomials:
            run.check()
            for term in sorted(term for term in polynomial if term not in places):
                if support := symbols.support(term):
                    places[term] = len(places)
                    self._supports.append(support)
            self.rows.append(
                union(value << places[term] * width for term, value in polynomial.items() if term in places)
            )
        self._monomials = list(places)

        self._terms_with: dict[int, int] = defaultdict(int)  # by variable
        self._uniform_terms = self._dependent_terms = 0
        self.bare_randoms = 0  # the terms that are a random and nothing else
        for place, term in enumerate(self._monomials):
            run.check()
            column = self.vectors.full << place * width
            if term & ~symbols.independent:
                self._dependent_terms |= column
            for variable in set_bits(self._supports[place]):
                self._terms_with[variable] |= column
            if symbols.is_uniform(term):
                self._uniform_terms |= column
                if term == self._supports[place]:
                    self.bare_randoms |= column
        self.random_terms = self._terms_of(symbols.randoms)
        by_share: dict[int, int] = defaultdict(int)
        for variable, terms in self._terms_with.items():
            if variable in symbols.shares:
                by_share[symbols.shares[variable]] |= terms
        self._share_terms = list(by_share.items())

    def polynomial(self, row: int) -> Polynomial:
        """The monomials of a row."""
        return frozenset(self._monomials[place] for place, _ in self.vectors.entries(row))

    def variables(self, rows: Iterable[int]) -> int:
        return union(self._supports[place] for place, _ in self.vectors.entries(union(rows)))

    def shares(self, rows: Iterable[int]) -> int:
        """The input shares that occur in the rows."""
        present, shares = union(rows), 0
        for share, terms in self._share_terms:
            if present & terms:
                shares |= share
        return shares

    def known_terms(self, shares: int) -> int:
        """Those that hold no random and no other share."""
        others = union(terms for share, terms in self._share_terms if not share & shares)
        return (1 << len(self._monomials) * self.vectors.width) - 1 & ~others & ~self.random_terms

    def surely_needed(self, rows: Iterable[int]) -> int:
        """The shares in those combinations of the rows that hold no random and are in canonical form."""
        return self.shares(self.vectors.echelon(rows, self.random_terms | self._dependent_terms)[1])

    def simplify(self, rows: Sequence[int], usable: int | None = None) -> Sequence[int]:
        """Apply both rules for as long as they bite. Randoms outside `usable` count as fixed values."""
        while True:
            self._run.check()
            rows = self.drop_masked(rows, usable)
            absorbed = self._absorbed(rows, self.symbols.randoms if usable is None else usable)
            if not absorbed:
                return rows
            kept = ~self._terms_of(absorbed)
            rows = [row & kept for row in rows]

    def drop_masked(self, rows: Sequence[int], usable: int | None = None) -> Sequence[int]:
        """Rule 1. If a random occurs in just one term, and that term is uniform, clear the term from all
        rows but one. That row is then uniform and independent of the others, and can go.
        """
        while present := union(rows) & self.random_terms:
            if usable is None and not present & ~self.bare_randoms:
                return self.vectors.echelon(rows, self.bare_randoms)[1]
            present = self.vectors.columns(present)
            masks, candidates = 0, self.variables([present & self._uniform_terms])
            for random in set_bits(candidates if usable is None else candidates & usable):
                terms = present & self._terms_with[random]
                if terms.bit_count() == self.vectors.width:
                    masks |= terms
            if not masks:
                break
            rows = self.vectors.echelon(rows, masks)[1]
        return rows

    def _absorbed(self, rows: Sequence[int], usable: int) -> int:
        """Rule 2. A variable can be set to 0 if adding any value to it, and multiples of that value to
        certain randoms, leaves every row as it was: in a * (b + r), the random r absorbs b.
        """
        variables = self.variables(rows)
        if not variables & usable:
            return 0
        vectors, width = self.vectors, self.vectors.width
        terms = self.polynomial(union(rows))
        hidden = self.symbols.support(union(terms) & ~self.symbols.variables)
        movable = variables & ~hidden
        # Each derivative is tagged, below its own columns, with its variable.
        tags = movable.bit_length()
        derivatives = {variable: 1 << variable * width for variable in set_bits(movable)}
        places: dict[tuple[int, int], int] = {}
        for index, row in enumerate(rows):
            self._run.check()
            for column, value in vectors.entries(row):
                term = self._monomials[column]
                for variable in set_bits(term & movable):
                    place = places.setdefault((index, term ^ 1 << variable), len(places))
                    derivatives[variable] ^= value << (tags + place) * width
        untagged = -1 << tags * width
        pivots, shifts = vectors.echelon((derivatives[r] for r in set_bits(movable & usable)), untagged)
        for variable in set_bits(movable & ~usable):
            if not (shift := vectors.reduce_by(pivots, derivatives[variable])) & untagged:
                shifts.append(shift)
        basis = vectors.places(union(pivots.values()) & ~untagged)
        # Derivatives tell the whole change only if no term holds two of the variables that move.
        return union(
            shift & ~basis
            for shift in map(vectors.places, shifts)
            if all((term & shift).bit_count() < 2 for term in terms)
        )

    def _terms_of(self, variables: int) -> int:
        return union(self._terms_with.get(variable, 0) for variable in set_bits(variables))
