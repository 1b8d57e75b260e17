"""The checks of a gadget with non-zero randoms, or with an input that is promised not to be 0.

The other notions take every random to be uniform, so they never see such a gadget. Here a quick search tries
to prove it. If that leaves a set open, a slow one decides.
"""

import random
from functools import reduce
from math import comb
from operator import xor

from maskc.core.algebra.scalars import Field
from maskc.core.builder import outputs_of
from maskc.core.netlist import Netlist, Property, Role
from maskc.core.support.run import OutOfTime, Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.algebra.units import UnitModel
from maskc.verify.gadgets.notions.simulation import ProbeSets
from maskc.verify.gadgets.notions.unit_sets import EverySet, Question, SpareMask
from maskc.verify.gadgets.outcome import GadgetOutcome, Probe
from maskc.verify.gadgets.sweep import Findings, Sweep, has_few_candidates

_MOST_CANDIDATES = 10_000, 300_000  # of the quick search: for a second, and with patience
_MOST_SETS = 200_000  # of the slow one, before any is pruned
_SAMPLES = 64


def has_nonzeros(netlist: Netlist) -> bool:
    return any(wire.role is Role.NONZERO for wire in netlist.wires) or any(p.nonzero for p in netlist.inputs)


def has_few_sets(question: Question, *, patient: bool) -> bool:
    if not (model := _model(question.netlist)):
        return True  # it is given up at once
    return has_few_candidates(SpareMask(question, model, Run()), question.order, _MOST_CANDIDATES[patient])


def check_with_nonzeros(question: Question, run: Run, *, step: str, proof_only: bool) -> GadgetOutcome:
    netlist, order = question.netlist, question.order
    if question.property not in (Property.PROBING, Property.NI, Property.SNI) or not (
        model := _model(netlist)
    ):
        reason = "With non-zero values, only probing, ni and sni are checked, on XOR sharings over a field."
        return GadgetOutcome(Verdict.UNPROVEN, reason=reason)
    secure = GadgetOutcome(Verdict.SECURE, scope=f"The proof {_holds(netlist)}")
    try:
        exact = EverySet(question, model, run)
        # NI implies probing security while the probes are fewer than the shares.
        if all(order < len(port.wires) for port in wiring.shared(netlist.inputs)):
            found = _search(SpareMask(question, model, run), order, step, True)
            if found.undecided is None:
                return secure
            if order > 2 and comb(len(exact.sites()), order) > _MOST_SETS:
                return _unproven(netlist, found, "there are too many sets to try them all")
        found = _search(exact, order, step, proof_only)
    except OutOfTime:
        return GadgetOutcome(Verdict.UNPROVEN, reason=f"The time limit of {run.timeout:g} s ran out.")
    if not found.failing:
        return _unproven(netlist, found, "it has too many bits to enumerate") if found.undecided else secure
    chosen, wires = found.failing[0], netlist.wires
    caveat = "; a smaller set may fail too" if found.undecided and len(found.undecided) < len(chosen) else ""
    outputs = {wire for port in wiring.shared(netlist.outputs) for wire in port.wires}
    positions = sorted({wire for site in chosen for wire in site.wires})
    witness = tuple(Probe(wires[wire].name, wires[wire].line, wire in outputs, wire) for wire in positions)
    reason = f"{exact.explain(chosen)}{caveat}."
    return GadgetOutcome(Verdict.INSECURE, witness, reason, f"The witness {_holds(netlist)}")


def _model(netlist: Netlist) -> UnitModel | None:
    types = {wire.type for wire in netlist.wires if wire.operation is None}
    is_encoded = any(port.encoding for port in netlist.inputs + netlist.outputs)
    if len(types) == 1 and isinstance(field := types.pop(), Field) and not is_encoded:
        return UnitModel(netlist, field)
    return None


def _search(sets: ProbeSets, order: int, step: str, proof_only: bool) -> Findings:
    found = Findings()
    with Sweep(sets, order, step, proof_only) as sweep:
        for result in (result for size in range(1, order + 1) for result in sweep.findings(size)):
            found.absorb(result)
            if found.failing or (proof_only and found.undecided):
                break
    return found


def _unproven(netlist: Netlist, found: Findings, obstacle: str) -> GadgetOutcome:
    positions = sorted({wire for site in found.undecided or () for wire in site.wires})
    names = ", ".join(netlist.wires[wire].name for wire in positions)
    return GadgetOutcome(
        Verdict.UNPROVEN, reason=f"No rule settles the probe set {{{names}}}, and {obstacle}."
    )


def _holds(netlist: Netlist) -> str:
    promises = "".join(f", if {port.name} is not 0" for port in netlist.inputs if port.nonzero)
    return f"holds over {netlist.wires[0].type}{promises}."


def check_function_with_nonzeros(netlist: Netlist, spec: Netlist) -> GadgetOutcome:
    if not (model := _model(netlist)):
        return GadgetOutcome(
            Verdict.UNPROVEN, reason="With non-zero values, only XOR sharings over a field are checked."
        )
    wanted = outputs_of(spec, model.run(spec, [model.total(port) for port in netlist.inputs]))
    if None not in wanted and wanted == [model.total(port) for port in netlist.outputs]:
        return GadgetOutcome(Verdict.SECURE, scope=f"The proof {_holds(netlist)}")
    generator = random.Random(0)
    sources = {position: wire for position, wire in enumerate(netlist.wires) if wire.operation is None}
    for _ in range(_SAMPLES):
        point = {p: generator.randint(w.role is Role.NONZERO, w.type.mask) for p, w in sources.items()}
        values = wiring.evaluate(netlist, point, range(len(netlist.wires)))
        secrets, results = (
            [reduce(xor, map(values.__getitem__, port.wires)) for port in side]
            for side in (netlist.inputs, netlist.outputs)
        )
        if any(port.nonzero and not x for port, x in zip(netlist.inputs, secrets, strict=True)):
            continue
        given = {port.wires[0]: x for port, x in zip(spec.inputs, secrets, strict=True)}
        plain = wiring.evaluate(spec, given, range(len(spec.wires)))
        if results != [plain[port.wires[0]] for port in spec.outputs]:
            where = ", ".join(f"{sources[position].name} = {x:#x}" for position, x in point.items())
            return GadgetOutcome(Verdict.INSECURE, reason=f"With {where}, the result is wrong.")
    return GadgetOutcome(
        Verdict.UNPROVEN, reason="The polynomials do not agree, and no counterexample turned up."
    )
