"""Proves what the leaves of wide fields compute, from their instructions. See docs/proofs/wide-values.md."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from maskc.core.algebra.on_bits import combine
from maskc.core.algebra.scalars import Field, Scalar, is_wide
from maskc.core.algebra.word_maps import WORD, WordMap
from maskc.core.graph import GadgetGraph, Public, listed
from maskc.verify.binary.by_gadgets.normal_form import NormalWord
from maskc.verify.binary.by_gadgets.quadratic import (
    MOST_WORDS,
    Polynomial,
    is_affine,
    run_on_polynomials,
    times,
    variable,
)
from maskc.verify.binary.by_gadgets.wide import WideAlgebra, fits, masks_of
from maskc.verify.binary.run.leaf_calls import LeafCall
from maskc.verify.binary.run.terms import Term
from maskc.verify.machine import Fault
from maskc.verify.machine.armv7m.instruction import Instruction


class AffineWord(NamedTuple):
    matrices: tuple[WordMap, ...]  # one for each word of the operands
    constant: int


class ProductWord(NamedTuple):
    """A word of the product of the first half of the operands' words with the second."""

    number: int


def prove_leaf(
    code: Sequence[Instruction], stack: int, operands: Sequence[int], field: Field
) -> dict[int, AffineWord | ProductWord]:
    """What the code leaves at each address, if it is given one element or two at the addresses `operands`.

    A word that was not shown to be of either kind is left out.
    """
    elements = len(operands) // field.words
    try:
        words = run_on_polynomials(code, stack, dict(zip(operands, masks_of(field) * elements, strict=True)))
    except Fault:
        return {}
    expected = _product_words(field) if elements == 2 else []
    proved: dict[int, AffineWord | ProductWord] = {}
    for address, word in words.items():
        if all(map(is_affine, word)):
            proved[address] = _affine(word, len(operands))
        elif word in expected:
            proved[address] = ProductWord(expected.index(word))
    return proved


def _affine(word: Sequence[Polynomial], operands: int) -> AffineWord:
    matrices = (
        sum((bit >> 1 + 32 * n & WORD) << 32 * row for row, bit in enumerate(word)) for n in range(operands)
    )
    return AffineWord(tuple(matrices), sum((bit & 1) << row for row, bit in enumerate(word)))


def _product_words(field: Field) -> list[Sequence[Polynomial]]:
    """By the definition: the sum of a_i b_j x^(i + j), with each power of x reduced."""
    sums, powers = [0] * (2 * field.bits - 1), [1]
    for i, j in product(range(field.bits), repeat=2):
        sums[i + j] ^= times(variable(i), variable(32 * field.words + j)) or 0
    while len(powers) < len(sums):
        powers.append(field.multiply(powers[-1], 2))
    bits = combine(powers, sums, 32 * field.words, 0)
    return [bits[start : start + 32] for start in range(0, len(bits), 32)]


def wide_fields_of(graph: GadgetGraph) -> list[Field]:
    """Those of its gadgets' wires and of its public values, at any depth."""
    types: dict[Scalar, None] = {}
    seen: set[Public] = set()
    for body in graph.bodies():
        pending = [*body.results, *(value for step in body.steps for value in listed(step.operands))]
        for gadget in {id(use.gadget): use.gadget for use in body.uses if use.gadget}.values():
            types.update((wire.type, None) for wire in gadget.netlist.wires)
        while pending:
            if isinstance(value := pending.pop(), Public) and value not in seen:
                seen.add(value)
                types[value.type] = None
                pending += value.operands
    return [type for type in types if isinstance(type, Field) and is_wide(type)]


class LeafResult(NamedTuple):
    call: LeafCall
    address: int

    @property
    def operands(self) -> dict[int, Term]:
        """A guess: all that it loads, in order, but for the word that is there for clearing the buses."""
        return {at: term for at, term in sorted(self.call.inputs.items()) if at != self.call.stack}


class Leaves:
    """The results of the calls in one run. Each leaf is proved once, and only if a result is asked for."""

    def __init__(self, calls: Iterable[LeafCall], fields: Collection[Field]) -> None:
        """Only `fields` are tried."""
        self._fields = [field for field in fields if 2 * field.words <= MOST_WORDS]
        self._proved = cache(prove_leaf)
        # A term that is older than the call may be one of its operands.
        self.results = {
            term: LeafResult(call, address)
            for call in (calls if fields else ())
            for address, term in call.outputs.items()
            if term.number >= call.first_term and term.operands
        }

    def meaning(
        self, result: LeafResult, operands: Sequence[NormalWord], algebra: WideAlgebra
    ) -> NormalWord | None:
        """`operands` are the meanings of the result's own."""
        call, words = result.call, tuple(operands)
        for field in self._fields:
            if not (fits(words, masks_of(field)) or fits(words, masks_of(field) * 2)):
                continue
            proved = self._proved(tuple(call.code), call.stack, tuple(result.operands), field)
            match proved.get(result.address):
                case AffineWord(matrices, constant):
                    return algebra.xor(algebra.combined(matrices, words), algebra.constant(constant))
                case ProductWord(number):
                    return algebra.product(field, words[: field.words], words[field.words :])[number]
        return None
