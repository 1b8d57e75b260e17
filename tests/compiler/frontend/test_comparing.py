"""`==`, `!=`, `select` and the bits that they give: meaning, cost, and the proof of each circuit."""

import itertools
import random
from dataclasses import replace

import pytest

import maskc
from maskc.compiler.frontend.interpreter import interpret, run_text
from maskc.compiler.frontend.legalize import legalize
from maskc.compiler.frontend.plain.traces import run_trace
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.operations import Kind
from maskc.core.verdict import Verdict
from maskc.verify.rewrites.equivalence import check_rewrite
from support.compiling import function, jobs, mask, needs_arm
from support.language import load

full = pytest.mark.full
WIDE = "field W = GF(2^128, (1 << 128) + 0x87); field V = GF(2^13, 0x201b)"


def source(type, result, *lines):
    return (
        function(f"(x: secret {type}, y: secret {type}, p: public {type}) -> secret {result}", *lines) + WIDE
    )


@pytest.mark.parametrize(
    ("lines", "meaning"),
    [
        (["x == y"], lambda x, y, p: x == y),
        (["x != 3"], lambda x, y, p: x != 3),
        (["x == ~0"], lambda x, y, p: x == 255),
        (["x == y == p"], lambda x, y, p: x == y == p),
        (["u16(x) << 1 == y"], lambda x, y, p: x << 1 == y),
        (["x and not y or p == 1"], lambda x, y, p: bool((x and not y) or p == 1)),
        (["[x, p] == [y, 3]"], lambda x, y, p: (x, p) == (y, 3)),
        (["(x == y) ^ 0x81 | p"], lambda x, y, p: (x == y) ^ 0x81 | p),
        (["u8(0 - (x == y) >> 24)"], lambda x, y, p: 255 * (x == y)),
        (
            ["let all = 1 < 2", "for i in 0..2 { all &= bit(x, i) == bit(y, i) }", "all"],
            lambda x, y, p: (x ^ y) & 3 == 0,
        ),
        (
            ["let a = [x == y, 2]", "a[1] = p != 0", "let b: u8[2] = a", "b[0] + b[1]"],
            lambda x, y, p: (x == y) + (p != 0),
        ),
        (["select(x, y, p)"], lambda x, y, p: y if x else p),
        (["select(p == 1, x, 7)"], lambda x, y, p: x if p == 1 else 7),
        (["select(x == y, 0x1234, 5)"], lambda x, y, p: 0x34 if x == y else 5),
        (["select(x, [y, p], [y, 1])[1]"], lambda x, y, p: p if x else 1),
        (["u8(select(x, F(y), F(p)))"], lambda x, y, p: y if x else p),
        (["select(2 > 1, x, y)"], lambda x, y, p: x),
    ],
)
def test_meaning(tmp_path, lines, meaning):
    program = load(tmp_path, source("u8", "u8", *lines))
    traces = [legalize(program.trace("f"), make_scheme(name), {}) for name in ("isw", "ipm")]
    for values in itertools.product((0, 1, 3, 0x80, 0xFF), repeat=3):
        arguments, expected = (
            {name: bytes([each]) for name, each in zip("xyp", values, strict=True)},
            meaning(*values),
        )
        assert interpret(program, "f", arguments) == bytes([expected])
        assert run_text(program, "f", arguments, watcher=lambda _: None) == [bytes([expected])]
        assert [run_trace(trace, list(values)) for trace in traces] == [[expected]] * 2


@pytest.mark.parametrize(
    ("type", "result", "expression", "by_words", "in_field"),
    [
        ("u8", "u8", "x == y", 3, 3),
        ("u32", "u32", "x == p", 5, 6),
        ("F[16]", "u8", "x != y", 8, 18),
        ("F16", "u8", "x == 0", 2, 2),
        ("u64", "u8", "(x & 1) != 0", 0, 0),
        ("u64", "u8", "(x & 1 << 40) == 0", 0, 0),
        ("u32", "u8", "(x & 0x80000001) == 0", 1, 1),
        ("u8", "u8", "bit(x, 0) and bit(y, 7)", 1, 1),
        ("u8[4]", "u8[4]", "select(x[0] & 1, x, y)", 1, 4),
        ("u8[4]", "u8[4]", "select(p[0], x, y)", 0, 0),
        ("u8", "u8", "x - y", 4, 7),
        pytest.param("W", "W", "select(bit(x, 0), x, y)", 4, 1, marks=full),
        pytest.param("W", "u8", "x == y", 8, 18, marks=full),
        pytest.param("u32", "u32", "x + y", 6, 31, marks=full),
        pytest.param("u64", "u64", "x - y", 12, 63, marks=full),
    ],
)
def test_each_circuit_is_small_and_proved(tmp_path, type, result, expression, by_words, in_field):
    for scheme, products in (("isw", by_words), ("ipm", in_field)):
        masked = mask(tmp_path, source(type, result, expression), scheme=scheme)
        assert jobs(masked)["mul"] == products
        assert not masked.judgement.findings
        assert all(check_rewrite(rewrite).verdict is Verdict.SECURE for rewrite in masked.rewrites)


@pytest.mark.parametrize("seed", range(6))
@full
def test_any_bits_of_any_type(tmp_path, seed):
    """One bit is set at a time, so a bit that a circuit drops shows."""
    generator = random.Random(seed)
    for type, bits in (("u8", 8), ("u16", 16), ("u32", 32), ("u64", 64), ("F2", 1), ("F16", 4), ("V", 13)):
        count, word = generator.choice((1, 2, 3, 40 if bits <= 8 else 5)), type if type[0] == "u" else "u16"
        masks = [
            generator.getrandbits(bits) & generator.getrandbits(bits) | 1 << bits // 2 for _ in range(count)
        ]
        masks = generator.choice((masks, [(1 << bits) - 1] * count))
        lines = [f"let a = {type}({word}(x) & {masks})", f"let zero: {type}[{count}]"]
        lines += [f"concat([{type}(a != zero)], select(c, a, zero))"]
        text = function(f"(c: secret u8, x: secret {type}[{count}]) -> secret {type}[{count + 1}]", *lines)
        trace, limbs = load(tmp_path, text + WIDE).trace("f"), 1 + (bits == 64)
        for scheme in ("isw", "ipm"):
            legal = legalize(trace, make_scheme(scheme), log := {})
            assert {check_rewrite(rewrite).verdict for rewrite in log} == {Verdict.SECURE}
            for element, bit in itertools.product(range(count), range(bits)):
                x, c = [1 << bit if each == element else 0 for each in range(count)], generator.choice((0, 4))
                kept = [each & mask for each, mask in zip(x, masks, strict=True)]
                inputs, outputs = (
                    [each >> 32 * limb & 0xFFFFFFFF for each in values for limb in range(limbs)]
                    for values in (x, [any(kept), *(each * bool(c) for each in kept)])
                )
                assert run_trace(legal, [c, *inputs]) == outputs


@pytest.mark.parametrize(
    "expression", ["x + y", "x - y", "(x & 7) + (y & 7)", "(x >> 1) + (y >> 1)", "x + 1"]
)
@pytest.mark.parametrize("type", ["u8", pytest.param("u32", marks=full), pytest.param("u64", marks=full)])
def test_sums_in_a_field_are_proved(tmp_path, type, expression):
    legalize(load(tmp_path, source(type, type, expression)).trace("f"), make_scheme("ipm"), log := {})
    assert {check_rewrite(rewrite).verdict for rewrite in log} == {Verdict.SECURE}


def test_a_form_with_a_root_is_refuted(tmp_path):
    legalize(load(tmp_path, source("u16", "u8", "x == y")).trace("f"), make_scheme("ipm"), log := {})
    (rewrite,) = (each for each in log if each.after.name == "either")
    wires = list(rewrite.after.wires)
    factor = next(
        at for at, wire in enumerate(wires) if wire.operation and wire.operation.kind is Kind.CONSTANT
    )
    wires[factor] = replace(wires[factor], operation=replace(wires[factor].operation, amount=1))
    broken = replace(rewrite, after=replace(rewrite.after, wires=tuple(wires)))
    assert check_rewrite(broken).verdict is Verdict.INSECURE


def test_comparisons_in_a_long_loop(tmp_path):
    lines = [
        "let hits: u32",
        "for i in 0..3000 { hits = rotl(hits, 1) ^ select(x[i] == y[i], u32(i), 0) }",
        "hits",
    ]
    program, generator = load(tmp_path, source("u8[3000]", "u32", *lines)), random.Random(0)
    x, y, hits = *([generator.getrandbits(2) for _ in range(3000)] for _ in "xy"), 0
    for i in range(3000):
        hits = (hits << 1 | hits >> 31) & 0xFFFFFFFF ^ i * (x[i] == y[i])
    assert len(program.trace("f").items) < 10
    assert run_trace(legalize(program.trace("f"), make_scheme("ipm"), {}), x + y + x) == [hits]


@full
@needs_arm
@pytest.mark.parametrize(
    ("scheme", "order"),
    [
        ("isw", 1),
        ("isw", 2),
        *((name, 1) for name in ("fixed-masks", "ipm", "code", "packed", "shamir", "multiplicative")),
    ],
)
def test_the_machine_code(tmp_path, scheme, order):
    load(tmp_path, source("u8[3]", "u8[3]", "select(x == y, [x[0] + y[1], x[1], p[2]], y)"))
    path, options = tmp_path / "main.mask", maskc.Options(scheme=scheme, order=order, effort=0)
    assert (
        maskc.run(path, {"x": b"\xf1\x1f\3", "y": b"\xf1\x1f\3", "p": b"abc"}, options=options)
        == b"\x10\x1fc"
    )
    assert (
        maskc.run(path, {"x": b"\xf1\x1f\2", "y": b"\xf1\x1f\3", "p": b"abc"}, options=options)
        == b"\xf1\x1f\3"
    )
    assert maskc.verify_program(path, options=options, binary=True).verdict is Verdict.SECURE
