"""Exports with run-time control: that the unroller hands them on, and what the interpreter makes of them."""

import hashlib

import pytest

import maskc
from maskc.compiler.frontend.interpreter import Failed, interpret_all
from maskc.compiler.frontend.program import Program
from maskc.compiler.frontend.values import NeedsControl
from maskc.core.control import Status
from maskc.core.support.errors import MaskcError, SourceError
from support import ROOT


def program_of(folder, text):
    (folder / "main.mask").write_text(text)
    return Program(folder / "main.mask", ROOT / "dsl")


def call(program, function="f", context=None, **arguments):
    data = {
        name: each.to_bytes(4, "little") if isinstance(each, int) else each
        for name, each in arguments.items()
    }
    try:
        return interpret_all(program, function, data, context)
    except Failed as failure:
        return failure.status


def error_of(folder, statement, secrecy):
    text = f"""context message m: public u32
    const T: u8[4] = [1, 2, 3, 4]
    export fn f(v: {secrecy} u32, a: secret u8[4]) {{ {statement} }}"""
    with pytest.raises(SourceError) as caught:
        program_of(folder, text).trace("f")
    return caught.type


@pytest.mark.parametrize(
    "statement",
    [
        "for i in 0..v { }",
        "while v != 0 { }",
        "if v == 1 or v == 3 { }",
        "if not v { }",
        "let c = 3 < v",
        "let b = a[v & 3]",
        "a[v] = 0",
        "let b = a[v..v + 2]",
        "let b: u8[v]",
        "let b = T[v]",
        "v = v * 3",
        "v = 7 % v",
        "v = 1 << v",
        "let n = int(v)",
        "require(v == 0, ERROR_TAG)",
    ],
)
def test_control_takes_what_is_public_but_no_secret(tmp_path, statement):
    assert error_of(tmp_path, statement, "public") is NeedsControl
    assert error_of(tmp_path, statement, "secret") is SourceError


@pytest.mark.parametrize(
    "statement",
    [
        "m = 1",
        "v = m",
        "forget_key()",
        "forget_message()",
        "v = conceal(1)",
        "v = reveal(v)",
        "require(0, ERROR_TAG)",
    ],
)
def test_what_exists_at_run_time_only(tmp_path, statement):
    assert error_of(tmp_path, statement, "secret") is NeedsControl


def test_signatures(tmp_path):
    text = """export fn f(n: public int, w: public u8, a: secret u32[][4], k: secret u8[3])
        -> (public u8[n], public u8[w][2], secret u32[len(a)], secret u8[len(k)]) { }"""
    signature = program_of(tmp_path, text.replace("\n", "")).signature("f")
    slots = [
        f"{each.name}: {'int' if each.is_integer else each.shape}{'...' * each.is_sequence}"
        for each in (*signature.parameters, *signature.results)
    ]
    assert slots[:4] == ["n: int", "w: u8", "a: u32[4]...", "k: u8[3]"]
    assert slots[4:] == ["result0: u8...", "result1: u8[2]...", "result2: u32...", "result3: u8[3]"]
    with pytest.raises(MaskcError, match="`f` has 4"):
        _ = signature.result


@pytest.mark.parametrize(
    ("body", "n", "expected"),
    [
        ("return n", 0x1234, 0x34),
        ("return n - 5", 4, Status.RANGE),
        ("return (n - 5) / 2 + 3", 0, 0),
        ("return (n - 5) % 3", 0, 1),
        ("return n * n", 1 << 16, Status.RANGE),
        ("return n", 1 << 31, Status.LENGTH),
        ("return 7 / n", 0, Status.RANGE),
        ("return u8(7) % u8(n)", 256, Status.RANGE),
        ("return u8(n) * 3", 100, 44),
        ("return u8(0x81) >> n", 5000, 0),
        ("return u8(0x81) >> n - 1", 0, Status.RANGE),
        ("return rotl(u8(0x81), n - 1)", 0, 0xC0),
        ("return int(u32(n) << 31) >> 30", 1, Status.RANGE),
        ("return (1 << 40) >> 38 ^ n", 1, 5),
        ("let k = 0; for i in 0..n { k += 100 }; return k", 3, 44),
        ("let k = 1; for i in 0..n { k *= 2 }; return 0", 31, Status.RANGE),
        ("for i in 5..n { return 1 }; return 2", 3, 2),
        ("let k = 0; while k * k < n { k += 1 }; return k", 50, 8),
        ("return pick(n) + 1", 1, 45),
        ("return a[n]", 2, 12),
        ("return a[n]", 3, Status.RANGE),
        ("return a[n - 1]", 0, Status.RANGE),
        ("return a[3]", 0, Status.RANGE),
        ("return len(a[n..2])", 3, Status.RANGE),
        ("let b: u8[2] = a[n..3]; return b[0]", 1, 11),
        ("let b: u8[2] = a[n..3]; return b[0]", 0, Status.RANGE),
        ("let b = a; b[0] = 1; let c = b; b[0] = 2; return a[0] + c[0] + b[0]", 0, 13),
        ("a[1..3] = a[0..n]; return a[2]", 2, 11),
        ("return n < 3 and a[n] == 12", 7, 0),
        ("return select(n == 1, a[0], 300 + n)", 2, 46),
        ("let b: u8[2] = [n, 1]; return b == [1, 1]", 257, 1),
        ("return n + select(n == 1, 16, 32)", 1, 17),
        ("let k = n == 1; if k { k = n + 256 }; return k", 1, 1),
        ("return (n == 1) + (n > 0)", 1, 2),
        ("require(n != 2, ERROR_TAG); return 0", 2, Status.TAG),
    ],
)
def test_meaning(tmp_path, body, n, expected):
    text = f"""export fn f(n: public int, a: public u8[]) -> public u8 {{ {body} }}
    fn pick(n: int) -> int {{ if n > 0 {{ return 299 + 1 }}; return 0 }}"""
    found = call(program_of(tmp_path, text), n=n, a=bytes([10, 11, 12]))
    assert found == (expected if isinstance(expected, Status) else [bytes([expected])])


def test_the_length_of_a_result(tmp_path):
    program = program_of(
        tmp_path, "export fn f(a: public u16[]) -> public u16[len(a) - 1] { return a[1..len(a)] }"
    )
    assert [call(program, a=a) for a in (b"abcd", b"ab", b"")] == [[b"cd"], [b""], Status.LENGTH]
    with pytest.raises(MaskcError, match="elements of 2 bytes"):
        call(program, a=b"abc")


COUNTER = """
context key k: secret u8
context message count: public int
export fn set(key: secret u8, ok: public int) { k = key; require(ok, ERROR_ARGUMENT) }
export fn next(ok: public int) -> (public u8, public u8) {
    count += 1
    require(ok, ERROR_TAG)
    return reveal(k), count
}
export fn drop(ok: public int) { require(ok, ERROR_TAG); forget_key() }
"""


def test_a_context(tmp_path):
    program, context = program_of(tmp_path, COUNTER), {}
    assert call(program, "next", context, ok=1) == Status.ORDER
    assert call(program, "set", context, key=b"k", ok=1) == []
    found = [call(program, "next", context, ok=ok) for ok in (1, 1, 0, 1)]
    assert found == [[b"k", b"\1"], [b"k", b"\2"], Status.TAG, [b"k", b"\1"]]
    assert call(program, "set", context, key=b"k", ok=0) == Status.ARGUMENT
    assert context == {}
    for ok in (0, 1):
        call(program, "set", context, key=b"k", ok=1)
        assert context
        call(program, "drop", context, ok=ok)
        assert context == {}


def test_a_failure_leaves_other_contexts_alone(tmp_path):
    (tmp_path / "m.mask").write_text(COUNTER)
    text = """use "m.mask" as a; use "m.mask" as b
    export fn f(ok: public int) { a.set(1, ok) }
    export fn g() { b.set(1, 1) }"""
    program, context = program_of(tmp_path, text), {}
    call(program, "g", context)
    assert call(program, "f", context, ok=0) == Status.ARGUMENT
    assert list(context) == ["b.k"]


SHA3 = """use "keccak" as keccak
fn permute(state: u8[200]) -> u8[200] { return cast(keccak.permute(cast(state, u64[25])), u8[200]) }
fn absorb(state: u8[200], block: u8[]) -> u8[200] {
    for i in 0..len(block) { state[i] ^= block[i] }
    return state
}
export fn f(message: secret u8[]) -> secret u8[32] {
    let state: u8[200]
    let at = 0
    while at + 136 <= len(message) {
        state = permute(absorb(state, message[at..at + 136]))
        at += 136
    }
    state = absorb(state, message[at..len(message)])
    state[len(message) - at] ^= 6
    state[135] ^= 0x80
    return permute(state)[0..32]
}"""


@pytest.mark.parametrize("sizes", [(0, 135, 300), pytest.param((20_000,), marks=pytest.mark.full)])
def test_sha3_against_hashlib(tmp_path, sizes):
    program = program_of(tmp_path, SHA3)
    for size in sizes:
        message = hashlib.shake_128().digest(size)
        assert call(program, message=message) == [hashlib.sha3_256(message).digest()]


def test_show(tmp_path):
    (tmp_path / "m.mask").write_text("fn twice(x: u8) -> u8 { return x + x }")
    text = """use "m.mask" as m
    export fn f(a: public u8[]) -> public u8 {
    let s: u8; for i in 0..len(a) { s ^= m.twice(a[i]) }; return s }"""
    program_of(tmp_path, text)
    run = maskc.run_plain(tmp_path / "main.mask", {"a": b"\1\2"}, show=["m.twice", "f.s:3"])
    assert [each.value for each in run.shown] == [b"\2", b"\4", b"\6"]
    assert run.result == b"\6"
