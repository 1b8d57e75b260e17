"""The C API of GCM, on the host, against `cryptography`."""

import random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from maskc import Mode
from maskc.core.algebra.scalars import Field
from maskc.core.interface import Direction, Purpose
from support.mode_library import (
    AAD,
    ERROR_LENGTH,
    ERROR_TAG,
    OK,
    TEXT,
    TOY_CIPHER,
    Context,
    buffer,
    decrypt,
    encrypt,
    flipped,
    some_messages,
    stream,
)

KEY, IV, LONG_IV = bytes(range(16)), bytes(range(50, 62)), bytes(range(100, 170))


def keyed(key=KEY, watches=False, **options):
    return Context("aes_bitsliced", Mode("gcm", key_bits=8 * len(key)), key, watches, **options)


def reference(iv, aad, text, key=KEY):
    sealed = AESGCM(key).encrypt(iv, text, aad)
    return sealed[:-16], sealed[-16:]


def aes(block):
    return Cipher(algorithms.AES(KEY), modes.ECB()).encryptor().update(block)


@pytest.mark.parametrize(
    ("key_size", "options"),
    [
        (16, {}),
        pytest.param(24, {}, marks=pytest.mark.full),
        pytest.param(32, {"optimize": "size"}, marks=pytest.mark.full),
    ],
)
def test_messages_whole_and_in_pieces(key_size, options):
    generator = random.Random(key_size)
    key = generator.randbytes(key_size)
    gcm = keyed(key, **options)
    for size in [*range(0, 100, 3), 128, 1000]:
        iv = generator.randbytes(generator.choice([12, 12, 8, 13, 16, 48, 64, 100]))
        aad, text = generator.randbytes(generator.choice([0, 1, 16, 49, 64, 200])), generator.randbytes(size)
        ciphertext, tag = reference(iv, aad, text, key)
        short = tag[: generator.choice([4, 8, 12, 13, 14, 15, 16])]
        assert gcm.set_key(key) == gcm("set_tag_size", len(short)) == OK
        assert gcm("refresh_every", generator.randrange(3)) == OK
        assert encrypt(gcm, iv, aad, text, len(short)) == (OK, ciphertext, short)
        assert decrypt(gcm, iv, aad, ciphertext, short) == (OK, text)
        assert stream(gcm, iv, aad, text, generator, len(short)) == (ciphertext, short)


def iv_for(first_counter):
    """Solves J0 = IV * H^2 + length * H for an IV of one block."""

    def element(block):
        return int(f"{int.from_bytes(block, 'big'):0128b}"[::-1], 2)

    field = Field(128, 1 << 128 | 0x87)
    inverse = field.inverse(element(aes(bytes(16))))
    iv = field.multiply(
        field.multiply(element(first_counter), inverse) ^ element((128).to_bytes(16, "big")), inverse
    )
    return element(iv.to_bytes(16, "big")).to_bytes(16, "big")


@pytest.mark.parametrize("start", [0xFFFFFFFF, 0xFFFFFFFC, 0x7FFFFFFD, 0x00FFFFFE, 0x1234FFFB])
def test_a_secret_counter_carries_and_wraps_in_its_last_word(start):
    iv = iv_for(b"\xff" * 12 + start.to_bytes(4, "big"))
    status, key_stream, tag = encrypt(keyed(), iv, b"", bytes(160))
    counters = (b"\xff" * 12 + ((start + step) % 2**32).to_bytes(4, "big") for step in range(1, 11))
    assert (status, key_stream) == (OK, aes(b"".join(counters)))
    assert (key_stream, tag) == reference(iv, b"", bytes(160))


def test_a_forgery_gives_no_plaintext_and_keeps_the_key():
    gcm, (ciphertext, tag) = keyed(watches=True), reference(IV, AAD, TEXT)
    forgeries = [(IV, AAD, ciphertext, flipped(tag, bit)) for bit in range(128)]
    forgeries += [(IV, AAD, ciphertext, flipped(tag[:size], 0)) for size in (12, 13, 14, 15)]
    forgeries += [(flipped(IV, 0), AAD, ciphertext, tag), (IV, AAD + b"\0", ciphertext, tag)]
    forgeries += [(IV, AAD, flipped(ciphertext, 0), tag)]
    for forgery in forgeries:
        assert decrypt(gcm, *forgery) == (ERROR_TAG, bytes(len(TEXT)))
    assert gcm.unmasked == [bytes(4)] * len(forgeries)
    assert decrypt(gcm, IV, AAD, ciphertext, tag) == (OK, TEXT)
    for size in (4, 8):
        assert gcm.set_key(KEY) == gcm("set_tag_size", size) == OK
        assert decrypt(gcm, IV, AAD, ciphertext, flipped(tag[:size], 0)) == (ERROR_TAG, bytes(len(TEXT)))


def test_the_kernels_unmask_only_a_short_tag_the_verdict_and_the_key_stream_in_use():
    gcm, tag = keyed(watches=True), reference(IV, b"", bytes(21))[1]
    assert gcm("set_tag_size", 4) == encrypt(gcm, IV, b"", bytes(21), 4)[0] == OK
    assert decrypt(gcm, IV, b"", bytes(21), tag[:4])[0] == ERROR_TAG
    key_stream = aes(IV + b"\0\0\0\2" + IV + b"\0\0\0\3")
    assert gcm.unmasked == [
        bytes(16) + key_stream[:16],
        key_stream[16:21] + bytes(27),
        tag[:4] + bytes(12),
        bytes(4),
    ]


def test_the_context_holds_no_word_of_a_secret():
    first_counter = bytes(range(200, 216))
    gcm, secrets = keyed(), KEY + aes(bytes(16)) + first_counter + aes(first_counter)
    assert gcm("start", iv_for(first_counter), 16, gcm.rng) == OK
    assert gcm("update", buffer(40), TEXT, 40, gcm.rng) == OK
    secrets += bytes(int(f"{byte:08b}"[::-1], 2) for byte in secrets)  # as field elements
    assert not [at for at in range(0, len(secrets), 4) if secrets[at : at + 4] in bytes(gcm.memory)]


@pytest.mark.full
def test_shares_are_refreshed_between_the_two_schemes(tmp_path):
    (tmp_path / "own.mask").write_text(TOY_CIPHER)
    gcm = Context(tmp_path / "own.mask", Mode("gcm", "isw:mul=pini"), bytes(24), watches=True)
    is_hash = gcm.api.translation.options.hash_kernels.__contains__
    makers = {}
    for kernel, buffers in some_messages(gcm, (IV, LONG_IV)):
        if kernel.purpose is Purpose.EXPORT:
            side, shared = is_hash(kernel.name), [each for each in buffers if each.buffer.shares]
            read = [each.before for each in shared if each.buffer.direction is Direction.IN]
            assert all(makers.get(content, side) == side for content in read)
            makers |= {each.after: side for each in shared if each.buffer.direction is Direction.OUT}
    assert set(makers.values()) == {True, False}


@pytest.mark.parametrize("direction", ["encrypt", "decrypt"])
@pytest.mark.parametrize(
    ("tag_size", "iv_size", "aad_size", "size"),
    [(tag_size, 12, 0, 16) for tag_size in (0, 1, 3, 5, 7, 9, 11, 17, 2**40)]
    + [(16, 0, 0, 16), (16, 2**61, 0, 16), (16, 12, 2**61, 16), (16, 12, 0, 2**36 - 31)],
)
def test_sizes_that_the_standard_forbids(direction, tag_size, iv_size, aad_size, size):
    gcm, output, tag = keyed(), buffer(16), buffer(16)
    assert (
        gcm(direction, output, tag, tag_size, IV, iv_size, AAD, aad_size, TEXT, size, gcm.rng) == ERROR_LENGTH
    )
    assert gcm.holds_no_message and bytes(output) == bytes(tag) == b"\xa5" * 16
    assert encrypt(gcm, IV, AAD, TEXT) == (OK, *reference(IV, AAD, TEXT))
