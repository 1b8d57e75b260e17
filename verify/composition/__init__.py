"""Whether a program's gadgets compose, and where refreshes make them. docs/security.md gives the argument."""

from maskc.compiler.passes.gadget.mending import plan_mending
from maskc.compiler.passes.gadget.refresh_placement import plan_refreshes
from maskc.verify.composition.graph import Finding, GadgetGraph, Part, Use, build_graph, failing_paths
from maskc.verify.composition.rules import Judgement, judge

__all__ = [
    "Finding",
    "GadgetGraph",
    "Judgement",
    "Part",
    "Use",
    "build_graph",
    "failing_paths",
    "judge",
    "plan_mending",
    "plan_refreshes",
]
