"""Looks for a real attack where a composition rule has only failed to find a proof.

The gadgets of a finding, with all that they are computed from, become one netlist for the gadget checker.
Its inputs are the kernel's own, so a set of probes that fails there fails in the kernel.
"""

from dataclasses import dataclass

from maskc.core.algebra.operations import Kind
from maskc.core.graph import GadgetGraph, Use
from maskc.core.netlist import Netlist, Property, Role
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.composition.findings import Finding
from maskc.verify.composition.flattening import flatten
from maskc.verify.gadgets import check

_MOST_WIRES = 400
_MOST_USES = 200_000  # of the graph, which is inlined
_MOST_SECONDS = 3  # running out leaves `unproven`


@dataclass(frozen=True)
class GraphAttack:
    reason: str
    probes: tuple[tuple[Use, str], ...]  # the gadget that each lies in, and the value that it sees


def find_attack(graph: GadgetGraph, finding: Finding, run: Run) -> GraphAttack | None:
    # A public result might tell all that the probes do, and then they would be no attack.
    if not finding.operands or len(graph.secret_results) < len(graph.results) or graph.size > _MOST_USES:
        return None
    if not (cone := _small_cone(_readers_in(graph.flat, finding))):
        return None
    netlist, owners = flatten([use for use in graph.flat.uses if use in cone], graph.sharing)
    if any(port.encoding and port.encoding.lanes > 1 for port in netlist.inputs):
        return None  # what leaks might be a spare lane, which is no secret
    outcome = check(
        netlist,
        Property.PROBING,
        graph.order,
        run=run.within(_MOST_SECONDS),
        step="looking for an attack",
    )
    if outcome.verdict is not Verdict.INSECURE:
        return None
    probes = tuple((owners[probe.wire], _formula(netlist, probe.wire)) for probe in outcome.witness)
    return GraphAttack(outcome.reason, probes)


def _readers_in(flat: GadgetGraph, finding: Finding) -> set[Use]:
    """A gadget in a body stands for many uses, of which the first has the smallest cone."""
    readers = {use for use, _ in finding.operands}
    if readers.issubset(flat.uses):
        return readers
    first = {use.op: use for use in reversed(flat.uses)}
    return {first[use.op] for use in readers}


def _small_cone(readers: set[Use]) -> set[Use]:
    """Empty if it is too large, or reads a public value that is known at run time only."""
    pending = list(readers)
    cone, wires = set(pending), 0
    while pending:
        use = pending.pop()
        wires += len(use.gadget.netlist.wires) if use.gadget else 0
        if wires > _MOST_WIRES or any(not isinstance(o, Use) and o.constant is None for o in use.operands):
            return set()
        new = set(use.shared_operands) - cone
        cone |= new
        pending += new
    return cone


def _formula(netlist: Netlist, position: int, depth: int = 4) -> str:
    """A wire in terms of input shares, `x.0` being share 0 of x, and of randoms."""
    wire = netlist.wires[position]
    if wire.operation is None:
        return wire.name if wire.role is Role.INPUT else f"random{position}"
    kind, amount = wire.operation.kind, wire.operation.amount
    if kind is Kind.CONSTANT:
        return hex(amount)
    if not depth:
        return "..."
    operands = [_formula(netlist, operand, depth - 1) for operand in wire.operands]
    return f"{kind.value}({', '.join([*operands, str(amount)] if amount else operands)})"
