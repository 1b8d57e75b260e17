"""A mode's C, built for the host and called through ctypes, with a watch on its calls of kernels."""

import ctypes
import random
import re
from collections import namedtuple
from functools import cache
from pathlib import Path

import maskc
from maskc.capi import c_sources
from maskc.compiler.frontend.library import load
from maskc.core.interface import Direction
from maskc.core.support.toolchain import HOST_CC, compile_objects, execute, scratch_folder
from maskc.firmware.boards import MPS2_AN386, harness_stack
from maskc.firmware.interpreted import interpret_calls
from maskc.firmware.script import Call
from maskc.modes.flags import as_mode
from maskc.modes.library import ModeRequest
from maskc.verify.machine import Image
from support.c_programs import STRICT

OK, ERROR_RANDOM, ERROR_ARGUMENT, ERROR_TAG, ERROR_LENGTH, ERROR_ORDER = 0, 1, 2, 4, 5, 6
AAD, TEXT = bytes(range(75)), bytes(range(60, 210))

# No cipher to trust, but quick to compile, and unlike AES in its names, its key and its batch.
TOY_CIPHER = """
const MODE_BLOCKS = 3

fn mode_expand_key192(k: u64[3]) -> u32[6] {
    return cast(k, u32[6])
}

fn mode_encrypt192(k: u32[6], b: u32[3][4]) -> u32[3][4] {
    for i in 0..3 {
        let x = b[i] ^ k[0..4]
        b[i] = [x[3] ^ k[4], x[0] ^ k[5], x[1] ^ rotl(x[3], 5), x[2] ^ (x[0] & x[3])]
    }
    return b
}
"""

_Fill = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
_Watch = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_void_p))

# One buffer of a kernel: what it held when the kernel began, and when it ended.
Seen = namedtuple("Seen", "buffer address before after")
KernelCall = namedtuple("KernelCall", "kernel buffers")


def request_for(source, mode, **options):
    return ModeRequest(load(source, needs_export=False), as_mode(mode), maskc.Options(effort=0, **options))


@cache
def make_api(source, mode, **options):
    return request_for(source, mode, **options).api("m")


def plainly_sealed(source, mode, key, iv, text):
    """By the interpreter, for a cipher that no library knows."""
    calls = [Call(f"set_key{8 * len(key)}", [key]), Call("encrypt", [16, iv, b"", text])]
    return b"".join(interpret_calls(request_for(source, mode).program, calls)[-1].results)


def _with_spies(code, kernels):
    """Each kernel tells `watch` of its buffers, as it begins and as it ends."""
    for number, kernel in enumerate(kernels):
        buffers = ", ".join(f"buffer{index}" for index in range(len(kernel.buffers)))
        tell = f"if (watch) watch({number}, %d, (const void *[]){{{buffers}}});"
        call = f"failed = {kernel.symbol}_body(&frame);"
        code, count = re.subn(re.escape(call), f"{{ {tell % 0} }} {call} {{ {tell % 1} }}", code)
        assert count == 1
    return "void (*watch)(int, int, const void **);\n" + code


@cache
def build(source, mode, **options):
    api = make_api(source, mode, target="c", **options)
    files = c_sources.library(api)
    files["m_core-kernels.c"] = _with_spies(files["m_core-kernels.c"], api.translation.kernels)
    with scratch_folder() as folder:
        objects = compile_objects(HOST_CC, [*STRICT, "-O0", "-fPIC"], files, folder)
        execute([HOST_CC.find(), "-shared", *objects, "-o", "mode.so"], folder)
        return api, ctypes.CDLL(str(Path(folder, "mode.so")))


def link_for_the_model(api, folder, flags=()):
    """A program that keeps all of the API, and has a caller's `context`."""
    files = c_sources.script_harness(api) | {"context.c": '#include "m.h"\nm_context_t context;\n'}
    flags = [*STRICT, *flags, "-Wl,--undefined=context"]
    return Image.load(MPS2_AN386.link(files, folder, harness_stack(api), flags))


def buffer(size):
    return (ctypes.c_uint8 * size)(*[0xA5] * size)


class Context:
    """`context("start", iv, 12, context.rng)` calls `m_start`. Bytes and buffers go as pointers."""

    def __init__(self, source, mode, key=None, watches=False, **options):
        self.api, self._library = build(source, mode, **options)
        (self.layout,) = (context.layout for context in self.api.contexts)
        self.memory = buffer(self.layout.size)
        self.calls, self._watches, self._before = [], watches, []
        self.draws, self.failing_draw = 0, None
        self._random = random.Random(0)
        self._callbacks = _Fill(self._fill), _Watch(self._watch)
        self.rng = (ctypes.c_void_p * 2)(ctypes.cast(self._callbacks[0], ctypes.c_void_p), None)
        if key:
            assert self.set_key(key) == OK

    def __call__(self, name, *arguments):
        return self.call(f"m_{name}", self.memory, *arguments)

    def call(self, symbol, *arguments):
        watch = ctypes.c_void_p.in_dll(self._library, "watch")
        watch.value = ctypes.cast(self._callbacks[1], ctypes.c_void_p).value if self._watches else None
        sized = (ctypes.c_size_t(each) if isinstance(each, int) else each for each in arguments)
        return getattr(self._library, symbol)(*sized)

    def share(self, key):
        (argument,) = self.api[f"set_key{8 * len(key)}"].inputs
        shared = buffer(argument.size)
        assert self.call(argument.type.functions["share"].name, shared, key, self.rng) == OK
        return shared

    def set_key(self, key):
        return self(f"set_key{8 * len(key)}", self.share(key), self.rng)

    @property
    def is_wiped(self):
        return not any(self.memory)

    @property
    def holds_no_message(self):
        start, size = self.layout.message
        return not any(self.memory[start : start + size])

    @property
    def unmasked(self):
        """The plain results of all kernels so far."""
        seen = (each for call in self.calls for each in call.buffers)
        return [
            each.after for each in seen if each.buffer.direction is Direction.OUT and not each.buffer.shares
        ]

    def _fill(self, _context, words, count):
        self.draws += 1
        ctypes.memmove(words, self._random.randbytes(4 * count), 4 * count)
        return int(self.draws == self.failing_draw)

    def _watch(self, number, has_ended, addresses):
        kernel = self.api.translation.kernels[number]
        contents = [ctypes.string_at(addresses[i], each.size) for i, each in enumerate(kernel.buffers)]
        if has_ended:
            seen = map(Seen, kernel.buffers, addresses[: len(contents)], self._before, contents)
            self.calls.append(KernelCall(kernel, list(seen)))
        self._before = contents


def pieces(data, generator):
    """`data` cut at random, with empty pieces too."""
    while data:
        size = generator.choice([0, 1, 3, 15, 16, 17, 32, 63, 64, 65, 130])
        yield data[:size]
        data = data[size:]


def encrypt(context, iv, aad, text, tag_size=16):
    output, tag = buffer(len(text)), buffer(tag_size)
    status = context(
        "encrypt", output, tag, tag_size, iv, len(iv), aad, len(aad), text, len(text), context.rng
    )
    return status, bytes(output), bytes(tag)


def decrypt(context, iv, aad, text, tag):
    output = buffer(len(text))
    status = context(
        "decrypt", output, tag, len(tag), iv, len(iv), aad, len(aad), text, len(text), context.rng
    )
    return status, bytes(output)


def stream(context, iv, aad, text, generator, tag_size=16):
    assert context("start", iv, len(iv), context.rng) == OK
    for piece in pieces(aad, generator):
        assert context("aad", piece, len(piece), context.rng) == OK
    result, tag = b"", buffer(tag_size)
    for piece in pieces(text, generator):
        in_place = (ctypes.c_uint8 * len(piece))(*piece)
        assert context("update", in_place, in_place, len(piece), context.rng) == OK
        result += bytes(in_place)
    assert context("finish", tag, tag_size, context.rng) == OK
    return result, bytes(tag)


def decrypt_in_pieces(context, iv, aad, text, tag, generator):
    assert context("decrypt_unverified_start", iv, len(iv), context.rng) == OK
    for piece in pieces(aad, generator):
        assert context("aad", piece, len(piece), context.rng) == OK
    result = b""
    for piece in pieces(text, generator):
        output = buffer(len(piece))
        assert context("decrypt_unverified_update", output, piece, len(piece), context.rng) == OK
        result += bytes(output)
    return context("decrypt_unverified_finish", tag, len(tag), context.rng), result


def flipped(data, bit):
    return (int.from_bytes(data, "big") ^ 1 << bit).to_bytes(len(data), "big")


def some_messages(context, ivs):
    for iv in ivs:
        ciphertext, tag = stream(context, iv, AAD, 2 * TEXT, random.Random(1))
        assert decrypt(context, iv, AAD, ciphertext, tag)[0] == OK
        assert decrypt_in_pieces(context, iv, AAD, ciphertext, tag, random.Random(2))[0] == OK
        assert context("start", iv, len(iv), context.rng) == OK  # and dropped, after a few single bytes
        assert [context("update", buffer(1), TEXT, 1, context.rng) for _ in range(5)] == [OK] * 5
    return context.calls
