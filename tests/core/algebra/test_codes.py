"""The metrics, the search and the defaults of linear codes."""

import hashlib
import json
import random
from collections import Counter
from dataclasses import asdict
from itertools import combinations, product

import pytest

from maskc import MaskcError
from maskc.core.algebra.codes.defaults import default_masks, recorded
from maskc.core.algebra.codes.light_words import words_by_weight
from maskc.core.algebra.codes.metrics import Metrics, PastLimitError, metrics, systematic
from maskc.core.algebra.codes.order import word_probing_order
from maskc.core.algebra.codes.search import search
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.matrices import dependent_columns, identity, rank, transposed
from maskc.core.algebra.scalars import Field
from support import SHARED, needs_shared

FIELDS = [Field(p.bit_length() - 1, p) for p in (0x3, 0x7, 0xB, 0x13, 0x25, 0x43, 0x83, 0x11B, 0x11D)]
GF2, GF4, GF8, GF16, *_, AES, _ = FIELDS


def column(*entries):
    return transposed([entries])


def random_encoding(seed):
    """Any generator of full rank, small enough to list every codeword. Nothing here reads the decoder."""
    rng = random.Random(seed)
    field, k, m, n = rng.choice(
        [
            (GF2, 2, 3, 7),
            (GF2, 1, 4, 9),
            (GF4, 1, 1, 3),
            (GF4, 1, 2, 4),
            (GF4, 2, 2, 4),
            (GF8, 1, 1, 3),
            (GF8, 1, 2, 3),
        ]
    )
    while True:
        generator = tuple(tuple(rng.randint(0, field.mask) for _ in range(n)) for _ in range(k + m))
        if rank(field, generator) == k + m:
            return Encoding(field, generator, identity(n)[:k])


def codewords(encoding):
    """By secret."""
    values = range(encoding.field.mask + 1)
    return [
        [encoding.encode(secrets, masks) for masks in product(values, repeat=encoding.masks)]
        for secrets in product(values, repeat=encoding.lanes)
    ]


def by_definition(encoding):
    bits = encoding.field.bits
    table = [
        [sum(s << i * bits for i, s in enumerate(word)) for word in words] for words in codewords(encoding)
    ]
    dual = {
        probe: tuple((probe & words[0]).bit_count() % 2 for words in table)
        for probe in range(1, 1 << bits * encoding.length)
        if not any((probe & word).bit_count() % 2 for word in table[0])
    }
    distance, kissing = min(Counter(probe.bit_count() for probe in dual).items())
    secret = min(probe.bit_count() for probe, function in dual.items() if any(function))
    groups = Counter(f for probe, f in dual.items() if any(f) and probe.bit_count() == secret)
    return Metrics(distance, kissing, secret, sum(size**2 for size in groups.values()))


@pytest.mark.parametrize("seed", range(60))
def test_metrics_match_their_definitions_for_any_generator(seed):
    encoding = random_encoding(seed)
    assert metrics(encoding) == by_definition(encoding)


@pytest.mark.parametrize("seed", range(40))
def test_the_word_order_matches_the_distributions(seed):
    encoding = random_encoding(seed)
    table = codewords(encoding)

    def leaks(shares):
        seen = [Counter(tuple(word[i] for i in shares) for word in words) for words in table]
        return any(other != seen[0] for other in seen)

    sizes = range(1, encoding.length + 1)
    first = next(size for size in sizes if any(map(leaks, combinations(range(encoding.length), size))))
    assert word_probing_order(encoding) == first - 1


def test_masks_that_are_alike_lose_order():
    assert word_probing_order(systematic(AES, 2, ((1, 1), (1, 1)))) == 1


def test_the_weights_of_the_golay_code():
    """The extended Golay code is its own dual, and has rate 1/2. Its weights are in every textbook."""
    rows = [0xC75 << shift | 1 << 23 for shift in range(12)]
    counts = {weight: len(words) for weight, words in enumerate(words_by_weight(rows, 24), 1) if words}
    assert counts == {8: 759, 12: 2576, 16: 759, 24: 1}


def test_the_light_words_of_a_long_hamming_code():
    checks = [sum((position >> bit & 1) << position - 1 for position in range(1, 128)) for bit in range(7)]
    words = words_by_weight(checks, 127)
    assert [len(next(words)) for _ in range(4)] == [0, 0, 127 * 126 // 6, 127 * 126 * 124 // 24]


@pytest.mark.parametrize("shares", [2, 3, 9, 32])
def test_boolean_masking_has_a_word_for_each_bit(shares):
    assert metrics(systematic(AES, 1, column(*[1] * (shares - 1)))) == Metrics(shares, 8, shares, 8)


@pytest.mark.parametrize(("factor", "order"), [(17, 1), (5, 2), (7, 3)])
def test_the_bit_probing_orders_of_balasch_et_al(factor, order):
    assert metrics(systematic(AES, 1, column(factor))).bit_probing_order == order


def test_a_code_past_the_limit_gets_a_bound_and_no_figure():
    with pytest.raises(PastLimitError, match=r"past the limit .* at least 6"):
        metrics(systematic(AES, 16, default_masks(AES, 16, 8, 24)))
    with pytest.raises(MaskcError, match="past the limit"):
        word_probing_order(systematic(AES, 32, default_masks(AES, 32, 8, 40)))


@needs_shared
def test_the_published_rows():
    rows = json.loads((SHARED / "notes/code-metrics.json").read_text())["rows"]
    assert rows
    for row in rows:
        encoding = systematic(AES, row["k"], tuple(tuple(line[: -row["m"]]) for line in row["H"]))
        assert encoding.generator[row["k"] :] == tuple(map(tuple, row["H"]))
        found = metrics(encoding)
        figures = asdict(found) | {"bit_probing_order": found.bit_probing_order}
        assert figures == {key: row[key] for key in figures}, row["name"]


@needs_shared
def test_the_published_optima():
    best = json.loads((SHARED / "notes/code-metrics.json").read_text())["optimal_0x11b"]
    badness = {factor: metrics(systematic(AES, 1, column(factor))).badness for factor in range(1, 256)}
    assert [factor for factor in badness if badness[factor] == min(badness.values())] == best["n2"]["L2"]
    found = search(AES, 1, 2, 3, column(1, 1))
    for pair in best["n3"]["L2_L3_unordered"]:
        assert metrics(systematic(AES, 1, column(*pair))) == found.metrics


@pytest.mark.parametrize(("block", "figures"), [(column(23), (4, 4)), (column(27, 196), (8, 6))])
def test_the_search_finds_the_default_from_boolean_masking(block, figures):
    m = len(block)
    found = search(AES, 1, m, m + 1, column(*[1] * m))
    assert found.exhaustive and found.block == block == default_masks(AES, 1, m, m + 1)
    assert (found.metrics.dual_distance, found.metrics.kissing_number) == figures


@pytest.mark.parametrize(
    ("field", "k", "m", "n"), [(GF8, 1, 3, 4), (GF8, 2, 1, 4), (GF8, 1, 1, 4), (GF4, 1, 2, 4)]
)
def test_an_exhaustive_search_misses_nothing(field, k, m, n):
    blocks = product(product(range(1, field.mask + 1), repeat=n - m), repeat=m)
    encodings = [systematic(field, k, block) for block in blocks]
    best = min(metrics(e).badness for e in encodings if not dependent_columns(field, e.generator[k:], m))
    found = search(field, k, m, n, default_masks(field, k, m, n))
    assert found.exhaustive and found.metrics.badness == best


@pytest.mark.full
@pytest.mark.parametrize(("k", "m", "n"), [(1, 4, 5), (2, 2, 4)])
def test_a_bounded_search_improves_on_a_poor_start_and_repeats(k, m, n):
    start = ((1,) * (n - m),) * m
    found = search(AES, k, m, n, start)
    assert not found.exhaustive and found == search(AES, k, m, n, start)
    assert (
        found.metrics.secret_distance
        == metrics(systematic(AES, k, default_masks(AES, k, m, n))).secret_distance
    )
    assert word_probing_order(systematic(AES, k, found.block)) == m


def all_defaults(most_shares):
    for field, m, k, spare in product(FIELDS, range(1, 9), (1, 2, 3, 4, 8, 16), range(3)):
        if (n := k + m + spare) <= most_shares:
            try:
                yield field, k, m, n, default_masks(field, k, m, n)
            except MaskcError as error:
                assert m > 1 and n > m + 1 and n > field.mask + 2 and "the limit there is" in str(error)


def test_every_default_has_its_order():
    shapes = {(field.polynomial, m, n, block): (field, k) for field, k, m, n, block in all_defaults(10)}
    shapes |= {
        (p, m, n, block): (Field(p.bit_length() - 1, p), k) for (p, k, m, n), block in recorded().items()
    }
    for (_, m, n, block), (field, k) in shapes.items():
        encoding = systematic(field, k, block)
        assert (encoding.masks, encoding.length) == (m, n)
        assert word_probing_order(encoding) == m
        assert n > 6 or dependent_columns(field, encoding.generator[k:], m) is None
        assert encoding.decode(encoding.encode([1] * k, [field.mask] * m)) == [1] * k


@pytest.mark.parametrize(
    ("field", "m", "longest"), [(GF2, 2, 3), (GF4, 2, 5), (GF4, 3, 6), (GF4, 8, 9), (GF8, 7, 10)]
)
def test_the_longest_codes_of_small_fields(field, m, longest):
    block = default_masks(field, 1, m, longest)
    assert dependent_columns(field, systematic(field, 1, block).generator[1:], m) is None
    with pytest.raises(MaskcError, match=f"the limit there is {longest} shares"):
        default_masks(field, 1, m, longest + 1)


def test_the_defaults_never_change():
    """Users store shares under them. A better code belongs in the documentation, not here."""
    blocks = [(field.polynomial, *rest) for field, *rest in all_defaults(26)]
    assert hashlib.sha256(repr(blocks).encode()).hexdigest()[:16] == "1ec9e4400661778a"
