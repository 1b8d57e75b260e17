"""Shortens a sum of field products whose terms have constant factors, by linear algebra over GF(2).

Take the bits of all operands as independent unknowns. The sum is then a quadratic form Q with polar form
B(z, w) = Q(z ^ w) ^ Q(z) ^ Q(w). Along the radical of B, where B is zero, Q is linear. So an operand whose
rows of B are sums of earlier rows can be added into those earlier operands, and leaves only a linear term:

    x0 y0 ^ c x0 y1 ^ c x1 y0 ^ c c x1 y1  =  (x0 ^ c x1)(y0 ^ c y1)

For a gadget over any linear code, the operands that stay are combinations of the decoded secrets.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from maskc.core.algebra import word_maps
from maskc.core.algebra.gf2 import Span
from maskc.core.algebra.word_forms import add, mapped, total
from maskc.core.algebra.word_maps import WordMap, compose
from maskc.verify.binary.algebra.forms import Atom, AtomOperand, AtomRole, Form, Forms, whole
from maskc.verify.binary.algebra.products import TableProduct
from maskc.verify.machine.armv7m.instruction import WORD

_BITS = 8  # that a product reads of each operand


class _Edge(NamedTuple):
    """`matrix` of the product of two operands, which are known by their positions."""

    left: int
    right: int
    product: TableProduct
    matrix: WordMap


class _Merge(NamedTuple):
    """What becomes of an operand that is dropped."""

    into: Mapping[int, WordMap]  # its image that is added to each operand that stays
    linear: WordMap


def reduce_rank(forms: Forms, products: Form) -> Form:
    """A form that is always zero, and that leaves fewer operands when it is added to these products."""
    parts = []
    for atoms in _components(products):
        operands = sorted({o for atom in atoms for o in atom.operands}, key=lambda operand: operand.number)
        position = {operand: n for n, operand in enumerate(operands)}
        edges = []
        for atom in atoms:
            assert isinstance(atom.operation, TableProduct)
            left, right = (position[operand] for operand in atom.operands)
            edges.append(_Edge(left, right, atom.operation, products[atom]))
        merges = _merges(tuple(edges))
        if not merges:
            continue
        sums = {n: [operand.form] for n, operand in enumerate(operands) if n not in merges}
        for n, merge in merges.items():
            parts.append(mapped(merge.linear, operands[n].form))
            for target, matrix in merge.into.items():
                sums[target].append(mapped(matrix, operands[n].form))
        kept = {n: forms.unfolded(total(terms)) for n, terms in sums.items()}
        parts.append({atom: products[atom] for atom in atoms})
        for left, right, product, matrix in edges:
            if left in kept and right in kept:
                parts.append(mapped(matrix, _product(forms, product, kept[left], kept[right])))
    return total(parts)


def expand_dependent(forms: Forms, products: Form) -> Form:
    """A form that is always zero, and that multiplies out each masked operand which is a sum of others.

    The shares of a redundant code are such sums, and only so do the X[i] Y[i] of Shamir's scheme factor.
    """
    sums = _dependent(forms, products)
    parts = []
    for atom, matrix in products.items():
        product = atom.operation
        assert isinstance(product, TableProduct)
        left, right = (sums.get(o, [(o, word_maps.masking((1 << _BITS) - 1))]) for o in atom.operands)
        is_scalar = (
            _moves_out(product, side, m) for side, terms in enumerate((left, right)) for _, m in terms
        )
        if sums.keys() & atom.operands and all(is_scalar):
            parts.append({atom: matrix})
            for (x, c), (y, d) in itertools.product(left, right):
                parts.append(mapped(compose(matrix, compose(c, d)), forms.product(product, x, y)))
    return total(parts)


def _dependent(forms: Forms, products: Form) -> dict[AtomOperand, list[tuple[AtomOperand, WordMap]]]:
    """Gaussian elimination over the field. The coordinates of a form are the images of the bits of its atoms.

    Each row carries a tag, so what is left of a dependent operand says which sum it is.
    """
    fields = {o: a.operation for a in products if isinstance(a.operation, TableProduct) for o in a.operands}
    pivots: list[tuple[Atom, int, Form]] = []
    tags: dict[Atom, AtomOperand] = {}
    sums = {}
    for operand in sorted(fields, key=lambda operand: operand.number):
        form, product = forms.unfolded(operand.form), fields[operand]
        if not any(atom.is_mask for atom in form):
            continue
        for atom, bit, row in pivots:
            if atom in form and (scaling := _scaling(product, 0, word_maps.image(form[atom], bit))):
                form = add(form, mapped(scaling[0], row))
        if form.keys() <= tags.keys():
            sums[operand] = [(tags[tag], matrix) for tag, matrix in form.items()]
            continue
        lead = max(form.keys() - tags.keys(), key=lambda atom: atom.number)
        bit = word_maps.inputs(form[lead]) & -word_maps.inputs(form[lead])
        if scaling := _scaling(product, 0, word_maps.image(form[lead], bit)):
            tags[tag := Atom(AtomRole.PARAMETER, WORD)] = operand
            pivots.append((lead, bit, mapped(scaling[1], add(form, whole(tag)))))
    return sums


@lru_cache(maxsize=1 << 12)
def _moves_out(product: TableProduct, side: int, matrix: WordMap) -> bool:
    """Whether (C x) y is C (x y), for words x of any width."""
    table, every = product.table.T if side else product.table, np.arange(1 << _BITS)
    moved = table[word_maps.apply(matrix, every) % (1 << _BITS)]
    return word_maps.inputs(matrix) < 1 << _BITS and bool((moved == word_maps.apply(matrix, table)).all())


def _product(forms: Forms, product: TableProduct, *factors: Form) -> Form:
    """Constant factors move out of the operands, so that x and c x are one operand to the next round."""
    outer, operands = word_maps.masking(product.ones), []
    for side, factor in enumerate(factors):
        if factor:
            matrix = factor[max(factor, key=lambda atom: atom.number)]
            bits = word_maps.inputs(matrix)
            if scaling := _scaling(product, side, word_maps.image(matrix, bits & -bits)):
                outer, factor = compose(outer, scaling[0]), mapped(scaling[1], factor)
        operands.append(forms.operand(factor))
    return mapped(outer, forms.product(product, *operands))


@lru_cache(maxsize=1 << 12)
def _scaling(product: TableProduct, side: int, element: int) -> tuple[WordMap, WordMap] | None:
    """Maps C and D such that x y is C((D x) y). In a field they multiply and divide by the element."""
    times = product.with_constant(element, 1 - side)
    over = word_maps.pseudo_inverse(times)
    table = product.table.T if side else product.table
    moved = word_maps.apply(times, table[word_maps.apply(over, np.arange(1 << _BITS)) % (1 << _BITS)])
    return (times, over) if (moved == table).all() else None


def _components(products: Form) -> Iterator[list[Atom]]:
    """The groups of two products or more that operands join. A square is in none."""
    touching: defaultdict[AtomOperand, list[Atom]] = defaultdict(list)
    for atom in products:
        if atom.operands[0] is not atom.operands[1]:
            for operand in atom.operands:
                touching[operand].append(atom)
    while touching:
        pending, found = touching.popitem()[1], set[Atom]()
        while pending:
            found.add(atom := pending.pop())
            for operand in atom.operands:
                pending += touching.pop(operand, [])
        if len(found) > 1:
            yield sorted(found, key=lambda atom: atom.number)


@lru_cache(maxsize=1 << 12)
def _merges(edges: tuple[_Edge, ...]) -> dict[int, _Merge]:
    """A vector has `_BITS` bits for each operand. A row has a word for each bit of a vector."""
    rows: defaultdict[int, list[int]] = defaultdict(lambda: [0] * _BITS)
    for left, right, product, matrix in edges:
        for side, (own, other) in enumerate(((left, right), (right, left))):
            for bit, block in enumerate(_blocks(product, matrix, side)):
                rows[own][bit] ^= block << 32 * _BITS * other

    span, merges = Span(), {}  # the tag of a row is the vector that gives it
    for operand in sorted(rows):
        tags = [span.add_tagged(row, 1 << _BITS * operand + bit) for bit, row in enumerate(rows[operand])]
        radical = [vector for vector in tags if vector is not None]
        if len(radical) == _BITS:
            into = {n: _map([_byte(v, n) for v in radical]) for n in range(operand) if n not in merges}
            linear = _map([_value(edges, vector) for vector in radical])
            merges[operand] = _Merge({n: matrix for n, matrix in into.items() if matrix}, linear)
    return merges


@lru_cache(maxsize=1 << 12)
def _blocks(product: TableProduct, matrix: WordMap, side: int) -> list[int]:
    """For each bit of the operand on this side, its products with the bits of the other, a word each."""
    table = product.table.T if side else product.table
    return [
        sum(word_maps.image(matrix, int(table[1 << own, 1 << other])) << 32 * other for other in range(_BITS))
        for own in range(_BITS)
    ]


def _value(edges: tuple[_Edge, ...], vector: int) -> int:
    value = 0
    for left, right, product, matrix in edges:
        value ^= word_maps.image(matrix, int(product.table[_byte(vector, left), _byte(vector, right)]))
    return value


def _byte(vector: int, operand: int) -> int:
    return vector >> _BITS * operand & (1 << _BITS) - 1


def _map(images: list[int]) -> WordMap:
    return sum(word_maps.column(image) << bit for bit, image in enumerate(images))
