"""Answers findings with something cheaper than a refresh, where the scheme has it."""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from maskc.compiler.dialects.gadget import GadgetOp
from maskc.compiler.dialects.sites import Site
from maskc.compiler.passes.gadget.bind import MarkRelated
from maskc.compiler.schemes.packed.packings import MendPackings
from maskc.verify.composition.graph import Finding


@dataclass(frozen=True)
class Mendable(Finding):
    repack: Site | None = None  # an operand that needs a packing of its own
    separate: tuple[SSAValue, ...] = ()  # lanes that need masks of their own
    related: GadgetOp | None = None  # a product that needs the gadget for related operands


def plan_mending(findings: Iterable[Finding]) -> list[ModulePass]:
    mendable = [finding for finding in findings if isinstance(finding, Mendable)]
    repacked = list(dict.fromkeys(f.repack for f in mendable if f.repack))
    separated = list(dict.fromkeys(value for f in mendable for value in f.separate))
    related = list(dict.fromkeys(f.related for f in mendable if f.related))
    if related:
        return [MarkRelated(related)]
    return [MendPackings(repacked, separated)] if repacked or separated else []
