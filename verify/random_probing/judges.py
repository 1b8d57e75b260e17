"""The wires of a gadget as polynomials, and the input shares that a few of them need.

The enumerator asks a judge only about what its own elimination leaves open.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from maskc.core.algebra.gf2 import union
from maskc.core.algebra.scalars import GF2
from maskc.core.netlist import Netlist
from maskc.core.support.run import Run
from maskc.verify.gadgets.algebra.bit_polynomials import BitModel, distinct_lanes
from maskc.verify.gadgets.algebra.distribution import dependence
from maskc.verify.gadgets.algebra.elimination import MonomialTable
from maskc.verify.gadgets.algebra.polynomials import ZERO, Polynomial, Symbols
from maskc.verify.gadgets.algebra.word_polynomials import WordModel
from maskc.verify.gadgets.needs import Bounds, Needs
from maskc.verify.gadgets.scope import scope
from maskc.verify.random_probing.bias import influences

MOST_ENUMERATED_BITS = 3  # in a wider field, few sets have few enough bits to count their distribution
_MOST_SUMMED = 12  # polynomials whose sums are all tried


class WireJudge(ABC):
    symbols: Symbols
    polynomials: Sequence[Polynomial]  # by wire
    scope: str  # a phrase to follow `hold`
    is_canonical = True  # polynomials without a random are taken to need every share that they mention

    @abstractmethod
    def needs(self, left: Sequence[Polynomial], wires: Sequence[int]) -> Bounds:
        """What `left` needs. It is what remains of the wires once the masked ones are dropped or, if the
        judge is canonical, one independent part of that.
        """


class OnBits(WireJudge):
    """Exact, for a gadget in which every bit position runs the same Boolean circuit."""

    def __init__(
        self, netlist: Netlist, symbols: Symbols, polynomials: Sequence[Polynomial], run: Run
    ) -> None:
        self.symbols, self.polynomials = symbols, polynomials
        self.scope = scope(netlist, WordModel(netlist, GF2, run), on_bits=True)
        self._run = run
        self._known: dict[Polynomial, tuple[int, int]] = {}

    def needs(self, left: Sequence[Polynomial], wires: Sequence[int]) -> Bounds:
        if len(left) > _MOST_SUMMED:
            return Bounds(*dependence(self.symbols, left, self._run))
        sums = [ZERO]
        for polynomial in left:
            sums += [polynomial ^ other for other in sums]
        parts = [self._known.get(each) or self._need_of(each) for each in sums[1:]]
        return Bounds(union(part[0] for part in parts), union(part[1] for part in parts))

    def _need_of(self, function: Polynomial) -> tuple[int, int]:
        if (variables := influences(function, self.symbols.randoms)) is None:
            self._known[function] = dependence(self.symbols, [function], self._run)
        else:
            shares = self.symbols.shares_of(variables)
            self._known[function] = shares, shares
        return self._known[function]


class OnOwnTypes(WireJudge):
    """For any gadget, in its own types. Exact as long as few enough bits are left to enumerate, and slow."""

    is_canonical = False

    def __init__(self, netlist: Netlist, run: Run) -> None:
        self._needs = Needs(netlist, GF2, run)
        self.symbols, self.polynomials = self._needs.words.symbols, _monomials(self._needs.words)
        self.scope = scope(netlist, self._needs.words, on_bits=True)

    def needs(self, left: Sequence[Polynomial], wires: Sequence[int]) -> Bounds:
        return self._needs.on_bits(wires)


class OnAnyRing(WireJudge):
    """Shares that are enough by identities on whole values. Fewer may do, so failures are over-counted."""

    def __init__(self, netlist: Netlist, words: WordModel, run: Run) -> None:
        self.symbols, self.polynomials = words.symbols, _monomials(words)
        self.scope = scope(netlist, words, on_bits=False)
        self._run = run

    def needs(self, left: Sequence[Polynomial], wires: Sequence[int]) -> Bounds:
        table = MonomialTable(self.symbols, [dict.fromkeys(each, 1) for each in left], GF2, self._run)
        return Bounds(0, table.shares(table.simplify(table.rows)))


class OnWideField(OnAnyRing):
    """For polynomials without squares that are affine in the randoms. Exact wherever its two bounds meet.

    With each input 0 or 1, the values are uniform on a coset that is defined over GF(2). So a share that is
    needed over GF(2) is needed in every larger field.
    """

    def __init__(self, netlist: Netlist, words: WordModel, run: Run) -> None:
        super().__init__(netlist, words, run)
        self._on_bits = OnBits(netlist, self.symbols, self.polynomials, run)

    @staticmethod
    def applies(words: WordModel) -> bool:
        others, randoms = ~words.symbols.variables, words.symbols.randoms
        terms = (term for polynomial in words.polynomials for term in polynomial)
        return words.is_generic and not any(
            term & others or (term & randoms).bit_count() > 1 for term in terms
        )

    def needs(self, left: Sequence[Polynomial], wires: Sequence[int]) -> Bounds:
        return Bounds(self._on_bits.needs(left, wires).surely, super().needs(left, wires).at_most)


def _monomials(words: WordModel) -> list[Polynomial]:
    return [frozenset(terms) for terms in words.polynomials]


def choose_judge(netlist: Netlist, run: Run, *, any_ring: bool) -> WireJudge:
    words = WordModel(netlist, GF2, run)
    if any_ring:
        return OnAnyRing(netlist, words, run)
    if len(distinct_lanes(netlist) or ()) == 1:
        model = BitModel(netlist, run)
        polynomials = [bits[0] for wire in range(len(netlist.wires)) if (bits := model.expand(wire))]
        if len(polynomials) == len(netlist.wires):
            return OnBits(netlist, model.symbols, polynomials, run)
    if netlist.wires[0].type.bits > MOST_ENUMERATED_BITS and OnWideField.applies(words):
        return OnWideField(netlist, words, run)
    return OnOwnTypes(netlist, run)
