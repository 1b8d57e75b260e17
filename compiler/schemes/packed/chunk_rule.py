"""The rule for packed multiplication: probe propagation in which several sharings may count as one bundle.

The outputs of one packed product are a bundle, and so is an input that is an array of field elements. The
probes of one gadget may ask a chunk of a bundle, and that is passed on to the two packings behind it. The
graph is secure if they never ask more than that: docs/proofs/packed.md gives the argument.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from xdsl.passes import ModulePass

from maskc.compiler.dialects.gadget import SeparateOp
from maskc.compiler.dialects.sites import Site
from maskc.compiler.schemes.packed.packings import RepairPackings
from maskc.core.algebra.scalars import Field
from maskc.core.gadget import Gadget
from maskc.core.graph import GadgetGraph, Handle, Part, Use, UsePair, inlined_with_pairs
from maskc.core.netlist import Property
from maskc.core.task import TaskKind
from maskc.verify.composition import CompositionRule, Judgement
from maskc.verify.composition.findings import Finding, stale_result


@dataclass(eq=False)
class _Bundle:
    name: str
    lanes: Sequence[Use]
    is_input: bool
    is_separated: bool  # Gadget 3 stands on all its lanes, so one probe may ask an index of them all


# What a probe on a sharing asks, and how: a lane of a bundle; a packing, through an operand of a product;
# or any other sharing, in which case the way does not matter.
_Reach = dict[Use | _Bundle, Use | tuple[Use, int] | None]


@dataclass(frozen=True)
class _Repairable(Finding):
    repack: tuple[Handle, int] | None = None  # an operand that needs a packing of its own
    separate: tuple[Handle, ...] = ()  # lanes that need masks of their own


class Chunks(CompositionRule):
    name = "chunks"
    wording = (
        'Probe propagation through the chunk notions of Wang, Guo, Standaert, Yu and Cassiers ("Packed '
        "Multiplication\"), by maskc's own rule: no probe asks more than one chunk of a bundle, "
        "or more than one element of a packing."
    )
    notions = frozenset({Property.SNI, Property.ICSNI, Property.OCNI, Property.LANE_NI})

    def accepts(self, gadget: Gadget, order: int) -> bool:
        task, task_kind = gadget.task, gadget.task.kind
        lanes = {operand.lanes for operand in task.operands}
        if any(port.bundle for port in (*gadget.netlist.inputs, *gadget.netlist.outputs)):
            return False  # the rule counts one chunk for all the lanes of a side
        if task_kind is TaskKind.MUL and task.results > 1:
            return (lanes, task.lanes) == ({task.results}, 1) and gadget.has(Property.OCNI, order)
        if lanes != {1} or task.results != 1:
            return False
        if task_kind is TaskKind.PACK:
            return gadget.has(Property.ICSNI, order)
        return task.lanes == 1 and gadget.has(
            Property.LANE_NI if task_kind is TaskKind.SEPARATE else Property.SNI, order
        )

    def findings(self, graph: GadgetGraph) -> Iterable[Finding]:
        return self.judge_accepted(graph, ()).findings

    def judge_accepted(self, graph: GadgetGraph, pairs: Sequence[UsePair]) -> Judgement:
        flat, copies = inlined_with_pairs(graph, lambda scope: False, pairs) if pairs else (graph.flat, [])
        return Judgement(self, list(_Propagation(flat, self.share_wise_uses(flat)).findings(copies)))


def packing_repairs(findings: Iterable[Finding]) -> list[ModulePass]:
    repairable = [finding for finding in findings if isinstance(finding, _Repairable)]
    repacked = list(dict.fromkeys(Site(*f.repack) for f in repairable if f.repack))
    separated = [
        value
        for lanes in dict.fromkeys(f.separate for f in repairable)
        if not any(isinstance(use.operation, SeparateOp) for value in lanes for use in value.uses)
        for value in lanes
        if value.first_use
    ]
    return [RepairPackings(repacked, separated)] if repacked or separated else []


def _is_array_of_elements(values: Sequence[object]) -> bool:
    return len(values) > 1 and all(isinstance(v, Use) and isinstance(v.type, Field) for v in values)


class _Propagation:
    def __init__(self, graph: GadgetGraph, share_wise: set[Use]) -> None:
        self._graph, self._share_wise = graph, share_wise
        self._reach: dict[Use, _Reach] = {}
        self._bundles: dict[Use, _Bundle] = {}  # by lane
        for name, inputs in graph.buffers.items():
            if _is_array_of_elements(inputs):
                self._add_bundle(f"`{name}`", [v for v in inputs if isinstance(v, Use)], True)
        for use in graph.uses:
            if use.gadget and use.gadget.task.results > 1:
                name = f"the products of line {use.at.line}" if use.at else "a packed product"
                self._add_bundle(name, list(graph.digraph.successors(use)), False)

    def _add_bundle(self, name: str, lanes: list[Use], is_input: bool) -> None:
        graph = self._graph
        is_separated = all(
            [reader.task_kind for reader in graph.digraph.successors(lane)] == [TaskKind.SEPARATE]
            and graph.readers[lane] == 1
            for lane in lanes
            if graph.readers[lane]
        )
        self._bundles.update(dict.fromkeys(lanes, _Bundle(name, lanes, is_input, is_separated)))

    def findings(self, pairs: Sequence[UsePair]) -> Iterator[Finding]:
        """A pair asks any share of each of two sharings, as the operands of an ISW product do."""
        graph, reach = self._graph, self._reach
        unread = graph.readers.copy()
        unread.update(use for pair in pairs for use in pair)
        for use in graph.uses:
            operands = {
                i: reach[operand] for i, operand in enumerate(use.operands) if isinstance(operand, Use)
            }
            if use in self._bundles:
                bundle = self._bundles[use]
                behind = operands[0] if isinstance(use, Part) else {}
                reach[use] = {**behind, bundle: None if bundle.is_separated else use}
            elif use.task_kind is TaskKind.SEPARATE:
                reach[use] = operands[0]
                if (
                    bundle_read := self._bundles.get(use.shared_operands[0])
                ) is None or not bundle_read.is_separated:
                    yield Finding(
                        "lanes must be separated all together, and straight from their bundle", use.at
                    )
            elif use.gadget and use.gadget.task.results > 1:
                yield from self._product(use)
            else:
                merged, clashes = self._merge(
                    operands, use in self._share_wise, use.task_kind is TaskKind.PACK
                )
                yield from (
                    replace(f, at=use.at, operands=tuple((use, i) for i in pair)) for f, pair in clashes
                )
                reach[use] = merged if use in self._share_wise else {use: None}
            unread.subtract(use.operands)
            for operand in use.shared_operands:
                if not unread[operand]:
                    reach.pop(operand, None)
        for left, right in pairs:
            if self._merge({0: reach[left], 1: reach[right]}, False, False)[1]:
                yield Finding("one probe joins two sharings here that have a common source", left.at)
        yield from self._results()

    def _product(self, use: Use) -> Iterator[Finding]:
        a, b = use.shared_operands
        self._reach[use] = {a: (use, 0), b: (use, 1)}
        if a is b or a.task_kind is not TaskKind.PACK or b.task_kind is not TaskKind.PACK:
            repack = (use.op, 1) if use.op and a is b and a.task_kind is TaskKind.PACK else None
            yield _Repairable(
                "each operand of a packed product must be a packing of its own", use.at, repack=repack
            )

    def _merge(
        self, reaches: dict[int, _Reach], is_share_wise: bool, is_chunk: bool
    ) -> tuple[_Reach, list[tuple[Finding, tuple[int, int]]]]:
        """One probe asks the same index of each of `reaches`, or a chunk of them, or any share of each."""
        merged: _Reach = {}
        owners: dict[Use | _Bundle, int] = {}
        clashes = []
        for index, reach in reaches.items():
            for source, way in reach.items():
                if source in merged:
                    is_one_demand = merged[source] == way or (is_chunk and isinstance(source, _Bundle))
                    if not (is_one_demand and (is_share_wise or is_chunk)):
                        finding = self._clash(source, merged[source], way, is_share_wise)
                        clashes.append((finding, (owners[source], index)))
                else:
                    merged[source], owners[source] = way, index
        return merged, clashes

    def _clash(self, source: Use | _Bundle, first: object, second: object, is_share_wise: bool) -> Finding:
        if isinstance(source, _Bundle):
            message = f"one probe here asks too much of the lanes of {source.name}, which share their masks"
            if not is_share_wise:
                return Finding(message, None)
            return _Repairable(message, None, separate=tuple(lane.value for lane in source.lanes))
        origin = f"line {source.at.line}" if source.gadget and source.at else f"`{source.name}`"
        if not (isinstance(first, tuple) and isinstance(second, tuple)):
            return Finding(
                f"two operands here depend on the sharing from {origin} with no SNI gadget between", None
            )
        one, other = ((product.op, index) for product, index in (first, second))
        repack = other if one != other else None
        return _Repairable(
            f"one probe here asks for two elements of the packing from {origin}", None, repack=repack
        )

    def _results(self) -> Iterator[Finding]:
        """A lone result that is an array of field elements may be CSNI. Any other must be a fresh sharing."""
        graph = self._graph
        results = {index: result for index, result in enumerate(graph.results) if isinstance(result, Use)}
        if graph.result_buffers > 1 or not _is_array_of_elements(graph.results):
            for index, result in results.items():
                if result.task_kind not in (TaskKind.MUL, TaskKind.REFRESH) or graph.readers[result] > 1:
                    yield stale_result(graph, index)
            return
        reaches = {index: self._reach[result] for index, result in results.items()}
        for index, reach in list(reaches.items()):
            if not reach or any(s.is_input if isinstance(s, _Bundle) else not s.gadget for s in reach):
                del reaches[index]
                yield stale_result(graph, index)
        for finding, (_, index) in self._merge(reaches, False, True)[1]:
            stale = stale_result(graph, index)
            yield replace(
                finding, message=stale.message, at=stale.at, result=index, result_site=stale.result_site
            )
