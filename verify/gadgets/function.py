"""The proof that a gadget computes what it claims, for all shares and randoms.

The gadget, the decoding of its ports and the plain function are joined into one netlist, whose last
wires are the differences between the two results, and the syndromes of redundant outputs. Those
must be the zero polynomial.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

from maskc.core.algebra.gf2 import set_bits
from maskc.core.netlist import Netlist
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.algebra import encodings
from maskc.verify.gadgets.algebra.bit_polynomials import BitModel
from maskc.verify.gadgets.algebra.coefficients import coefficient_field
from maskc.verify.gadgets.algebra.word_polynomials import WordModel
from maskc.verify.gadgets.notions.nonzero_randoms import check_function_with_nonzeros, has_nonzeros
from maskc.verify.gadgets.outcome import GadgetOutcome
from maskc.verify.gadgets.scope import scope

_SAMPLES = 16


def check_function(netlist: Netlist, spec: Netlist) -> GadgetOutcome:
    """Decide whether, on all valid codewords, the outputs are valid codewords that decode to `spec` of
    the decoded inputs. `spec` has one plain port for each lane of each port, in order.
    """
    encodings.require_fitting(netlist)
    _require_matching_ports(netlist, spec)
    if has_nonzeros(netlist):
        return check_function_with_nonzeros(netlist, spec)
    comparison = _Comparison(netlist, spec)
    joined, run = comparison.netlist, Run()
    words = WordModel(joined, coefficient_field(joined), run)
    unsettled = [wire for wire in comparison.differences if words.polynomials[wire]]
    holds = f"holds {scope(joined, words, on_bits=bool(unsettled))}."
    if unsettled:
        shortest = min(map(words.symbols.support, words.polynomials[unsettled[0]]), key=int.bit_count)
        if reason := comparison.sampled_counterexample([words.origins[x] for x in set_bits(shortest)]):
            return GadgetOutcome(Verdict.INSECURE, reason=reason, scope=f"The counterexample {holds}")
        model = BitModel(joined, run)
        expansions = [model.expand(wire) for wire in unsettled]
        if terms := [term for bits in expansions for bit in bits or () for term in bit]:
            # With just the variables of a shortest term set, that term is 1 and its fellows are 0.
            point: dict[int, int] = {}
            for variable in set_bits(min(terms, key=int.bit_count)):
                wire, bit = model.origins[variable]
                point[wire] = point.get(wire, 0) | 1 << bit
            reason = comparison.mismatch(point)
            assert reason is not None
            return GadgetOutcome(Verdict.INSECURE, reason=reason, scope=f"The counterexample {holds}")
        if None in expansions:
            reason = "The outputs are too large to expand bit by bit, and no counterexample turned up."
            return GadgetOutcome(Verdict.UNPROVEN, reason=reason)
    return GadgetOutcome(Verdict.SECURE, scope=f"The proof {holds}")


def _require_matching_ports(netlist: Netlist, spec: Netlist) -> None:
    if spec.random_count or any(len(port.wires) != 1 for port in spec.inputs + spec.outputs):
        raise MaskcError(f"{spec.name} is not a plain function: it has randoms or shared ports")
    for ours, theirs in (netlist.inputs, spec.inputs), (netlist.outputs, spec.outputs):
        our_types = [
            {netlist.wires[wire].type for wire in port.wires}
            for port in ours
            for _ in range(encodings.lanes(port))
        ]
        if our_types != [{spec.wires[port.wires[0]].type} for port in theirs]:
            raise MaskcError(f"the ports of {netlist.name} and {spec.name} differ in number or type")


class _Comparison:
    def __init__(self, gadget: Netlist, spec: Netlist) -> None:
        draft = wiring.Draft()
        places = encodings.on_codewords(draft, gadget)
        inputs, outputs = (
            tuple(replace(port, wires=tuple(places[wire] for wire in port.wires)) for port in side)
            for side in (gadget.inputs, gadget.outputs)
        )
        secrets = [lane for port in inputs for lane in encodings.decoded(draft, port, port.wires)]
        plain = draft.include(spec, {port.wires[0]: x for port, x in zip(spec.inputs, secrets, strict=True)})
        wanted = (plain[port.wires[0]] for port in spec.outputs)
        self._results = [
            (f"lane {lane} of {port.name}" if encodings.lanes(port) > 1 else port.name, actual, next(wanted))
            for port in outputs
            for lane, actual in enumerate(encodings.decoded(draft, port, port.wires))
        ]
        self._syndromes = {
            x: port.name for port in outputs for x in encodings.syndromes(draft, port, port.wires)
        }
        self.differences = [draft.total(actual, wanted) for _, actual, wanted in self._results]
        self.differences += self._syndromes
        self.netlist = Netlist(gadget.name, tuple(draft.wires), inputs, outputs)
        is_redundant = any(draft.wires[wire].operation for port in inputs for wire in port.wires)
        self._rest = ", but for the redundant shares" if is_redundant else ""

    def sampled_counterexample(self, suspects: Sequence[int]) -> str | None:
        """Random points: first with all but the suspects at 0, which makes for a short message."""
        generator, wires = random.Random(0), self.netlist.wires
        sources = [position for position, wire in enumerate(wires) if wire.operation is None]
        for varied in [suspects] * _SAMPLES + [sources] * _SAMPLES:
            if reason := self.mismatch(
                {wire: generator.getrandbits(wires[wire].type.bits) for wire in varied}
            ):
                return reason
        return None

    def mismatch(self, point: dict[int, int]) -> str | None:
        """A sentence on the first wrong output at this point, if there is one."""
        values = wiring.evaluate(self.netlist, point, range(len(self.netlist.wires)))
        given = [f"{self.netlist.wires[w].name} = {x:#x}" for w, x in sorted(point.items()) if x]
        where = f"{', '.join(given)} and all else 0{self._rest}" if given else "all inputs and randoms 0"
        for name, actual, wanted in self._results:
            if values[actual] != values[wanted]:
                return f"With {where}, {name} decodes to {values[actual]:#x}, not {values[wanted]:#x}."
        for syndrome, name in self._syndromes.items():
            if values[syndrome]:
                return f"With {where}, {name} is not a codeword."
        return None
