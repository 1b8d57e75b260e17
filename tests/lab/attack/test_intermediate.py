"""Naming a value, finding what it depends on, and evaluating it for every guess."""

import numpy as np
import pytest

from maskc import MaskcError
from maskc.compiler.frontend.library import load
from maskc.lab.attack import intermediate
from maskc.lab.attack.bit_circuit import Splitter, evaluate
from maskc.lab.attack.intermediate import describe, find_intermediate
from support.random_programs import random_program

# FIPS 197, appendix B: the key, the block, and the state after the first SubBytes.
KEY, BLOCK, SUBSTITUTED = map(
    bytes.fromhex,
    [
        "2b7e151628aed2a6abf7158809cf4f3c",
        "3243f6a8885a308d313198a2e0370734",
        "d42711aee0bf98f1b8b45de51e415230",
    ],
)

WORDS = """\
fn step(x: u32, k: u32) -> u32 {
    let sum = x + k
    return rotl(sum, 7) ^ (sum & x)
}
export fn f(key: secret u32[2], x: public u32, grid: secret u8[2][3]) -> secret u32 {
    let step_key = key[0]
    let s = [x, x]
    for i in 0..2 {
        s[i] = step(s[0], key[i])
    }
    return s[1] ^ u32(grid[1][2])
}
"""


def rows(**inputs):
    return {name: np.frombuffer(data, np.uint8)[None] for name, data in inputs.items()}


@pytest.fixture
def words(tmp_path):
    (tmp_path / "words.mask").write_text(WORDS)
    program = load(tmp_path / "words.mask")
    return lambda text: find_intermediate(program, "f", text)


@pytest.mark.parametrize("seed", range(24))
def test_the_circuit_of_a_random_program_gives_its_results(tmp_path, seed):
    source, cases = random_program(seed, size=25, secret_sums=True, secret_tables=True)
    (tmp_path / "f.mask").write_text(source)
    program = load(tmp_path / "f.mask")
    trace = program.unroll("f")
    splitter = Splitter(trace)
    padded = (bits + [0] * (-len(bits) % 8) for bits in splitter.forms(trace.outputs))
    circuit = splitter.circuit([form for bits in padded for form in bits])

    given = np.array([list(b"".join(case.arguments.values())) for case in cases], np.uint8)
    bits = np.unpackbits(given, axis=1, bitorder="little")
    starts = dict(
        zip(trace.inputs, np.cumsum([0, *(8 * node.type.size for node in trace.inputs)]), strict=False)
    )
    atoms = {atom: bits[:, starts[node] + bit] for atom, (node, bit) in circuit.inputs.items()}
    outputs = [np.broadcast_to(bit, len(cases)) for bit in evaluate(circuit.gates, circuit.outputs, atoms)]
    results = np.packbits(np.transpose(outputs), axis=1, bitorder="little")
    assert [result.tobytes() for result in results] == [case.expected for case in cases]


@pytest.mark.parametrize(
    ("example", "text", "byte", "name"),
    [
        ("aes", "sbox", 0, "sbox:41"),
        ("aes", "sbox:46", 5, "sbox:46"),
        ("aes", "subbytes[15]", 15, "subbytes:1[15]"),
        ("aes", "aes.mask:27:3", 2, "aes.mask:27:3"),
    ],
)
def test_the_first_round_of_fips_197(example, text, byte, name):
    value = find_intermediate(load(example), "aes128", text)
    assert (value.name, describe(value.secret)) == (name, f"key byte {byte}")
    inputs = rows(key=KEY, block=BLOCK)
    assert value.truth(inputs, 1) == KEY[byte]
    guessed = value.guessed(value.known(inputs, 1))[0]
    assert guessed[KEY[byte]] == value.actual(inputs, 1)[0] == SUBSTITUTED[byte]
    assert sorted(guessed) == list(range(256))


def test_a_bit_of_each_plane_depends_on_one_byte_through_the_transposition():
    value = find_intermediate(load("aes_bitsliced"), "aes128", "sbox_without_constant & 4")
    assert (describe(value.secret), describe(value.public), value.bits) == ("key byte 4", "block byte 4", 8)
    assert value.actual(rows(key=KEY, block=BLOCK), 1)[0] ^ 0x63 == SUBSTITUTED[4]


@pytest.mark.parametrize(
    ("text", "depends_on"),
    [
        ("step.sum & 0xf", "key bits 0..4"),
        ("sum & 0x100", "key bits 0..9"),
        ("words.mask:2 & 0b11", "key bits 0..2"),
        ("step_key & 0xff00", "key byte 1"),
        ("f.key[1] & 1", "key bit 32"),
        ("grid[1][0..2]", "grid bytes 3..5"),
        ("grid[0..2][2] & 0x80", "grid bit 23, grid bit 47"),
        ("key[0] & 3 ^ key[1] & 0xc", "key bits 0..2, key bits 34..36"),
        ("step.sum & 1 ^ step_key & 1 ^ grid[0][0] & 2", "grid bit 1"),
    ],
)
def test_what_a_name_depends_on(words, text, depends_on):
    assert describe(words(text).secret) == depends_on


def test_every_guess_of_a_sum_without_a_table_and_in_blocks(words, monkeypatch):
    monkeypatch.setattr(intermediate, "_CELLS", 1 << 15)
    value, x = words("sum & 0xfff"), np.array([0, 0x12345678, 0xFFFFFFFF, 0xABC], "<u4")
    guessed = value.guessed(value.known({"x": x.view(np.uint8).reshape(4, 4)}, 4))
    assert (guessed == (x[:, None] + np.arange(4096)) & 0xFFF).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sum", r"32 secret bits, past the limit of 16: key bytes 0\.\.4\.(.|\n)*step: k, sum, return"),
        ("nothing", r"names no run-time value(.|\n)*f: key, grid, step_key, s, return"),
        ("i", "names no run-time value"),
        ("words.mask:4", "names no run-time value"),
        ("x", "ambiguous; say which: f.x, step.x"),
        ("f.x", "depends on no secret"),
        ("step:3", "the last occurrence of `step` is number 2"),
        ("step:0", "count up from 1"),
        ("key[2]", "out of range"),
        ("key[1..1]", "empty"),
        ("key[0][0]", "too few dimensions"),
        ("grid[0][0] & 256", "does not fit in u8"),
        ("key[0] & 0", "the mask is 0"),
        ("key[0] & 1 ^ key[1] & 3", "as many bits each, not 1 and 2"),
        ("key[0] & 1 ^ key[0] & 1", "depends on no secret"),
        ("^".join(["key"] * 9), "at most 8"),
        ("key & 010", "FUNCTION.VARIABLE"),
        ("", "FUNCTION.VARIABLE"),
    ],
)
def test_a_name_that_cannot_be_attacked(words, text, message):
    with pytest.raises(MaskcError, match=message):
        words(text)


def test_the_limits_of_size(tmp_path):
    (tmp_path / "f.mask").write_text(
        "export fn f(k: secret u8, x: public u32[65]) -> secret u32 {\n"
        "    let wide = [x[0] ^ u32(k), x[1], x[2]]\n"
        "    let deep = wide[0]\n"
        "    for i in 0..1100 { deep += rotl(deep, 3) }\n"
        "    return deep\n"
        "}\n"
    )
    for text, message in ("x", "limit of 64 elements"), ("wide", "96 bits, past"), ("f", "too deep"):
        with pytest.raises(MaskcError, match=message):
            find_intermediate(load(tmp_path / "f.mask"), "f", text)


def test_each_assignment_of_a_scalar_is_an_occurrence(tmp_path):
    heading = "export fn f(key: secret u8[2], block: public u8) -> secret u8"
    (tmp_path / "f.mask").write_text(f"{heading} {{\nlet x = block\nx ^= key[0]\nx = key[1]\nreturn x\n}}")
    program = load(tmp_path / "f.mask")
    found = [find_intermediate(program, "f", text) for text in ("x:2", "x:3", "f.mask:3")]
    assert [describe(value.secret) for value in found] == ["key byte 0", "key byte 1", "key byte 0"]
