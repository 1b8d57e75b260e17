"""Proves a set of probes harmless by rules, looking no deeper into the graph than it must.

The idea is maskVerif's (Barthe et al.). The forms in hand always determine what the probes see, given the
public values and independent uniform bits. Two rules keep that so:
    eliminate  a uniform mask that enters only linearly takes one form away with it
    open       the latest operation is replaced by its operands, which tell at least as much
The proof is done when no secret is left but in the span of the public results.
"""

from collections.abc import Callable, Sequence

from maskc.core.algebra import word_maps
from maskc.core.algebra.word_forms import mapped, ones
from maskc.verify.binary.algebra.forms import Atom, AtomOperand, AtomRole, Form, Forms, has_secret
from maskc.verify.binary.algebra.mask_elimination import FormSpan, eliminate

_MOST_ROUNDS = 200
_MOST_FORMS = 256
_FEW_OPENED = 12


def latest_operations(state: Sequence[Form]) -> dict[Atom, int]:
    """The operations that rest on the latest mask, and the bits of each that are read."""
    rank = 0
    found: dict[Atom, int] = {}
    for form in state:
        for atom, matrix in form.items():
            if atom.operands and (atom.masks or atom.has_secret) and atom.rank >= rank:
                if atom.rank > rank:
                    rank, found = atom.rank, {}
                found[atom] = found.get(atom, 0) | word_maps.inputs(matrix)
    return found


class Rules:
    def __init__(self, forms: Forms, results: FormSpan[Atom]) -> None:
        self._forms = forms
        self._results = results

    def prove_quickly(self, probe: Form) -> bool:
        """Looks at a few operations only, and leaves folds as they are."""
        return self._is_one_time_pad(probe) or self._prove([probe], is_quick=True)

    def _is_one_time_pad(self, probe: Form) -> bool:
        """The commonest case of `eliminate`: a mask that was first read after all operations in the form."""
        rank, maps = 0, 0
        for atom, matrix in probe.items():
            maps |= matrix
            if atom.rank > rank:
                rank = atom.rank
        pad = word_maps.masking(word_maps.outputs(maps))
        for atom, matrix in reversed(probe.items()):
            if matrix == pad and atom.role is AtomRole.UNIFORM:
                pieces = self._forms.pieces.get(atom, {}).values()
                if all(piece.rank > rank for piece in pieces):
                    return True
        return False

    def prove(self, probes: Sequence[Form]) -> bool:
        if self._prove(list(probes)):
            return True
        reduced = [self._results.reduce(probe) for probe in probes]
        if reduced != list(probes) and self._prove(reduced):
            return True
        # Opened together with an operation that reads it, an operation can no longer cancel.
        return self._prove(list(probes), is_singly=True)

    def reduce_to(self, probes: Sequence[Form], is_harmless: Callable[[Sequence[Form]], bool]) -> bool:
        """As `prove`, where another argument may finish the proof at any stage."""
        return self._prove(list(probes), is_quick=True, is_harmless=is_harmless)

    def is_known(self, form: Form) -> bool:
        """Whether it is a function of the public inputs and results."""
        pending = [form]
        seen: set[AtomOperand] = set()
        while pending and len(seen) < _MOST_FORMS:
            form = self._forms.unfolded(pending.pop())
            if form in self._results:
                continue
            for atom in form:
                if not atom.is_public and not atom.operands:
                    return False
                pending += [operand.form for operand in atom.operands if operand not in seen]
                seen.update(atom.operands)
        return not pending

    def _prove(
        self,
        state: list[Form],
        is_quick: bool = False,
        is_singly: bool = False,
        is_harmless: Callable[[Sequence[Form]], bool] | None = None,
    ) -> bool:
        shown: dict[AtomOperand, int] = {}  # which bits of each have joined the forms
        for _ in range(_MOST_ROUNDS):
            state = [form for form in eliminate(self._forms, state) if form]
            if all(not has_secret(form) or (self._results and form in self._results) for form in state):
                return True
            if is_harmless and is_harmless(state):
                return True
            opened = latest_operations(state)
            if (
                not opened
                or len(state) > _MOST_FORMS
                or (is_quick and len(shown) + len(opened) > _FEW_OPENED)
            ):
                break
            if is_singly:
                opened = dict([max(opened.items(), key=lambda item: item[0].number)])
            state = [{atom: matrix for atom, matrix in form.items() if atom not in opened} for form in state]
            for atom, bits in opened.items():
                for operand in atom.operands:
                    if new := atom.needs(bits) & ~shown.get(operand, 0):
                        shown[operand] = shown.get(operand, 0) | new
                        form = operand.form if is_quick else self._forms.unfolded(operand.form)
                        state.append(mapped(word_maps.masking(new), form) if ones(form) & ~new else form)
        return False
