"""`count_failures`, with its finished counts remembered on disk."""

from dataclasses import asdict

from maskc.core.netlist import Netlist
from maskc.core.support.cache import load, store
from maskc.core.support.source_digest import source_digest
from maskc.verify.random_probing.failing_sets import Progress, count_failures
from maskc.verify.random_probing.failures import Failures, RandomProbingNotion


def count_cached(
    netlist: Netlist,
    notion: RandomProbingNotion,
    order: int | None = None,
    size: int | None = None,
    *,
    any_ring: bool = False,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Failures:
    """As `count_failures`. An entry serves the same wires and ports, question and checker."""
    content = netlist.wires, netlist.inputs, netlist.outputs
    key = repr((source_digest(), content, notion, order, size, any_ring))
    if entry := load(key):
        return Failures(**entry | {"notion": notion})
    failures = count_failures(
        netlist, notion, order, size, any_ring=any_ring, timeout=timeout, progress=progress
    )
    if not failures.is_cut_short:
        store(key, asdict(failures) | {"notion": notion.value})
    return failures
