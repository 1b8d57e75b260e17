"""The property that composition needs of a gadget, against the local probes that occur in its uses.

For each set K of probed indices and set P of local probes, with |K| + |P| at most the order, either
  * some k of the probes, k > 0, are determined by the domains of K and of at most k more indices; or
  * the view can be simulated from the input shares K and |P| more of each operand, and leaves the outputs
    outside K uniform but for their sum.
docs/proofs/higher-orders.md says why that suffices, and why `has_cell_form` gives it at every order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from maskc.core.algebra.gf2 import Span, union
from maskc.core.support.cache import memoized
from maskc.core.support.run import Run
from maskc.verify.binary.by_gadgets.linear_gadget import LinearGadget


@dataclass(frozen=True)
class LocalProbe:
    """It sees all its vectors. With `veils`, it sees its one vector, a random, added to an unknown value.

    That value is older than the gadget's randoms. The domains of the indices in `veils`, two at most,
    determine both it and the random: so two probes of one such class are absorbed, and sets are enough.
    """

    vectors: frozenset[int]
    veils: int = 0


@dataclass(frozen=True)
class Demands:
    order: int
    isolating: bool  # the PINI rule: the further shares of all operands count together, by index
    opened: bool  # every output is shown, since a decoding follows

    def needs_uniform_outputs(self, indices: int, probes: int) -> bool:
        others_may_look = not probes or indices.bit_count() + probes < self.order
        return self.opened or (others_may_look and not self.isolating)


def find_failure(
    gadget: LinearGadget, probes: Sequence[LocalProbe], demands: Demands, run: Run
) -> tuple[int, list[LocalProbe]] | None:
    """A K and a P for which the property fails. It tries them all."""
    index_sets = [k for k in range(1 << gadget.shares) if k.bit_count() <= demands.order]
    determined = {
        k: sum(1 << n for n, p in enumerate(probes) if not p.veils & ~k and gadget.determines(k, p.vectors))
        for k in index_sets
    }
    for indices in index_sets:
        absorbers = [
            [
                ((k ^ indices).bit_count(), found)
                for k, found in determined.items()
                if k & indices == indices and found >> n & 1
            ]
            for n in range(len(probes))
        ]
        level = [(0, gadget.view(indices))]
        for size in range(demands.order - indices.bit_count() + 1):
            if size:  # a set that is absorbed needs no look, and nor does any that holds it
                level = [
                    (chosen | 1 << n, view.extended(_seen(gadget, probes[n], n)))
                    for chosen, view in level
                    for n in range(chosen.bit_length(), len(probes))
                    if all(cost > (found & chosen).bit_count() + 1 for cost, found in absorbers[n])
                ]
            for chosen, view in level:
                run.check()
                if not _can_simulate(gadget, view, indices, size, demands) or (
                    demands.needs_uniform_outputs(indices, size)
                    and not _leaves_uniform(gadget, view, indices)
                ):
                    return indices, [probe for n, probe in enumerate(probes) if chosen >> n & 1]
    return None


def cached_failure(
    gadget: LinearGadget, probes: Sequence[LocalProbe], demands: Demands, run: Run
) -> tuple[int, list[LocalProbe]] | None:
    """As `find_failure`, with proofs kept on disk: at five shares, one takes seconds."""
    classes = sorted((sorted(probe.vectors), probe.veils) for probe in probes)
    return memoized(
        ("local probes", gadget.fingerprint, classes, demands),
        lambda: find_failure(gadget, probes, demands, run),
        keep=lambda failure: failure is None,
    )


def has_cell_form(gadget: LinearGadget, probes: Sequence[LocalProbe], demands: Demands) -> bool:
    """Whether it has one random for each two indices, and each domain and probe keeps to its cells."""
    pairs = [1 << i | 1 << j for i, j in combinations(range(gadget.shares), 2)]
    if sorted(gadget.cells.values()) != sorted(pairs):
        return False
    for index in range(gadget.shares):
        # With one row for each of its cells, and for no other, the domain holds each such random alone.
        view, own = (
            gadget.view(1 << index),
            {r: cell for r, cell in gadget.cells.items() if cell >> index & 1},
        )
        if view.pivots & gadget.randoms != union(own):
            return False
        rests = [(view.reduce(random), cell) for random, cell in own.items()]
        rests += [(row, 1 << index) for row in view.basis if not row & gadget.randoms]
        if any(rest & gadget.randoms or gadget.indices_in(rest) & ~cell for rest, cell in rests):
            return False
    for probe in probes:
        if random := union(probe.vectors) & gadget.randoms:
            cell = gadget.cells.get(random)
            if (
                demands.opened
                or not cell
                or probe.veils & ~cell
                or not gadget.determines(cell, probe.vectors)
            ):
                return False
        if not _can_simulate(gadget, Span(_seen(gadget, probe, 0), lowest=True), 0, 1, demands):
            return False
    return True


def _seen(gadget: LinearGadget, probe: LocalProbe, number: int) -> list[int]:
    """Each veiled value is a symbol of its own, above all the gadget's bits."""
    return [vector | bool(probe.veils) << gadget.width + number for vector in probe.vectors]


def _can_simulate(gadget: LinearGadget, view: Span, indices: int, probes: int, demands: Demands) -> bool:
    randoms = gadget.randoms
    bare = union([row for row in view.basis if not row & randoms])
    if bare >> gadget.width:
        return False
    needs = [gadget.indices_in(bare)] if demands.isolating else gadget.reads(bare)
    return all((need & ~indices).bit_count() <= probes for need in needs)


def _leaves_uniform(gadget: LinearGadget, view: Span, indices: int) -> bool:
    others = [output for index, output in enumerate(gadget.outputs) if not indices >> index & 1]
    gained = view.extended(others).basis[view.rank :]
    return sum(1 for row in gained if row & gadget.randoms) == len(others) - 1
