"""What a check of one gadget returns."""

from dataclasses import dataclass

from maskc.core.verdict import Verdict


@dataclass(frozen=True)
class Probe:
    """A probed wire of a witness."""

    name: str
    line: int
    is_output: bool
    wire: int  # its position in the netlist


@dataclass(frozen=True)
class GadgetOutcome:
    verdict: Verdict
    witness: tuple[Probe, ...] = ()  # a smallest failing set
    reason: str = ""  # why it fails, or why it is unproven
    scope: str = ""  # the types that the proof or the witness covers
