"""The rule for nested gadgets with a public share. docs/proofs/schemes.md gives the argument.

One probe lies in one base gadget, and asks at most one share of each of its operands. Each operand comes
from a base gadget of its own that is SNI, so the question goes no further.
"""

from collections.abc import Iterator

from maskc.compiler.schemes.rpc.precomputing import NestedGadget
from maskc.core.graph import GadgetGraph
from maskc.core.task import Job
from maskc.verify.composition.findings import Finding


def expansion_findings(graph: GadgetGraph) -> Iterator[Finding]:
    for use in graph.uses:
        if use.gadget and not isinstance(use.gadget, NestedGadget):
            yield Finding(f"the expansion rule does not cover `{use.name}`", use.at)
        if graph.readers[use] > (use.gadget.task.results if use.gadget else 1):
            yield Finding("this sharing is read twice with no copy between", use.at)
        if use.job is Job.DECODE and any(source.job is not Job.REFRESH for source in use.shared_operands):
            yield Finding("what is unmasked must come straight from a refresh of its own", use.at)
