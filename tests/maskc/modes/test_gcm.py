"""The C API of GCM, on the host, against `cryptography`."""

import ctypes
import random
from collections import Counter

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from maskc.compiler.algebra.scalars import Field
from maskc.compiler.interface import Direction, Purpose
from support.mode_library import (
    ERROR_ARGUMENT,
    ERROR_LENGTH,
    ERROR_ORDER,
    ERROR_RANDOM,
    ERROR_TAG,
    OK,
    Context,
    buffer,
    pieces,
)

KEY, IV, LONG_IV = bytes(range(16)), bytes(range(50, 62)), bytes(range(100, 170))
AAD, TEXT = bytes(range(75)), bytes(range(60, 210))


def keyed(key=KEY):
    return Context("aes_bitsliced", "gcm", key)


def encrypt(gcm, iv, aad, text, tag_size=16):
    output, tag = buffer(len(text)), buffer(tag_size)
    status = gcm("encrypt", output, tag, tag_size, iv, len(iv), aad, len(aad), text, len(text), gcm.rng)
    return status, bytes(output), bytes(tag)


def decrypt(gcm, iv, aad, text, tag):
    output = buffer(len(text))
    status = gcm("decrypt", output, tag, len(tag), iv, len(iv), aad, len(aad), text, len(text), gcm.rng)
    return status, bytes(output)


def stream(gcm, iv, aad, text, generator):
    assert gcm("start", iv, len(iv), gcm.rng) == OK
    for piece in pieces(aad, generator):
        assert gcm("aad", piece, len(piece), gcm.rng) == OK
    result, tag = b"", buffer(16)
    for piece in pieces(text, generator):
        in_place = (ctypes.c_uint8 * len(piece))(*piece)
        assert gcm("update", in_place, in_place, len(piece), gcm.rng) == OK
        result += bytes(in_place)
    assert gcm("finish", tag, 16, gcm.rng) == OK
    return result, bytes(tag)


def reference(iv, aad, text, key=KEY):
    sealed = AESGCM(key).encrypt(iv, text, aad)
    return sealed[:-16], sealed[-16:]


def aes(block):
    return Cipher(algorithms.AES(KEY), modes.ECB()).encryptor().update(block)


@pytest.mark.parametrize("key_size", [16, 32])
def test_messages_whole_and_in_pieces(key_size):
    generator = random.Random(key_size)
    key = generator.randbytes(key_size)
    gcm = keyed(key)
    for size in [*range(0, 100, 3), 128, 1000]:
        iv = generator.randbytes(generator.choice([12, 12, 8, 13, 16, 48, 64, 100]))
        aad, text = generator.randbytes(generator.choice([0, 1, 16, 49, 64, 200])), generator.randbytes(size)
        ciphertext, tag = reference(iv, aad, text, key)
        short = tag[: generator.choice([4, 8, 12, 13, 14, 15, 16])]
        assert gcm("refresh_every", generator.randrange(3)) == OK
        assert encrypt(gcm, iv, aad, text, len(short)) == (OK, ciphertext, short)
        assert decrypt(gcm, iv, aad, ciphertext, short) == (OK, text)
        assert stream(gcm, iv, aad, text, generator) == (ciphertext, tag)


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


def flipped(data, bit):
    return (int.from_bytes(data, "big") ^ 1 << bit).to_bytes(len(data), "big")


def test_a_forgery_gives_no_plaintext_and_keeps_the_key():
    gcm, (ciphertext, tag) = keyed(), reference(IV, AAD, TEXT)
    forgeries = [(IV, AAD, ciphertext, flipped(tag, bit)) for bit in range(128)]
    forgeries += [(IV, AAD, ciphertext, flipped(tag[:size], 0)) for size in (4, 8, 12, 13, 14, 15)]
    forgeries += [(flipped(IV, 0), AAD, ciphertext, tag), (IV, AAD + b"\0", ciphertext, tag)]
    forgeries += [(IV, AAD, flipped(ciphertext, 0), tag)]
    for forgery in forgeries:
        assert decrypt(gcm, *forgery) == (ERROR_TAG, bytes(len(TEXT)))
    unmasking = {call.function.kernel.name for call in gcm.calls if not call.function.arguments[0].type}
    assert unmasking == {"gcm_check"}
    assert decrypt(gcm, IV, AAD, ciphertext, tag) == (OK, TEXT)


def test_the_kernels_unmask_only_a_short_tag_the_verdict_and_the_key_stream_in_use():
    gcm, tag = keyed(), reference(IV, b"", TEXT[:21])[1]
    assert encrypt(gcm, IV, b"", TEXT[:21], 4)[0] == OK
    assert decrypt(gcm, IV, b"", TEXT[:21], tag[:4])[0] == ERROR_TAG
    results = []
    for call in [call for call in gcm.calls if not call.function.arguments[0].type]:
        (_, output), *inputs = call.buffers
        result = buffer(len(output))
        assert gcm.call(call.function.name, result, *(content for _, content in inputs), gcm.rng) == OK
        results.append(bytes(result))
    key_stream = aes(IV + b"\0\0\0\2" + IV + b"\0\0\0\3")
    assert results == [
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


def breaches(calls, most_uses):
    """What the calls do against the proofs' assumptions. A refresh makes a sharing with another content."""
    readers, uses = {}, Counter()
    for function, buffers in calls:
        for argument, (_, content) in zip(function.arguments, buffers, strict=True):
            if argument.type and argument.buffer.direction is Direction.OUT and any(content):
                yield f"{function.name} overwrites shares"
            if argument.type and argument.buffer.direction is Direction.IN:
                uses[content] += 1
                if readers.setdefault(content, function.name) != function.name:
                    yield f"{function.name} takes a sharing that {readers[content]} took"
                if uses[content] > most_uses:
                    yield f"{function.name} takes a sharing too often"


def some_messages(gcm):
    for iv in (IV, LONG_IV):
        ciphertext, tag = stream(gcm, iv, AAD, 2 * TEXT, random.Random(1))
        assert decrypt(gcm, iv, AAD, ciphertext, tag)[0] == OK
        assert gcm("start", iv, len(iv), gcm.rng) == OK  # and dropped
    return gcm.calls


@pytest.mark.parametrize("interval", [1, 2, 3])
def test_no_sharing_is_overwritten_reused_elsewhere_or_used_past_the_interval(interval):
    gcm = keyed()
    assert gcm("refresh_every", interval) == OK
    calls = some_messages(gcm)
    assert not list(breaches(calls, interval))
    assert list(breaches(calls, interval - 1))


def test_no_sharing_serves_two_messages():
    gcm = keyed()
    assert not list(breaches(some_messages(gcm), most_uses=100))
    seen = []
    for _ in range(2):
        gcm.calls.clear()
        encrypt(gcm, IV, AAD, TEXT)
        exports = [call for call in gcm.calls if call.function.kernel.purpose is Purpose.EXPORT]
        pairs = (pair for call in exports for pair in zip(call.function.arguments, call.buffers, strict=True))
        seen.append({content for argument, (_, content) in pairs if argument.type and any(content)})
    assert seen[0] and not seen[0] & seen[1]


def test_shares_are_refreshed_between_the_two_schemes():
    gcm = keyed()
    is_hash = gcm.code.plan.definition.hash_kernels.__contains__
    makers = {}
    for function, buffers in some_messages(gcm):
        if function.kernel.purpose is Purpose.EXPORT:
            side = is_hash(function.kernel.name)
            pairs = zip(function.arguments[1:], buffers[1:], strict=True)
            assert all(makers.get(address, side) == side for argument, (address, _) in pairs if argument.type)
            makers[buffers[0][0]] = side
        else:
            makers.pop(buffers[0][0], None)


def test_a_source_that_fails_at_any_draw_wipes_everything():
    ciphertext, tag = reference(LONG_IV, AAD, TEXT[:40])
    for call in (
        lambda gcm: (gcm.set_key(KEY),),
        lambda gcm: encrypt(gcm, LONG_IV, AAD, TEXT[:40]),
        lambda gcm: decrypt(gcm, LONG_IV, AAD, ciphertext, tag),
    ):
        gcm = keyed()
        with_key, gcm.draws = bytes(gcm.memory), 0
        assert call(gcm)[0] == OK
        shares_a_key = gcm.calls[-1].function.kernel.name == "gcm_powers"
        for draw in range(1 + shares_a_key, gcm.draws + 1):
            ctypes.memmove(gcm.memory, with_key, len(with_key))
            gcm.draws, gcm.failing_draw = 0, draw
            status, *outputs = call(gcm)
            assert (status, gcm.draws) == (ERROR_RANDOM, draw)
            assert gcm.is_wiped and not any(b"".join(outputs))


@pytest.mark.parametrize(
    "steps",
    [
        "aad",
        "update",
        "finish",
        "start update aad",
        "start finish finish",
        "start finish update",
        "start refresh_every",
    ],
)
def test_calls_out_of_order(steps):
    gcm, output = keyed(), buffer(16)
    arguments = {"start": (IV, 12), "aad": (AAD, 16), "update": (output, TEXT, 16), "finish": (output, 16)}
    *right, wrong = steps.split()
    assert [gcm(step, *arguments[step], gcm.rng) for step in right] == [OK] * len(right)
    assert gcm(wrong, *arguments.get(wrong, [1]), gcm.rng) == ERROR_ORDER
    assert gcm.is_wiped and (wrong not in ("update", "finish") or not any(output))


def test_a_context_without_a_key():
    gcm = keyed(None)
    assert encrypt(gcm, IV, AAD, TEXT) == (ERROR_ORDER, bytes(len(TEXT)), bytes(16))
    assert gcm.set_key(KEY) == OK
    gcm("wipe")
    assert gcm.is_wiped
    assert decrypt(gcm, IV, AAD, *reference(IV, AAD, TEXT)) == (ERROR_ORDER, bytes(len(TEXT)))


@pytest.mark.parametrize("direction", ["encrypt", "decrypt"])
@pytest.mark.parametrize(
    "fault", ["context", "output", "tag", "iv", "aad", "input", "rng", "fill", "shifted", "inside"]
)
def test_null_and_overlapping_pointers(direction, fault):
    gcm, output, (ciphertext, right_tag) = keyed(), buffer(33), reference(IV, AAD, TEXT[:32])
    tag = (ctypes.c_uint8 * 16)(*right_tag)
    given = {"context": gcm.memory, "output": output, "tag": tag, "tag_size": 16, "iv": IV, "iv_size": 12}
    given |= {"aad": AAD, "aad_size": len(AAD), "input": ciphertext, "size": 32, "rng": gcm.rng}
    others = {
        "fill": {"rng": (ctypes.c_void_p * 2)()},
        "shifted": {"input": ctypes.byref(output, 1)},
        "inside": {"aad": ctypes.byref(gcm.memory, 100)},
    }
    assert gcm.call(f"m_{direction}", *(given | others.get(fault, {fault: None})).values()) == ERROR_ARGUMENT
    assert gcm.is_wiped == (fault != "context")
    assert bytes(output) == (b"\xa5" * 33 if fault == "output" else bytes(32) + b"\xa5")
    assert bytes(tag) == (right_tag if direction == "decrypt" or fault == "tag" else bytes(16))


def test_empty_buffers_may_be_null():
    gcm, tag = keyed(), buffer(16)
    assert gcm("encrypt", None, tag, 16, IV, 12, None, 0, None, 0, gcm.rng) == OK
    assert bytes(tag) == reference(IV, b"", b"")[1]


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
    assert gcm.is_wiped and bytes(output) == bytes(tag) == b"\xa5" * 16


@pytest.mark.parametrize(("step", "limit"), [("aad", 2**61 - 1), ("update", 2**36 - 32)])
def test_the_limits_count_all_pieces(step, limit):
    gcm = keyed()
    arguments = (buffer(150), TEXT) if step == "update" else (TEXT,)
    assert gcm("start", IV, 12, gcm.rng) == gcm(step, *arguments, 149, gcm.rng) == OK
    # Nobody can wait for that many bytes, so the context's count is moved on.
    count = bytes(gcm.memory).index((149).to_bytes(8, "little"))
    gcm.memory[count : count + 8] = (limit - 5).to_bytes(8, "little")
    assert gcm(step, *arguments, 5, gcm.rng) == OK
    assert gcm(step, *arguments, 1, gcm.rng) == ERROR_LENGTH
