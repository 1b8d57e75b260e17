"""Finds, without a graph, values that one probe may see all together: those of the domain of a share index.

A domain starts as share i of each sharing. It may take in any function of its members, and any value that is
a one-time pad by a random on which no member depends. Neither step tells anything of the secrets.

For ISW, `a0 & b0` and `r` join domain 0. Domain 1 takes `a1 & b1`, and `r ^ a0 & b1 ^ a1 & b0` as a pad.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from maskc.core.algebra.word_forms import ones
from maskc.core.contract import Label
from maskc.verify.binary.algebra.forms import Atom, AtomRole, Form, Forms
from maskc.verify.binary.algebra.mask_elimination import eliminate
from maskc.verify.binary.run.arguments import ArgumentKind
from maskc.verify.binary.run.terms import Op, Term, Variable, cone


def uniform_bits(forms: Forms, state: Sequence[Form], is_free: Callable[[Atom], bool]) -> int:
    """How many of their bits are uniform and independent, whatever the masks that are not free may be."""
    solved: list[Atom] = []
    eliminate(
        forms,
        [{a: m for a, m in form.items() if a.role is not AtomRole.UNIFORM or is_free(a)} for form in state],
        solved,
    )
    return sum(atom.ones.bit_count() for atom in solved)


class Domain:
    """Of one body. `kept` are values of its caller, on which the caller's domain decides."""

    def __init__(
        self,
        index: int,
        forms: Forms,
        randoms: Iterable[Variable],
        stale: Mapping[Term, Label],
        kept: Iterable[Term],
        outer: "Domain | None",
    ) -> None:
        self._index, self._forms, self._stale, self._outer = index, forms, stale, outer
        self._unused, self._kept = set(randoms), set(kept)
        self._members: set[Term] = set()
        self._below: set[Term] = set()  # all that the members depend on
        self._seen = set(self._kept)

    def take(self, term: Term) -> bool:
        """Whether it is now a member."""
        if term in self._kept and self._outer and self._outer.take(term):
            self._members.add(term)
        return self._has(term) or self._take_pad(term)

    def _has(self, term: Term) -> bool:
        """A pad is taken where the code adds it to a member. That is a guess at which values belong here."""
        for each in cone([term], self._seen):
            self._seen.add(each)
            members = [self._is_member(operand) for operand in each.operands]
            if each.op is Op.XOR and members.count(True) == 1 and not each.operands[members[1]].is_public:
                members[members[0]] = self._take_pad(each.operands[members[0]])
            if all(members) if members else self._is_given(each):
                self._members.add(each)
        return self._is_member(term)

    def _is_member(self, term: Term) -> bool:
        if term in self._kept and term not in self._members and self._outer and self._outer._has(term):
            self._members.add(term)
        return term.is_public or term in self._members

    def _take_pad(self, term: Term) -> bool:
        if is_pad := self._is_pad(term):
            self._members.add(term)
            self.depend_on([term])
        return is_pad

    def depend_on(self, terms: Iterable[Term]) -> None:
        """No random below these can be a pad any more."""
        for term in cone(terms, self._below):
            self._below.add(term)
            if term.op is Op.VARIABLE:
                self._unused.discard(term.detail)

    def _is_given(self, term: Term) -> bool:
        if term in self._stale:
            return self._stale[term].domain == self._index
        is_share = term.op is Op.VARIABLE and term.detail.kind is ArgumentKind.SECRET
        return term.is_public or (is_share and term.detail.share == self._index)

    def _is_pad(self, term: Term) -> bool:
        form = self._forms.folded(term)
        return any(atom.variable in self._unused for atom in form) and ones(form).bit_count() == uniform_bits(
            self._forms, [form], lambda atom: atom.variable in self._unused
        )
