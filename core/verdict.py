"""The three answers that every check can give, and what an answer rests on."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

KINDS_OF_BASIS = ("checked", "theorem", "argument", "none")


class Verdict(Enum):
    SECURE = "secure"  # only with a proof
    INSECURE = "insecure"  # only with a witness
    UNPROVEN = "unproven"  # always with the reason


class Basis(Enum):
    """What a statement rests on."""

    ENUMERATION = "enumeration"
    BLOCKS = "blocks"  # the conditions of a lemma of our own, checked on the netlist
    SHARE_WISE = "share-wise"
    THEOREM = "theorem"  # published
    ARGUMENT = "argument"  # our own, which nobody has reviewed
    ALGEBRA = "algebra"
    Z3 = "z3"
    NONE = "none"  # it is not established

    @property
    def kind(self) -> str:
        """One of `KINDS_OF_BASIS`."""
        return self.value if self.value in KINDS_OF_BASIS else "checked"


@dataclass(frozen=True)
class Proof:
    property: str  # `function`, or a security property
    order: int | None
    basis: Basis
    detail: str


def on_chips(needs: Sequence[str]) -> str:
    """The end of a witness that holds only if the chip does these things."""
    return f"; on a chip where {', and '.join(needs)}" if needs else ""
