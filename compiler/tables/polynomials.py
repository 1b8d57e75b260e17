"""Any table as a few field products, after Coron, Roy and Vivek's evaluation of polynomials.

A chain of products gives values z_0 = x, z_1, ... The table is then p_0 + p_1 q_1 + ... + p_t q_t, where each
p and q is a GF(2)-affine map of the chain. The q are random, which leaves a linear system for the p.
It is solved over GF(2), so a table with fewer bits than the field, in or out, takes fewer products.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import count
from operator import xor

from maskc.compiler.tables.table import NAME, SecretTable, affine
from maskc.core.algebra.gf2 import Span, moebius, transpose_bits
from maskc.core.algebra.operations import apply_linear
from maskc.core.algebra.scalars import Field
from maskc.core.builder import Builder, Value
from maskc.core.netlist import Netlist

_Map = dict[int, list[int]]  # a linear map of the chain: by position, the images of that value's bits


@dataclass(frozen=True)
class _Shape:
    links: int  # the products in the chain
    terms: int  # t
    is_dense: bool  # whether each q reads the whole chain, or one value of it


@cache
def polynomial_circuit(table: SecretTable, field: Field) -> Netlist:
    generator = random.Random(0)
    attempts = (_Attempt(table, field, shape, generator) for shape in _shapes(table, field))
    return next(attempt for attempt in attempts if attempt.fits()).circuit()


def _shapes(table: SecretTable, field: Field) -> Iterator[_Shape]:
    """Those with enough unknowns, by their number of products. A small system is worth more tries."""
    core = table.core
    width, parts = min(field.bits, len(core.images)), -(-len(core.images) // field.bits)
    degree = max(monomial.bit_count() for monomial, value in enumerate(moebius(core.values)) if value)
    tries = max(1, 256 >> table.bits)
    for products in count():
        for terms in range(products // parts + 1):
            links = products - terms * parts
            signals = 1 + table.bits + links * field.bits
            # As q_i q_j is q_j q_i, some unknowns do the same.
            unknowns = signals * (terms * field.bits + width) - width * terms * (terms + 1) // 2
            if unknowns >= width << table.bits if links else degree <= 1 + bool(terms):
                yield from [_Shape(links, terms, False)] * tries + [_Shape(links, terms, True)] * tries


class _Attempt:
    """One random choice of the chain and the q. The core is computed in parts as wide as the field."""

    def __init__(self, table: SecretTable, field: Field, shape: _Shape, generator: random.Random) -> None:
        self._table, self._field = table, field
        self._widths = [table.bits, *[field.bits] * shape.links]
        self._width = min(field.bits, len(table.core.images))
        self._starts = range(0, len(table.core.images), field.bits)

        def random_map(*positions: int) -> _Map:
            return {j: [generator.getrandbits(field.bits) for _ in range(self._widths[j])] for j in positions}

        everything = range(shape.links + 1)
        self._links = [random_map(max(0, link - 1)) for link in range(shape.links)]
        self._factors = [
            random_map(*everything) if shape.is_dense else random_map(everything[-1 - term % len(everything)])
            for term in range(shape.terms)
        ]
        self._span = self._system()

    def _stacked(self, values: Sequence[int]) -> int:
        return sum(
            truth << bit * len(values) for bit, truth in enumerate(transpose_bits(values, self._width))
        )

    def _system(self) -> Span:
        """The unknowns run through the terms, then the constant and the chain's bits, then the bits of p."""
        field, size = self._field, len(self._table.rows)
        chain = [list(range(size))]

        def values_of(map: _Map) -> list[int]:
            return [reduce(xor, (apply_linear(map[j], chain[j][x]) for j in map)) for x in range(size)]

        for link in self._links:
            chain.append([field.multiply(a, b) for a, b in zip(chain[-1], values_of(link), strict=True)])
        signals = [(1 << size) - 1]
        signals += [
            t for values, bits in zip(chain, self._widths, strict=True) for t in transpose_bits(values, bits)
        ]
        every_bit = sum(1 << bit * size for bit in range(self._width))
        scaled = [
            [
                self._stacked([field.multiply(value, 1 << bit) for value in factor])
                for bit in range(field.bits)
            ]
            for factor in ([1] * size, *map(values_of, self._factors))
        ]
        return Span.numbered(
            signal * every_bit & each for term in scaled for signal in signals for each in term
        )

    def _target(self, start: int) -> int:
        return self._stacked([value >> start for value in self._table.core.values])

    def fits(self) -> bool:
        return all(self._target(start) in self._span for start in self._starts)

    def circuit(self) -> Netlist:
        table, field, builder = self._table, self._field, Builder()
        chain = [table.gathered(*builder.input(table.index)).converted(field)]

        def mapped(map: _Map, offset: int = 0) -> Value:
            return affine(builder, field, [(chain[j], images) for j, images in map.items()], offset)

        for link in self._links:
            chain.append(chain[-1] * mapped(link))
        factors, parts = [None, *map(mapped, self._factors)], []
        for start in self._starts:
            solution = self._span.tag_of(self._target(start))
            elements = (solution >> place & field.mask for place in count(0, field.bits))
            summands = []
            for factor in factors:
                offset = next(elements)
                p = {j: [next(elements) for _ in range(bits)] for j, bits in enumerate(self._widths)}
                if offset or any(map(any, p.values())):
                    summands.append(mapped(p, offset) * factor if factor else mapped(p, offset))
            images = (*table.core.images[start:], *[0] * field.bits)[: field.bits]
            parts.append((reduce(xor, summands), images))
        return builder.finish(NAME, table.entries(builder, parts, table.core.offset))
