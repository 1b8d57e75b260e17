"""The binary codes in which `code` stores words."""

from hashlib import sha256
from itertools import combinations, product

import pytest

from maskc.core.algebra.codes.binary import binary_code
from maskc.core.algebra.codes.order import word_probing_order
from maskc.core.algebra.codes.redundancy import parity_checks
from maskc.core.algebra.matrices import rank, transposed


@pytest.mark.parametrize(("k", "m", "checked"), list(product((1, 2, 5), (1, 2, 3), (False, True))))
def test_any_m_shares_of_zero_are_uniform(k, m, checked):
    code = binary_code(k, m, checked)
    columns = transposed(code.generator[k:])
    assert all(rank(code.field, chosen) == m for chosen in combinations(columns, m))
    assert word_probing_order(code) == m
    assert rank(code.field, code.generator) == k + code.masks
    assert [code.decode(row) for row in code.generator] == [
        [int(lane == row) for lane in range(k)] for row in range(k + code.masks)
    ]
    assert parity_checks(code) == ((1,) * code.length,) * checked


def test_small_codes_are_as_short_as_the_griesmer_bound_allows_or_nearly():
    for k, m in product(range(1, 5), range(1, 9)):
        least = sum(-(-(m + 1) // 2**i) for i in range(k))
        assert least <= binary_code(k, m).length <= least + (k > 2)


@pytest.mark.full
def test_the_codes_stay_as_users_have_stored_them():
    assert binary_code(2, 2).generator[2:] == ((1, 1, 1, 0, 0), (1, 0, 0, 1, 0), (0, 1, 0, 0, 1))
    codes = [binary_code(*each).generator for each in product(range(1, 17), range(1, 9), (False, True))]
    assert sha256(repr(codes).encode()).hexdigest()[:16] == "945470e0e86954e0"
