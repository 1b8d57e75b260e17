"""What the C APIs of GCM and Ascon have in common: the care of sharings, and each kind of error."""

import ctypes
import random
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from maskc import Mode
from maskc.core.interface import Direction, Purpose
from support import ascon
from support.mode_library import (
    AAD,
    ERROR_ARGUMENT,
    ERROR_LENGTH,
    ERROR_ORDER,
    ERROR_RANDOM,
    ERROR_TAG,
    OK,
    TEXT,
    Context,
    buffer,
    decrypt,
    decrypt_in_pieces,
    encrypt,
    flipped,
    some_messages,
)

KEY = bytes(range(16))


class Aead(NamedTuple):
    source: str
    name: str
    iv_sizes: tuple[int, ...]  # the usual one first
    seal: Callable
    limits: dict[str, int]

    @property
    def ivs(self):
        return [bytes(range(100, 100 + size)) for size in self.iv_sizes]

    @property
    def iv(self):
        return self.ivs[0]

    def keyed(self, key=KEY, watches=False):
        return Context(self.source, Mode(self.name, key_bits=128), key, watches)

    def holds_only_its_key(self, context):
        context.failing_draw = None
        return context.holds_no_message and (
            encrypt(context, self.iv, b"", TEXT[:5]) == (OK, *self.seal(KEY, self.iv, b"", TEXT[:5]))
        )


def seal_with_gcm(key, iv, aad, text):
    sealed = AESGCM(key).encrypt(iv, text, aad)
    return sealed[:-16], sealed[-16:]


MODES = [
    Aead(
        "aes_bitsliced",
        "gcm",
        (12, 70),
        seal_with_gcm,
        {"aad": 2**61 - 1, "update": 2**36 - 32},
    ),
    Aead("ascon", "ascon", (16,), ascon.seal, {"aad": 2**54, "update": 2**54}),
]
pytestmark = pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode.name)


def breaches(calls, most_uses):
    """What the calls do against the proofs' assumptions. A refresh makes a sharing with another content."""
    readers, uses = {}, Counter()
    for kernel, buffers in calls:
        for buffer_, _, content, _ in buffers:
            if buffer_.shares and buffer_.direction is Direction.OUT and any(content):
                yield f"{kernel.name} overwrites shares"
            if buffer_.shares and buffer_.direction is Direction.IN and kernel.purpose is not Purpose.COPY:
                uses[content] += 1
                if readers.setdefault(content, kernel.name) != kernel.name:
                    yield f"{kernel.name} takes a sharing that {readers[content]} took"
                if uses[content] > most_uses:
                    yield f"{kernel.name} takes a sharing too often"


@pytest.mark.parametrize("interval", [1, 2, 3])
def test_no_sharing_is_overwritten_reused_elsewhere_or_used_past_the_interval(mode, interval):
    context = mode.keyed(watches=True)
    assert context("refresh_every", interval) == OK
    calls = some_messages(context, mode.ivs)
    assert not list(breaches(calls, interval))
    assert list(breaches(calls, interval - 1))


def test_no_sharing_serves_two_messages(mode):
    context = mode.keyed(watches=True)
    assert not list(breaches(some_messages(context, mode.ivs), most_uses=100))
    seen = []
    for _ in range(2):
        context.calls.clear()
        encrypt(context, mode.iv, AAD, TEXT)
        buffers = (
            each for call in context.calls if call.kernel.purpose is Purpose.EXPORT for each in call.buffers
        )
        seen.append({each.before for each in buffers if each.buffer.shares and any(each.before)})
    assert seen[0] and not seen[0] & seen[1]


def test_a_source_that_fails_at_any_draw_costs_the_message_and_not_the_key(mode):
    context, (ciphertext, tag) = mode.keyed(), mode.seal(KEY, mode.ivs[-1], AAD, TEXT[:40])
    for call in (
        lambda: encrypt(context, mode.ivs[-1], AAD, TEXT[:40]),
        lambda: decrypt(context, mode.ivs[-1], AAD, ciphertext, tag),
    ):
        context.draws = 0
        assert call()[0] == OK
        for draw in range(1, context.draws + 1):
            context.draws, context.failing_draw = 0, draw
            status, *outputs = call()
            assert (status, context.draws) == (ERROR_RANDOM, draw) and not any(b"".join(outputs))
            assert mode.holds_only_its_key(context)


def test_a_key_that_fails_to_be_set_can_be_set_again(mode):
    context = mode.keyed(None)
    shared = context.share(KEY)
    context.draws = 0
    assert context("set_key128", shared, context.rng) == OK
    for draw in range(1, context.draws + 1):
        context.draws, context.failing_draw = 0, draw
        assert context("set_key128", shared, context.rng) == ERROR_RANDOM and context.is_wiped
        assert context("set_key128", shared, context.rng) == OK and mode.holds_only_its_key(context)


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
        "start decrypt_unverified_update",
        "start decrypt_unverified_finish",
        "decrypt_unverified_start update",
        "decrypt_unverified_start finish",
        "decrypt_unverified_start decrypt_unverified_update aad",
        "decrypt_unverified_finish",
    ],
)
def test_calls_out_of_order(mode, steps):
    context, output = mode.keyed(), buffer(16)
    arguments = {
        "start": (mode.iv, len(mode.iv)),
        "aad": (AAD, 16),
        "update": (output, TEXT, 16),
        "finish": (output, 16),
    }
    arguments |= {f"decrypt_unverified_{step}": each for step, each in arguments.items()}
    *right, wrong = steps.split()
    assert [context(step, *arguments[step], context.rng) for step in right] == [OK] * len(right)
    assert context(wrong, *arguments.get(wrong, [1]), context.rng) == ERROR_ORDER
    assert mode.holds_only_its_key(context) and (wrong not in ("update", "finish") or not any(output))


def test_decryption_in_pieces_gives_its_verdict_at_the_end(mode):
    context, generator = mode.keyed(), random.Random(0)
    for iv in mode.ivs:
        for size in (0, 1, 16, 33, 150):
            aad, text = AAD[: size // 2], TEXT[:size]
            ciphertext, tag = mode.seal(KEY, iv, aad, text)
            assert decrypt_in_pieces(context, iv, aad, ciphertext, tag, generator) == (OK, text)
            forged = flipped(tag, generator.randrange(128))
            assert decrypt_in_pieces(context, iv, aad, ciphertext, forged, generator) == (ERROR_TAG, text)
            assert context("decrypt_unverified_finish", tag, 16, context.rng) == ERROR_ORDER
    assert mode.holds_only_its_key(context)


def test_a_context_without_a_key(mode):
    context = mode.keyed(None)
    assert encrypt(context, mode.iv, AAD, TEXT) == (ERROR_ORDER, bytes(len(TEXT)), bytes(16))
    assert context.set_key(KEY) == OK
    context("wipe")
    assert context.is_wiped
    assert decrypt(context, mode.iv, AAD, *mode.seal(KEY, mode.iv, AAD, TEXT)) == (
        ERROR_ORDER,
        bytes(len(TEXT)),
    )


@pytest.mark.parametrize("direction", ["encrypt", "decrypt"])
@pytest.mark.parametrize(
    "fault", ["context", "output", "tag", "iv", "aad", "input", "rng", "fill", "shifted", "inside"]
)
def test_null_and_overlapping_pointers(mode, direction, fault):
    context, output, (ciphertext, right_tag) = (
        mode.keyed(),
        buffer(33),
        mode.seal(KEY, mode.iv, AAD, TEXT[:32]),
    )
    tag = (ctypes.c_uint8 * 16)(*right_tag)
    given = {
        "context": context.memory,
        "output": output,
        "tag": tag,
        "tag_size": 16,
        "iv": mode.iv,
        "iv_size": len(mode.iv),
    }
    given |= {"aad": AAD, "aad_size": len(AAD), "input": ciphertext, "size": 32, "rng": context.rng}
    others = {
        "fill": {"rng": (ctypes.c_void_p * 2)()},
        "shifted": {"input": ctypes.byref(output, 1)},
        "inside": {"aad": ctypes.byref(context.memory, 100)},
    }
    assert (
        context.call(f"m_{direction}", *(given | others.get(fault, {fault: None})).values()) == ERROR_ARGUMENT
    )
    assert mode.holds_only_its_key(context)
    assert bytes(output) == (b"\xa5" * 33 if fault in ("output", "shifted") else bytes(32) + b"\xa5")
    assert bytes(tag) == (right_tag if direction == "decrypt" or fault == "tag" else bytes(16))


def test_empty_buffers_may_be_null(mode):
    context, tag = mode.keyed(), buffer(16)
    assert context("encrypt", None, tag, 16, mode.iv, len(mode.iv), None, 0, None, 0, context.rng) == OK
    assert bytes(tag) == mode.seal(KEY, mode.iv, b"", b"")[1]


@pytest.mark.parametrize("step", ["aad", "update"])
def test_the_limits_count_all_pieces(mode, step):
    context = mode.keyed()
    arguments = (buffer(150), TEXT) if step == "update" else (TEXT,)
    assert (
        context("start", mode.iv, len(mode.iv), context.rng)
        == context(step, *arguments, 149, context.rng)
        == OK
    )
    # Nobody can wait for that many bytes, so the context's count is moved on.
    count = bytes(context.memory).index((149).to_bytes(8, "little"))
    context.memory[count : count + 8] = (mode.limits[step] - 5).to_bytes(8, "little")
    assert context(step, *arguments, 5, context.rng) == OK
    assert context(step, *arguments, 1, context.rng) == ERROR_LENGTH
    assert mode.holds_only_its_key(context)


def test_nothing_is_written_through_a_pointer_that_is_refused(mode):
    context, both, rest = mode.keyed(), buffer(32), (mode.iv, len(mode.iv), None, 0, TEXT, 32)
    assert context("encrypt", both, ctypes.byref(both, 16), 16, *rest, context.rng) == ERROR_ARGUMENT
    assert bytes(both) == b"\xa5" * 32
    inside = ctypes.byref(context.memory, 8)
    assert context("encrypt", inside, buffer(16), 16, *rest, context.rng) == ERROR_ARGUMENT
    assert context("encrypt", buffer(32), inside, 16, *rest, context.rng) == ERROR_ARGUMENT
    assert context("update", inside, TEXT, 32, context.rng) == ERROR_ARGUMENT
    assert context.call("m_refresh_every", ctypes.byref(context.memory, 1), 1) == ERROR_ARGUMENT
    for key, rng in (None, context.rng), (inside, context.rng), (buffer(32), None):
        assert context("set_key128", key, rng) == ERROR_ARGUMENT
    assert mode.holds_only_its_key(context)


def test_the_first_success_fixes_the_size_of_a_keys_tags(mode):
    ciphertext, tag = mode.seal(KEY, mode.iv, AAD, TEXT)

    def finish(context):
        assert context("start", mode.iv, len(mode.iv), context.rng) == OK
        return (context("finish", buffer(13), 13, context.rng),)

    for use in (
        lambda context: encrypt(context, mode.iv, AAD, TEXT, 13),
        lambda context: decrypt(context, mode.iv, AAD, ciphertext, tag[:13]),
        finish,
    ):
        context = mode.keyed()
        assert decrypt(context, mode.iv, AAD, ciphertext, bytes(12))[0] == ERROR_TAG
        assert use(context)[0] == OK
        for size in (4, 12, 16):
            assert decrypt(context, mode.iv, AAD, ciphertext, tag[:size]) == (
                ERROR_LENGTH,
                b"\xa5" * len(TEXT),
            )
            assert encrypt(context, mode.iv, AAD, TEXT, size)[0] == ERROR_LENGTH
            assert context("set_tag_size", size) == ERROR_LENGTH
        assert context("set_tag_size", 13) == use(context)[0] == OK
        assert context.set_key(KEY) == OK and mode.holds_only_its_key(context)
        assert finish(context) == (ERROR_LENGTH,)


@pytest.mark.parametrize("size", [4, 8])
def test_a_short_tag_must_be_asked_for(mode, size):
    context, (ciphertext, tag) = mode.keyed(), mode.seal(KEY, mode.iv, AAD, TEXT)
    assert encrypt(context, mode.iv, AAD, TEXT, size)[0] == ERROR_LENGTH
    assert decrypt(context, mode.iv, AAD, ciphertext, tag[:size])[0] == ERROR_LENGTH
    assert [context("set_tag_size", each) for each in (0, 3, 17, 2**32 + size)] == [ERROR_LENGTH] * 4
    assert context("set_tag_size", size) == OK
    assert decrypt(context, mode.iv, AAD, ciphertext, tag[:size]) == (OK, TEXT)
    assert decrypt(context, mode.iv, AAD, ciphertext, tag)[0] == ERROR_LENGTH
    assert mode.keyed(None)("set_tag_size", size) == ERROR_ORDER
