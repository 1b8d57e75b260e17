"""The GHASH example, through the interpreter, against the tags of `cryptography`."""

import random

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.frontend.library import load


def test_ghash4_gives_the_tag_of_three_blocks_and_their_length():
    program, generator = load("ghash"), random.Random(38)
    for _ in range(8):
        key, iv, data = generator.randbytes(16), generator.randbytes(12), generator.randbytes(48)
        encrypt = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update
        h, mask = encrypt(bytes(16)), encrypt(iv + b"\0\0\0\1")
        blocks = data + (8 * len(data)).to_bytes(8, "big") + bytes(8)
        digest = interpret(program, "ghash4", {"h": h, "blocks": blocks})
        assert bytes(a ^ b for a, b in zip(digest, mask, strict=True)) == AESGCM(key).encrypt(iv, b"", data)
