"""Proves at one stroke all events of a long computation on a few masked words, such as a wide field product.

If some words are harmless even when they are all seen together, so is every function of them. A region is
such a set of words, its bases, with the terms that are known to be functions of them.
"""

from collections.abc import Sequence

from maskc.verify.binary.algebra.forms import Forms
from maskc.verify.binary.by_events.rules import Rules
from maskc.verify.binary.run.terms import Term

_MOST_BASES = 64
_FEWEST_TERMS, _MOST_TERMS = 24, 20_000  # between an event and its bases


class ProvedRegion:
    """It follows the run: it grows for as long as its bases can be proved together, and then starts anew."""

    def __init__(self, forms: Forms, rules: Rules) -> None:
        self._forms, self._rules = forms, rules
        self._bases: list[Term] = []
        self._covered: set[Term] = set()

    def covers(self, terms: Sequence[Term]) -> bool:
        if not self._bases or (found := self._below(terms, self._covered, most_bases=0)) is None:
            return False
        self._covered |= found[1]
        return True

    def extend(self, terms: Sequence[Term]) -> bool:
        """Whether it now covers the terms. Those of a short computation are not worth it."""
        alone = self._below(terms, set(), _MOST_BASES)
        if alone is None or len(alone[1]) < _FEWEST_TERMS:
            return False
        starts = [(self._bases, self._covered)] * bool(self._bases) + [([], set())]
        for bases, covered in starts:
            found = self._below(terms, covered, _MOST_BASES - len(bases))
            if found and self._rules.prove([self._forms.of(term) for term in bases + found[0]]):
                self._bases, self._covered = bases + found[0], covered | found[1]
                return True
        return False

    def _below(
        self, terms: Sequence[Term], covered: set[Term], most_bases: int
    ) -> tuple[list[Term], set[Term]] | None:
        """The further bases that the terms need, and all terms down to those. None if they are too many."""
        bases: list[Term] = []
        seen: set[Term] = set()
        pending = list(terms)
        while pending:
            term = pending.pop()
            if term.is_public or term in covered or term in seen:
                continue
            seen.add(term)
            if self._is_base(term, covered):
                bases.append(term)
            else:
                pending += term.operands
            if len(bases) > most_bases or len(seen) > _MOST_TERMS:
                return None
        return bases, seen

    def _is_base(self, term: Term, covered: set[Term]) -> bool:
        """An input, or a sum that holds a mask. A part of a word is passed over for the whole."""
        hidden = [operand for operand in term.operands if not operand.is_public]
        if len(hidden) == 1 or (hidden and covered.issuperset(hidden)):
            return False
        return not hidden or any(atom.is_mask for atom in self._forms.folded(term))
