"""Fixed code with several results or none, open lengths, `while`, and new keywords as names."""

import pytest

from maskc.compiler.frontend.interpreter import interpret_all, run_text
from maskc.compiler.frontend.trace import LoopBody, routines_of
from maskc.core.support import limits
from maskc.core.support.errors import SourceError
from support.language import export, load, run

FUNCTIONS = """
fn swap(a: u32, b: u32) -> (u32, u32) { return b, a }
fn twice(a: u32, b: u32) -> (first: u32, second: u32) { a, b = swap(a, b); return swap(a, b) }
fn nothing(n: int) { if n == 0 { return }; require(n > 0, ERROR_RANGE) }
fn reverse(a: u8[]) -> u8[len(a)] {
    let out: u8[len(a)]
    for i in 0..len(a) { out[i] = a[len(a) - 1 - i] }
    return out
}
fn rows(a: u8[][2]) -> int { return len(a) }
"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("let a, b = swap(x, 1); return a + b + b", 11),
        ("let a, b = twice(x, 1); return a + b + b", 7),
        ("let a: u32[2]; a[1], x = swap(x, 1); return a[1] + x + x", 11),
        ("nothing(0); nothing(1); return x", 5),
        ("return cast(reverse(cast(x << 24, u8[4])), u32)", 5),
        ("return len(reverse(cast(x, u8[4])[1..1])) + rows(cast(x, u8[2][2]))", 2),
        ("let n = 1; while n < 20 { n *= 3; x += 1 }; return x + n", 35),
        ("while (1) { x += 1; return x }", 6),
        ("let n = 0\nwhile n < 2\n{ n += 1 }; return n", 2),
        ("return u32(7) * 6 / 4 % 7 + reveal(u32(1))", 4),
        ("let while = [x]; let as = 1; let context = 3; while[0] += as; return while[0] + context", 9),
        ("let while = 0; while while < 3 { while += 1 }; return while", 3),
    ],
)
def test_meaning(tmp_path, body, expected):
    program, x = load(tmp_path, export(body, FUNCTIONS)), {"x": bytes([5, 0, 0, 0])}
    assert interpret_all(program, "f", x) == [bytes([expected, 0, 0, 0])]
    assert run_text(program, "f", x, watcher=lambda _: None) == [bytes([expected, 0, 0, 0])]


def test_a_program_hides_the_new_built_ins(tmp_path):
    own = "fn reveal(x: u32) -> u32 { return x + ERROR_TAG }; const ERROR_TAG = 16; fn while() { }"
    assert run(load(tmp_path, export("while(); return reveal(x)", own)), x="01000000") == "11000000"


def test_a_while_that_never_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNROLLED_STEPS", 1000)
    with pytest.raises(SourceError, match="past the limit"):
        load(tmp_path, export("while 1 { }; return x"))


def test_several_results_through_a_routine_and_a_kept_loop(tmp_path):
    text = """fn step(a: u32, b: u32[2]) -> (u32[2], int, u32) {
        for i in 0..8 { a = rotl(a, 1) ^ b[0] ^ 1 }
        return [b[1], a], 7, b[0]
    }
    export fn f(a: secret u32, b: secret u32[2]) -> (secret u32, secret u32[2]) {
        for i in 0..2000 { let n = 0; b, n, a = step(a, b); a ^= n }
        return a, b
    }"""
    program, (a, *b) = load(tmp_path, text), (1, 2, 3)
    for _ in range(2000):
        for _ in range(8):
            a = (a << 1 | a >> 31) & 0xFFFFFFFF ^ b[0] ^ 1
        a, b = b[0] ^ 7, [b[1], a]
    assert {isinstance(each, LoopBody) for each in routines_of(program.trace("f"))} == {False, True}
    results = interpret_all(program, "f", {"a": bytes([1, 0, 0, 0]), "b": bytes([2, 0, 0, 0, 3, 0, 0, 0])})
    assert results == [b"".join(each.to_bytes(4, "little") for each in words) for words in ([a], b)]
