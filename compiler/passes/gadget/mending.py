"""Answers findings with something cheaper than a refresh, where the scheme has it."""

from collections.abc import Iterable

from xdsl.passes import ModulePass

from maskc.compiler.dialects.gadget import SeparateOp
from maskc.compiler.dialects.sites import Site
from maskc.compiler.passes.gadget.bind import MarkRelated
from maskc.compiler.schemes.packed.packings import MendPackings
from maskc.verify.composition.findings import Finding, Mendable


def plan_mending(findings: Iterable[Finding]) -> list[ModulePass]:
    mendable = [finding for finding in findings if isinstance(finding, Mendable)]
    repacked = list(dict.fromkeys(Site(*f.repack) for f in mendable if f.repack))
    separated = [
        value
        for lanes in dict.fromkeys(f.separate for f in mendable)
        if not any(isinstance(use.operation, SeparateOp) for value in lanes for use in value.uses)
        for value in lanes
        if value.first_use
    ]
    related = list(dict.fromkeys(f.related for f in mendable if f.related))
    if related:
        return [MarkRelated(related)]
    return [MendPackings(repacked, separated)] if repacked or separated else []
