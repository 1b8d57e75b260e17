"""Whether a program's gadgets compose. docs/proofs/composition.md gives the argument."""

from maskc.verify.composition.findings import Finding
from maskc.verify.composition.rules import CompositionRule, Judgement, Pini, Propagation, Tight

__all__ = ["CompositionRule", "Finding", "Judgement", "Pini", "Propagation", "Tight"]
