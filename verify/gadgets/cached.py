"""`check`, with its decided outcomes remembered on disk."""

import time
from dataclasses import asdict

from maskc.core.netlist import Netlist, Property
from maskc.core.support.cache import load, store
from maskc.core.support.source_digest import source_digest
from maskc.core.verdict import Verdict
from maskc.verify.gadgets.outcome import GadgetOutcome, Probe
from maskc.verify.gadgets.security import check
from maskc.verify.gadgets.sweep import Progress, Workers


def check_cached(
    netlist: Netlist,
    property: Property,
    order: int,
    *,
    glitch: bool = False,
    expose_products: bool = False,
    proof_only: bool = False,
    timeout: float | None = None,
    workers: Workers | None = None,
    progress: Progress | None = None,
) -> GadgetOutcome:
    """As `check`. An entry serves the same wires and ports, the same question and the same checker."""
    content = netlist.wires, netlist.inputs, netlist.outputs
    key = repr((source_digest(), content, property, order, glitch, expose_products, proof_only))
    if entry := load(key):
        witness = tuple(Probe(**probe) for probe in entry["witness"])
        return GadgetOutcome(Verdict(entry["verdict"]), witness, entry["reason"], entry["scope"])
    started = time.monotonic()
    outcome = check(
        netlist,
        property,
        order,
        glitch=glitch,
        expose_products=expose_products,
        proof_only=proof_only,
        timeout=timeout,
        workers=workers,
        progress=progress,
    )
    # A time limit may have cut short the search for a smaller witness.
    in_time = timeout is None or time.monotonic() - started < timeout
    if in_time and outcome.verdict is not Verdict.UNPROVEN:
        store(key, asdict(outcome) | {"verdict": outcome.verdict.value})
    return outcome
