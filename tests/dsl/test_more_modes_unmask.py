"""What the kernels of CBC, CCM, KW, the MACs and the hashes unmask, and a key that none does."""

import hashlib
import hmac

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.keywrap import aes_key_wrap

import maskc
from support.c_programs import run_program
from support.mode_library import AAD, ERROR_TAG, OK, TEXT, TOY_CIPHER, Context, buffer, decrypt, encrypt

KEY, NO, YES = bytes(range(24)), bytes(4), (1).to_bytes(4, "little")


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    (path := tmp_path_factory.mktemp("toy") / "own.mask").write_text(TOY_CIPHER)
    return path


def unmasked_by(context, status, *call):
    context.calls.clear()
    assert context(*call, context.rng) == status
    return context.unmasked


def test_ccm_unmasks_only_the_verdict_on_a_forgery(toy):
    context, nonce = Context(toy, "ccm", KEY, watches=True), bytes(11)
    status, ciphertext, tag = encrypt(context, nonce, AAD, TEXT, 12)
    assert status == OK
    assert context.unmasked[-1] == tag + bytes(4)
    # Neither the MAC nor key stream that the text does not use.
    assert b"".join(each[32:] for each in context.unmasked[:-1]) == ciphertext.ljust(160, b"\0")
    assert not any(any(each[:32]) for each in context.unmasked[:-1])
    context.calls.clear()
    assert decrypt(context, nonce, AAD, TEXT, tag) == (ERROR_TAG, bytes(len(TEXT)))
    assert context.unmasked == [NO]
    assert decrypt(context, nonce, AAD, ciphertext, tag) == (OK, TEXT)
    assert context.unmasked[1] == YES


def check_mac(context, whole_size):
    tag = buffer(13)
    assert unmasked_by(context, OK, "mac", tag, 13, TEXT, len(TEXT)) == [bytes(tag).ljust(whole_size, b"\0")]
    assert unmasked_by(context, OK, "verify", tag, 13, TEXT, len(TEXT)) == [YES]
    assert unmasked_by(context, ERROR_TAG, "verify", tag, 13, AAD, len(AAD)) == [NO]
    assert context.holds_no_message
    return bytes(tag)


@pytest.mark.full
def test_cmac_unmasks_a_short_tag_or_a_verdict(toy):
    context = Context(toy, "cmac", KEY, watches=True)
    assert context.unmasked == []
    check_mac(context, 16)


@pytest.mark.full
def test_hmac_unmasks_a_short_tag_or_a_verdict():
    context = Context("sha256", "hmac", watches=True)

    assert unmasked_by(context, OK, "set_key", None, 0) == []
    assert check_mac(context, 32) == hmac.digest(b"", TEXT, "sha256")[:13]


@pytest.mark.full
def test_shake_unmasks_only_the_bytes_that_are_asked_for():
    context, output = Context("keccak", "shake", watches=True), hashlib.shake_128().digest(9)
    assert context("start128") == OK
    assert unmasked_by(context, OK, "squeeze_revealed", buffer(3), 3) == [output[:3] + bytes(5)]
    assert unmasked_by(context, OK, "squeeze", buffer(64), 2) == []
    lanes = unmasked_by(context, OK, "squeeze_revealed", buffer(4), 4)
    assert lanes == [bytes(5) + output[5:8], output[8:] + bytes(7)]
    assert context("finish") == OK
    assert context.holds_no_message


@pytest.mark.full
def test_cbc_unmasks_no_idle_block():
    context = Context("aes_bitsliced", maskc.Mode("cbc", key_bits=192), KEY, watches=True)
    block = Cipher(algorithms.AES(KEY), modes.CBC(bytes(16))).encryptor().update(TEXT[:16])
    assert unmasked_by(context, OK, "encrypt", buffer(16), bytes(16), TEXT, 16) == [block]
    assert unmasked_by(context, OK, "decrypt", buffer(16), bytes(16), block, 16) == [TEXT[:16] + block]


@pytest.mark.full
def test_key_wrap_unmasks_the_ciphertext_or_a_verdict():
    context = Context("aes_bitsliced", maskc.Mode("kw", key_bits=192), KEY, watches=True)
    key, wrapped = context.share(TEXT[:24]), aes_key_wrap(KEY, TEXT[:24])
    assert b"".join(unmasked_by(context, OK, "wrap192", buffer(32), key)) == wrapped
    assert unmasked_by(context, OK, "unwrap192", key, wrapped) == [YES]
    assert unmasked_by(context, ERROR_TAG, "unwrap192", key, wrapped[::-1]) == [NO]
    assert not any(key)


UNWRAP_AND_SEAL = """
#include "aes.h"
static int fill(void *state, uint32_t *words, size_t count)
{
    while (count--)
        *words++ = *(uint32_t *)state = *(uint32_t *)state * 1664525u + 1013904223u;
    return 0;
}
static uint32_t seed;
static const maskc_rng rng = {fill, &seed};
static const uint8_t kek[] = {%s}, wrapped[] = {%s}, right[] = {%s}, iv[12];
static aes_kw_context_t kw;
static aes_gcm_context_t gcm;
int main(void)
{
    aes_key128_t shared, session;
    uint8_t sealed[5 + 16];
    if (aes_key128_share(&shared, kek, &rng) || aes_kw_set_key128(&kw, &shared, &rng))
        return 1;
    if (aes_kw_unwrap128(&kw, &session, wrapped, &rng) || aes_gcm_set_key128(&gcm, &session, &rng))
        return 2;
    if (aes_gcm_encrypt(&gcm, sealed, sealed + 5, 16, iv, 12, NULL, 0, (const uint8_t *)"hello", 5, &rng))
        return 3;
    for (size_t i = 0; i < sizeof sealed; i++)
        if (sealed[i] != right[i])
            return 4;
    return 0;
}
"""


@pytest.mark.full
def test_an_unwrapped_key_reaches_gcm_in_one_library(tmp_path):
    mode, options = maskc.Mode(["kw", "gcm"], key_bits=128), maskc.Options(effort=0)
    paths = maskc.compile("aes_bitsliced", tmp_path / "aes", mode=mode, name="aes", options=options)
    files = {path.name: path.read_text() for path in paths if path.suffix in (".c", ".h", ".S")}
    kek, key = KEY[:16], TEXT[:16]
    values = kek, aes_key_wrap(kek, key), AESGCM(key).encrypt(bytes(12), b"hello", None)
    files["main.c"] = UNWRAP_AND_SEAL % tuple(", ".join(map(str, each)) for each in values)
    assert run_program(tmp_path, files, "armv7m") == ""
