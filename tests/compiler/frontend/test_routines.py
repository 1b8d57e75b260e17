"""A function or a loop that stands once in the trace means what its unrolling means."""

import random

import pytest

from maskc.compiler import pipeline
from maskc.compiler.dialects.circuit import CallOp, functions_of
from maskc.compiler.frontend import inlining
from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.frontend.plain.traces import run_trace
from maskc.compiler.frontend.program import Program
from maskc.compiler.frontend.trace import routines_of
from maskc.compiler.options import Options
from maskc.core.support import limits
from maskc.core.support.errors import SourceError
from support import ROOT, mutants
from support.language import export, load
from support.random_programs import random_program
from support.routines import check, circuit_of, keep_everything, quickly


@pytest.fixture
def eager(monkeypatch):
    keep_everything(monkeypatch)


@pytest.mark.parametrize("seed", quickly(range(200), *range(6)))
def test_random_programs(tmp_path, eager, seed):
    source, cases = random_program(seed, 100, 1, secret_sums=seed % 3 == 0, secret_tables=seed % 6 == 1)
    program = load(tmp_path, source)
    assert interpret(program, "f", cases[0].arguments) == cases[0].expected
    check(program)


@pytest.mark.parametrize("seed", quickly(range(40), 0))
def test_mutants_get_the_results_or_the_errors_of_their_unrolling(tmp_path, eager, monkeypatch, seed):
    monkeypatch.setattr(limits, "UNROLLED_STEPS", 20_000)
    rng, path = random.Random(seed), tmp_path / "main.mask"

    def outcome(make, name):
        try:
            trace = make(name)
        except SourceError as error:
            return None if "steps" in error.message else str(error)
        return run_trace(trace, [1] * len(trace.inputs))

    for _ in range(60):
        path.write_text(mutants.of_program(rng), encoding="utf-8")
        try:
            program = Program(path, ROOT / "dsl")
        except SourceError:
            continue
        for name in program.exports:
            assert outcome(program.unroll, name) in (None, outcome(program.trace, name))


HEAVY = "fn g(a: u32, b: u32, n: int) -> u32 { for i in 0..20 { a = rotl(a & b, n) ^ b }; return a }"


@pytest.mark.parametrize(
    ("calls", "kinds"),
    [
        ("g(x, y, 1) ^ g(y, x, 1) ^ g(~x, ~y, 1)", 1),
        ("g(x, y, 1) ^ g(x, y, 2)", 2),
        ("g(x, y, 1) ^ g(x, p, 1) ^ g(y, ~p, 1)", 2),
        ("g(x, y, 1) ^ g(x, x, 1)", 2),
        ("g(x, y, 1) ^ g(x, y & 7, 1)", 2),
        ("g(x, 5, 1) ^ g(y, 5, 1) ^ g(x, 6, 1)", 2),
    ],
)
def test_a_function_is_evaluated_once_for_each_kind_of_arguments(tmp_path, calls, kinds):
    head = "export fn f(x: secret u32, y: secret u32, p: public u32) -> secret u32"
    program = load(tmp_path, f"{head} {{ return {calls} }}\n{HEAVY}")
    assert len(routines_of(program.trace("f"))) == kinds
    check(program)


def test_a_function_gives_what_any_call_needs_and_no_more(tmp_path, eager):
    three = "fn g(a: u32) -> u32[5] { return [a & rotl(a, 1), a & rotl(a, 2), a & rotl(a, 3), a, 9] }"
    module = check(load(tmp_path, export("return g(x)[0] ^ g(~x)[2] ^ g(x)[3] ^ g(x)[4]", three)))
    assert list(functions_of(module)) == ["f.g", "f"]
    assert [len(op.results) for op in module.walk() if isinstance(op, CallOp)] == [2, 2]


def test_a_secret_with_a_public_half_may_be_passed(tmp_path, eager):
    wide = "fn g(a: u64) -> u64 { return a & rotl(a, 9) }"
    program = load(tmp_path, export("return u32(g(u64(x)) ^ g(u64(~x)) >> 7)", wide))
    check(program)
    assert not pipeline.mask(program, "f", Options()).judgement.findings


@pytest.mark.parametrize("body", ["row(x)[x & 1] ^ row(~x)[x & 1]", "pick(T[x & 1], x) ^ pick(T[~x & 1], x)"])
def test_a_row_of_a_table_is_indexed_across_a_call(tmp_path, eager, body):
    declarations = """const T: u32[2][2] = [[1, 2], [7, 9]]
    fn row(x: u32) -> u32[2] { return T[x & 1] }
    fn pick(r: u32[2], x: u32) -> u32 { return r[x >> 31] }"""
    check(load(tmp_path, export(f"return {body}", declarations)))


def test_the_whole_unrolling_has_the_last_word(tmp_path, eager):
    declarations = "const T: u32[2] = [1, 2]\nfn g(x: u32) -> u32 { return T[x] }"
    check(load(tmp_path, export("let i = x & 1; return [g(i), g(i)][x >> 31]", declarations)))


def test_a_known_call_is_still_checked_for_recursion_and_depth(tmp_path, eager):
    mutual = """fn g(x: u32) -> u32 { return h(x, 0) }
    fn h(x: u32, n: int) -> u32 { if n { return g(x) }; return ~x }"""
    with pytest.raises(SourceError, match="recursion is not allowed: h -> g -> h"):
        load(tmp_path, export("return h(g(x), 1)", mutual))
    deep = "fn g(x: u32) -> u32 { return " + "~" * 100 + "x }"
    with pytest.raises(SourceError, match="nest deeper than the limit"):
        load(tmp_path, export("x = g(x); return " + "~" * 100 + "g(x)", deep))


def test_calls_that_double_do_not_make_the_circuit_double(tmp_path, monkeypatch):
    monkeypatch.setattr(inlining, "_MOST_OF_ONE", 1000)
    chain = "\n".join(f"fn g{i}(x: u32) -> u32 {{ return g{i + 1}(g{i + 1}(x)) }}" for i in range(20))
    last = "fn g20(x: u32) -> u32 { return x & rotl(x, 1) }"
    assert sum(1 for _ in circuit_of(load(tmp_path, export("return g0(x)", f"{chain}\n{last}"))).walk()) < 300
