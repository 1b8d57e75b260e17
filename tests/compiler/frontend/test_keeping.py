"""Long loops are kept: they mean what their unrolling means, and more turns cost no more."""

import random

import pytest

from maskc.compiler.dialects.circuit import LoopOp
from maskc.compiler.frontend import streams
from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.frontend.trace import LoopBody, nodes_of, routines_of
from maskc.compiler.frontend.unroller import Unroller
from maskc.core.support import limits
from maskc.core.support.errors import SourceError
from support.compiling import run, translate
from support.language import export, load
from support.routines import check, circuit_of, keep_everything, quickly

DECLARATIONS = f"""
const R: u32[24] = {[3**i % 2**32 for i in range(24)]}
const P = [2, 0, 3, 1]
const Q: u8[4] = [1, 0, 2, 2]
const S: u8[16] = [12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2]
fn g(x: u32, y: u32) -> u32 {{ for r in 0..9 {{ x = rotl(x & y, r) ^ y }}; return x }}
fn h(x: u32, n: int) -> u32 {{ return rotl(x, n) & x }}
fn find(x: u32, n: int) -> u32 {{
    for i in 0..1000000000 {{ if i == n {{ return x }}; x ^= x & rotl(x, 1) }}; return 0
}}
"""

# Each may use x, k, p and s. None takes more room for more turns.
FLAT = {
    "plain": "for i in 0..N { x ^= rotl(x, 1) & x }",
    "call": "for i in 0..N { x = g(x, k[0]) }",
    "call with the index": "for i in 0..N { x ^= h(x, i % 3) }",
    "periodic read": "for i in 0..N { x = (x & rotl(x, 1)) ^ k[i % 2] }",
    "periodic write": "for i in 0..N { s[i % 4] ^= s[(i + 1) % 4] & x }",
    "periodic table": "for i in 0..N { x = (x & rotl(x, 1)) ^ R[i % 24] }",
    "table of indices": "for i in 0..N { x = (x & s[P[i & 3]]) ^ s[Q[i % 4] + 1] }",
    "rotation": "for i in 0..N { x ^= rotl(x, 8 * i) & x }",
    "counter": "for i in 0..N { x = (x & rotl(x, 1)) ^ u32(3 * i + 1) ^ u32(N - i) }",
    "wide counter": "let y = u64(x); for i in 0..N { y = (y & rotl(y, 5)) ^ u64(i << 30) }; x = u32(y >> 9)",
    "counted integer": "let n = 0; for i in 0..N { x = (x & k[n % 2]) ^ s[0]; n += 3 }; x ^= n",
    "parity": "for i in 0..N { if i % 2 == 1 { x &= k[0] } else { x = rotl(x, 1) ^ k[1] } }",
    "phases": "for i in 0..N { if i == 0 or i >= N / 2 { x = ~x & k[0] } else { x = rotl(x, 1) ^ k[1] } }",
    "return": "x = find(x, N)",
    "spreading secrecy": "let v: u32[9]; for i in 0..N { v = concat([(x & v[8]) ^ x], v[0..8]) }; x = v[5]",
    "fading secrecy": "for i in 0..N { k[0] = k[1]; k[1] = p; x = rotl(x, 1) ^ (x & k[0]) }",
    "spreading bits": "let y = p & 1; for i in 0..N { y = y << 1 | y & 1; x = rotl(x, 1) + y }",
    "narrow bits": "let y = u8(x) & 15; for i in 0..N { y = S[y] ^ u8(k[0]) & 15 }; x = u32(S[y])",
    "constant carry": "let c: u32 = 1; for i in 0..N { c = rotl(c, 3) + 1; x = (x & k[0]) ^ c }",
    "last value": "let y = p; for i in 0..N { y = x & k[0]; x = rotl(x, 1) ^ k[1] }; x ^= y",
    "swap": "for i in 0..N { k = [k[1], k[0] ^ (k[1] & x)] }",
    "nest": "for i in 0..N / 20 { for j in 0..20 { x = (x & k[j % 2]) ^ s[i % 4] } }",
}
# These have the arrays a, b and out too, of N elements.
BUFFERS = {
    "map": "for i in 0..N { out[i] = a[i] & b[i] }",
    "in place": "for i in 0..N { a[i] ^= x; a[i] &= rotl(a[i], 1) }; out = a",
    "backwards": "for i in 0..N { out[N - 1 - i] = a[i] & x }",
    "scan": "let y: u32; for i in 0..N { y ^= a[i] & x; out[i] = y }",
    "recurrence": "for t in 7..N { a[t] = a[t - 7] ^ (a[t - 2] & a[t - 3]) }; out = a",
    "look ahead": "for i in 0..N - 1 { a[i] &= a[i + 1] }; out = a",
    "overwrite": "for i in 0..N - 1 { out[i + 1] = a[i] & x; out[i] ^= a[i] }",
    "first element": "for i in 0..N { a[i] = a[i] & rotl(a[0], 1) }; out = a",
    "slices": "for i in 0..N / 2 { out[2 * i .. 2 * i + 2] = a[2 * i .. 2 * i + 2] & k }",
    "groups": "for i in 0..N { out[i / 2] ^= a[i] & x }",
    "constants": "for i in 0..N { out[i] = (a[i] & x) ^ (R[i * i % 20] + 1) ^ bit(i, 3) }",
    "half public": "a[N / 2 .. N] = b[0 .. N / 2]; for i in 0..N { out[i] = a[i] & x }",
    "two loops": "for i in 0..N { out[i] = a[i] & x }; for i in 0..N { x ^= x & out[N - 1 - i] }; out[3] = x",
    "bits": "for i in 0..N { x = rotl(x, 1) & ~bit(a[i / 4], i % 4) }; out[0] = x",
    "look-ups": "for i in 0..N { out[i] = u32(S[a[i] & 15]) }",
}


def flat(body, turns):
    head = "export fn f(x: secret u32, k: secret u32[2], p: public u32, s: secret u32[4]) -> secret u32[7]"
    return f"{head} {{\n{body}\nreturn concat([x], k, s) }}\nconst N = {turns}\n{DECLARATIONS}"


def buffers(body, turns):
    head = "export fn f(x: secret u32, k: secret u32[2], a: secret u32[N], b: public u32[N]) -> secret u32[N]"
    return f"{head} {{ let out: u32[N]\n{body}\nreturn out }}\nconst N = {turns}\n{DECLARATIONS}"


def loops_of(program):
    return [routine for routine in routines_of(program.trace("f")) if isinstance(routine, LoopBody)]


def operations_of(program):
    trace = program.trace("f")
    return sum(bool(node.operation) for each in (trace, *routines_of(trace)) for node in nodes_of(each.items))


def steps_of(program):
    unroller = Unroller(program._declarations, makes_routines=True)
    program._run("f", unroller)
    return unroller.budget.steps


@pytest.mark.parametrize("name", FLAT)
def test_a_kept_loop_means_its_unrolling(tmp_path, monkeypatch, name):
    keep_everything(monkeypatch)
    program = load(tmp_path, flat(FLAT[name], 301 if "counter" in name else 101))
    assert max(loop.trips for loop in loops_of(program)) >= 3
    check(program)


@pytest.mark.parametrize("name", FLAT)
def test_ten_times_the_turns_cost_the_same(tmp_path, name):
    few, many = (load(tmp_path, flat(FLAT[name], turns)) for turns in (96_000, 960_000))
    assert steps_of(many) <= steps_of(few) < 20_000
    assert operations_of(many) == operations_of(few)


@pytest.mark.parametrize("name", quickly(BUFFERS, "map", "recurrence", "half public"))
def test_a_loop_over_longer_arrays_is_no_longer(tmp_path, name):
    few, many = (load(tmp_path, buffers(BUFFERS[name], turns)) for turns in (1280, 2560))
    assert operations_of(many) == operations_of(few) < 200


@pytest.mark.parametrize("name", BUFFERS)
def test_a_kept_loop_reads_and_writes_arrays(tmp_path, monkeypatch, name):
    keep_everything(monkeypatch)
    program = load(tmp_path, buffers(BUFFERS[name], 70))
    assert loops_of(program)
    check(program)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 50))])
def test_reads_and_writes_that_overlap_in_any_way(tmp_path, monkeypatch, seed):
    keep_everything(monkeypatch)
    rng, kept = random.Random(seed), 0

    def element():
        c = rng.randrange(4)
        forms = [f"i + {c}"] * 6 + [
            f"{c}",
            f"2 * i + {c}",
            f"20 - i - {c}",
            f"i / 2 + {c}",
            f"(i + {c}) % 3",
            "n",
        ]
        return rng.choice(["a", "a", "out", "b"]) + f"[{rng.choice(forms)}]"

    def statement(depth):
        if depth and rng.random() < 0.25:
            heads = ["if i < 5", "if i % 2", "if i != 7", "for j in 0..3", "for i in 1..5"]
            return f"{rng.choice(heads)} {{ {statement(depth - 1)}; {statement(depth - 1)} }}"
        target = rng.choice([element(), element(), "x"])
        return f"{target} = " + rng.choice(
            [element(), f"{element()} ^ rotl({element()}, 1)", f"x ^ {element()} ^ i"]
        )

    for _ in range(8):
        body = "; ".join(statement(2) for _ in range(rng.randint(1, 3)))
        program = load(
            tmp_path,
            buffers(f"let n = 1; for i in 0..12 {{ {body}; n += 2 }}; out ^= a ^ b; out[0] ^= x", 26),
        )
        kept += bool(loops_of(program))
        check(program)
    assert kept >= 2


@pytest.mark.parametrize("name", quickly(FLAT, "last value"))
def test_masked_code_computes_a_kept_loop(tmp_path, monkeypatch, name):
    keep_everything(monkeypatch)
    monkeypatch.setattr(streams, "_SHORT_TABLE", 0)
    source, rng = flat(FLAT[name], 30), random.Random(1)
    arguments = {"x": rng.randbytes(4), "k": rng.randbytes(8), "p": rng.randbytes(4), "s": rng.randbytes(16)}
    program = load(tmp_path, source)
    assert run(tmp_path, translate(tmp_path, source, target="c"), [arguments]) == [
        interpret(program, "f", arguments)
    ]


def test_independent_look_ups_share_words_in_a_kept_loop(tmp_path):
    assert [loop.trips for loop in loops_of(load(tmp_path, buffers(BUFFERS["look-ups"], 640)))] == [20]


def test_measuring_a_loop_peels_nothing(tmp_path):
    program = load(tmp_path, flat("for i in 0..N { for j in 0..N / 10 { x ^= rotl(x, j) & x } }", 100))
    assert [loop.trips for loop in loops_of(program)] == [100]


def test_an_unrolled_loop_of_kept_ones_is_rolled(tmp_path):
    program = load(tmp_path, flat("for i in 0..9 { for j in 0..N { x ^= rotl(x, 1) & x }; x ^= R[i] }", 5000))
    assert [op.trip_count for op in circuit_of(program).walk() if isinstance(op, LoopOp)] == [9, 5000]


def test_a_deep_nest_of_short_loops_is_kept(tmp_path):
    program = load(
        tmp_path, export("for i in 0..10 { " * 7 + "x ^= rotl(x, 1) & x" + " }" * 7 + "; return x")
    )
    assert steps_of(program) < 300_000


def test_a_constant_stays_known_where_it_must(tmp_path):
    counting = "let c: u32; for i in 0..N { c += 1; x ^= x & k[0] }"
    check(load(tmp_path, flat(f"{counting}; x = rotl(x, c)", 1000)))
    alone = load(tmp_path, flat("let c: u32; for i in 0..N { c += 1 }; x = c", 1000))
    assert alone.trace("f").outputs[0].constant == 1000


def test_an_index_stays_as_narrow_as_its_unrolling_shows(tmp_path):
    table = f"const WIDE: u32[512] = {[i * i % 7 for i in range(512)]}"
    body = "let y = x & 0x1f0; for i in 0..N { x &= rotl(x, 1); y = y >> 1 | x & 15 }; x = WIDE[y]"
    program = load(tmp_path, flat(body, 300) + table)
    assert loops_of(program)
    check(program)


@pytest.mark.parametrize(
    ("turn", "message"),
    [
        ("x ^= s[i / 200000]", "index 4 is out of range"),
        ("x ^= u32(u16(i))", "0x10000 does not fit in u16"),
        ("if i == 700000 { x = nothing }", "`nothing` is not defined"),
        ("if i < 900 { x ^= 7 / (800 - i) }", "division by zero"),
    ],
)
def test_an_error_in_a_late_turn_is_reported(tmp_path, turn, message):
    with pytest.raises(SourceError, match=message) as caught:
        load(tmp_path, flat(f"for i in 0..N {{ x &= k[0]; {turn} }}", 1_000_000))
    assert caught.value.location.line == 2


def test_the_limit_on_turns(tmp_path):
    assert loops_of(load(tmp_path, flat(FLAT["plain"], limits.LOOP_TURNS)))[0].trips == limits.LOOP_TURNS
    with pytest.raises(SourceError, match="past the limit of 16,777,216 turns") as caught:
        load(tmp_path, flat(FLAT["plain"], limits.LOOP_TURNS + 1))
    assert caught.value.location.line == 2


def test_the_limit_on_what_runs_counts_kept_loops_and_calls(tmp_path):
    body = "for i in 0..N { for j in 0..N { x = g(x, k[0]) } }"
    load(tmp_path, flat(body, 2000))
    with pytest.raises(SourceError, match="runs past the limit of 1,000,000,000 steps") as caught:
        load(tmp_path, flat(body, 4000))
    assert caught.value.location.line == 2
