"""Compiled kernels on wide fields are proved, and damaged ones are not."""

import itertools
import random
import re

import pytest

from maskc.capi.declarations import Api
from maskc.compiler.frontend.library import load
from maskc.compiler.options import Options
from maskc.core.algebra.scalars import Word
from maskc.core.contract import FrameAddress, PassedWord
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.translation import translate
from maskc.verify.binary.by_gadgets.properties import Properties
from maskc.verify.binary.run.crossing import encoding_at, values_in
from maskc.verify.gadgets.extended import Sight
from support.compiling import function, mask, needs_arm
from support.gadgetwise import Compiled
from support.kernels import check_export
from support.wide_fields import declared, field_of, random_program

pytestmark = needs_arm
SECURE, INSECURE = Verdict.SECURE, Verdict.INSECURE
full = pytest.mark.full

TWO_WORDS = declared(field_of(33, dense=False))
PRODUCT = function("(a: secret W, b: secret W) -> secret W", "a * b") + TWO_WORDS


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    return Compiled(tmp_path_factory.mktemp("product"), PRODUCT, order=1, effort=0)


def leaf_lines(compiled, pattern):
    start, end = (compiled.lines.index(f"{compiled.kernel.symbol}.leaf0{mark}:") for mark in ("", ".end"))
    return [number for number in range(start, end) if re.search(pattern, compiled.lines[number])]


def test_a_product_and_the_kernels_beside_it(product):
    assert {product.check(kernel=kernel).verdict for kernel in product.translation.kernels} == {SECURE}


@pytest.mark.parametrize("order", [1, *(pytest.param(order, marks=full) for order in (2, 3))])
def test_a_public_result_of_a_product(tmp_path, order):
    source = function("(a: secret W, b: secret W) -> public W", "a * b") + TWO_WORDS
    assert Compiled(tmp_path, source, order=order, effort=0).check().verdict is SECURE


def test_a_leaf_that_lies_in_its_caller(tmp_path):
    source = function("(p: public W, i: public u8) -> public W", "T[i & 1] * p")
    compiled = Compiled(tmp_path, f"{source}const T: W[2] = [3, 777]\n{declared(field_of(16, dense=True))}")
    assert not compiled.where(" bl ") and compiled.check().verdict is SECURE


@pytest.mark.parametrize(
    ("old", "new", "following"),
    [("#0x44444444", "#0x44004400", ""), ("lsl #1$", "lsl #2", ""), ("#0x11111111", "#0xffffffff", "umlal")],
    ids=["mask", "polynomial", "carry"],
)
def test_a_leaf_that_computes_something_else(product, old, new, following):
    number = next(n for n in leaf_lines(product, old) if following in product.lines[n + 1])
    assert product.check({number: re.sub(old, new, product.lines[number])}).verdict is not SECURE


def test_a_mark_that_takes_in_less_than_the_leaf_costs_the_proof(product):
    first, middle = leaf_lines(product, "")[0], leaf_lines(product, "umlal")[0]
    moved = {first: "", middle: f"{product.lines[first]} {product.lines[middle]}"}
    assert product.check(moved).verdict is not SECURE


def test_two_words_of_wide_wires_never_count_as_the_sum_of_those(product, monkeypatch):
    """They need not be the same word of each."""
    seen = []
    monkeypatch.setattr(Properties, "check", lambda _, bodies: seen.extend(bodies[-1].probes.local.values()))
    product.check()
    assert {probe.sight for probes in seen for probe in probes if len(probe.wires) > 1} == {Sight.JOINT}


def test_a_reused_word_of_a_random_is_caught(product):
    """The high word of the one random is overwritten with its low word, as soon as it is drawn."""
    (call,) = product.where("blx")
    copy = "mov r6, r1; blx r3; ldr r7, [r6, #4]; str r7, [r6, #4]; mov r7, sp"
    assert product.check({call: copy}).verdict is SECURE
    assert product.check({call: copy.replace("[r6, #4]", "[r6]", 1)}).verdict is not SECURE


@full
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(
    "pattern", [r"str\.w sp, \[sp, #", "(umull|add|orr|mov).*@ clear"], ids=["blank", "clear"]
)
def test_a_leaf_must_leave_nothing_behind(tmp_path, order, pattern):
    compiled = Compiled(tmp_path, PRODUCT, order=order, effort=0)
    assert compiled.check().verdict is SECURE
    assert compiled.check(dict.fromkeys(leaf_lines(compiled, pattern), "")).verdict is not SECURE


@full
@pytest.mark.parametrize("order", [1, 2])
def test_unhardened_code_has_a_witness(tmp_path, order):
    compiled = Compiled(tmp_path, PRODUCT, order=order, harden="none", effort=0)
    assert check_export(Api(compiled.translation), "f", Run()).verdict is INSECURE


@full
def test_no_verdict_contradicts_the_checker_that_has_no_graph(product):
    """That one finds witnesses, so it is asked about each mutant that is proved here."""
    clears = [*product.where("@ clear"), *leaf_lines(product, "@ clear")][::3]
    proved = [n for n in clears if product.check({n: ""}).verdict is SECURE]
    assert 0 < len(proved) < len(clears)
    assert INSECURE not in {product.enumerate({number: ""}).verdict for number in proved}


@full
@pytest.mark.parametrize("seed", range(9, 20))
def test_random_programs(tmp_path, seed):
    rng = random.Random(seed)
    field = field_of(rng.choice([9, 16, 31, 32, 33, 40, 64, 70]), dense=rng.random() < 0.3)
    compiled = Compiled(tmp_path, random_program(field, seed, 3), effort=0)
    outcome = compiled.by_contracts() if seed % 2 else compiled.check()
    assert outcome.verdict is SECURE, outcome.reason


@full
def test_a_constant_in_an_operand_meets_one_of_its_words_in_the_leaf(tmp_path):
    source = function("(a: secret u64, b: secret W) -> secret W", "(W(a) + 0x350000001700000023) * b")
    assert (
        Compiled(tmp_path, source + declared(field_of(70, dense=False)), effort=0).check().verdict is SECURE
    )


@full
@pytest.mark.parametrize("scheme", ["isw", "ipm", "code", "packed"])
def test_a_long_loop_over_arrays_by_its_contract(tmp_path, scheme):
    """The top word of each plain element has three bytes."""
    source = function(
        "(h: secret W, m: public W[300], k: secret W[300]) -> secret W[300]",
        "let s = h",
        "for i in 0..300 { s = (s + m[i]) * h + k[i]; k[i] = s }",
        "k",
    )
    outcome = Compiled(
        tmp_path, source + declared(field_of(54, dense=False)), scheme=scheme, effort=0
    ).by_contracts()
    assert outcome.verdict is SECURE, outcome.reason


@pytest.mark.parametrize(
    ("widths", "is_codeword"), [([32], True), ([32, 32], False), ([32, 1], False), ([9], False)]
)
def test_a_word_of_each_share_of_a_wide_codeword_is_no_codeword(tmp_path, widths, is_codeword):
    sharing = mask(tmp_path, function("(a: secret F) -> secret F", "a"), scheme="ipm", order=1).graph.sharing
    words = [PassedWord(FrameAddress(0), Word(bits), share) for share in (0, 1) for bits in widths]
    codes = [encoding_at(words, positions, sharing) for positions in values_in(words, sharing)]
    assert [code is not None for code in codes] == [is_codeword] * len(widths)


@full
@pytest.mark.parametrize(
    ("scheme", "order"),
    [*itertools.product(["isw", "packed"], [2, 3]), ("ipm", 2), ("code", 2), ("code:k=2", 2)],
)
def test_ghash(scheme, order):
    translation = translate(load("ghash"), ["ghash4"], Options(scheme=scheme, order=order, effort=0), "ghash")
    outcome = check_export(Api(translation), "ghash4", Run())
    assert outcome.verdict is SECURE, outcome.reason
