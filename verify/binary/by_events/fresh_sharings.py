"""Shows that a kernel returns what the next one assumes of a secret argument."""

from collections.abc import Mapping, Sequence

from maskc.core.algebra.word_forms import add, ones
from maskc.verify.binary.algebra.forms import Atom, Form, Forms, atoms_below, has_mask
from maskc.verify.binary.by_events.domains import uniform_bits
from maskc.verify.binary.run.arguments import Argument, ArgumentKind
from maskc.verify.binary.run.terms import Term


def is_drawn(atom: Atom) -> bool:
    return atom.variable is not None and atom.variable.kind is ArgumentKind.RNG


def are_fresh_sharings(
    forms: Forms, outputs: Sequence[Sequence[Term]], layouts: Mapping[int, Argument]
) -> bool:
    """Of two Boolean shares. The secrets depend on no mask, and all masks are uniform by drawn words alone.

    With a `mask_period` only the first masks need be, but then independently of how the later ones differ
    from them.
    """
    masks = []
    for position, layout in layouts.items():
        words, count = outputs[position], layout.size // 4
        if layout.shares != 2 or layout.encoding or len(words) != 2 * count:
            return False
        shares = [forms.of(words[n]) for n in sorted(range(2 * count), key=lambda n: layout.place_of(4 * n))]
        if any(ones(form) >> layout.bits_of(n % count) for n, form in enumerate(shares)):
            return False
        if any(map(has_mask, map(add, shares[:count], shares[count:]))):
            return False
        masks.append((layout, shares[:count]))
    has_period = any(layout.mask_period for layout in layouts.values())
    return any(_are_uniform(forms, masks, by_period) for by_period in {has_period, False})


def _are_uniform(forms: Forms, buffers: Sequence[tuple[Argument, Sequence[Form]]], by_period: bool) -> bool:
    firsts: list[Form] = []
    differences: list[Form] = []
    bits = 0
    for layout, masks in buffers:
        period = (by_period and layout.mask_period) or len(masks)
        firsts += masks[:period]
        differences += (add(masks[n], masks[n % period]) for n in range(period, len(masks)))
        bits += sum(map(layout.bits_of, range(min(period, len(masks)))))
    taken = atoms_below(differences)
    return uniform_bits(forms, firsts, lambda atom: is_drawn(atom) and atom not in taken) == bits
