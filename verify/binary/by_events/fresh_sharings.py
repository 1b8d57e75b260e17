"""Shows that a kernel returns what the next one assumes of a secret argument."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.word_forms import add, mapped, ones
from maskc.core.algebra.word_maps import masking
from maskc.verify.binary.algebra.forms import Atom, Form, Forms, atoms_below, has_mask
from maskc.verify.binary.algebra.sharings import scaling
from maskc.verify.binary.by_events.domains import uniform_bits
from maskc.verify.binary.run.arguments import Argument, ArgumentKind
from maskc.verify.binary.run.terms import Term

NOT_FRESH = "the shares that it returns were not shown to be a fresh, uniform sharing"


def is_drawn(atom: Atom) -> bool:
    return atom.variable is not None and atom.variable.kind is ArgumentKind.RNG


def secret_of(shares: Sequence[Form], bits: int, code: Encoding | None) -> Form | None:
    """Of two shares of one word. None unless the first alone is uniform in a uniform sharing."""
    maps = [scaling(code.field, each) for each in code.decoder[0]] if code else [masking((1 << bits) - 1)] * 2
    if not all(maps) or (code and (code.lanes, code.masks) != (1, 1)):
        return None
    return add(*(mapped(matrix, share) for matrix, share in zip(maps, shares, strict=True)))


def are_fresh_sharings(
    forms: Forms,
    outputs: Sequence[Sequence[Term]],
    layouts: Mapping[int, Argument],
    are_fixed: Callable[[list[Form]], bool] = lambda secrets: not any(map(has_mask, secrets)),
    is_fresh: Callable[[Atom], bool] = is_drawn,
) -> bool:
    """Of two shares. The secrets depend on no mask, and all masks are uniform by fresh words alone.

    With a `mask_period` only the first masks need be, but then independently of how the later ones differ
    from them.
    """
    masks, secrets = [], []
    for position, layout in layouts.items():
        words, count = outputs[position], layout.size // 4
        if layout.shares != 2 or (layout.encoding and layout.element_bits > 32) or len(words) != 2 * count:
            return False
        shares = [forms.of(words[n]) for n in sorted(range(2 * count), key=lambda n: layout.place_of(4 * n))]
        if any(ones(form) >> layout.bits_of(n % count) for n, form in enumerate(shares)):
            return False
        for n in range(count):
            if (secret := secret_of(shares[n::count], layout.bits_of(n), layout.encoding)) is None:
                return False
            secrets.append(secret)
        masks.append((layout, shares[:count]))
    has_period = any(layout.mask_period for layout in layouts.values())
    are_uniform = any(_are_uniform(forms, masks, by_period, is_fresh) for by_period in {has_period, False})
    return are_uniform and are_fixed(secrets)


def _are_uniform(
    forms: Forms,
    buffers: Sequence[tuple[Argument, Sequence[Form]]],
    by_period: bool,
    is_fresh: Callable[[Atom], bool],
) -> bool:
    firsts: list[Form] = []
    differences: list[Form] = []
    bits = 0
    for layout, masks in buffers:
        period = (by_period and layout.mask_period) or len(masks)
        firsts += masks[:period]
        differences += (add(masks[n], masks[n % period]) for n in range(period, len(masks)))
        bits += sum(map(layout.bits_of, range(min(period, len(masks)))))
    taken = atoms_below(differences)
    return uniform_bits(forms, firsts, lambda atom: is_fresh(atom) and atom not in taken) == bits
