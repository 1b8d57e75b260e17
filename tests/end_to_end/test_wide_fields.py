"""Programs over fields of 9 to 128 bits agree with `galois` and the interpreter, as C and on QEMU."""

import random

import pytest

from maskc import pipeline
from support.compiling import function, needs_arm, run, translate
from support.language import load
from support.wide_fields import as_bytes, declared, field_of, raised, random_arguments, random_program, times

TARGETS = ["c", pytest.param("armv7m", marks=needs_arm)]
# The lengths share no factor, so that a sweep of seeds meets many combinations.
DEGREES = [128, 20, 9, 56, 32, 113, 64, 16, 96, 33, 127, 24, 65]
SCHEMES = ["isw", "isw:mul=pini", "none", "isw", "isw:rule=sni"]
ORDERS = [1, 2, 1, 1, 3, 1, 2]
COMPILERS = [("gcc", "-O2"), ("clang", "-O2"), ("gcc", "-O0", "-fsanitize=address,undefined")]


def pick(choices, seed):
    return choices[seed % len(choices)]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(s, marks=pytest.mark.full) for s in range(2, 16))])
def test_random_programs(tmp_path, seed, target):
    field, rng = field_of(pick(DEGREES, seed), dense=seed % 4 == 1), random.Random(seed)
    source = random_program(field, seed, size=8)
    options = {"scheme": pick(SCHEMES, seed), "order": pick(ORDERS, seed)}
    harden = "none" if seed % 3 == 2 else "transition"
    translation = translate(
        tmp_path, source, target=target, harden=harden, effort=int(seed % 8 == 7), **options
    )
    cases, program = [random_arguments(field, rng) for _ in range(3)], load(tmp_path, source)
    expected = [pipeline.interpret(program, "f", case) for case in cases]
    assert run(tmp_path, translation, cases, pick(COMPILERS, seed)) == expected


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("bits", "dense", "scheme"),
    [
        (23, True, "isw"),
        pytest.param(128, False, "isw", marks=pytest.mark.full),
        pytest.param(89, True, "none", marks=pytest.mark.full),
    ],
)
def test_a_quotient(tmp_path, bits, dense, scheme, target):
    field, rng = field_of(bits, dense), random.Random(bits)
    source = function("(a: secret W, b: secret W) -> public W", f"a * b ** {field.mask - 1}") + declared(
        field
    )
    pairs = [(field.mask, 1), (1, 0), (rng.getrandbits(bits), rng.getrandbits(bits))]
    cases = [{"a": as_bytes(field, a), "b": as_bytes(field, b)} for a, b in pairs]
    results = run(tmp_path, translate(tmp_path, source, target=target, scheme=scheme, effort=0), cases)
    assert results == [as_bytes(field, times(field, a, raised(field, b, field.mask - 1))) for a, b in pairs]
