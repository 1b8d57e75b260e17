"""Checks a kernel as one circuit, for gadgets that no composition rule covers.

At order 1 the circuit is cut at every gadget that gives a fresh uniform codeword, so its size is no limit. At
higher orders it is only split into the parts that share nothing. docs/proofs/shamir.md has the argument.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import xor

import networkx as nx

from maskc.core.algebra.gf2 import echelon
from maskc.core.algebra.operations import Kind, apply_linear
from maskc.core.gadget import Gadget
from maskc.core.graph import GadgetGraph, Use
from maskc.core.netlist import Netlist, Property, Role
from maskc.core.support.run import Run
from maskc.core.task import TaskKind
from maskc.core.verdict import Basis, Verdict
from maskc.verify.composition import Propagation
from maskc.verify.composition.findings import Finding
from maskc.verify.composition.flattening import flatten
from maskc.verify.gadgets import check_cached
from maskc.verify.gadgets.wiring import columns, is_unary_linear

_MOST_WIRES = {1: 20_000, 2: 400, 3: 150}  # of one part, by order


class Whole(Propagation):
    """Propagation places the refreshes. That is no proof: gadgets that claim nothing are checked after."""

    name = "whole"
    wording = (
        "Some gadgets are not NI, so no rule joins them. The function is checked for probing security as one "
        "circuit: at order 1, stretch by stretch between fresh uniform codewords."
    )
    is_published = False

    def accepts(self, gadget: Gadget, order: int) -> bool:
        return bool(gadget.task.lanes)

    def further_findings(self, graph: GadgetGraph, run: Run) -> Iterable[Finding]:
        return _whole_findings(graph, run)

    def basis(self, graph: GadgetGraph) -> Basis:
        return Basis.ENUMERATION if graph.order > 1 else Basis.ARGUMENT  # at 1 it is cut into stretches


def _whole_findings(graph: GadgetGraph, run: Run) -> Iterator[Finding]:
    """The rule must accept the graph too: it covers the unmaskings, and parts made of NI gadgets alone."""
    graph = graph.flat
    order, seen = graph.order, set()
    parts = _regions(graph) if order == 1 else _components(graph)
    for uses in parts:
        if not (uncovered := next((use for use in uses if _is_uncovered(use, order)), None)):
            continue
        size = sum(len(use.gadget.netlist.wires) for use in uses if use.gadget)
        if size > _MOST_WIRES.get(order, 0):
            problem = f"the {size:,} wires around it are too many to check as a whole at order {order}"
        elif (netlist := flatten(uses, graph.sharing, named=False)[0]) in seen:
            continue
        else:
            seen.add(netlist)
            problem = _check(netlist, order, run)
        if problem:
            yield Finding(f"no composition rule covers `{uncovered.name}`, and {problem}", uncovered.at)
            return


def _check(netlist: Netlist, order: int, run: Run) -> str:
    outcome = check_cached(
        netlist,
        Property.PROBING,
        order,
        expose_products=True,
        proof_only=True,  # `compile` has no time limit, and each undecided set takes about a second
        run=run,
        step="checking the function as a whole",
    )
    run.check()
    return "" if outcome.verdict is Verdict.SECURE else f"the check of the whole fails. {outcome.reason}"


def _is_uncovered(use: Use, order: int) -> bool:
    gadget = use.gadget
    if gadget is None or use.task_kind is TaskKind.DECODE:
        return False
    return not (gadget.has(Property.NI, order) or gadget.has(Property.SNI, order))


def _components(graph: GadgetGraph) -> Iterator[list[Use]]:
    position = {use: index for index, use in enumerate(graph.uses)}
    for component in nx.weakly_connected_components(graph.digraph):
        yield sorted(
            (use for use in component if use.task_kind is not TaskKind.DECODE), key=position.__getitem__
        )


def _regions(graph: GadgetGraph) -> Iterator[list[Use]]:
    """Each gadget that ends a stretch, with all that it reads back to inputs and fresh codewords."""
    gadgets = {id(use.gadget): use.gadget for use in graph.uses if use.gadget}
    fresh = {key for key, gadget in gadgets.items() if gives_uniform_codeword(gadget)}
    sources = {use for use in graph.uses if id(use.gadget) in fresh or not (use.gadget or use.operands)}
    position = {use: index for index, use in enumerate(graph.uses)}
    for last in graph.uses:
        is_read = any(reader.task_kind is not TaskKind.DECODE for reader in graph.digraph.successors(last))
        if last.task_kind is not TaskKind.DECODE and (last in sources or not is_read):
            region, pending = {last}, [last]
            while pending:
                new = set(pending.pop().shared_operands) - sources - region
                region |= new
                pending += new
            yield sorted(region, key=position.__getitem__)


def gives_uniform_codeword(gadget: Gadget) -> bool:
    """Whether some randoms are only ever added on the way to its output, and span all the masks there."""
    netlist = gadget.netlist
    if len(netlist.outputs) != 1 or (encoding := netlist.outputs[0].encoding) is None:
        return False
    # By wire: for each random that it depends on, the images of that random's bits.
    images: list[dict[int, tuple[int, ...]]] = []
    tangled: set[int] = set()
    for position, wire in enumerate(netlist.wires):
        operands, operation, own = [images[o] for o in wire.operands], wire.operation, {}
        if wire.role is Role.RANDOM:
            own = {position: tuple(1 << bit for bit in range(wire.type.bits))}
        elif operation and operation.kind is Kind.XOR:
            a, b = operands
            own = a | b | {r: tuple(map(xor, a[r], b[r])) for r in a.keys() & b.keys()}
        elif operation and is_unary_linear(operation):
            matrix = columns(operation, netlist.wires[wire.operands[0]].type)
            own = {r: tuple(apply_linear(matrix, image) for image in bits) for r, bits in operands[0].items()}
        else:
            tangled.update(*operands)
        images.append(own)
    width, shares = encoding.field.bits, [images[wire] for wire in netlist.outputs[0].wires]
    vectors = [
        reduce(xor, (share[r][bit] << width * index for index, share in enumerate(shares) if r in share))
        for r in set().union(*shares) - tangled
        for bit in range(netlist.wires[r].type.bits)
    ]
    # The function proof shows that they leave the secrets alone, so they can span no more than the masks.
    return len(echelon(vectors)[0]) == encoding.masks * width
