"""A 32-bit word as an XOR of linear maps of atoms. What an atom is, is up to the user.

`rotl(x, 8) ^ (y & 0xff)` is {x: the rotation, y: the mask}. Each word has one such form over given atoms, so
XORs, shifts and constant masks cancel exactly. A form never changes, and has no map that is zero.
"""

from collections.abc import Iterable
from typing import TypeVar

from maskc.core.algebra.gf2 import union
from maskc.core.algebra.word_maps import WordMap, compose, outputs

Atom = TypeVar("Atom")
WordForm = dict[Atom, WordMap]


def add(a: WordForm[Atom], b: WordForm[Atom]) -> WordForm[Atom]:
    if len(a) < len(b):
        a, b = b, a
    result = dict(a)
    for atom, matrix in b.items():
        if matrix := result.get(atom, 0) ^ matrix:
            result[atom] = matrix
        else:
            del result[atom]
    return result


def total(forms: Iterable[WordForm[Atom]]) -> WordForm[Atom]:
    result: WordForm[Atom] = {}
    for form in forms:
        for atom, matrix in form.items():
            result[atom] = result.get(atom, 0) ^ matrix
    return {atom: matrix for atom, matrix in result.items() if matrix}


def mapped(matrix: WordMap, form: WordForm[Atom]) -> WordForm[Atom]:
    return {atom: image for atom, inner in form.items() if (image := compose(matrix, inner))}


def ones(form: WordForm[Atom]) -> int:
    """The bits that it may set."""
    return outputs(union(form.values()))
