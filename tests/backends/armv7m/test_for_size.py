"""What --optimize size does beyond keeping calls: each means is used, and the code stays right and secure."""

import random
import re

import pytest

from maskc import Options
from maskc.capi.declarations import Api
from maskc.compiler.frontend.interpreter import interpret
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.proof.machine_code import MachineCode, linked
from maskc.translation import translate
from support import compiling
from support.compiling import needs_arm
from support.language import load

pytestmark = needs_arm

_MIXING = "".join(f"    x ^= rotl(x, {i}) & rotl(y, 1)\n    y ^= x >> {i}\n" for i in (3, 7))
_SPREADING = "".join(f"    x ^= rotl(y, {i})\n    y ^= x >> {i}\n" for i in range(1, 25))
ONCE_EACH = f"""
fn stir(x: u32, y: u32) -> u32 {{
{_MIXING}{_SPREADING}    return x
}}
export fn f(a: secret u32, b: secret u32) -> secret u32 {{ return stir(a, b) }}
export fn g(a: secret u32[2], b: secret u32) -> secret u32 {{ return stir(a[0] ^ a[1], b) }}
"""
LIGHT_TURNS = """
fn stir(x: u32) -> u32 { return rotl(x, 3) ^ (x >> 2) ^ (x << 1) ^ (x >> 5) ^ (x >> 7) ^ (x >> 11) }
export fn f(a: secret u32[3][8]) -> secret u32[3][8] {
    for row in 0..3 {
        for i in 0..8 { a[row][i] = stir(a[row][i]) }
    }
    return a
}
"""
SWAPS = """
fn swap(x: u32, mask: u32) -> u32 { return rotr(x, 8) ^ (((x ^ rotr(x, 16)) & mask) >> 8) }
export fn f(a: secret u32, b: secret u32) -> secret u32 { return swap(a, 0xff00ffff) & swap(b, 0xff00f7ff) }
"""
PRODUCT = """
field W = GF(2^40, 0x10000000039)
export fn f(a: secret W, b: secret W) -> secret W { return a * b }
"""


def library(folder, source, **options):
    program = load(folder, source)
    options = Options(**{"effort": 0, "optimize": "size", **options})
    return Api(translate(program, list(program.exports), options, "toy"))


def assert_right_and_secure(folder, api):
    program = api.translation.program
    for name in api.exports:
        parameters = program.signature(name).parameters
        case = {each.name: random.Random(each.name).randbytes(each.shape.size) for each in parameters}
        assert compiling.run(folder, api.translation, [case], name=name) == [interpret(program, name, case)]
    with linked(api) as image:
        code = MachineCode(api, image, Run())
        assert {code.check(name).verdict for name in api.exports} == {Verdict.SECURE}


def test_a_function_that_two_exports_call_once_each_is_written_once(tmp_path):
    api = library(tmp_path, ONCE_EACH)
    assert re.findall(r"(?m)^\w+_stir:", api.translation.code) == ["toy_kernels_0_stir:"]
    assert "_stir" not in translate(api.translation.program, ["f"], api.translation.options, "toy").code


def test_light_turns_are_rolled_and_refreshed_in_the_inner_loop(tmp_path):
    kernel = library(tmp_path, LIGHT_TURNS).translation.code.partition("toy_f_kernel.wipe")[0]
    assert len(re.findall(r"\.loop\d:", kernel)) == 2
    assert (
        len(re.findall(r"(?m)^ +eor", kernel)) == 2 * 6
    )  # on each share, five of the turn and one to refresh


def test_a_wide_product_calls_one_product_of_words(tmp_path):
    api = library(tmp_path, PRODUCT)
    assert api.translation.code.count("bl 1b") == 3
    assert_right_and_secure(tmp_path, api)


def test_only_an_exact_byte_swap_becomes_rev(tmp_path):
    api = library(tmp_path, SWAPS)
    assert api.translation.code.count(" rev.w ") == 2  # one for each share
    assert_right_and_secure(tmp_path, api)


def test_only_a_model_without_flags_gets_the_short_operations(tmp_path):
    pattern = r"(eor|and|mov|add)s\.n"
    assert re.search(pattern, library(tmp_path, LIGHT_TURNS).translation.code)
    assert not re.search(pattern, library(tmp_path, LIGHT_TURNS, model="strict").translation.code)
    assert not re.search(pattern, library(tmp_path, LIGHT_TURNS, optimize="speed").translation.code)


@pytest.mark.full
@pytest.mark.parametrize(
    "source", [ONCE_EACH, LIGHT_TURNS, PRODUCT, SWAPS], ids=["once", "light", "product", "swaps"]
)
@pytest.mark.parametrize(
    "options", [{"effort": 1}, {"order": 2, "reserve": "r9"}, {"order": 2, "model": "strict"}], ids=str
)
def test_under_other_options(tmp_path, source, options):
    assert_right_and_secure(tmp_path, library(tmp_path, source, **options))


def test_a_long_loop_of_one_operation_is_rolled(tmp_path):
    source = """export fn f(a: public u32[90], b: public u32[90]) -> public u32[90] {
        for i in 0..90 { a[i] ^= b[i] }
        return a
    }"""
    assert len(re.findall(r"(?m)^ +eor", library(tmp_path, source).translation.code)) < 8
