"""Calls of the PSA API as data, and the programs that make them: caller.c, before some core."""

import re
import struct
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import maskc
from maskc.capi import c_sources
from maskc.core.support.toolchain import execute
from maskc.firmware import runners
from maskc.firmware.boards import MPS2_AN386
from support.c_programs import STRICT, link_firmware

HERE = Path(__file__).parent
CALLER = (HERE / "caller.c").read_text()
STAND_IN = (f"-I{HERE / 'stand_in'}",)

AES, HMAC_KEY = 0x2400, 0x1100
CTR, CBC, PKCS7, GCM, CCM = 0x04C01000, 0x04404000, 0x04404100, 0x05500200, 0x05500100
CMAC, HMAC = 0x03C00200, 0x03800009
APART, NO_SOURCE = 0x7FFF, 2**32 - 1

_FUNCTIONS = re.findall(r"\w+", re.search(r"enum \{(\s+IMPORT_KEY.*?)\}", CALLER, re.DOTALL)[1].lower())


class Status(IntEnum):
    SUCCESS = 0
    GENERIC_ERROR = -132
    NOT_PERMITTED = -133
    NOT_SUPPORTED = -134
    INVALID_ARGUMENT = -135
    INVALID_HANDLE = -136
    BAD_STATE = -137
    BUFFER_TOO_SMALL = -138
    INSUFFICIENT_ENTROPY = -148
    INVALID_SIGNATURE = -149
    INVALID_PADDING = -150
    CORRUPTION_DETECTED = -151
    DATA_INVALID = -153


class Call(NamedTuple):
    function: str
    inputs: tuple[bytes, ...] = ()  # the text first, then a nonce or a tag, then associated data
    alg: int = 0
    room: int = 0  # of its output; for aead_finish, of the tag
    numbers: tuple[int, int] = (0, 0)  # a key's type and bits, or the two lengths
    shift: int = APART  # of the output, from the text
    failing_draw: int = 0

    @property
    def line(self):
        words = _FUNCTIONS.index(self.function), self.alg, *self.numbers, self.shift % 2**32, self.room
        inputs = (f"{len(each):08x}{each.hex()}" for each in (*self.inputs, b"", b"", b"")[:3])
        return f">{struct.pack('>7I', *words, self.failing_draw).hex()}{''.join(inputs)}\n"


class Answer(NamedTuple):
    status: Status
    output: bytes = b""


def shortened(alg, size):
    return alg & ~0x3F0000 | size << 16


def import_key(key, alg=0, key_type=AES, bits=0, function="import_key"):
    return Call(function, (key,), alg, numbers=(key_type, bits))


class Program(NamedTuple):
    command: list
    is_bare: bool = False

    def __call__(self, calls):
        """Guard bytes must hold, and the masks be released. A bare driver must also fail closed."""
        lines = execute(self.command, HERE, "".join(call.line for call in calls), 600).split()
        answers = []
        for call, line in zip(calls, map(bytes.fromhex, lines), strict=True):
            status, is_sound, is_wiped = struct.unpack(">iBB", line[:6])
            assert is_sound, call
            assert is_wiped or not status or not self.is_bare, call
            answers.append(Answer(Status(status), line[6:]))
        return answers


def compile_driver(source, modes, folder, name="d", key_bits=None, **options):
    """The C and the assembly, by their names."""
    mode = maskc.Mode(modes, key_bits=key_bits)
    paths = maskc.compile(
        source, folder, mode=mode, name=name, psa=True, options=maskc.Options(effort=0, **options)
    )
    return {path.name: path.read_text() for path in paths if path.suffix in (".h", ".c", ".S")}


def bare_driver(files, folder, flags, on_qemu):
    """`flags` say where the PSA headers are."""
    core = (HERE / "bare_core.c").read_text()
    files = files | {"bare_core.h": (HERE / "bare_core.h").read_text(), "caller.c": core + CALLER}
    flags = ["-DDRIVER", "-DBARE_CORE", *flags]
    if on_qemu:
        return Program(runners.qemu_command(MPS2_AN386, link_firmware(folder, files, flags)), True)
    return Program([runners.link_for_host(c_sources.test_support() | files, folder, [*STRICT, *flags])], True)
