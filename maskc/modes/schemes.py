"""Gives each kernel of a mode its scheme: the cipher's, the hash's, or a bridge between their encodings."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace

from maskc.compiler.frontend.program import Signature
from maskc.compiler.options import Options
from maskc.compiler.schemes.registry import DEFAULT_SCHEME, make_bridge, make_scheme
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra.scalars import U8, U32, Field, Scalar
from maskc.core.support.errors import MaskcError
from maskc.modes.definition import Definition

_HASH_FIELD = Field(128, 1 << 128 | 0x87)


@dataclass(frozen=True)
class ModeOptions(Options):
    hash_scheme: str = DEFAULT_SCHEME
    converts: bool = False  # the cipher's scheme cannot read the hash's shares
    hash_kernels: frozenset[str] = frozenset()
    bridge_kernels: frozenset[str] = frozenset()

    @property
    def has_two_schemes(self) -> bool:
        return self.scheme != self.hash_scheme

    def sorting(self, kernels: Iterable[Signature]) -> "ModeOptions":
        """A kernel is the hash's if all its secrets are in the hash's field, and a bridge if some are."""
        kinds = {
            kernel.name: {
                each.shape.scalar == _HASH_FIELD
                for each in (*kernel.parameters, *kernel.results)
                if each.secret
            }
            for kernel in kernels
        }
        return replace(
            self,
            hash_kernels=frozenset(name for name, kind in kinds.items() if kind == {True}),
            bridge_kernels=frozenset(name for name, kind in kinds.items() if kind == {True, False}),
        )

    def scheme_of(self, export: str) -> Scheme:
        if self.converts and export in self.bridge_kernels:
            return _bridge(*self._schemes())
        return self._schemes()[export in self.hash_kernels]

    def is_bridge(self, export: str) -> bool:
        return export in self.bridge_kernels

    @property
    def holders(self) -> Mapping[Scalar, Scheme]:
        return {_HASH_FIELD: self._schemes()[1]} if self.converts else {}

    @property
    def scheme_texts(self) -> tuple[str, ...]:
        return self.scheme, self.hash_scheme

    @property
    def description(self) -> str:
        cipher, hash = map(str, self._schemes())
        return cipher if cipher == hash else f"{cipher} (its hash under {hash})"

    def _schemes(self) -> tuple[Scheme, Scheme]:
        cipher, hash = (make_scheme(text, self.order, self.rng_cycles) for text in self.scheme_texts)
        return cipher, hash


def choose_schemes(modes: Sequence[Definition], hash_scheme: str | None, options: Options) -> ModeOptions:
    has_hash = any(mode.has_hash for mode in modes)
    if hash_scheme is not None and not has_hash:
        raise MaskcError(f"--hash-scheme does not apply to --mode {modes[0].name}, which has no hash")
    cipher = make_scheme(options.scheme, options.order)
    hash = cipher if hash_scheme is None else make_scheme(hash_scheme, options.order)
    if has_hash and hash_scheme is None and _suits_only_the_hash(cipher):
        cipher = make_scheme(DEFAULT_SCHEME, options.order)
        logging.getLogger("maskc").warning(
            "note: the hash is under `%s`, which is not made for words; the other kernels are under `%s`",
            hash,
            cipher,
        )
    elif has_hash and hash_scheme is None and _suits_only_the_cipher(cipher):
        hash = make_scheme(DEFAULT_SCHEME, options.order)
        logging.getLogger("maskc").warning(
            "note: the hash is under `%s`, since `%s` takes no wide field", hash, cipher
        )
    for scheme in (cipher, hash):
        if scheme.precomputes:
            raise MaskcError(
                f"--mode {modes[0].name} cannot use `{scheme}`: a mode makes as many calls as its message "
                "needs, and that scheme must precompute each one"
            )
    if cipher.shares != hash.shares:
        raise MaskcError(
            f"the cipher and the hash pass shares to each other, "
            f"but `{cipher}` has {cipher.shares} and `{hash}` has {hash.shares}"
        )
    needs_bridge = _needs_bridge(cipher, hash)
    if needs_bridge:
        _bridge(cipher, hash)  # to refuse before anything is compiled
    common = {field.name: getattr(options, field.name) for field in fields(Options)}
    common["scheme"] = str(cipher)
    return ModeOptions(**common, hash_scheme=str(hash), converts=needs_bridge)


def _suits_only_the_hash(scheme: Scheme) -> bool:
    """One with an encoding of its own is chosen to protect the key, so it never gives way unasked."""
    return (
        scheme.sharing.is_boolean(U8) and not scheme.suits_words and not scheme.objection(_HASH_FIELD, None)
    )


def _suits_only_the_cipher(scheme: Scheme) -> bool:
    return scheme.sharing.is_boolean(U8) and scheme.suits_words and bool(scheme.objection(_HASH_FIELD, None))


def _needs_bridge(cipher: Scheme, hash: Scheme) -> bool:
    """What a scheme cannot hold at all is left to the compiler, which refuses it with its line."""
    if cipher == hash or cipher.objection(U32, None) or hash.objection(_HASH_FIELD, None):
        return False
    if cipher.objection(_HASH_FIELD, None):
        return True
    return cipher.encoding(_HASH_FIELD, 1) != hash.encoding(_HASH_FIELD, 1)


def _bridge(cipher: Scheme, hash: Scheme) -> Scheme:
    try:
        return make_bridge({U32: cipher, _HASH_FIELD: hash}, cipher.order, cipher.rng_cycles)
    except MaskcError as error:
        raise MaskcError(
            f"the shares of `{cipher}` cannot be converted to those of `{hash}`, since {error}; "
            "give the cipher and the hash one scheme"
        ) from None
