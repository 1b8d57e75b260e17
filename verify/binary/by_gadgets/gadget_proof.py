"""Runs a kernel, ties each event to the graph, checks the gadgets, and runs composition again."""

from collections import defaultdict
from dataclasses import replace
from itertools import dropwhile

from maskc.core.chip.leakage import LeakageModel
from maskc.core.graph import GadgetGraph
from maskc.core.interface import Kernel
from maskc.core.support.run import OutOfTime, Run
from maskc.core.task import Job
from maskc.core.verdict import Verdict
from maskc.verify.binary.by_events.event_proof import Progress, cache_doubt, finding_of
from maskc.verify.binary.by_events.judge import Judge
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.by_gadgets.linear_gadget import LinearGadget
from maskc.verify.binary.by_gadgets.meanings import Meanings
from maskc.verify.binary.by_gadgets.nearby_witness import find_attack
from maskc.verify.binary.by_gadgets.probes import Probes
from maskc.verify.binary.by_gadgets.simulation import Demands, LocalProbe, cached_failure, has_cell_form
from maskc.verify.binary.by_gadgets.wiring import Wiring
from maskc.verify.binary.outcome import BinaryOutcome
from maskc.verify.binary.run.buffers import arguments_of
from maskc.verify.binary.run.execution import FLASH_ADDRESS, SOURCE, Event, Execution
from maskc.verify.binary.run.symbolic import run
from maskc.verify.binary.run.terms import describe
from maskc.verify.binary.source_lines import source_lines
from maskc.verify.composition import Pini
from maskc.verify.machine import Image

_MOST_ENUMERATED_SHARES = 5
_ARGUMENT = (
    "Each event was tied to a share index or a gadget, and each gadget checked against its events. That "
    "this is enough is argued in docs/proofs/higher-orders.md."
)
_BY_ARGUMENT = (
    "by the argument for gadgets in cell form (docs/proofs/higher-orders.md): "
    f"sets of probes are enumerated up to {_MOST_ENUMERATED_SHARES} shares only"
)
_BY_CELLS = "by the argument for draws of one cell (docs/proofs/higher-orders.md)"


def check_gadgetwise(
    image: Image,
    kernel: Kernel,
    hint: GadgetGraph,
    order: int,
    model: LeakageModel,
    *,
    require_clean: bool = True,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> BinaryOutcome:
    """Whether any `order` probes of the model can be simulated from the public inputs and results.

    Of `kernel` only the symbol and the buffers are read. A wrong `hint` can cost the proof, and no more.
    """
    if not hint.scheme.is_proved_by_gadgets:
        return BinaryOutcome(
            Verdict.UNPROVEN, f"the proof gadget by gadget is for `isw` and `ipm`, not for `{hint.scheme}`"
        )
    if any(buffer.lanes != 1 or buffer.shape.limb.bits > 32 for buffer in kernel.buffers):
        return BinaryOutcome(Verdict.UNPROVEN, "the proof gadget by gadget takes one value a word")
    if not 1 <= order < hint.scheme.shares:
        return BinaryOutcome(Verdict.UNPROVEN, f"`{hint.scheme}` has too few shares for order {order}")
    deadline = Run(timeout)
    try:
        execution = run(
            image, kernel.symbol, arguments_of(kernel, hint.scheme.sharing), model, deadline=deadline
        )
        proof = _Proof(execution, replace(hint), order, deadline)  # a copy has nothing cached
        try:
            proof.tie_to_graph(image, kernel, progress or (lambda done, total: None))
            proof.check_classes()
            basis = proof.check_gadgets()
            proof.compose()
            proof.check_timings()
            proof.check_leftovers(at_calls=require_clean or model.has_transitions, at_return=require_clean)
        except Doubt as doubt:
            return proof.refute(doubt, image)
    except OutOfTime:
        return BinaryOutcome(Verdict.UNPROVEN, f"the time limit of {timeout:g} s ran out")
    return BinaryOutcome(Verdict.SECURE, basis, len(proof.events), argument=_ARGUMENT)


class _Proof:
    def __init__(self, execution: Execution, graph: GadgetGraph, order: int, deadline: Run) -> None:
        self._execution, self._graph, self._order, self._deadline = execution, graph, order, deadline
        self._runs = [execution, *execution.failures()]
        self.events = [event for path in self._runs for event in path.events]

    def tie_to_graph(self, image: Image, kernel: Kernel, progress: Progress) -> None:
        for path in self._runs:
            if path.stop:
                raise Doubt(path.stop.reason)
            if path.fills and path is not self._execution:
                raise Doubt("the function calls `fill` again after it has failed")
        meanings = Meanings(image, self._deadline)
        # Public sums come first, so that the graph's get the bounds by which the run dropped needless masks.
        if self._order == 1:  # masks alone tell nothing
            self.events = [event for event in self.events if event.kind != SOURCE]
        terms = {term for event in self.events for term in event.terms}
        meanings.read(operand for term in terms for operand in term.operands if operand.is_public)
        self._wiring = Wiring(self._graph, kernel.buffers, self._execution.fills, meanings, self._deadline)
        self._probes = Probes(self._wiring, meanings)
        for number, event in enumerate(self.events):
            if number % 1024 == 0:
                self._deadline.check()
                progress(number, len(self.events))
            self._probes.add(event)
        progress(len(self.events), len(self.events))
        try:
            self._wiring.check_outputs(self._execution)
        except Doubt as doubt:
            raise Doubt(str(doubt), self._probes.strays) from None

    def check_timings(self) -> None:
        for event in (event for path in self._runs for event in path.timings):
            if not self._probes.is_public(event.terms[0]):
                slow = f"the time of an instruction depends on a share: {finding_of(event)}"
                raise Doubt(cache_doubt(event) if event.kind == FLASH_ADDRESS else slow)

    def check_leftovers(self, at_calls: bool, at_return: bool) -> None:
        leftovers = [left for fill in self._execution.fills for left in fill.leftovers if at_calls]
        leftovers += [left for fill in self._execution.fills for left in fill.wake if self._order > 1]
        leftovers += [left for path in self._runs for left in path.leftovers if at_return]
        for _, instruction, place, term in leftovers:
            if not self._probes.is_public(term):
                where = f"{instruction.address:#010x} `{instruction.text}`"
                raise Doubt(f"at {where}, {place} still holds {describe(term)}")

    def _unproved_alone(self, events: list[Event]) -> list[Event]:
        """At order 1 an event needs no class, if the checker that knows no graph can prove it.

        That checker takes the results to depend on no mask, as the graph's do.
        """
        if self._order > 1 or not events:
            return events
        single = Judge(self._execution, self._deadline)
        return list(
            dropwhile(lambda event: single.decide_event(event.terms).verdict is Verdict.SECURE, events)
        )

    def check_classes(self) -> None:
        if strays := self._unproved_alone(self._probes.strays):
            reason = f"this event belongs to no share index and to no one gadget: {finding_of(strays[0])}"
            raise Doubt(reason, [*self._probes.pairs.values(), *strays])

    def check_gadgets(self) -> str:
        """What the proof rests on besides what was checked here, if anything."""
        graph = self._graph
        opened = {use.operands[0] for use in graph.uses if use.job is Job.DECODE}
        classes: defaultdict[tuple[LinearGadget, bool], dict[LocalProbe, Event]] = defaultdict(dict)
        for use, gadget in reversed(self._wiring.gadgets.items()):
            classes[gadget, use in opened].update(self._probes.local[use])
        is_enumerated = graph.scheme.shares <= _MOST_ENUMERATED_SHARES
        for (gadget, is_opened), probes in classes.items():
            demands = Demands(self._order, isinstance(graph.scheme.rule, Pini), is_opened)
            draw = self._probes.by_cell.get(gadget)
            if draw and (is_opened or not has_cell_form(gadget, list(probes), demands)):
                reason = (
                    f"`{gadget.name}` is not in cell form, and a draw shows randoms of several of its uses"
                )
                raise Doubt(f"{reason}: {finding_of(draw)}", [draw, *probes.values()])
            if not is_enumerated:
                if not has_cell_form(gadget, list(probes), demands):
                    reason = f"`{gadget.name}` has too many shares to enumerate, and is not in cell form"
                    raise Doubt(reason, list(probes.values()))
            elif failure := cached_failure(gadget, list(probes), demands, self._deadline):
                events = [probes[probe] for probe in failure[1]]
                seen = [f"share index {i}" for i in range(gadget.shares) if failure[0] >> i & 1]
                seen += [str(finding_of(event)) for event in events]
                raise Doubt(f"`{gadget.name}` cannot be simulated under probes on: {'; '.join(seen)}", events)
        if self._probes.by_cell and is_enumerated:
            return _BY_CELLS
        return "" if is_enumerated or not classes else _BY_ARGUMENT

    def compose(self) -> None:
        pairs = self._probes.pairs
        findings = self._graph.scheme.rule.judge(self._graph, list(pairs)).findings
        if findings and pairs and not self._unproved_alone(self._probes.paired):
            findings = self._graph.scheme.rule.judge(self._graph, []).findings
        if findings:
            # Where the graph itself is at fault, the probes to try are in the products that it names.
            local = [self._probes.local[use].values() for finding in findings for use, _ in finding.operands]
            joined = f" with the {len(pairs)} pairs of sharings that transitions join" if pairs else ""
            events = [*(event for events in local for event in events), *pairs.values()]
            raise Doubt(f"the gadgets do not compose{joined}: {findings[0].message}", events)

    def refute(self, doubt: Doubt, image: Image) -> BinaryOutcome:
        attack = None
        if doubt.events:
            attack = find_attack(self._execution, self._probes, doubt.events, self._order, self._deadline)
        if attack is None:
            return BinaryOutcome(Verdict.UNPROVEN, str(doubt), len(self.events))
        evidence, events = attack
        lines = source_lines(image.path, [event.address for event in events])
        witness = tuple(replace(finding_of(event), source=lines.get(event.address)) for event in events)
        return BinaryOutcome(Verdict.INSECURE, evidence, len(self.events), witness)
