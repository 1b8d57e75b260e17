"""`count_failures`, with its finished counts remembered on disk."""

import hashlib
from dataclasses import asdict
from functools import cache
from pathlib import Path

from maskc.compiler import netlist as netlist_module
from maskc.compiler.algebra import operations, scalars
from maskc.compiler.cache import load, store
from maskc.compiler.netlist import Netlist
from maskc.verify import gadgets
from maskc.verify.random_probing.checker import Progress, count_failures
from maskc.verify.random_probing.failures import Failures, Notion


def count_cached(
    netlist: Netlist,
    notion: Notion,
    order: int | None = None,
    size: int | None = None,
    *,
    any_ring: bool = False,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Failures:
    """As `count_failures`. An entry serves the same wires and ports, question and checker."""
    content = netlist.wires, netlist.inputs, netlist.outputs
    key = repr((_source_digest(), content, notion, order, size, any_ring))
    if entry := load(key):
        return Failures(**entry | {"notion": notion})
    failures = count_failures(
        netlist, notion, order, size, any_ring=any_ring, timeout=timeout, progress=progress
    )
    if not failures.is_cut_short:
        store(key, asdict(failures) | {"notion": notion.value})
    return failures


@cache
def _source_digest() -> str:
    """Covers both checkers and the definitions that give a netlist its meaning."""
    from maskc.verify.random_probing import _enumerator  # most runs of maskc never count

    files = [
        file for folder in (__file__, gadgets.__file__) for file in sorted(Path(folder).parent.glob("*.py"))
    ]
    files += [Path(str(module.__file__)) for module in (_enumerator, netlist_module, operations, scalars)]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
