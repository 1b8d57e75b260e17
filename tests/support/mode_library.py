"""A mode's C, built for the host and called through ctypes, with a watch on its calls of kernels."""

import ctypes
import random
from collections import namedtuple
from functools import cache
from pathlib import Path

import maskc
from maskc.compiler.frontend.library import load
from maskc.core.support.toolchain import HOST_CC, compile_objects, execute, scratch_folder
from maskc.modes.library import ModeCode, ModeRequest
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
_Watch = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(ctypes.c_void_p))

# `buffers` has, for each argument of `function`, its address and what it held when the kernel began.
KernelCall = namedtuple("KernelCall", "function buffers")


def make_code(source, mode, **options):
    program = load(source, needs_export=False)
    mode = maskc.Mode(mode) if isinstance(mode, str) else mode
    return ModeCode(ModeRequest(program, mode, maskc.Options(effort=0, **options)), "m")


@cache
def build(source, mode, **options):
    code = make_code(source, mode, target="c", **options)
    spies = [
        '#include "m.h"',
        "size_t context_size = sizeof(m_context_t);",
        "size_t message_offset = offsetof(m_context_t, message);",
        "void (*watch)(int, const void **);",
    ]
    for number, function in enumerate(code.core.functions):
        symbol, names = function.kernel.symbol, ", ".join(argument.name for argument in function.arguments)
        spies.append(
            f"int __real_{symbol}({function.parameters});\n"
            f"int __wrap_{symbol}({function.parameters}) {{\n"
            f"    const void *all[] = {{{names}}};\n"
            f"    watch({number}, all);\n"
            f"    return __real_{symbol}({names}, rng);\n"
            "}\n"
        )
    files = code.files() | {"spies.c": "\n".join(spies)}
    with scratch_folder() as folder:
        objects = compile_objects(HOST_CC, [*STRICT, "-O1", "-fPIC"], files, folder)
        wraps = [f"-Wl,--wrap={function.kernel.symbol}" for function in code.core.functions]
        execute([HOST_CC.find(), "-shared", *wraps, *objects, "-o", "mode.so"], folder)
        return code, ctypes.CDLL(str(Path(folder, "mode.so")))


def buffer(size):
    return (ctypes.c_uint8 * size)(*[0xA5] * size)


class Context:
    """`context("start", iv, 12, context.rng)` calls `m_start`. Bytes and buffers go as pointers."""

    def __init__(self, source, mode, key=None, **options):
        self.code, self._library = build(source, mode, **options)
        self.memory = buffer(ctypes.c_size_t.in_dll(self._library, "context_size").value)
        self.calls = []
        self.draws, self.failing_draw = 0, None
        self._random, self._functions = random.Random(0), self.code.core.functions
        self._callbacks = _Fill(self._fill), _Watch(self._watch)
        self.rng = (ctypes.c_void_p * 2)(ctypes.cast(self._callbacks[0], ctypes.c_void_p), None)
        if key:
            assert self.set_key(key) == OK

    def __call__(self, name, *arguments):
        return self.call(f"m_{name}", self.memory, *arguments)

    def call(self, symbol, *arguments):
        watch = ctypes.c_void_p.in_dll(self._library, "watch")
        watch.value = ctypes.cast(self._callbacks[1], ctypes.c_void_p).value
        sized = (ctypes.c_size_t(each) if isinstance(each, int) else each for each in arguments)
        return getattr(self._library, symbol)(*sized)

    def set_key(self, key):
        argument = self.code.key_kernels[8 * len(key)].arguments[1]
        shared = buffer(argument.buffer.size)
        status = self.call(argument.type.functions["share"].name, shared, key, self.rng)
        return status or self(f"set_key{8 * len(key)}", shared, self.rng)

    @property
    def is_wiped(self):
        return not any(self.memory)

    @property
    def holds_no_message(self):
        return not any(self.memory[ctypes.c_size_t.in_dll(self._library, "message_offset").value :])

    def _fill(self, _context, words, count):
        self.draws += 1
        ctypes.memmove(words, self._random.randbytes(4 * count), 4 * count)
        return int(self.draws == self.failing_draw)

    def _watch(self, number, addresses):
        function = self._functions[number]
        sizes = enumerate(argument.buffer.size for argument in function.arguments)
        buffers = [(addresses[i], addresses[i] and ctypes.string_at(addresses[i], size)) for i, size in sizes]
        self.calls.append(KernelCall(function, buffers))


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


def flipped(data, bit):
    return (int.from_bytes(data, "big") ^ 1 << bit).to_bytes(len(data), "big")


def some_messages(context, ivs):
    for iv in ivs:
        ciphertext, tag = stream(context, iv, AAD, 2 * TEXT, random.Random(1))
        assert decrypt(context, iv, AAD, ciphertext, tag)[0] == OK
        assert context("start", iv, len(iv), context.rng) == OK  # and dropped, after a few single bytes
        assert [context("update", buffer(1), TEXT, 1, context.rng) for _ in range(5)] == [OK] * 5
    return context.calls
