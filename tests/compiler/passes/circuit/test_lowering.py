"""What is masked, at what price, and what is refused."""

import pytest

from maskc.compiler import pipeline
from maskc.compiler.dialects.circuit import CallOp, LoopOp, functions_of
from maskc.compiler.frontend.interpreter import interpret
from maskc.core.support.errors import SourceError
from support.compiling import function, jobs, mask, run, translate
from support.language import load

WORDS = "(x: secret u32, y: secret u32, p: public u32) -> secret u32"
FIELD = "(x: secret F, y: secret F, p: public F) -> secret F"


@pytest.mark.parametrize(
    ("signature", "lines", "products"),
    [
        (FIELD, ["x ** 2 + y ** 16 + x ** 256 + y ** 0"], 0),
        (FIELD, ["0x1b * x + p ** 7 * y"], 0),
        (FIELD, ["x * x"], 0),
        (FIELD, ["(x + y) * (x + y)"], 0),
        (FIELD, ["x ** 254"], 4),
        (WORDS, ["let t: u32[4] = [5, 6, 12, 15]", "t[x & 3]"], 0),
        (WORDS, ["x << 8 | y >> 24"], 0),
        (WORDS, ["x << 8 | y >> 23"], 1),
        (WORDS, ["x & p | 7"], 0),
        (WORDS, ["let unused = x & y", "x & x"], 0),
    ],
)
def test_only_true_products_are_multiplications(tmp_path, signature, lines, products):
    assert jobs(mask(tmp_path, function(signature, *lines)))["mul"] == products


def test_public_values_cost_no_masking(tmp_path):
    source = function("(x: secret u32, p: public u32) -> public u32", "(p & rotl(p, 1)) + (p | p >> 3)")
    assert not jobs(mask(tmp_path, source))
    assert translate(tmp_path, source, target="c").kernels[0].random_words == 0


def test_loops_and_calls_survive(tmp_path):
    helper = "fn g(x: u32, y: u32) -> u32 { return ((x & y ^ x) & y ^ x) & (x & y & y & x ^ y) & y }"
    source = function(WORDS, "for i in 0..30 { x = g(x, y) }", "g(y, x)") + helper
    module = pipeline.expand(mask(tmp_path, source))[0]
    assert list(functions_of(module)) == ["f.g", "f"]
    assert [op.trip_count for op in module.walk() if isinstance(op, LoopOp)] == [30]
    assert sum(isinstance(op, CallOp) for op in module.walk()) == 2


def test_an_inner_loop_may_read_what_no_result_needs(tmp_path):
    source = function(
        "(a: secret u8[8][8], k: secret u8) -> public u8[8]",
        "let out: u8[8]",
        "for i in 0..8 {",
        "    for j in 0..8 { a[i][j] = rotl(a[i][j] & k, 1) & k }",
        "    out[i] = a[i][0] ^ a[i][1]",
        "}",
        "out",
    )
    arguments = {"a": bytes(range(64)), "k": b"\xfb"}
    expected = interpret(load(tmp_path, source), "f", arguments)
    assert run(tmp_path, translate(tmp_path, source, target="c"), [arguments]) == [expected]


def test_a_wide_secret_index_is_refused_with_its_line(tmp_path):
    source = function(WORDS, "", "T[x & 511]") + f"const T: u32[512] = {[0] * 511 + [1]}"
    with pytest.raises(SourceError, match=r"at most 8 bits.* has 9") as refusal:
        mask(tmp_path, source)
    assert "main.mask:3:" in str(refusal.value)
    assert "return T[x & 511]\n" in str(refusal.value) and "^" in str(refusal.value).splitlines()[-1]
