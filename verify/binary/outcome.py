"""What a check of a binary returns."""

from dataclasses import dataclass

from maskc.core.verdict import Verdict, on_chips

# The kinds of finding, besides the kinds of event.
BRANCH = "branch"
LEFT_AT_FILL = "left for the randomness source"
LEFT_AT_RETURN = "left at return"

BY_CONTRACTS = (
    " Each routine and each loop was proved once, from a contract that was checked on the code, as "
    "docs/proofs/routines.md argues."
)


@dataclass(frozen=True)
class Leak:
    address: int
    instruction: str
    kind: str
    values: str  # the value, or the two that meet
    source: str | None = None  # file:line
    needs: tuple[str, ...] = ()  # what a chip must do for it, if not every one of the family does

    def __str__(self) -> str:
        place = f"{self.source}: " if self.source else ""
        what = f"{self.kind}: {self.values}{on_chips(self.needs)}"
        return f"{place}{self.address:#010x} `{self.instruction}`: {what}"


@dataclass(frozen=True)
class BinaryOutcome:
    """`witness` is a few findings that each are a fault alone or, if there is none, one set of probes.

    `reason` says why the first of them is one, or why the code is unproven.
    """

    verdict: Verdict
    reason: str = ""
    events: int = 0  # that involve a share or a random, on all control paths
    witness: tuple[Leak, ...] = ()
    undescribed: tuple[str, ...] = ()
    argument: str = ""  # of our own, that a proof rests on besides what was checked
