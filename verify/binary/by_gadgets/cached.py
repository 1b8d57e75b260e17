"""Keeps on disk which gadgets have their property: at five shares, finding out takes seconds."""

from collections.abc import Sequence

from maskc.core.support import cache
from maskc.core.support.run import Run
from maskc.core.support.source_digest import source_digest
from maskc.verify.binary.by_gadgets.linear_gadget import LinearGadget
from maskc.verify.binary.by_gadgets.simulation import Demands, LocalProbe, find_failure


def cached_failure(
    gadget: LinearGadget, probes: Sequence[LocalProbe], demands: Demands, deadline: Run
) -> tuple[int, list[LocalProbe]] | None:
    """As `find_failure`. Only proofs are kept."""
    classes = sorted((sorted(probe.vectors), probe.veils) for probe in probes)
    key = repr((source_digest(), gadget.fingerprint, classes, demands))
    if cache.load(key):
        return None
    failure = find_failure(gadget, probes, demands, deadline)
    if failure is None:
        cache.store(key, True)
    return failure
