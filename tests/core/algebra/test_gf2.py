"""Spans against the sets of all their vectors."""

import random
from functools import reduce
from operator import xor

import numpy as np
import pytest

from maskc.core.algebra.gf2 import Span, echelon, moebius, pack, set_bits, spread, transpose_bits, union


def every_sum(vectors):
    return reduce(lambda sums, vector: sums | {each ^ vector for each in sums}, vectors, {0})


def random_vectors():
    rng = random.Random(0)
    return [[rng.getrandbits(7) & rng.getrandbits(7) for _ in range(rng.randrange(9))] for _ in range(200)]


@pytest.mark.parametrize("lowest", [False, True])
def test_a_span_holds_the_sums_and_no_more(lowest):
    for vectors in random_vectors():
        first = Span(vectors[:3], lowest=lowest)
        span, sums = first.extended(vectors[3:]), every_sum(vectors)
        assert {vector for vector in range(128) if vector in first} == every_sum(vectors[:3])
        assert {vector for vector in range(128) if vector in span} == sums == every_sum(span.basis)
        assert 1 << span.rank == len(sums)
        assert span.pivots == union(v & -v if lowest else 1 << v.bit_length() >> 1 for v in sums)
        rows = span.reduced_rows()
        assert every_sum(rows.values()) == sums
        assert all(row & span.pivots == 1 << pivot for pivot, row in rows.items())
        other = Span(vectors[3:], lowest=lowest)
        assert first.shares_a_pivot(other.basis) == bool(first.pivots & other.pivots)
        assert [span.copy().add(vector) for vector in range(128)] == [v not in sums for v in range(128)]


def test_tags_solve_a_system_and_show_a_dependency():
    for vectors in random_vectors():
        span = Span.numbered(vectors)
        for total in every_sum(vectors):
            assert reduce(xor, (vectors[n] for n in set_bits(span.tag_of(total))), 0) == total
            assert span.add_tagged(total, 1 << 20) == span.tag_of(total) | 1 << 20


def test_what_is_left_of_an_elimination_on_some_columns():
    for vectors in random_vectors():
        pivots, rest = echelon(vectors, 0b0101100)
        assert every_sum(rest) == {total for total in every_sum(vectors) if not total & 0b0101100}
        assert every_sum([*pivots.values(), *rest]) == every_sum(vectors)


def test_bits():
    assert list(set_bits(1 << 70 | 0b101)) == [0, 2, 70]
    assert spread(np.arange(4), 0b1010).tolist() == [0, 0b10, 0b1000, 0b1010]
    assert pack(0b1101, 0b1010) == 0b10
    assert transpose_bits([0b01, 0b11, 0b00], 2) == [0b011, 0b010]
    assert moebius([0, 1, 1, 1]) == [0, 1, 1, 1] and moebius([1, 0, 0, 1]) == [1, 1, 1, 0]
