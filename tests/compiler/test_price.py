"""The price of a random word steers the compiler's choices, through one estimate."""

import math

import pytest

from maskc.compiler.options import Options
from maskc.compiler.pipeline import random_words
from maskc.compiler.price import Prices
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U32
from maskc.core.support.errors import MaskcError
from maskc.modes.flags import Mode
from support.compiling import jobs, mask
from support.mode_library import request_for
from support.tables import AES, substitution


def product(scheme, order, rng_cycles):
    prices = Prices(make_scheme(scheme, order, rng_cycles))
    return prices.of_operation(Operation(Kind.AND, U32), [U32, U32], [True, True])


@pytest.mark.parametrize(
    ("scheme", "order", "words"), [("none", 0, 0), ("isw", 1, 1), ("isw:mul=pini", 3, 6)]
)
def test_each_word_of_a_gadget_adds_the_price(scheme, order, words):
    assert product(scheme, order, 100) - product(scheme, order, 0) == 100 * words


def test_a_product_is_priced_by_the_schemes_own_gadget():
    assert product("isw", 2, 0) < product("isw:mul=pini", 2, 0) < product("rpc", 1, 0)
    assert product("rpc:level=2", 1, 0) > 5 * product("rpc", 1, 0)
    assert product("ipm", 2, 0) == math.inf


def test_dear_words_take_a_table_from_bit_planes_to_a_field(tmp_path):
    """Six look-ups take 32 words together, or five each."""
    source = substitution(AES, 6)
    chosen = (mask(tmp_path, source, scheme="isw:mul=pini", rng_cycles=price) for price in (0, 1000))
    assert [jobs(masked)["mul"] for masked in chosen] == [32, 24]


def test_every_kernel_of_a_mode_has_the_price():
    options = request_for("aes", Mode("gcm", "ipm", 128), rng_cycles=7).options
    kernels = {"cipher", *options.hash_kernels, *options.bridge_kernels}
    assert {options.scheme_of(kernel).rng_cycles for kernel in kernels} == {7} and options.bridge_kernels


@pytest.mark.parametrize("price", [-1, math.nan, math.inf, 1_000_001])
def test_a_price_out_of_range_is_refused(price):
    with pytest.raises(MaskcError, match="--rng-cycles is from 0 to 1,000,000"):
        Options(rng_cycles=price)


def test_a_table_on_bit_planes_is_priced_with_its_layers(tmp_path):
    """Four look-ups take 20 words in a field. On bit planes they take 32, or with layers 17."""
    options = Options(rng_cycles=1000)
    assert random_words(mask(tmp_path, substitution(AES, 4), rng_cycles=1000), options) == 17
