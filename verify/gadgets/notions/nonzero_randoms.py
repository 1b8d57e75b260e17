"""The checks of a gadget with non-zero randoms, or with an input that is promised not to be 0.

The other rules and searches take every random to be uniform, so they never see such a gadget. Here every
probe set is tried: by the rules of `units`, and by `tabulation` if those leave it open.
"""

import random
from functools import reduce
from itertools import combinations
from math import comb
from operator import xor

from maskc.core.algebra.scalars import Field
from maskc.core.builder import outputs_of
from maskc.core.netlist import Netlist, Property, Role
from maskc.core.support.run import OutOfTime, Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import probes, wiring
from maskc.verify.gadgets.algebra.tabulation import Tabulation
from maskc.verify.gadgets.algebra.units import UnitModel
from maskc.verify.gadgets.notions.simulation import counted
from maskc.verify.gadgets.outcome import GadgetOutcome, Probe

_MOST_SETS = 100_000  # for a report
_SAMPLES = 64


def has_nonzeros(netlist: Netlist) -> bool:
    return any(wire.role is Role.NONZERO for wire in netlist.wires) or any(p.nonzero for p in netlist.inputs)


def has_few_sets(netlist: Netlist, order: int) -> bool:
    return comb(len(netlist.wires), order) <= _MOST_SETS


def check_with_nonzeros(
    netlist: Netlist,
    property: Property,
    order: int,
    glitch: bool,
    expose_products: bool,
    run: Run,
) -> GadgetOutcome:
    if property not in (Property.PROBING, Property.NI, Property.SNI) or not (model := _model(netlist)):
        reason = "With non-zero values, only probing, ni and sni are checked, on XOR sharings over a field."
        return GadgetOutcome(Verdict.UNPROVEN, reason=reason)
    try:
        views = probes.views(netlist, glitch=glitch, expose_products=expose_products, run=run)
        return _search(netlist, model, views, property, order, run)
    except OutOfTime:
        return GadgetOutcome(Verdict.UNPROVEN, reason=f"The time limit of {run.timeout:g} s ran out.")


def _model(netlist: Netlist) -> UnitModel | None:
    types = {wire.type for wire in netlist.wires if wire.operation is None}
    is_encoded = any(port.encoding for port in netlist.inputs + netlist.outputs)
    if len(types) == 1 and isinstance(field := types.pop(), Field) and not is_encoded:
        return UnitModel(netlist, field)
    return None


def _search(
    netlist: Netlist,
    model: UnitModel,
    views: list[frozenset[int]],
    property: Property,
    order: int,
    run: Run,
) -> GadgetOutcome:
    outputs = {wire for port in wiring.shared(netlist.outputs) for wire in port.wires}
    bits = wiring.share_bits(netlist)
    inputs = [sum(bits[wire] for wire in port.wires) for port in wiring.shared(netlist.inputs)]
    # An inner probe gives way to one that sees more.
    sites = [w for w, view in enumerate(views) if w in outputs or not any(view < other for other in views)]
    undecided = None
    for chosen in (chosen for size in range(1, order + 1) for chosen in combinations(sites, size)):
        run.check()
        seen = sorted(frozenset().union(*(views[wire] for wire in chosen)))
        allowed = sum(wire not in outputs for wire in chosen) if property is Property.SNI else order
        limits = [mask.bit_count() - 1 if property is Property.PROBING else allowed for mask in inputs]
        if (shares := model.enough(seen)) is not None and all(
            (shares & mask).bit_count() <= limit for mask, limit in zip(inputs, limits, strict=True)
        ):
            continue
        if not Tabulation.is_small(netlist, seen):
            undecided = undecided or chosen
            continue
        table = Tabulation(netlist, seen)
        if property is Property.PROBING and not table.hides_secrets():
            reason = f"The distribution of {counted(len(chosen), 'probed value')} depends on a secret"
        elif property is not Property.PROBING and not table.can_be_simulated(allowed):
            reason = f"Simulating {counted(len(chosen), 'probe')} takes more than {counted(allowed, 'share')}"
        else:
            continue
        caveat = "; a smaller set may fail too" if undecided and len(undecided) < len(chosen) else ""
        witness = tuple(Probe(netlist.wires[w].name, netlist.wires[w].line, w in outputs, w) for w in chosen)
        return GadgetOutcome(
            Verdict.INSECURE, witness, f"{reason}{caveat}.", f"The witness {_holds(netlist)}"
        )
    if undecided:
        names = ", ".join(netlist.wires[wire].name for wire in undecided)
        reason = f"No rule settles the probe set {{{names}}}, and it has too many bits to enumerate."
        return GadgetOutcome(Verdict.UNPROVEN, reason=reason)
    return GadgetOutcome(Verdict.SECURE, scope=f"The proof {_holds(netlist)}")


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
