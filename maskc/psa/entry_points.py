"""The driver's entry points, with the parameters that Mbed TLS's driver wrappers pass to each."""

from collections.abc import Iterator
from typing import NamedTuple

_ATTRIBUTES = ("const psa_key_attributes_t *attributes",)
_ALGORITHM = ("psa_algorithm_t alg",)


def _input(name: str) -> tuple[str, ...]:
    return f"const uint8_t *{name}", f"size_t {name}_length"


def _output(name: str) -> tuple[str, ...]:
    return f"uint8_t *{name}", f"size_t {name}_size", f"size_t *{name}_length"


_KEY = _ATTRIBUTES + _input("key")
_KEYED = _KEY + _ALGORITHM
_TEXT = _input("input") + _output("output")
_AEAD = _KEYED + _input("nonce") + _input("aad") + _TEXT

_WHOLE = {
    "key": {
        "import_key": _ATTRIBUTES + _input("data") + _output("key") + ("size_t *bits",),
        "export_key": _KEY + _output("data"),
        "copy_key": _KEY + _output("target"),
    },
    "cipher": {"cipher_encrypt": _KEYED + _input("iv") + _TEXT, "cipher_decrypt": _KEYED + _TEXT},
    "aead": {"aead_encrypt": _AEAD, "aead_decrypt": _AEAD},
    "mac": {
        "mac_compute": _KEYED + _input("input") + _output("tag"),
        "mac_verify": _KEYED + _input("input") + _input("tag"),
    },
}
_IN_PARTS = {
    "cipher": {
        "encrypt_setup": _KEYED,
        "decrypt_setup": _KEYED,
        "set_iv": _input("iv"),
        "update": _TEXT,
        "finish": _output("output"),
        "abort": (),
    },
    "aead": {
        "encrypt_setup": _KEYED,
        "decrypt_setup": _KEYED,
        "set_nonce": _input("nonce"),
        "set_lengths": ("size_t aad_length", "size_t text_length"),
        "update_ad": _input("input"),
        "update": _TEXT,
        "finish": _output("output") + _output("tag"),
        "verify": _output("output") + _input("tag"),
        "abort": (),
    },
    "mac": {
        "sign_setup": _KEYED,
        "verify_setup": _KEYED,
        "update": _input("input"),
        "sign_finish": _output("tag"),
        "verify_finish": _input("tag"),
        "abort": (),
    },
}
# Mbed TLS's generator wires the first three. Its core has no mac_verify.
_NOT_DISPATCHED = (*_WHOLE["key"], "mac_verify")


class EntryPoint(NamedTuple):
    name: str
    family: str
    parameters: tuple[str, ...]  # after the operation
    has_operation: bool

    @property
    def arguments(self) -> list[str]:
        return [each.rpartition(" ")[2].lstrip("*") for each in self.parameters]

    @property
    def needs_dispatch(self) -> bool:
        return self.name not in _NOT_DISPATCHED


def _all() -> Iterator[EntryPoint]:
    for family, whole in _WHOLE.items():
        for name, parameters in whole.items():
            yield EntryPoint(name, family, parameters, False)
        for name, parameters in _IN_PARTS.get(family, {}).items():
            yield EntryPoint(f"{family}_{name}", family, parameters, True)


ENTRY_POINTS = {each.name: each for each in _all()}
