"""Calls of CBC, CCM, KW, the MACs and the hashes, with the answers of `cryptography` and hashlib."""

import hashlib
import hmac as python_hmac
import random
from itertools import pairwise

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESCCM
from cryptography.hazmat.primitives.cmac import CMAC
from cryptography.hazmat.primitives.keywrap import aes_key_wrap

from maskc.core.control import Status
from maskc.firmware.script import Call


class Story:
    def __init__(self, seed=0):
        self.calls, self.expected, self.random = [], [], random.Random(seed)
        self.bytes = self.random.randbytes

    def call(self, export, *arguments, gives=(), status=0, **how):
        """`gives` are its first results."""
        self.calls.append(Call(export, arguments, **how))
        self.expected.append((status, (gives,) if isinstance(gives, bytes) else gives))

    def set_key(self, bits):
        self.call(f"set_key{bits}", key := self.bytes(bits // 8))
        return key

    def cuts(self, size, unit=1):
        places = sorted(unit * self.random.randint(0, size // unit) for _ in range(3))
        return [slice(*pair) for pair in pairwise([0, *places, size])]

    def in_pieces(self, export, given, wanted=None, unit=1):
        for cut in self.cuts(len(given), unit):
            self.call(export, given[cut], gives=() if wanted is None else wanted[cut], in_place=True)

    def forged(self, data):
        return (int.from_bytes(data, "big") ^ 1 << self.random.randrange(8 * len(data))).to_bytes(
            len(data), "big"
        )

    def check(self, answers, has_buffers=True):
        """The interpreter has none for an error to zero."""
        for call, (status, results), answer in zip(self.calls, self.expected, answers, strict=True):
            results = results if has_buffers or not status else ()
            assert (answer.status, answer.results[: len(results)]) == (status, results), call


def cbc(story, bits, size):
    key, iv, plaintext = story.set_key(bits), story.bytes(16), story.bytes(size)
    ciphertext = Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor().update(plaintext)
    for way, given, wanted in (("encrypt", plaintext, ciphertext), ("decrypt", ciphertext, plaintext)):
        story.call(way, iv, given, gives=wanted)
        story.call("start", iv)
        story.in_pieces(f"{way}_update", given, wanted, unit=16)
        story.call("finish")


def ccm(story, bits, iv_size, aad_size, size, tag_size):
    key, (iv, aad, plaintext) = story.set_key(bits), map(story.bytes, (iv_size, aad_size, size))
    sealed = AESCCM(key, tag_size).encrypt(iv, plaintext, aad)
    ciphertext, tag = sealed[:size], sealed[size:]
    story.call("set_tag_size", tag_size)
    story.call("encrypt", tag_size, iv, aad, plaintext, gives=(ciphertext, tag))
    parts = [tag, iv, aad, ciphertext]
    spoilt = story.random.choice([at for at, part in enumerate(parts) if part])
    parts[spoilt] = story.forged(parts[spoilt])
    story.call("decrypt", *parts, gives=bytes(size), status=Status.TAG)
    story.call("decrypt", tag, iv, aad, ciphertext, gives=plaintext, in_place=True)
    story.call("start", tag_size, aad_size, size, iv)
    story.in_pieces("aad", aad)
    story.in_pieces("update", plaintext, ciphertext)
    story.call("finish", tag_size, gives=tag)
    for given, status in ((story.forged(tag), Status.TAG), (tag, 0)):
        story.call("decrypt_unverified_start", tag_size, aad_size, size, iv)
        story.in_pieces("aad", aad)
        story.in_pieces("decrypt_unverified_update", ciphertext, plaintext)
        story.call("decrypt_unverified_finish", given, status=status)


def kw(story, bits, size, suffix=""):
    key, data = story.set_key(bits), story.bytes(size)
    wrapped = aes_key_wrap(key, data)
    story.call(f"wrap{suffix}", data, gives=wrapped)
    story.call(f"unwrap{suffix}", story.forged(wrapped), gives=bytes(size), status=Status.TAG)
    story.call(f"unwrap{suffix}", wrapped, gives=data)


def _mac(story, message, tag):
    story.call("set_tag_size", len(tag))
    story.call("mac", len(tag), message, gives=tag)
    story.call("verify", story.forged(tag), message, status=Status.TAG)
    story.call("start")
    story.in_pieces("update", message)
    story.call("finish_verify", tag)


def cmac(story, bits, size, tag_size):
    reference = CMAC(algorithms.AES(story.set_key(bits)))
    reference.update(message := story.bytes(size))
    _mac(story, message, reference.finalize()[:tag_size])


def hmac(story, key_size, size, tag_size):
    key, message = story.bytes(key_size), story.bytes(size)
    story.call("set_key", key)
    _mac(story, message, python_hmac.digest(key, message, "sha256")[:tag_size])


def sha256(story, size, export="hash"):
    story.call(export, message := story.bytes(size), gives=hashlib.sha256(message).digest())


def sha3(story, bits, size):
    digest = hashlib.new(f"sha3_{bits}", message := story.bytes(size)).digest()
    whole, last = story.random.sample(["", "_revealed"], 2)
    story.call(f"hash{whole}", len(digest), message, gives=digest)
    story.call("start", len(digest))
    story.in_pieces("update", message)
    story.call(f"finish{last}", len(digest), gives=digest)


def shake(story, bits, size, output_size):
    output = hashlib.new(f"shake_{bits}", message := story.bytes(size)).digest(output_size)
    story.call(f"hash{bits}{story.random.choice(['', '_revealed'])}", output_size, message, gives=output)
    story.call(f"start{bits}")
    story.in_pieces("update", message)
    for export, cut in zip(["squeeze", "squeeze_revealed"] * 2, story.cuts(output_size), strict=True):
        story.call(export, len(output[cut]), gives=output[cut])
    story.call("finish")
