"""Gives a mode's hash a scheme of its own, if its shares fit those of the cipher."""

import logging
from dataclasses import dataclass, fields

from maskc.compiler.options import Options
from maskc.compiler.schemes.registry import make_scheme
from maskc.compiler.schemes.rpc.precomputing import PrecomputingScheme
from maskc.core.algebra.scalars import U8
from maskc.core.support.errors import MaskcError
from maskc.modes.registry import DEFINITIONS, Mode

_FOR_FIELDS_ONLY, _FOR_WORDS = "packed", "isw"


@dataclass(frozen=True)
class ModeOptions(Options):
    hash_scheme: str = _FOR_WORDS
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
    if hash_kernels and mode.hash_scheme is None and cipher.name == _FOR_FIELDS_ONLY:
        cipher = make_scheme(_FOR_WORDS, options.order)
        logging.getLogger("maskc").warning(
            "note: the hash is under `%s`, which multiplies no words; the other kernels are under `%s`",
            hash,
            cipher,
        )
    for scheme in (cipher, hash):
        if isinstance(scheme, PrecomputingScheme):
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
