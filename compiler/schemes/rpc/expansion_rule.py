"""The rule for nested gadgets with a public share. docs/proofs/rpc.md gives the argument.

One probe lies in one base gadget, and asks at most one share of each of its operands. Each operand comes
from a base gadget of its own that is SNI, so the question goes no further.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from maskc.compiler.schemes.rpc.bound_summary import summarize_leaks
from maskc.compiler.schemes.rpc.nested_proof import prove_nested
from maskc.compiler.schemes.rpc.precomputing import NestedGadget
from maskc.compiler.schemes.rpc.program_bound import PartCounter, ProgramBound
from maskc.core.gadget import Gadget
from maskc.core.graph import GadgetGraph, GraphArray, Slice, Use
from maskc.core.support.errors import Location
from maskc.core.support.run import Run
from maskc.core.task import TaskKind
from maskc.core.verdict import Proof
from maskc.verify.composition import CompositionRule, Finding
from maskc.verify.report.model import RandomProbing


@dataclass(frozen=True)
class ExpansionRule(CompositionRule):
    name = "expansion"
    wording = (
        'The expansion of Wang, Ji, Sun and Wang ("Random Probing Security with Precomputation"), by '
        "maskc's own rule for one probe: every sharing has one reader, so a probe asks one share of each "
        "operand of one base gadget, and no more. The online shares count as known to the attacker."
    )

    level: int
    parts: PartCounter

    def is_share_wise_map(self, gadget: Gadget) -> bool:
        """Even a linear map must be SNI."""
        return False

    def accepts(self, gadget: Gadget, order: int) -> bool:
        return isinstance(gadget, NestedGadget)

    def may_be_unmasked(self, body: GadgetGraph, source: Use) -> bool:
        """That nothing else reads it is asked of every sharing."""
        return source.task_kind is TaskKind.REFRESH

    def findings(self, graph: GadgetGraph) -> Iterator[Finding]:
        """If each body reads each of its sharings once, so does the whole: a call or loop is one reader."""
        for body in graph.bodies():
            for use in body.uses:
                if use.task_kind is TaskKind.DECODE and not isinstance(use.gadget, NestedGadget):
                    yield Finding(f"the expansion rule does not cover `{use.name}`", use.at)
            for at in _read_twice(body):
                yield Finding("this sharing is read twice with no copy between", at)

    def prove_gadget(self, gadget: Gadget, run: Run) -> tuple[Proof, ...]:
        return (
            prove_nested(gadget, run)
            if isinstance(gadget, NestedGadget)
            else super().prove_gadget(gadget, run)
        )

    def failure_bound(
        self, exports: Mapping[str, GadgetGraph], rate: float | None, bits: int | None, run: Run
    ) -> RandomProbing:
        return summarize_leaks(ProgramBound(exports, self.parts, run), self.level, rate, bits)


def _read_twice(body: GadgetGraph) -> Iterator[Location | None]:
    elements: dict[GraphArray, Counter[int]] = defaultdict(Counter)
    for value, readers in body.readers.items():
        part = value if isinstance(value, Slice) else value.element
        if part and part.array.is_secret:
            elements[part.array].update(dict.fromkeys(part.indices, readers))
        elif isinstance(value, Use) and readers > (value.gadget.task.results if value.gadget else 1):
            yield value.at
    if any(readers > 1 for counts in elements.values() for readers in counts.values()):
        yield next((step.at for step in body.steps), None)
