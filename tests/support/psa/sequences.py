"""Seeded sequences of PSA calls under AES and SHA-256, right and wrong. Each begins by importing its key."""

import hmac
import random
from itertools import pairwise

from cryptography.hazmat.primitives import cmac
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESCCM

from support.mode_library import flipped
from support.psa.calls import (
    AES,
    APART,
    CBC,
    CCM,
    CMAC,
    CTR,
    GCM,
    HMAC,
    HMAC_KEY,
    PKCS7,
    Call,
    import_key,
    shortened,
)

SIZES = (0, 1, 2, 15, 16, 17, 31, 32, 33, 47, 48, 55, 56, 64, 65, 80)
TAG_SIZES = {GCM: (4, 8, 12, 13, 14, 15, 16), CCM: range(4, 17, 2), CMAC: range(4, 17), HMAC: range(4, 33)}
FAMILIES = {CTR: "cipher", CBC: "cipher", PKCS7: "cipher", GCM: "aead", CCM: "aead", CMAC: "mac", HMAC: "mac"}


class Message:
    """One message, with what `cryptography` makes of it."""

    def __init__(self, generator, base, key_sizes, size=None):
        self.random, self.base, self.family = generator, base, FAMILIES[base]
        choice, some = generator.choice, generator.randbytes
        self.key = some(choice((1, 16, 32, 63, 64, 65, 130) if base == HMAC else key_sizes))
        self.tag_size = choice(TAG_SIZES.get(base, [0]))
        self.alg = shortened(base, self.tag_size) if self.tag_size else base
        if self.family == "mac" and generator.random() < 0.3:
            self.alg, self.tag_size = base, TAG_SIZES[base][-1]
        self.iv = some(choice({GCM: (8, 12, 12, 12, 16, 70), CCM: range(7, 14)}.get(base, [16])))
        if base == CTR and generator.random() < 0.3:
            self.iv = self.iv[: choice((0, 8, 12))].ljust(16, b"\xff")
        size = choice(SIZES) if size is None else size
        self.aad, self.text = some(choice(SIZES)), some(size - size % 16 * (base == CBC))
        self.sealed, self.tag = self._reference()

    def _reference(self):
        if self.base == HMAC:
            return self.text, hmac.digest(self.key, self.text, "sha256")[: self.tag_size]
        aes, text = algorithms.AES(self.key), self.text
        if self.base == CMAC:
            (mac := cmac.CMAC(aes)).update(text)
            return text, mac.finalize()[: self.tag_size]
        if self.base == CCM:
            both = AESCCM(self.key, self.tag_size).encrypt(self.iv, text, self.aad)
            return both[: len(text)], both[len(text) :]
        mode = {GCM: modes.GCM, CTR: modes.CTR}.get(self.base, modes.CBC)
        encryptor = Cipher(aes, mode(self.iv)).encryptor()
        if self.base == GCM:
            encryptor.authenticate_additional_data(self.aad)
        if self.base == PKCS7:
            text += bytes([count := 16 - len(text) % 16] * count)
        return encryptor.update(text) + encryptor.finalize(), getattr(encryptor, "tag", b"")[: self.tag_size]

    def opening(self):
        key = import_key(self.key, self.alg, HMAC_KEY if self.base == HMAC else AES)
        return [Call(f"{self.family}_abort"), key, *[Call("copy_key")] * (self.random.random() < 0.2)]

    def _with_output(self, function, *inputs, room):
        shift = self.random.choice((APART, APART, 0, 0, 1, -1, 5, 16, -16, -40))
        return Call(function, inputs, self.alg, room, shift=shift)

    def whole(self, goes_back):
        text, both, call = self.text, self.sealed + self.tag, self._with_output
        if self.family == "mac":
            checking = Call("mac_verify", (text, self.tag), self.alg)
            return [checking if goes_back else call("mac_compute", text, room=self.tag_size)]
        if self.family == "aead" and goes_back:
            return [call("aead_decrypt", both, self.iv, self.aad, room=len(text))]
        if self.family == "aead":
            return [call("aead_encrypt", text, self.iv, self.aad, room=len(both))]
        if goes_back:
            return [call("cipher_decrypt", self.iv + both, room=len(both))]
        return [call("cipher_encrypt", text, room=16 + len(both))]

    def _cut(self, data, at=None):
        cuts = self.random.choices(range(len(data) + 1), k=self.random.randrange(4)) if at is None else at
        parts = [data[start:end] for start, end in pairwise([0, *sorted(cuts), len(data)])]
        return parts if data or self.random.random() < 0.5 else []

    def in_parts(self, goes_back, at=None):
        family, parts = self.family, self._cut(self.sealed if goes_back else self.text, at)
        way = (("encrypt", "decrypt"), ("sign", "verify"))[family == "mac"][goes_back]
        setup = Call(f"{family}_{way}_setup", alg=self.alg)
        if family == "mac":
            last = (
                Call("mac_verify_finish", (self.tag,))
                if goes_back
                else Call("mac_sign_finish", room=self.tag_size)
            )
            return [setup, *(Call("mac_update", (part,)) for part in parts), last]
        slack = 16 * (self.base in (CBC, PKCS7))
        updates = [self._with_output(f"{family}_update", part, room=len(part) + slack) for part in parts]
        if family == "cipher":
            return [setup, Call("cipher_set_iv", (self.iv,)), *updates, Call("cipher_finish", room=slack)]
        head = [Call("aead_set_nonce", (self.iv,))]
        if self.base == CCM or self.random.random() < 0.6:
            lengths = Call("aead_set_lengths", numbers=(len(self.aad), len(self.text)))
            head.insert(self.random.randrange(2), lengths)
        last = Call("aead_verify", (self.tag,)) if goes_back else Call("aead_finish", room=self.tag_size)
        return [
            setup,
            *head,
            *(Call("aead_update_ad", (part,)) for part in self._cut(self.aad)),
            *updates,
            last,
        ]


def spoilt(message, calls):
    """With one mistake."""
    generator, calls = message.random, list(calls)
    at = generator.choice([generator.randrange(len(calls))] * 2 + [len(calls) - 1])
    call, inputs = calls[at], list(calls[at].inputs)
    which = generator.randrange(len(inputs)) if inputs else None
    mistakes = ["drop", "repeat", "swap", "abort", "foreign"] * (len(calls) > 1)
    mistakes += ["room"] * 2 * bool(call.room) + ["resize"] * 3 * bool(inputs)
    mistakes += ["flip"] * 3 * bool(inputs and inputs[which]) + ["lengths"] * 6 * (
        call.function == "aead_set_lengths"
    )
    match generator.choice(mistakes or ["repeat"]):
        case "drop":
            del calls[at]
        case "repeat":
            calls.insert(generator.randint(at, len(calls)), call)
        case "swap":
            calls[at - 1], calls[at] = call, calls[at - 1]
        case "abort":
            calls.insert(at, Call(f"{message.family}_abort"))
        case "foreign":
            other = message.in_parts(generator.random() < 0.5)
            calls[at] = generator.choice([other[-1], generator.choice(other)])
        case "room":
            calls[at] = call._replace(
                room=generator.choice([0, call.room - 1, generator.randrange(call.room)])
            )
        case "lengths":
            sizes = (max(0, size + generator.choice((-1, 0, 1))) for size in call.numbers)
            calls[at] = call._replace(numbers=tuple(sizes))
        case mistake:
            data = inputs[which]
            resized = generator.choice([b"", data[:-1], data + b"\0", data[:6], data + bytes(7)])
            inputs[which] = (
                resized if mistake == "resize" else flipped(data, generator.randrange(8 * len(data)))
            )
            calls[at] = call._replace(inputs=tuple(inputs))
    return calls


def at_random(seed, count, key_sizes):
    generator = random.Random(seed)
    for _ in range(count):
        message = Message(generator, generator.choice(list(FAMILIES)), key_sizes)
        calls = generator.choice([message.whole, message.in_parts, message.in_parts])(
            generator.random() < 0.5
        )
        for _ in range(generator.choice((0, 1, 1, 1, 1, 2))):
            calls = spoilt(message, calls) or calls
        yield message.opening() + calls


def every_split(key_sizes, size=34):
    """Of one message into three parts, for each algorithm and direction."""
    generator = random.Random(0)
    for base in FAMILIES:
        message = Message(generator, base, key_sizes, size + 32 * (base == HMAC))
        for goes_back in False, True:
            ends = range(len(message.sealed if goes_back else message.text) + 1)
            cuts = [(one, other) for one in ends for other in ends if one <= other]
            yield message.opening() + [call for at in cuts for call in message.in_parts(goes_back, at)]


def at_the_limits(key_sizes):
    generator = random.Random(0)
    key = generator.randbytes(key_sizes[0])
    for size in (0, 1, 15, 17, 33, 64):
        yield [import_key(bytes(size), GCM)]
    yield [import_key(key, GCM, bits=8 * len(key)), import_key(key, GCM, bits=384 - 8 * key_sizes[0] - 64)]
    yield [import_key(b"", HMAC, HMAC_KEY), import_key(bytes(8192), HMAC, HMAC_KEY)]
    for base in TAG_SIZES:
        family = FAMILIES[base]
        for size in range(35):
            alg = shortened(base, size)
            setup = Call("mac_sign_setup" if family == "mac" else "aead_decrypt_setup", alg=alg)
            yield [import_key(key, alg, HMAC_KEY if base == HMAC else AES), setup, Call(f"{family}_abort")]
    for size in range(16):
        yield [import_key(key, CCM), Call("aead_encrypt", (b"text", bytes(size)), CCM, 20)]
    nonce = Call("aead_set_nonce", (bytes(13),))
    for size in 65535, 65536:  # a nonce of 13 bytes leaves two for the length
        lengths = Call("aead_set_lengths", numbers=(0, size))
        for order in (nonce, lengths), (lengths, nonce):
            yield [import_key(key, CCM), Call("aead_encrypt_setup", alg=CCM), *order, Call("aead_abort")]
    message = Message(generator, CBC, key_sizes, 16)
    for count in range(19):  # every padding, whole and with each of its bytes wrong
        for wrong in range(min(count, 16) + 1):
            block = bytes(count ^ (16 - at == wrong) for at in range(16))
            message.text = block
            inputs = (message.iv + message._reference()[0],)
            yield [import_key(message.key, PKCS7), Call("cipher_decrypt", inputs, PKCS7, 16)]
    for base in FAMILIES:  # the other kind of key
        setup = Call(f"{FAMILIES[base]}_{'sign' if FAMILIES[base] == 'mac' else 'encrypt'}_setup", alg=base)
        yield [import_key(key, base, AES if base == HMAC else HMAC_KEY), setup]
