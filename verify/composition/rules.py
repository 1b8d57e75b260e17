"""Applies a scheme's composition rule, after checking that its gadgets claim what the rule needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from maskc.compiler.schemes.scheme import Rule
from maskc.core.gadget import Gadget, is_share_wise
from maskc.core.graph import GadgetGraph, Use, UsePair, inlined_with_pairs
from maskc.core.netlist import Property
from maskc.core.task import Job
from maskc.verify.composition.chunks import chunk_findings, fits_chunks
from maskc.verify.composition.expansion import expansion_findings
from maskc.verify.composition.findings import Finding
from maskc.verify.composition.propagation import propagation_findings
from maskc.verify.composition.subspaces import TooLarge
from maskc.verify.composition.tight import tight_findings

_PROPAGATING = (Rule.PROPAGATION, Rule.WHOLE)


@dataclass(frozen=True)
class Judgement:
    """With no finding, the kernel is secure if its gadgets have the properties that they claim.

    A finding with a `result` leaves this kernel secure, but not what is then done with that result.
    Under `Rule.WHOLE` that is not yet a proof: `whole` must check the gadgets that claim nothing.
    """

    rule: Rule
    findings: Sequence[Finding]


def judge(graph: GadgetGraph, extra_pairs: Sequence[UsePair] = ()) -> Judgement:
    """`extra_pairs` are further pairs of sharings that one probe may see. Only the tight rule takes them."""
    rule = graph.scheme.rule
    if rule is Rule.UNMASKED:
        return Judgement(rule, [])
    if extra_pairs:
        graph, extra_pairs = inlined_with_pairs(graph, lambda scope: False, extra_pairs)
    else:
        graph = graph.flat
    if rule is Rule.EXPANSION:
        return Judgement(rule, list(expansion_findings(graph)))
    gadgets = {id(use.gadget): use.gadget for use in graph.uses if use.gadget}
    simple = {key for key, gadget in gadgets.items() if _is_simple(gadget, rule)}
    share_wise = {use for use in graph.uses if id(use.gadget) in simple}
    if unfit := list(_unfit_gadgets(graph, rule, share_wise)):
        return Judgement(rule, unfit)
    if rule is Rule.TIGHT:
        try:
            return Judgement(rule, tight_findings(graph, extra_pairs))
        except TooLarge:
            rule = Rule.PROPAGATION
    findings = propagation_findings(graph, share_wise) if rule in _PROPAGATING else []
    if rule is Rule.CHUNKS:
        findings = chunk_findings(graph, share_wise)
    findings += [Finding("one probe joins two sharings here", left.at) for left, _ in extra_pairs]
    return Judgement(rule, findings)


def _is_boolean(gadget: Gadget) -> bool:
    """Whether it has one result, and all its sharings add up to their secrets."""
    ports = gadget.netlist.inputs + gadget.netlist.outputs
    return gadget.task.results == 1 and not any(port.encoding for port in ports)


def _is_simple(gadget: Gadget, rule: Rule) -> bool:
    if rule in _PROPAGATING:
        is_linear = gadget.task.job in (Job.AFFINE, Job.MIX) and gadget.task.results == 1
    else:
        is_linear = gadget.task.job is Job.AFFINE and _is_boolean(gadget)
    return is_linear and is_share_wise(gadget)


def _unfit_gadgets(graph: GadgetGraph, rule: Rule, share_wise: set[Use]) -> Iterator[Finding]:
    order = graph.scheme.order
    for use in graph.uses:
        if use.gadget is None or use in share_wise:
            continue
        if use.job is Job.DECODE:
            (source,) = use.shared_operands
            if not _may_be_opened(graph, source):
                yield Finding(
                    "what is unmasked must come straight from a refresh of its own that allows it", use.at
                )
        elif use.job is Job.CHECK and rule is Rule.PROPAGATION and use.gadget.has(Property.NIO, order):
            continue
        elif not _fits(use.gadget, rule, order):
            yield Finding(
                f"the {rule.value} rule does not cover `{use.name}` with the properties it has", use.at
            )


def _may_be_opened(graph: GadgetGraph, source: Use) -> bool:
    gadget, order = source.gadget, graph.scheme.order
    readers = graph.readers[source] - sum(use.job is Job.CHECK for use in graph.digraph.successors(source))
    if gadget is None or source.job is not Job.REFRESH or readers != 1:
        return False
    if _is_boolean(gadget):
        return gadget.has(Property.FREE_SNI, order)
    return gadget.has(Property.NIO, order)


def _fits(gadget: Gadget, rule: Rule, order: int) -> bool:
    if rule is Rule.CHUNKS:
        return fits_chunks(gadget, order)
    if not gadget.task.lanes or (rule not in _PROPAGATING and not _is_boolean(gadget)):
        return False
    if rule is Rule.WHOLE:
        return True
    if rule is Rule.PINI:
        return gadget.has(Property.PINI, order)
    if rule is Rule.PROPAGATION:
        return gadget.has(Property.SNI, order) or gadget.has(Property.NI, order)
    # With all the probes in one gadget, none is left for its output, and plain SNI is enough.
    is_free = gadget.has(Property.SNI, order) and gadget.has(Property.FREE_SNI, order - 1)
    return is_free and gadget.task.job in (Job.MUL, Job.REFRESH)
