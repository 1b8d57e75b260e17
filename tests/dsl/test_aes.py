"""Every export of the AES examples, through the interpreter, against FIPS 197 and `cryptography`."""

import random
from collections import Counter
from functools import cache
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from maskc.compiler import pipeline
from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.frontend.program import Program
from maskc.compiler.frontend.trace import nodes_of
from maskc.compiler.options import Options
from maskc.core.algebra.operations import Kind
from maskc.core.task import TaskKind
from support import ROOT

both_examples = pytest.mark.parametrize("name", ["aes", "aes_bitsliced"])

BLOCK = bytes.fromhex("00112233445566778899aabbccddeeff")
SUFFIXES = {128: "", 192: "192", 256: "256"}


@cache
def example(name):
    return Program(ROOT / "dsl" / "examples" / f"{name}.mask", library=ROOT / "dsl")


def run(name, function, **arguments):
    return interpret(example(name), function, arguments)


def reference(key, blocks):
    return Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(blocks)


def cases(key_bytes, block_bytes):
    generator = random.Random(197)
    yield bytes(key_bytes), bytes(block_bytes)
    yield b"\xff" * key_bytes, b"\xff" * block_bytes
    for _ in range(4):
        yield generator.randbytes(key_bytes), generator.randbytes(block_bytes)


@both_examples
@pytest.mark.parametrize(
    ("bits", "ciphertext"),
    [
        (128, "69c4e0d86a7b0430d8cdb78070b4c55a"),
        (192, "dda97ca4864cdfe06eaf70a0ec0d7191"),
        (256, "8ea2b7ca516745bfeafc49904b496089"),
    ],
)
def test_the_standards_examples(name, bits, ciphertext):
    key = bytes(range(bits // 8))
    assert run(name, f"aes{bits}", key=key, block=BLOCK).hex() == ciphertext
    assert run(name, f"aes{bits}_decrypt", key=key, block=bytes.fromhex(ciphertext)) == BLOCK


@both_examples
@pytest.mark.parametrize("bits", SUFFIXES)
def test_every_way_to_a_block(name, bits):
    suffix = SUFFIXES[bits]
    for key, block in cases(bits // 8, 16):
        ciphertext, round_keys = reference(key, block), run(name, f"expand_key{suffix}", key=key)
        assert run(name, f"aes{bits}", key=key, block=block) == ciphertext
        assert run(name, f"encrypt{suffix}", round_keys=round_keys, block=block) == ciphertext
        assert run(name, f"decrypt{suffix}", round_keys=round_keys, block=ciphertext) == block


@pytest.mark.parametrize(("bits", "key_type"), [(128, "u32[4]"), (192, "u32[6]"), (256, "u32[2][4]")])
def test_the_compact_cipher(tmp_path, bits, key_type):
    exports = (
        f"export fn {way}(key: secret {key_type}, x: public u32[2][4]) -> public u32[2][4] "
        f"{{ return mode_{way}{bits}(mode_expand_key{bits}(key), x) }}\n"
        for way in ("encrypt", "decrypt")
    )
    (tmp_path / "f.mask").write_text('use "lib/aes_compact.mask"\n' + "".join(exports))
    program = Program(tmp_path / "f.mask", library=ROOT / "dsl")
    for key, blocks in cases(bits // 8, 32):
        assert interpret(program, "encrypt", {"key": key, "x": blocks}) == reference(key, blocks)
        assert interpret(program, "decrypt", {"key": key, "x": reference(key, blocks)}) == blocks


def test_stored_bitsliced_round_keys_stay_valid():
    """The digests are those of the first release that had each size."""
    for suffix, size, digest in (
        ("", 16, "1820f83bdcf90d8d"),
        ("192", 24, "06b65f417a6e7ed8"),
        ("256", 32, "e6d93163969bc464"),
    ):
        round_keys = run("aes_bitsliced", f"expand_key{suffix}", key=bytes(range(size)))
        assert sha256(round_keys).hexdigest()[:16] == digest


def test_encrypt2():
    for key, blocks in cases(16, 32):
        round_keys = run("aes_bitsliced", "expand_key", key=key)
        ciphertext = run("aes_bitsliced", "encrypt2", round_keys=round_keys, blocks=blocks)
        assert ciphertext == reference(key, blocks)


def test_bytewise_round_keys_are_the_standards():
    round_keys = run("aes", "expand_key", key=bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3c"))
    assert round_keys[16:32].hex() == "a0fafe1788542cb123a339392a6c7605"
    assert round_keys[160:].hex() == "d014f9a8c9ee2589e13f0cc8b6630ca6"


def bitsliced_subbytes(data):
    planes = [sum((byte >> i & 1) << j for j, byte in enumerate(data)) for i in range(8)]
    result = run("aes_bitsliced", "subbytes", state=b"".join(p.to_bytes(2, "little") for p in planes))
    planes = [int.from_bytes(result[2 * i : 2 * i + 2], "little") for i in range(8)]
    return bytes(sum((plane >> j & 1) << i for i, plane in enumerate(planes)) for j in range(16))


def test_subbytes_gives_the_standards_first_row():
    assert run("aes", "subbytes", state=bytes(range(16))).hex() == "637c777bf26b6fc53001672bfed7ab76"


def test_the_circuit_and_the_field_give_one_sbox():
    for start in range(0, 256, 16):
        data = bytes(range(start, start + 16))
        assert bitsliced_subbytes(data) == run("aes", "subbytes", state=data)


@both_examples
def test_parameters_and_their_secrecy(name):
    expected = {"subbytes": "secret state[16], secret result[16]"}
    block = "public block[16], public result[16]"
    for bits, suffix in SUFFIXES.items():
        key, keys = bits // 8, (bits // 32 + 7) * (16 if name == "aes" else 32)
        expected[f"aes{bits}"] = expected[f"aes{bits}_decrypt"] = f"secret key[{key}], {block}"
        expected[f"encrypt{suffix}"] = expected[f"decrypt{suffix}"] = f"secret round_keys[{keys}], {block}"
        expected[f"expand_key{suffix}"] = f"secret key[{key}], secret result[{keys}]"
    if name == "aes_bitsliced":
        expected["encrypt2"] = "secret round_keys[352], public blocks[32], public result[32]"
    found = {
        function: ", ".join(
            f"{'secret' if p.secret else 'public'} {p.name}[{p.shape.size}]"
            for p in (*signature.parameters, signature.result)
        )
        for function, signature in example(name).exports.items()
    }
    assert found == expected


@pytest.mark.parametrize(
    ("name", "function", "expected"),
    [
        ("aes_bitsliced", "subbytes", {Kind.AND: 32}),
        ("aes_bitsliced", "encrypt2", {Kind.AND: 320}),
        ("aes_bitsliced", "expand_key", {Kind.AND: 320}),
        ("aes_bitsliced", "aes128", {Kind.AND: 320}),
        ("aes_bitsliced", "aes256", {Kind.AND: 32 * 14}),
        ("aes", "encrypt", {Kind.POW: 160}),
        ("aes", "expand_key", {Kind.POW: 40}),
    ],
)
def test_only_the_sboxes_need_gadgets(name, function, expected):
    non_linear = Counter(
        node.operation.kind
        for node in nodes_of(example(name).unroll(function).items)
        if not node.operation.is_affine([operand.secret for operand in node.operands])
    )
    assert non_linear == expected


def test_encrypt2_keeps_its_count_of_masked_operations():
    """Shifts and rotations are left out: they fold into the operation that uses them."""
    nodes = nodes_of(example("aes_bitsliced").unroll("encrypt2").items)
    count = sum(node.secret and node.operation.kind not in (Kind.SHL, Kind.SHR, Kind.ROTL) for node in nodes)
    sboxes, round_keys, mix_columns, unpacking = 10 * 106, 11 * 8, 5 * 75 + 2 * 51 + 2 * 27, 48
    assert count == sboxes + round_keys + mix_columns + unpacking


def test_the_tight_rule_reaches_through_the_key_schedule():
    """The schedule ties all S-boxes' operands together, which is the most work for the rule."""
    masked = pipeline.mask(example("aes_bitsliced"), "aes128", Options())
    assert masked.judgement.rule.name == "tight"
    assert (
        sum(use.task_kind is TaskKind.REFRESH for use in masked.graph.flat.uses) == 4
    )  # to unmask the result
    assert pipeline.random_words(masked, Options()) <= 330
