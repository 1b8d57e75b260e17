"""The probe sets of a gadget with non-zero randoms, in the terms of the common search.

`SpareMask` is quick and can only prove. `EverySet` is exact where it can count, and prunes little.
docs/proofs/multiplicative.md has the argument.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.netlist import Netlist, Property
from maskc.core.support.run import Run
from maskc.verify.gadgets import probes, wiring
from maskc.verify.gadgets.algebra.tabulation import Tabulation
from maskc.verify.gadgets.algebra.units import Residue, UnitModel
from maskc.verify.gadgets.notions.simulation import ProbeSets, SetRuling, counted, inner_count, seen_by
from maskc.verify.gadgets.probes import ProbeSite
from maskc.verify.gadgets.search import Links


@dataclass(frozen=True)
class Question:
    """Whether a netlist has `probing`, `ni` or `sni`."""

    netlist: Netlist
    property: Property
    order: int
    glitch: bool = False
    expose_products: bool = True
    # By wire, the share indices in whose domains it is. A probe may see a whole domain. That earns the
    # input shares of its index, and no others.
    domains: Sequence[int] = ()


@dataclass(frozen=True)
class _DomainSite(ProbeSite):
    shares: int = 0  # that it earns


class _UnitSets(ProbeSets):
    def __init__(self, question: Question, model: UnitModel, run: Run) -> None:
        self.run, self._question, self._model = run, question, model
        self._bits = wiring.share_bits(question.netlist)
        self._ports = wiring.shared(question.netlist.inputs)
        self._inputs = wiring.input_masks(question.netlist)
        self._coordinates = model, model.resampled(question.netlist)

    def sites(self) -> list[ProbeSite]:
        question, polynomials = self._question, self._model.wires
        netlist, glitch, exposes = question.netlist, question.glitch, question.expose_products
        views = probes.views(netlist, glitch=glitch, expose_products=exposes, run=self.run)
        first = {polynomial: wire for wire, polynomial in reversed(list(enumerate(polynomials)))}

        def sight(wires: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]:
            """A row is the first wire of its value."""
            seen = sorted(frozenset().union(*(views[wire] for wire in wires)))
            rows = {wire if polynomials[wire] is None else first[polynomials[wire]] for wire in seen}
            return tuple(wires), tuple(seen), tuple(sorted(rows))

        sites = [ProbeSite(*sight([w]), is_draw=probes.is_draw(netlist, w)) for w in range(len(views))]
        if question.property is Property.SNI:
            outputs = probes.output_shares(netlist)
            sites += [ProbeSite(*sight([wire]), index) for index, wires in outputs.items() for wire in wires]
        for index in set_bits(union(question.domains)):
            members = [wire for wire, held in enumerate(question.domains) if held >> index & 1]
            shares = union(self._bits[wire] for port in self._ports for wire in port.wires[index : index + 1])
            sites.append(_DomainSite(*sight(members), is_draw=True, shares=shares))
        return probes.undominated(sites, self.run)

    def links(self, site: ProbeSite) -> Links:
        """A key in either choice of the uniform randoms is a key, so the two lie side by side."""
        touched, keys, uniform = 0, 0, self._model.uniform
        for number, model in enumerate(self._coordinates):
            shift = number * uniform.bit_length()
            for random in set_bits(uniform & union(map(model.variables, site.seen))):
                touched |= 1 << random << shift
                rest = model.residue(site.seen, 1 << random)
                if rest and not rest.variables & uniform & ~(1 << random) and self._is_harmless(rest, site):
                    keys |= 1 << random << shift
        return Links(touched, keys)

    def _is_harmless(self, residue: Residue, site: ProbeSite) -> bool:
        return not residue.variables & self._model.masks and not self._model.shares(residue.variables)

    def _fits(self, shares: int, chosen: Sequence[ProbeSite], limit: int) -> bool:
        shares &= ~_given(chosen)
        return all((shares & mask).bit_count() <= limit for mask in self._inputs)


class SpareMask(_UnitSets):
    """NI or SNI, by a demand that adds up over the parts of a set that have no uniform random in common.

    A secret x that is never 0 is hidden while one non-zero random is spare to take its place. So n probes may
    spend n of those, and one fewer if they show a multiple of x. With as many as the order, one is left.
    """

    def __init__(self, question: Question, model: UnitModel, run: Run) -> None:
        super().__init__(question, model, run)
        can_hide = len(model.secret_units) == 1 and model.masks.bit_count() >= question.order
        self._secret = 1 << model.secret_units[0] if can_hide else 0

    def combines(self, site: ProbeSite) -> bool:
        return bool(self._model.uniform & union(map(self._model.variables, site.seen)))

    def judge(self, chosen: Sequence[ProbeSite]) -> SetRuling:
        residue = self._model.residue(seen_by(chosen))
        return SetRuling.PASSES if residue and self._affords(residue, chosen) else SetRuling.UNDECIDED

    def _is_harmless(self, residue: Residue, site: ProbeSite) -> bool:
        return self._affords(residue, [site])

    def _affords(self, residue: Residue, chosen: Sequence[ProbeSite]) -> bool:
        secret = residue.variables & self._secret
        if self._secret and residue.spent[0].bit_count() + bool(secret) > len(chosen):
            return False
        shares = self._model.shares(residue.variables ^ secret)
        return not shares or self._fits(shares, chosen, inner_count(chosen))


class EverySet(_UnitSets):
    """By the rules of `units`, and by `tabulation` where those leave a set open."""

    is_additive = False

    def combines(self, site: ProbeSite) -> bool:
        return True

    def judge(self, chosen: Sequence[ProbeSite]) -> SetRuling:
        netlist, seen, allowed = self._question.netlist, seen_by(chosen), self._allowed(chosen)
        is_probing = self._question.property is Property.PROBING
        if (shares := self._model.enough(seen)) is not None and (
            all(mask & ~shares for mask in self._inputs)
            if is_probing
            else self._fits(shares, chosen, allowed)
        ):
            return SetRuling.PASSES
        if not Tabulation.is_small(netlist, seen):
            return SetRuling.UNDECIDED
        table, given = Tabulation(netlist, seen), [w for w, bit in self._bits.items() if bit & _given(chosen)]
        passes = table.hides_secrets() if is_probing else table.can_be_simulated(allowed, given)
        return SetRuling.PASSES_ON_BITS if passes else SetRuling.FAILS

    def explain(self, chosen: Sequence[ProbeSite]) -> str:
        if self._question.property is Property.PROBING:
            return f"The distribution of {counted(len(chosen), 'probed value')} depends on a secret"
        allowed = counted(self._allowed(chosen), "share")
        return f"Simulating {counted(len(chosen), 'probe')} takes more than {allowed}"

    def _allowed(self, chosen: Sequence[ProbeSite]) -> int:
        unused = 0 if self._question.property is Property.SNI else self._question.order - len(chosen)
        return inner_count(chosen) + unused


def _given(chosen: Sequence[ProbeSite]) -> int:
    return union(site.shares for site in chosen if isinstance(site, _DomainSite))
