"""The file on the command line, as a mode sees it.

A cipher with 128-bit blocks declares, for each key size N that it offers:

    const MODE_BLOCKS = ...
    fn mode_expand_keyN(key: K) -> R
    fn mode_encryptN(round_keys: R, blocks: u32[MODE_BLOCKS][4]) -> u32[MODE_BLOCKS][4]

and `mode_decryptN`, like the last, for the modes that need it.
"""

from collections.abc import Collection, Sequence

from maskc.compiler.frontend.program import Program
from maskc.core.algebra.scalars import U32
from maskc.core.interface import Shape
from maskc.core.support.errors import Location, MaskcError, SourceError
from maskc.modes.definition import Definition

KEY_SIZES = (128, 192, 256)
_FOR_SIZE = "for_size"  # a module whose names stand in for those of the file under --optimize size
_EXPAND = "mode_expand_key"
_DIRECTIONS = ("mode_encrypt", "mode_decrypt")
_BATCHES = range(1, 33)


class Cipher:
    def __init__(self, program: Program, for_size: bool) -> None:
        self._program, self.path = program, program.path
        prefix = f"{_FOR_SIZE}."
        compact = [name.removeprefix(prefix) for name in program.declarations if name.startswith(prefix)]
        # Round keys are of one form, so whatever takes them must come from the same file.
        keyed = [f"{stem}{bits}" for stem in (_EXPAND, *_DIRECTIONS) for bits in KEY_SIZES]
        replaced = [*compact, *keyed] if for_size and compact else []
        self._others = {name: prefix + name for name in replaced}

    def as_module(self, keeps: Sequence[str]) -> Program:
        """A program to add modes to, whose only exports so far are those."""
        return self._program.as_module("cipher", keeps, self._others)

    def _meant(self, name: str) -> str:
        return self._others.get(name, name)

    def _declared_at(self, name: str) -> Location | None:
        return self._program.declared_at(self._meant(name))

    @property
    def key_sizes(self) -> list[int]:
        """Only a block cipher has any."""
        stems = (_EXPAND, *_DIRECTIONS)
        return [bits for bits in KEY_SIZES if any(self._declared_at(f"{stem}{bits}") for stem in stems)]

    def check_needs(self, mode: Definition, sizes: Collection[int]) -> None:
        stems = mode.needs_for_each_key
        for name in (*mode.needs, *(f"{stem}{bits}" for bits in sizes or [128] for stem in stems)):
            if not self._declared_at(name):
                wanted = ", ".join([*mode.needs, *(f"{stem}N" for stem in stems)])
                raise MaskcError(
                    f"{self.path.name} does not declare `{self._meant(name)}`: --mode {mode.name} needs "
                    f"{mode.cipher} with {wanted}" + " for N = 128, 192 or 256" * bool(stems)
                )

    def key_names(self, sizes: Collection[int]) -> dict[str, int | Shape]:
        """A size that is left out still has types, so that the signatures which name them are sound."""
        names: dict[str, int | Shape] = {}
        for bits in KEY_SIZES:
            is_there = bits in sizes and bool(self._declared_at(f"{_EXPAND}{bits}"))
            key, round_keys = self._types(bits) if is_there else [Shape(U32, (bits // 32,))] * 2
            names |= {f"HAS_KEY{bits}": int(is_there), f"Key{bits}": key, f"RoundKeys{bits}": round_keys}
        return names

    def _types(self, bits: int) -> tuple[Shape, Shape]:
        expand = self._program.declared_signature(self._meant(f"{_EXPAND}{bits}"))
        keys = [parameter.shape for parameter in expand.parameters if not parameter.is_sequence]
        sizes = [(key.size, key.count * key.scalar.bits) for key in keys]
        if sizes != [(bits // 8, bits)] or len(expand.parameters) != 1 or len(expand.results) != 1:
            raise SourceError(
                expand.at,
                f"`{expand.name}` must take one key, in {bits // 8} whole bytes, and have one result",
            )
        round_keys, blocks = expand.result.shape, Shape(U32, (self._batch(), 4))
        for name in filter(self._declared_at, (f"{stem}{bits}" for stem in _DIRECTIONS)):
            direction = self._program.declared_signature(self._meant(name))
            shapes = [[each.shape for each in part] for part in (direction.parameters, direction.results)]
            if shapes != [[round_keys, blocks], [blocks]]:
                raise SourceError(
                    direction.at,
                    f"`{direction.name}` must take the {round_keys} that `{expand.name}` returns "
                    f"and a {blocks}, and return a {blocks}",
                )
        return keys[0], round_keys

    def _batch(self) -> int:
        if not (at := self._declared_at("MODE_BLOCKS")):
            raise MaskcError(f"{self.path.name} declares {_EXPAND}N, but not `MODE_BLOCKS`")
        if (batch := self._program.integer(self._meant("MODE_BLOCKS"))) not in _BATCHES:
            raise SourceError(at, f"MODE_BLOCKS is from 1 to {_BATCHES[-1]}, not {batch}")
        return batch
