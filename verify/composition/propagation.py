"""The NI and SNI rule of Barthe et al., as probe propagation.

A probe on a gadget asks one share of each of its inputs. An NI gadget passes on what is asked of its
output; an SNI gadget does not. The graph is secure if no probe can ask two shares of one sharing.
Share-wise gadgets ask the same index of all their inputs, so routes through them alone count as one.
"""

from collections.abc import Iterator

import networkx as nx

from maskc.core.graph import GadgetGraph, Part, Use
from maskc.core.netlist import Property
from maskc.core.task import Job
from maskc.verify.composition.findings import Finding, stale_result


def propagation_findings(graph: GadgetGraph, share_wise: set[Use]) -> list[Finding]:
    return [*_meetings(graph, share_wise), *_shared_results(graph)]


def _stops_probes(use: Use, order: int) -> bool:
    if use.gadget is None:
        return not isinstance(use, Part)
    return use.gadget.has(Property.SNI, order)


def _is_unclaimed(use: Use) -> bool:
    """Such a gadget is checked with its surroundings, as a whole. Here it only needs its operands apart."""
    return use.gadget is not None and not use.gadget.claims and use.job is not Job.PACK


def _takes_related_operands(use: Use, order: int) -> bool:
    if _is_unclaimed(use):
        return len(set(use.operands)) == 1  # a square, which multiplies each share by itself
    return use.gadget is not None and use.gadget.has(Property.JOINT_SNI, order)


def _meetings(graph: GadgetGraph, share_wise: set[Use]) -> Iterator[Finding]:
    # For each sharing: the sharings that a probe on it reaches, each with the last NI gadget on the way.
    reach: dict[Use, dict[Use, Use | None]] = {}
    unread = dict(graph.digraph.out_degree)
    position = {use: index for index, use in enumerate(graph.uses)}
    for use in nx.lexicographical_topological_sort(graph.digraph, key=position.__getitem__):
        operands = [(index, o) for index, o in enumerate(use.operands) if isinstance(o, Use)]
        operands.sort(key=lambda pair: -len(reach[pair[1]]))
        merged: dict[Use, Use | None] = {}
        owners: dict[Use, int] = {}
        clashes: dict[tuple[int, ...], Use] = {}
        asks_one_index = use in share_wise or _takes_related_operands(use, graph.scheme.order)
        for index, operand in operands:
            unread[operand] -= 1
            sources = reach[operand] if unread[operand] else reach.pop(operand)
            if not merged:  # taken over where it can be, or a long sum would be copied at every term
                merged = dict(sources) if unread[operand] else sources
                continue
            for source, route in sources.items():
                if source in merged and (not asks_one_index or merged[source] is not route):
                    clashes.setdefault(tuple(sorted((owners.get(source, operands[0][0]), index))), source)
                merged[source], owners[source] = route, index
        for indices, source in clashes.items():
            origin = f"line {source.at.line}" if source.gadget and source.at else f"`{source.name}`"
            message = f"two operands here depend on the sharing from {origin} with no SNI gadget between"
            places = tuple((use, index) for index in indices)
            yield Finding(message, use.at, places)
        if use in share_wise:
            reach[use] = merged
        else:
            passed = () if _is_unclaimed(use) or _stops_probes(use, graph.scheme.order) else merged
            reach[use] = {**dict.fromkeys(passed, use), use: None}


def _shared_results(graph: GadgetGraph) -> Iterator[Finding]:
    for index, result in enumerate(graph.results):
        if isinstance(result, Use):
            is_fresh = result.gadget is not None and _stops_probes(result, graph.scheme.order)
            if not is_fresh or graph.readers[result] > 1:
                yield stale_result(graph, index)
