"""Programs over fields of 9 to 128 bits agree with `galois` and the interpreter, as C and on QEMU."""

import random
import struct

import pytest

import maskc
from maskc.compiler import pipeline
from maskc.compiler.dialects.leaves import Leaf
from maskc.compiler.dialects.text import parse_module
from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.options import Options
from maskc.verify.machine import Machine
from support.compiling import function, needs_arm, run, translate
from support.kernels import link_kernels
from support.language import load
from support.small_programs import write
from support.wide_fields import (
    GCM,
    as_bytes,
    declared,
    field_of,
    raised,
    random_arguments,
    random_program,
    times,
)

TARGETS = ["c", pytest.param("armv7m", marks=needs_arm)]
# The lengths share no factor, so that a sweep of seeds meets many combinations.
DEGREES = [128, 20, 9, 56, 32, 113, 64, 16, 96, 33, 127, 24, 65]
SCHEMES = ["isw", "isw:mul=pini", "none", "isw", "isw:rule=sni"]
CODES = ["code", "code:k=2", "ipm", "ipm:mul=dependent", "code:k=3,n=7"]
TARGETS_IN_TURN = ["armv7m", "c", "c"]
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
    expected = [interpret(program, "f", case) for case in cases]
    assert run(tmp_path, translation, cases, pick(COMPILERS, seed)) == expected


@needs_arm
@pytest.mark.parametrize("seed", [2, *(pytest.param(s, marks=pytest.mark.full) for s in range(3, 15))])
def test_random_programs_over_linear_codes(tmp_path, seed):
    field, rng = field_of(pick(DEGREES, seed), dense=seed % 4 == 1), random.Random(seed)
    source = random_program(field, seed, size=6, on_words="^")
    options = {
        "scheme": pick(CODES, seed),
        "order": pick(ORDERS, seed),
        "target": pick(TARGETS_IN_TURN, seed),
    }
    translation = translate(tmp_path, source, effort=0, **options)
    cases, program = [random_arguments(field, rng) for _ in range(3)], load(tmp_path, source)
    assert run(tmp_path, translation, cases, ("cc", "-O0")) == [interpret(program, "f", c) for c in cases]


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


def test_a_product_with_a_public_value_takes_no_randomness(tmp_path):
    def random_words(operand):
        body = f"(x * {operand} + y ** 4 + 0x1234567 * x) * z"
        source = function("(x: secret W, y: secret W, z: secret W, p: public W) -> secret W", body)
        return translate(tmp_path, source + declared(GCM), target="c", order=2).kernels[0].random_words

    assert (random_words("p"), random_words("y")) == (4 * 3, 2 * 4 * 3)


@pytest.mark.parametrize("stage", pipeline.STAGES)
def test_wide_constants_and_tables_parse_back(tmp_path, stage):
    constants = [GCM.mask, 1 << 127]
    source = function("(x: secret W, i: public u8) -> secret W", f"x * T[i & 1] + {GCM.mask - 5}")
    program = load(tmp_path, f"{source}{declared(GCM)}const T: W[2] = {constants}")
    module = parse_module(pipeline.emit(program, ["f"], Options(), stage))
    operations = [op.operation for op in module.walk() if isinstance(op, Leaf)]
    assert GCM.mask - 5 in [operation.amount for operation in operations]
    assert tuple(constants) in [operation.table for operation in operations]


@needs_arm
def test_the_layout_of_shares(tmp_path):
    """Each element has its own words, the low one first. Bits above it are ignored, and written as 0."""
    field = field_of(52, dense=False)
    source = function("(x: secret W[2]) -> public W[2]", "x") + declared(field)
    translation = translate(tmp_path, source, effort=0)
    machine = Machine(link_kernels(tmp_path, translation))

    def fill(machine, context, words, count, unused):
        machine.write(words, b"\xff" * 4 * count)
        return 0

    rng = machine.allocate(machine.host_function(fill).to_bytes(8, "little"))
    symbols = {kernel.purpose.value: kernel.symbol for kernel in translation.kernels}
    elements = [0x123456789ABCD, 0xFEDCBA9876543]
    shared, plain = machine.allocate(bytes(32)), machine.allocate(as_bytes(field, *elements))
    machine.call(symbols["share"], shared, plain, rng)
    shares = [*(x ^ field.mask for x in elements), field.mask, field.mask]
    assert machine.read(shared, 32) == struct.pack("<4Q", *shares)
    machine.write(shared, struct.pack("<4Q", *(x | 1 << 52 + i for i, x in enumerate(shares))))
    machine.call(symbols["recombine"], result := machine.allocate(bytes(15)), shared, rng)
    assert machine.read(result, 15) == as_bytes(field, *elements) + b"\0"


@needs_arm
def test_a_whole_call_of_a_product_takes_at_most_700_cycles(tmp_path):
    path = write(tmp_path, function("(a: secret W, b: secret W) -> secret W", "a * b") + declared(GCM))
    assert maskc.bench(path, options=Options(scheme="none")).cycles <= 700
