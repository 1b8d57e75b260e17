"""The C API of CTR, on the host, against `cryptography`."""

import ctypes
import random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from maskc import Mode
from support.mode_library import ERROR_ARGUMENT, ERROR_ORDER, ERROR_RANDOM, OK, Context, buffer, pieces

KEY, COUNTER = bytes(range(16)), bytes(range(16, 32))


@pytest.mark.parametrize(
    ("example", "key_size"),
    [
        ("aes", 16),
        pytest.param("aes", 32, marks=pytest.mark.full),
        pytest.param("aes_bitsliced", 16, marks=pytest.mark.full),
    ],
)
def test_messages_whole_and_in_pieces_across_every_carry(example, key_size):
    generator = random.Random(key_size)
    key = generator.randbytes(key_size)
    ctr = Context(example, Mode("ctr", key_bits=8 * key_size), key)
    for carries in range(16):
        counter = generator.randbytes(15 - carries) + b"\xff" * carries + bytes([0xFF - carries % 3])
        text = generator.randbytes(11 * carries)
        expected = Cipher(algorithms.AES(key), modes.CTR(counter)).encryptor().update(text)
        output = buffer(len(text))
        assert ctr("crypt", output, counter, text, len(text), ctr.rng) == OK
        assert bytes(output) == expected

        assert ctr("refresh_every", carries % 2) == ctr("start", counter) == OK
        streamed = b""
        for piece in pieces(text, generator):
            in_place = (ctypes.c_uint8 * len(piece))(*piece)
            assert ctr("update", in_place, in_place, len(piece), ctr.rng) == OK
            streamed += bytes(in_place)
        assert (ctr("finish"), streamed) == (OK, expected)


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("finished", ERROR_ORDER),
        ("null", ERROR_ARGUMENT),
        ("shifted", ERROR_ARGUMENT),
        ("source", ERROR_RANDOM),
    ],
)
def test_an_error_ends_the_message_and_keeps_the_key(fault, status):
    ctr, output = Context("aes", Mode("ctr", key_bits=128), KEY), buffer(65)
    assert ctr("start", COUNTER) == ctr("update", output, bytes(20), 20, ctr.rng) == OK
    output[:20] = bytes(20)
    if fault == "finished":
        assert ctr("finish") == OK
    ctr.failing_draw = ctr.draws + 3 if fault == "source" else None
    text = {"null": None, "shifted": ctypes.byref(output, 1)}.get(fault, bytes(64))
    assert ctr("update", output, text, 64, ctr.rng) == status
    assert ctr.holds_no_message and ctr("finish") == ERROR_ORDER
    assert bytes(output) == (bytes(20) + b"\xa5" * 45 if fault == "shifted" else bytes(64) + b"\xa5")
    assert ctr("crypt", output, COUNTER, bytes(65), 65, ctr.rng) == OK
    assert bytes(output) == Cipher(algorithms.AES(KEY), modes.CTR(COUNTER)).encryptor().update(bytes(65))
