"""Ascon-AEAD128 (SP 800-232), on a permutation whose file declares:

fn mode_to_lane(word: u64) -> u32[2]
fn mode_from_lane(lane: u32[2]) -> u64
fn mode_permute(state: u32[5][2], rounds: int) -> u32[5][2]
"""

from collections.abc import Sequence

from maskc.capi.declarations import Api, CFunction
from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.frontend.library import LIBRARY
from maskc.compiler.frontend.program import Program
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.support.errors import MaskcError, SourceError
from maskc.modes.definition import Case, Definition, Message
from maskc.vectors.known_answers import Skip
from maskc.vectors.response_file import Record

_BLOCK = 16
_NEEDED = ("mode_permute", "mode_to_lane", "mode_from_lane")
_FIELDS = ("KEY", "NONCE", "AD", "PT", "CT")


class Ascon(Definition):
    name = "ascon"
    iv_size = tag_size = _BLOCK

    def key_sizes(self, program: Program) -> list[int]:
        for name in _NEEDED:
            if not program.declared_at(name):
                raise MaskcError(
                    f"{program.path.name} does not declare `{name}`: --mode ascon needs a permutation "
                    f"with {', '.join(_NEEDED[:-1])} and {_NEEDED[-1]}, as the example `ascon` is"
                )
        return [128]

    def add_kernels(self, program: Program, key_sizes: Sequence[int], scheme: Scheme) -> list[str]:
        return program.add_exports(LIBRARY / "modes" / "ascon.mask")

    def key_kernel(self, core: Api, bits: int) -> CFunction:
        return core.exports["ascon_key"]

    def case(self, record: Record) -> Case:
        """As in the files of NIST's lightweight cryptography project, where CT ends with the whole tag."""
        for name in record.entries:
            if name not in ("COUNT", *_FIELDS):
                raise Skip(f"the field {name} does not belong to Ascon")
        key, nonce, aad, plaintext, sealed = (record[name].to_bytes() for name in _FIELDS)
        if len(nonce) != _BLOCK:
            raise Skip(f"Ascon allows no nonce of {len(nonce)} bytes")
        if (
            len(sealed) != len(plaintext) + _BLOCK
        ):  # or a file that is cut short could pass with a shorter tag
            sizes = f"{len(sealed)} bytes, not the {len(plaintext)} of PT and a tag of {_BLOCK}"
            raise SourceError(record["CT"].location, f"CT has {sizes}")
        message = Message(key, nonce, aad, plaintext, sealed[:-_BLOCK], sealed[-_BLOCK:])
        return Case(message, record["CT"].location, record["PT"].location)

    def reference(self, program: Program, key: bytes, iv: bytes, plaintext: bytes) -> bytes:
        def call(kernel: str, *arguments: bytes) -> bytes:
            signature = program.exports[f"ascon_{kernel}"]
            names = (parameter.name for parameter in signature.parameters)
            return interpret(program, signature.name, dict(zip(names, arguments, strict=True)))

        padded = plaintext + b"\1" + bytes(~len(plaintext) % _BLOCK)
        lanes, everything, stream = call("key", key), b"\xff" * _BLOCK, b""
        state = call("mix", call("open", lanes, iv), lanes)
        for at in range(0, len(padded), _BLOCK):
            stream += call("reveal", state, everything)
            added = padded[at : at + _BLOCK], bytes([at == 0])
            is_last = at + _BLOCK == len(padded)
            state = call("close", state, lanes, *added) if is_last else call("absorb", state, *added)
        ciphertext = bytes(a ^ b for a, b in zip(plaintext, stream, strict=False))
        return ciphertext + call("tag", call("mix", state, lanes), everything)
