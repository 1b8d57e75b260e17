"""Gives a mode's hash a scheme of its own, if its shares fit those of the cipher."""

import logging
from dataclasses import dataclass, fields

from maskc.compiler.options import Options
from maskc.compiler.schemes.registry import DEFAULT_SCHEME, make_scheme
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra.scalars import U8, Field
from maskc.core.support.errors import MaskcError
from maskc.modes.registry import DEFINITIONS, Mode

_HASH_FIELD = Field(128, 1 << 128 | 0x87)


@dataclass(frozen=True)
class ModeOptions(Options):
    hash_scheme: str = DEFAULT_SCHEME
    hash_kernels: frozenset[str] = frozenset()

    def scheme_of(self, export: str) -> str:
        return self.hash_scheme if export in self.hash_kernels else self.scheme

    @property
    def description(self) -> str:
        cipher, hash = (str(make_scheme(text, self.order)) for text in (self.scheme, self.hash_scheme))
        return cipher if cipher == hash else f"{cipher} (its hash under {hash})"


def choose_schemes(mode: Mode, options: Options) -> ModeOptions:
    hash_kernels = DEFINITIONS[mode.name].hash_kernels
    cipher = make_scheme(options.scheme, options.order)
    hash = cipher if mode.hash_scheme is None else make_scheme(mode.hash_scheme, options.order)
    if hash_kernels and mode.hash_scheme is None and _suits_only_the_hash(cipher):
        cipher = make_scheme(DEFAULT_SCHEME, options.order)
        logging.getLogger("maskc").warning(
            "note: the hash is under `%s`, which is not made for words; the other kernels are under `%s`",
            hash,
            cipher,
        )
    for scheme in (cipher, hash):
        if scheme.precomputes:
            raise MaskcError(
                f"--mode {mode.name} cannot use `{scheme}`: a mode makes as many calls as its message needs, "
                "and that scheme must precompute each one"
            )
        if not scheme.sharing.is_boolean(U8):
            raise MaskcError(
                f"--mode {mode.name} cannot use `{scheme}`: its kernels pass words to one another "
                "in Boolean shares, and that scheme has another encoding"
            )
    if cipher.shares != hash.shares:
        raise MaskcError(
            f"the cipher and the hash pass shares to each other, "
            f"but `{cipher}` has {cipher.shares} and `{hash}` has {hash.shares}"
        )
    common = {field.name: getattr(options, field.name) for field in fields(Options)}
    common["scheme"] = str(cipher)
    return ModeOptions(**common, hash_scheme=str(hash), hash_kernels=hash_kernels)


def _suits_only_the_hash(scheme: Scheme) -> bool:
    return not scheme.suits_words and not scheme.objection(_HASH_FIELD, None)
