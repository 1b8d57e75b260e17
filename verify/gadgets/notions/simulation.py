"""What each property allows a probe set to need, and the judgement of one set."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import ClassVar

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.algebra.scalars import GF2
from maskc.core.support.run import Run
from maskc.verify.gadgets import probes, wiring
from maskc.verify.gadgets.algebra import encodings
from maskc.verify.gadgets.needs import Bounds, Needs
from maskc.verify.gadgets.probes import ProbeSite
from maskc.verify.gadgets.search import Links


class SetRuling(Enum):
    PASSES = auto()  # by reasoning on whole values
    PASSES_ON_BITS = auto()
    UNDECIDED = auto()
    FAILS = auto()


class ProbeSets(ABC):
    """What the search needs to know of the probes of one netlist."""

    # Whether a set passes if it falls into parts that pass and have no random in common.
    is_additive: ClassVar[bool] = True
    run: Run

    @abstractmethod
    def sites(self) -> list[ProbeSite]: ...

    @abstractmethod
    def links(self, site: ProbeSite) -> Links: ...

    @abstractmethod
    def combines(self, site: ProbeSite) -> bool:
        """Whether the probe can be part of a smallest failing set of two or more."""

    @abstractmethod
    def judge(self, chosen: Sequence[ProbeSite]) -> SetRuling: ...


class Notion(ProbeSets):
    """A property of a netlist whose randoms are uniform, in the terms that the search and the report use."""

    def __init__(self, needs: Needs, views: Sequence[frozenset[int]], run: Run) -> None:
        self.needs = needs
        self.table = needs.table  # that the rows of its sites belong to
        self.views = views
        self.run = run
        self.inputs = wiring.shared(needs.netlist.inputs)
        self.input_masks = wiring.input_masks(needs.netlist)

    @abstractmethod
    def exceeds(self, shares: int, chosen: Sequence[ProbeSite]) -> bool:
        """Whether these probes may not need these shares."""

    @abstractmethod
    def explain(self, chosen: Sequence[ProbeSite]) -> str:
        """Why a failing set fails."""

    def output_sites(self) -> list[ProbeSite]:
        return []

    def sites(self) -> list[ProbeSite]:
        inner = [probes.site(self.needs, self.views, [wire]) for wire in range(len(self.views))]
        return probes.undominated(self.output_sites() + inner, self.run)

    def further_sets(self, size: int) -> Iterable[tuple[ProbeSite, ...]]:
        """Sets of this cost that the search over `sites` does not cover."""
        return ()

    def links(self, site: ProbeSite) -> Links:
        touched, keys = self.table.variables(site.rows) & self.table.symbols.randoms, 0
        for random in set_bits(touched):
            shares = self.needs.hidden_by(random, site.seen)
            if shares is not None and self.is_harmless(shares, site):
                keys |= 1 << random
        return Links(touched, keys)

    def masks(self, sites: Sequence[ProbeSite]) -> list[int] | None:
        """What `dependent_sets` needs, if that is the search to use: the one combination of randoms that
        is added to what each probe sees.
        """
        table = self.table
        if not self.is_additive or table.vectors.field == GF2:
            return None
        masks = [mask for site in sites for row in site.rows if (mask := row & table.random_terms)]
        return masks if len(masks) == len(sites) and not union(masks) & ~table.bare_randoms else None

    def combines(self, site: ProbeSite) -> bool:
        return not self.is_additive or bool(union(site.rows) & self.table.random_terms)

    def is_harmless(self, shares: int, site: ProbeSite) -> bool:
        """Whether a probe that adds just these shares to what is needed cannot make a passing set fail."""
        return not self.exceeds(shares, [site])

    def judge(self, chosen: Sequence[ProbeSite]) -> SetRuling:
        if self.passes_on_words(chosen):
            return SetRuling.PASSES
        bounds = self.bounds(chosen)
        return ruling(self.exceeds(bounds.surely, chosen), self.exceeds(bounds.at_most, chosen))

    def passes_on_words(self, chosen: Sequence[ProbeSite]) -> bool:
        table = self.table
        rows = table.drop_masked([row for site in chosen for row in site.rows])
        if not self.exceeds(table.shares(rows), chosen):
            return True
        return not self.exceeds(self.needs.on_words(seen_by(chosen)), chosen)

    def bounds(self, chosen: Sequence[ProbeSite]) -> Bounds:
        return self.needs.on_bits(seen_by(chosen))

    def any_input_above(self, shares: int, limit: int) -> bool:
        return shares.bit_count() > limit and any(
            (shares & mask).bit_count() > limit for mask in self.input_masks
        )

    def all_indices(self, shares: int) -> int:
        """The share indices, over all inputs together."""
        return union(indices_of(shares, mask) for mask in self.input_masks)

    def fullest_input(self, shares: int) -> str:
        """Such as `3 shares of a (0, 1, 3)`."""
        mask = max(self.input_masks, key=lambda mask: (shares & mask).bit_count())
        indices = indices_of(shares, mask)
        name = self.inputs[self.input_masks.index(mask)].name
        return f"{counted(indices.bit_count(), 'share')} of {name} ({listed(indices)})"


class NonInterference(Notion):
    """The search holds each set to as many shares as it has probes. That gives the same verdict as
    allowing t, because a set that needs more can be filled up with probes on input shares.
    """

    def exceeds(self, shares: int, chosen: Sequence[ProbeSite]) -> bool:
        return self.any_input_above(shares, earned(chosen))

    def explain(self, chosen: Sequence[ProbeSite]) -> str:
        return self.describe(len(chosen), self.bounds(chosen).surely)

    def describe(self, size: int, shares: int) -> str:
        return f"Simulating {counted(size, 'probe')} takes {self.fullest_input(shares)}"


class StrongNonInterference(Notion):
    def output_sites(self) -> list[ProbeSite]:
        return probes.on_each_output_share(self.needs, self.views)

    def exceeds(self, shares: int, chosen: Sequence[ProbeSite]) -> bool:
        return self.any_input_above(shares, inner_count(chosen))

    def explain(self, chosen: Sequence[ProbeSite]) -> str:
        inner = inner_count(chosen)
        outer = len(chosen) - inner
        return (
            f"Simulating {counted(inner, 'internal probe')} and {counted(outer, 'output share')}"
            f" takes {self.fullest_input(self.bounds(chosen).surely)}, but SNI allows {inner}"
        )


class JointStrongNonInterference(StrongNonInterference):
    """SNI with one set of indices for all inputs, which may then be share-wise maps of one sharing."""

    def exceeds(self, shares: int, chosen: Sequence[ProbeSite]) -> bool:
        return self.all_indices(shares).bit_count() > inner_count(chosen)

    def explain(self, chosen: Sequence[ProbeSite]) -> str:
        inner, indices = inner_count(chosen), self.all_indices(self.bounds(chosen).surely)
        outer = len(chosen) - inner
        return (
            f"Simulating {counted(inner, 'internal probe')} and {counted(outer, 'output share')}"
            f" takes the input shares of index {listed(indices)},"
            f" but joint SNI allows {counted(inner, 'index', 'indices')}"
        )


class ProbeIsolation(Notion):
    def output_sites(self) -> list[ProbeSite]:
        shares = probes.output_shares(self.needs.netlist)
        return [probes.site(self.needs, self.views, wires, index) for index, wires in shares.items()]

    def exceeds(self, shares: int, chosen: Sequence[ProbeSite]) -> bool:
        return self._foreign(shares, chosen).bit_count() > inner_count(chosen)

    def explain(self, chosen: Sequence[ProbeSite]) -> str:
        foreign, inner = self._foreign(self.bounds(chosen).surely, chosen), inner_count(chosen)
        beyond = " besides those of the probed outputs" if inner < len(chosen) else ""
        return (
            f"The simulation takes the input shares of index {listed(foreign)}{beyond}, but with"
            f" {counted(inner, 'internal probe')} PINI allows {counted(inner, 'such index', 'such indices')}"
        )

    def _foreign(self, shares: int, chosen: Sequence[ProbeSite]) -> int:
        """The share indices that are needed and are not those of probed outputs."""
        indices = self.all_indices(shares)
        for site in chosen:
            if site.output_index is not None:
                indices &= ~(1 << site.output_index)
        return indices


class Probing(Notion):
    """A set can only fail if it needs shares that tell a secret. It is then judged on a second netlist,
    which draws the sharings itself and whose inputs are the secrets.
    """

    is_additive = False

    def __init__(self, needs: Needs, views: Sequence[frozenset[int]], run: Run) -> None:
        super().__init__(needs, views, run)
        netlist, self._places = encodings.behind_encoders(needs.netlist)
        self._secrets = Needs(netlist, needs.field, run)
        self._owners = [port.name for port in netlist.inputs for _ in port.wires]

    def exceeds(self, shares: int, chosen: Sequence[ProbeSite]) -> bool:
        ports = zip(self.inputs, self.input_masks, strict=True)
        return any(encodings.reveals(port, indices_of(shares, mask)) for port, mask in ports)

    def is_harmless(self, shares: int, site: ProbeSite) -> bool:
        return not shares

    def judge(self, chosen: Sequence[ProbeSite]) -> SetRuling:
        if self.passes_on_words(chosen) or not self._secrets.on_words(self._encoded(chosen)):
            return SetRuling.PASSES
        if not self.exceeds(self.bounds(chosen).at_most, chosen):
            return SetRuling.PASSES_ON_BITS
        secrets = self._secrets.on_bits(self._encoded(chosen))
        return ruling(bool(secrets.surely), bool(secrets.at_most))

    def explain(self, chosen: Sequence[ProbeSite]) -> str:
        secrets = self._secrets.on_bits(self._encoded(chosen)).surely
        names = " and ".join(dict.fromkeys(self._owners[secret] for secret in set_bits(secrets)))
        return f"The distribution of {counted(len(chosen), 'probed value')} depends on the secret {names}"

    def _encoded(self, chosen: Sequence[ProbeSite]) -> list[int]:
        return [self._places[wire] for wire in seen_by(chosen)]


def ruling(surely_fails: bool, may_fail: bool) -> SetRuling:
    return SetRuling.FAILS if surely_fails else SetRuling.UNDECIDED if may_fail else SetRuling.PASSES_ON_BITS


def seen_by(chosen: Sequence[ProbeSite]) -> list[int]:
    return sorted({wire for site in chosen for wire in site.seen})


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def inner_count(chosen: Sequence[ProbeSite]) -> int:
    return sum(site.is_inner for site in chosen)


def earned(chosen: Sequence[ProbeSite]) -> int:
    """What the probes cost, but for the draws."""
    return sum(site.cost for site in chosen if not site.is_draw)


def indices_of(shares: int, input_mask: int) -> int:
    """The shares of one input, as a set of share indices."""
    return (shares & input_mask) // (input_mask & -input_mask)


def listed(indices: int) -> str:
    return ", ".join(map(str, set_bits(indices)))
