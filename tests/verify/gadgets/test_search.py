"""The branch and bound against a plain filter over all subsets."""

import random
from itertools import combinations

import networkx as nx
import pytest

from maskc.core.support.run import Run
from maskc.verify.gadgets.search import Links, Search


def is_candidate(links, chosen, connected):
    for probe in chosen:
        keys = links[probe].keys
        for other in set(chosen) - {probe}:
            keys &= ~links[other].touched
        if keys:
            return False
    graph = nx.Graph((p, q) for p in chosen for q in chosen if links[p].touched & links[q].touched or p == q)
    return not connected or nx.is_connected(graph)


@pytest.mark.parametrize("connected", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_every_candidate_is_visited_once(seed, connected):
    rng = random.Random(seed)
    touched = [sum(1 << r for r in rng.sample(range(8), rng.randint(1, 3))) for _ in range(12)]
    links = [Links(randoms, randoms & (rng.getrandbits(8) | rng.getrandbits(8))) for randoms in touched]
    search, visited = Search(links, connected=connected, run=Run()), []
    for size in range(2, 8):
        for first in range(12):
            search.run(first, size, lambda chosen: visited.append(tuple(sorted(chosen))))
    everything = [chosen for size in range(2, 8) for chosen in combinations(range(12), size)]
    assert visited
    assert sorted(visited) == sorted(c for c in everything if is_candidate(links, c, connected))
