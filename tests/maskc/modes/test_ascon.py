"""Ascon-AEAD128 on the host: its C API against a plain Ascon, and its files of known answers."""

import ctypes
import random
from pathlib import Path

import pytest

from maskc import Mode
from support import ascon
from support.mode_library import (
    AAD,
    ERROR_LENGTH,
    ERROR_TAG,
    OK,
    TEXT,
    Context,
    buffer,
    decrypt,
    encrypt,
    flipped,
    stream,
)

KEY, NONCE = bytes(range(16)), bytes(range(50, 66))

# The same permutation as the standard writes it, on whole words.
PLAIN_PERMUTATION = """
fn mode_to_lane(word: u64) -> u32[2] { return cast(word, u32[2]) }
fn mode_from_lane(lane: u32[2]) -> u64 { return cast(lane, u64) }
fn mode_permute(state: u32[5][2], rounds: int) -> u32[5][2] {
    let x = cast(state, u64[5])
    let turns = [[19, 28], [61, 39], [1, 6], [10, 17], [7, 41]]
    for r in 12 - rounds..12 {
        x[2] ^= 0xf0 - 15 * r
        x ^= [x[4], 0, x[1], 0, x[3]]
        x ^= ~concat(x[1..5], x[0..1]) & concat(x[2..5], x[0..2])
        x = [x[0] ^ x[4], x[1] ^ x[0], ~x[2], x[3] ^ x[2], x[4]]
        for i in 0..5 { x[i] ^= rotr(x[i], turns[i][0]) ^ rotr(x[i], turns[i][1]) }
    }
    return cast(x, u32[5][2])
}
"""


def keyed(key=KEY, watches=False):
    return Context("ascon", Mode("ascon", key_bits=128), key, watches)


def test_messages_whole_and_in_pieces():
    generator = random.Random(0)
    key = generator.randbytes(16)
    context = keyed(key)
    for size in [0, 1, 15, 16, 17, 31, 32, 33, 48, 200]:
        for aad_size in generator.sample([0, 0, 1, 15, 16, 17, 70], 3):
            nonce, aad, text = map(generator.randbytes, (16, aad_size, size))
            ciphertext, tag = ascon.seal(key, nonce, aad, text)
            short = tag[: generator.randint(4, 16)]
            assert context.set_key(key) == context("set_tag_size", len(short)) == OK
            assert context("refresh_every", generator.randrange(3)) == OK
            assert encrypt(context, nonce, aad, text, len(short)) == (OK, ciphertext, short)
            assert decrypt(context, nonce, aad, ciphertext, short) == (OK, text)
            assert stream(context, nonce, aad, text, generator, len(short)) == (ciphertext, short)


def test_decryption_in_place():
    context, (ciphertext, tag) = keyed(), ascon.seal(KEY, NONCE, b"", TEXT)
    text = (ctypes.c_uint8 * len(TEXT))(*ciphertext)
    assert context("decrypt", text, tag, 16, NONCE, 16, None, 0, text, len(TEXT), context.rng) == OK
    assert bytes(text) == TEXT


def test_a_forgery_unmasks_only_the_verdict_and_keeps_the_key():
    context, (ciphertext, tag) = keyed(watches=True), ascon.seal(KEY, NONCE, AAD, TEXT[:20])
    forgeries = [(NONCE, AAD, ciphertext, flipped(tag, bit)) for bit in range(128)]
    forgeries += [(NONCE, AAD, ciphertext, flipped(tag[:size], 0)) for size in range(12, 16)]
    forgeries += [(flipped(NONCE, 0), AAD, ciphertext, tag), (NONCE, AAD + b"\0", ciphertext, tag)]
    forgeries += [(NONCE, AAD, flipped(ciphertext, bit), tag) for bit in (0, 159)]
    for forgery in forgeries:
        assert decrypt(context, *forgery) == (ERROR_TAG, bytes(20))
    assert context.unmasked == [bytes(4)] * len(forgeries)
    assert decrypt(context, NONCE, AAD, ciphertext, tag) == (OK, TEXT[:20])
    for size in range(4, 12):
        assert context.set_key(KEY) == context("set_tag_size", size) == OK
        assert decrypt(context, NONCE, AAD, ciphertext, flipped(tag[:size], 0)) == (ERROR_TAG, bytes(20))


def test_encryption_unmasks_only_the_key_stream_in_use_and_a_short_tag():
    context, (key_stream, tag) = keyed(watches=True), ascon.seal(KEY, NONCE, AAD, bytes(21))
    assert context("set_tag_size", 5) == encrypt(context, NONCE, AAD, bytes(21), 5)[0] == OK
    assert context.unmasked == [key_stream[:16], key_stream[16:] + bytes(11), tag[:5] + bytes(11)]


def test_a_finished_message_leaves_only_the_key():
    context = keyed()
    ciphertext, tag = encrypt(context, NONCE, AAD, TEXT)[1:]
    for given in (tag, bytes(16)):
        decrypt(context, NONCE, AAD, ciphertext, given)
        assert context.holds_no_message


@pytest.mark.parametrize("direction", ["encrypt", "decrypt"])
@pytest.mark.parametrize(
    "sizes",
    [
        (3, 16, 0, 16),
        (17, 16, 0, 16),
        (16, 12, 0, 16),
        (16, 17, 0, 16),
        (16, 16, 2**54 + 1, 16),
        (16, 16, 0, 2**54 + 1),
    ],
)
def test_sizes_that_the_standard_forbids(direction, sizes):
    context, text, tag = keyed(), buffer(16), buffer(16)
    arguments = (each for pair in zip((tag, NONCE, AAD, TEXT), sizes, strict=True) for each in pair)
    assert context(direction, text, *arguments, context.rng) == ERROR_LENGTH
    assert context.holds_no_message and bytes(text) + bytes(tag) == b"\xa5" * 32
    assert encrypt(context, NONCE, AAD, TEXT) == (OK, *ascon.seal(KEY, NONCE, AAD, TEXT))


def records():
    for count, case in enumerate(ascon.published_cases()):
        fields = zip(("Key", "Nonce", "AD", "PT", "CT"), case, strict=True)
        yield f"Count = {count}\n" + "".join(f"{name} = {value.hex()}\n" for name, value in fields)


def test_known_answers_on_a_permutation_of_ones_own(cli):
    first = next(records())
    Path("own.mask").write_text(PLAIN_PERMUTATION)
    odd = [first.replace("CT = 4f", "CT = 4e"), first.replace("Nonce = 10", "Nonce = "), first + "Mac = 00\n"]
    Path("v.txt").write_text("\n".join([*records(), *odd]))
    outcome = cli("test", "own.mask", "--mode", "ascon", "--target", "c", "--vectors", "v.txt", "--json")
    assert (outcome.status, outcome.json["passed"]) == (1, 4)
    assert [(each["line"], each["reason"]) for each in outcome.json["failures"]] == [(34, "wrong answer")]
    assert outcome.json["skip_reasons"] == {
        "Ascon allows no iv of 15 bytes": 1,
        "the field MAC does not belong to Ascon": 1,
    }


def test_a_file_that_is_cut_short_in_a_tag(cli):
    Path("v.txt").write_text(next(records())[:-3])
    outcome = cli("test", "ascon", "--mode", "ascon", "--vectors", "v.txt")
    assert outcome.status == 2
    assert "v.txt:6:1: error: CT has 15 bytes, too few for a tag of 16" in outcome.err
