"""The search by linear algebra against a plain filter over all subsets."""

import random
from functools import cache
from itertools import combinations

import pytest

from maskc.core.algebra.matrices import rank
from maskc.core.algebra.scalars import Field
from maskc.core.algebra.vectors import vectors_over
from maskc.core.support.run import Run
from maskc.verify.gadgets.dependent_sets import DependentSets
from support.coded_gadgets import GF2_128, GF8
from support.gadget_zoo import GF4, GF256


@pytest.mark.parametrize("field", [GF4, GF8, Field(9, 0x211)])
@pytest.mark.parametrize("seed", range(4))
def test_every_connected_set_is_visited_once(field, seed):
    rng, vectors = random.Random(seed), vectors_over(field)
    masks = [[rng.choice([0, 0, 0, 1, 2, 3]) for _ in range(4)] for _ in range(9)]
    masks = [mask for mask in masks if any(mask)]
    masks += [[field.multiply(2, entry) for entry in rng.choice(masks)] for _ in range(2)]
    rng.shuffle(masks)
    rank_of = cache(lambda chosen: rank(field, [masks[probe] for probe in chosen]))

    def is_connected(chosen):
        parts = (part for size in range(1, len(chosen)) for part in combinations(chosen, size))
        return all(
            rank_of(part) + rank_of(tuple(x for x in chosen if x not in part)) > rank_of(chosen)
            for part in parts
        )

    rows = [sum(entry << 2 * place * vectors.width for place, entry in enumerate(mask)) for mask in masks]
    search, visited = DependentSets(rows, vectors, Run()), []
    for size in range(2, 7):
        for first in range(len(masks)):
            search.run(first, size, lambda chosen: visited.append(tuple(sorted(chosen))))
    everything = (chosen for size in range(2, 7) for chosen in combinations(range(len(masks)), size))
    assert {len(chosen) for chosen in visited} >= {2, 5, 6}
    assert sorted(visited) == sorted(filter(is_connected, everything))


@pytest.mark.parametrize("field", [GF4, GF256, Field(9, 0x211), GF2_128])
def test_vectors_follow_the_field(field):
    rng, vectors = random.Random(0), vectors_over(field)
    for _ in range(20):
        factor, entries = rng.randint(1, field.mask), [rng.getrandbits(field.bits) for _ in range(3)]
        row = sum(entry << place * vectors.width for place, entry in enumerate(entries))
        expected = {place: field.multiply(factor, entry) for place, entry in enumerate(entries) if entry}
        assert dict(vectors.entries(vectors.scaled(row, factor))) == expected
        assert field.multiply(factor, vectors.inverse(factor)) == 1
        assert vectors.normalised(vectors.scaled(row, factor)) == vectors.normalised(row)
