"""The record of what the compiler changed in the plain circuit, for the verifier to prove.

A pass states a rewrite as two netlists and then builds its new code from the second one, so what is
proved is what was done.
"""

from dataclasses import dataclass

from maskc.core.netlist import Netlist
from maskc.core.support.errors import Location


@dataclass(frozen=True)
class Rewrite:
    """The claim that `after` computes what `before` does, on inputs with no bit outside `possible`."""

    before: Netlist
    after: Netlist
    possible: tuple[int, ...] | None = None


RewriteLog = dict[Rewrite, Location | None]  # each distinct rewrite, with the first place it was made
