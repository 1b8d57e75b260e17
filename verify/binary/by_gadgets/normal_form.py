"""A normal form for 32-bit words, in which the machine's values and the graph's wires can be compared.

A word is a constant plus a `WordForm`. An atom is an input or a non-linear operation on words.
Equal forms are one object, so two words that are the same object are equal in every run. The converse may
fail, which can cost a proof but never make one.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from maskc.core.algebra import word_forms, word_maps
from maskc.core.algebra.gf2 import pack, spread
from maskc.core.algebra.word_forms import WordForm
from maskc.core.algebra.word_maps import Values, WordMap
from maskc.verify.machine.armv7m.instruction import WORD

_MOST_TABULATED_BITS = 16


@dataclass(eq=False, slots=True)
class NormalWord:
    maps: WordForm[int]  # by the number of the atom
    constant: int
    varying: int  # the bits that the maps can set

    @property
    def ones(self) -> int:
        return self.varying | self.constant


@dataclass(frozen=True, eq=False)
class _Table:
    """A function of the varying bits of one word or two, packed at the low end of each index."""

    values: Values
    ones: int
    linear_part: WordMap | None  # if it is an affine function of one word


class Algebra:
    """Makes words. Those of two algebras must not be mixed."""

    def __init__(self) -> None:
        self._words: dict[Hashable, NormalWord] = {}
        self._atoms: dict[Hashable, NormalWord] = {}
        self._sums: dict[NormalWord, tuple[Counter[NormalWord], int]] = {}
        self._tables: dict[Hashable, tuple[_Table, _Table]] = {}  # each with its transpose
        self._by_content: dict[Hashable, _Table] = {}
        self._entries: dict[NormalWord, tuple[_Table, NormalWord]] = {}  # the results of tables of one word

    def _word(self, maps: WordForm[int], constant: int) -> NormalWord:
        key = frozenset(maps.items()), constant
        if key not in self._words:
            self._words[key] = NormalWord(maps, constant, word_forms.ones(maps))
        return self._words[key]

    def constant(self, value: int) -> NormalWord:
        return self._word({}, value)

    def atom(self, key: Hashable, ones: int = WORD) -> NormalWord:
        """The word that `key` stands for. It must never have a bit outside `ones`."""
        if key not in self._atoms:
            self._atoms[key] = self._word({len(self._atoms): word_maps.masking(ones)} if ones else {}, 0)
        return self._atoms[key]

    def abbreviate(self, word: NormalWord) -> NormalWord:
        """From now on this word is an atom, which keeps the forms made of it short."""
        name = self._words[frozenset(word.maps.items()), word.constant] = self.atom(word, word.ones)
        return name

    def xor(self, a: NormalWord, b: NormalWord) -> NormalWord:
        return self._word(word_forms.add(a.maps, b.maps), a.constant ^ b.constant)

    def mapped(self, matrix: WordMap, word: NormalWord) -> NormalWord:
        return self._word(word_forms.mapped(matrix, word.maps), word_maps.image(matrix, word.constant))

    def masked(self, word: NormalWord, mask: int) -> NormalWord:
        return self.mapped(word_maps.masking(mask), word) if word.ones & ~mask else word

    def and_(self, a: NormalWord, b: NormalWord) -> NormalWord:
        """Constants are multiplied out, so that a complement folded into BIC or ORN changes nothing."""
        x, y = (self._word(word.maps, 0) if word.constant else word for word in (a, b))
        common = x.varying & y.varying
        factors = frozenset((self.masked(x, common), self.masked(y, common)))
        product = self.atom(factors, common) if len(factors) == 2 else next(iter(factors))
        if not (a.constant or b.constant):
            return product
        return self.xor(product, self.xor(self.masked(x, b.constant), self.masked(b, a.constant)))

    def or_(self, a: NormalWord, b: NormalWord) -> NormalWord:
        total = self.xor(a, b)
        return self.xor(total, self.and_(a, b)) if a.ones & b.ones else total

    def add(self, a: NormalWord, b: NormalWord, ones: int = WORD) -> NormalWord:
        """Modulo 2^32, and the same however a longer sum is bracketed."""
        addends: Counter[NormalWord] = Counter()
        constant = 0
        for word in (a, b):
            alone = (Counter([word]), 0) if word.maps else (Counter(), word.constant)
            more, offset = self._sums.get(word, alone)
            addends.update(more)
            constant = constant + offset & WORD
        if not addends:
            return self.constant(constant)
        if addends.total() == 1 and not constant:
            return next(iter(addends))
        total = self.atom(("sum", frozenset(addends.items()), constant), ones)
        self._sums[total] = addends, constant
        return total

    def tabulated(
        self, name: Hashable, function: Callable[..., Values], operands: Sequence[NormalWord]
    ) -> NormalWord:
        """A function of one or two narrow words, which is known by its values however it is computed."""
        if len(operands) == 2 and operands[0] is operands[1]:
            return self.tabulated((name, "twice"), lambda x: function(x, x), operands[:1])
        if sum(word.varying.bit_count() for word in operands) > _MOST_TABULATED_BITS:
            return self.atom((name, *operands))
        table, transpose = self._table(name, function, operands)
        indices = [self.mapped(_packing(word.varying), word) for word in operands if word.varying]
        if not indices:
            return self.constant(table.ones)
        if len(indices) == 2:
            return self.atom(frozenset([(table, *indices), (transpose, *indices[::-1])]), table.ones)
        (index,) = indices
        if table.linear_part is None and len(operands) == 1 and operands[0] in self._entries:
            # exp[log[x] + c] is linear in x, though neither table is.
            inner, source = self._entries[operands[0]]
            both, _ = self._table((name, inner), lambda x: function(inner.values[x]), [source])
            if both.linear_part is not None:
                table, index = both, source
        if table.linear_part is not None:
            return self.xor(self.mapped(table.linear_part, index), self.constant(int(table.values[0])))
        entry = self.atom((table, index), table.ones)
        self._entries[entry] = table, index
        return entry

    def _table(
        self, name: Hashable, function: Callable[..., Values], operands: Sequence[NormalWord]
    ) -> tuple[_Table, _Table]:
        layouts = [(word.varying, word.constant & ~word.varying) for word in operands]
        key = (name, *layouts)
        if key not in self._tables:
            axes = [spread(np.arange(1 << bits.bit_count()), bits) | fixed for bits, fixed in layouts]
            values = function(*np.meshgrid(*axes, indexing="ij")).astype(np.int64).squeeze()
            self._tables[key] = self._interned(values), self._interned(values.T)
        return self._tables[key]

    def _interned(self, values: Values) -> _Table:
        key = values.shape, values.tobytes()
        if key not in self._by_content:
            ones = int(np.bitwise_or.reduce(values, axis=None))
            self._by_content[key] = _Table(values, ones, _linear_part(values))
        return self._by_content[key]


@cache
def _packing(bits: int) -> WordMap:
    return word_maps.of_function(lambda word: pack(word, bits), bits)


def _linear_part(values: Values) -> WordMap | None:
    if values.ndim != 1:
        return None
    changes = values ^ values[0]
    matrix = word_maps.of_function(lambda bit: int(changes[bit]), len(values) - 1)
    return matrix if (word_maps.apply(matrix, np.arange(len(values))) == changes).all() else None
