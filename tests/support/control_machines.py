"""Runs the written code of a control program, on unicorn or on the host, with stand-ins for its kernels."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import pytest
import unicorn
from unicorn import arm_const

import maskc.backends.armv7m.writer as assembly
import maskc.backends.c.writer
from maskc.backends.control.c_writer import write_control_c
from maskc.backends.control.thumb_writer import write_control_assembly
from maskc.compiler.options import Options
from maskc.core.interface import Direction
from maskc.verify.machine import Image
from support.control_model import results
from support.thumb import UNICORN_REGISTERS, link, load_unicorn

MEMORY_BYTES = 1 << 16
_SOURCE = 0x5000  # plus the number of sources: what the gate gives for one


class _Machine:
    """`memory` is the address of its RAM. A subclass has `read`, `write` and `_start`."""

    def call(self, export, context, arguments, trace):
        self._trace, self._is_masked, self._complaints = trace, False, []
        status = self._start(export, context, arguments)
        assert not self._complaints and not self._is_masked
        return status

    def _expect(self, holds, complaint):
        self._complaints += [] if holds else [complaint]

    def _enter(self, sources):
        self._expect(not self._is_masked, "entered twice")
        self._is_masked = self._trace.is_privileged()
        return (_SOURCE + sources) * self._is_masked

    def _leave(self):
        self._expect(self._is_masked, "left twice")
        self._is_masked = False

    def _kernel(self, kernel, arguments):
        *addresses, source = arguments
        widths = tuple(bits for bits, _ in kernel.nonzero_words)
        self._expect(self._is_masked and self.code.sources[source - _SOURCE] == widths, "no source")
        buffers = list(zip(kernel.buffers, addresses, strict=True))
        inputs = [
            self.read(at, buffer.size) for buffer, at in buffers if buffer.direction is not Direction.OUT
        ]
        status = self._trace.call(kernel, inputs)
        for (buffer, at), value in zip(buffers, results(kernel, inputs), strict=False):
            self._expect(not buffer.shares or not any(self.read(at, buffer.size)), "shares over shares")
            self.write(at, value)
            self.secrets += [value] * bool(buffer.shares)
        return status


class Host(_Machine):
    def __init__(self, folder, program, linkage, for_size=False):
        if not shutil.which("cc"):
            pytest.skip("there is no C compiler")
        text, self.code = write_control_c("t", program, linkage)
        self._kernels, self.secrets = list(linkage.kernels.values()), []
        stubs = ["int (*stand_in)(int, const uintptr_t *);"]
        for number, kernel in enumerate(self._kernels):
            types = [
                f"{'const ' * (b.direction is Direction.IN)}uint{32 if b.shares else 8}_t"
                for b in kernel.buffers
            ]
            parameters = [f"{type} *p{n}" for n, type in enumerate([*types, "const struct maskc_rng"])]
            passed = ", ".join(f"(uintptr_t)p{n}" for n in range(len(parameters)))
            body = f"uintptr_t a[] = {{{passed}}}; return stand_in({number}, a);"
            stubs.append(f"int {kernel.symbol}({', '.join(parameters)}) {{ {body} }}")
        prelude = Path(maskc.backends.c.writer.__file__).with_name("prelude.h").read_text()
        (folder / "t.c").write_text("\n".join([prelude, *stubs, text]))
        strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
        subprocess.run(
            ["cc", *strict, "-Os" if for_size else "-O1", "-shared", "-fPIC", "t.c", "-o", "t.so"],
            cwd=folder,
            check=True,
        )
        self._library, self._memory = ctypes.CDLL(folder / "t.so"), (ctypes.c_uint32 * (MEMORY_BYTES // 4))()
        self.memory = ctypes.addressof(self._memory)
        word = ctypes.c_size_t
        self._callbacks = (
            ctypes.CFUNCTYPE(word, word, ctypes.c_uint32)(lambda _, sources: self._enter(sources)),
            ctypes.CFUNCTYPE(None, word)(lambda _: self._leave()),
            ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.POINTER(word))(self._stand_in),
        )
        *gate, stand_in = (ctypes.cast(each, ctypes.c_void_p).value for each in self._callbacks)
        self._gate, word.in_dll(self._library, "stand_in").value = (word * 2)(*gate), stand_in

    def read(self, address, size):
        return ctypes.string_at(address, size)

    def write(self, address, data):
        ctypes.memmove(address, bytes(data), len(data))

    def _stand_in(self, number, arguments):
        return self._kernel(self._kernels[number], arguments[: len(self._kernels[number].buffers) + 1])

    def _start(self, export, context, arguments):
        words = (ctypes.c_size_t * len(arguments))(*arguments)
        return self._library[self.code.entries[export].symbol](self._gate, ctypes.c_size_t(context), words)


class Thumb(_Machine):
    """It also checks the registers that a callee keeps, the stack's depth and alignment, and its wiping."""

    memory = 0x20000000
    _GATE, _TOP = 0x30000000, 0x30020000

    def __init__(self, folder, program, linkage, for_size=False):
        lines, self.code = write_control_assembly("t", program, linkage, for_size)
        self._kernels, self.secrets = {kernel.symbol: kernel for kernel in linkage.kernels.values()}, []
        outside = [*self._kernels, "gate_enter", "gate_leave", "caller"]
        stubs = [f".section .text.{name}\n.type {name}, %function\n{name}: bx lr" for name in outside]
        empty = assembly.write_assembly("t", {}, Options().chip, 0, True, None).text
        (folder / "t.S").write_text(assembly.appended(empty, [*map(assembly.Line, stubs), *lines]))
        self.image = Image.load(link(folder / "t.S", folder / "t.elf"))
        self._core = core = load_unicorn(self.image.segments)
        core.mem_map(self.memory, MEMORY_BYTES)
        core.mem_map(self._GATE, self._TOP - self._GATE)
        self._at = {name: self.image.symbol(name).address for name in outside}
        for name in outside[:-1]:
            core.hook_add(unicorn.UC_HOOK_CODE, self._outside, name, self._at[name], self._at[name])
        self.write(self._GATE, _words([self._at["gate_enter"] | 1, self._at["gate_leave"] | 1]))

    def read(self, address, size):
        return bytes(self._core.mem_read(address, size))

    def write(self, address, data):
        self._core.mem_write(address, bytes(data))

    def _register(self, number):
        return self._core.reg_read(UNICORN_REGISTERS[number])

    def _outside(self, core, address, size, name):
        stack, result, below = self._register(13), 0, 0
        self._expect(stack % 8 == 0, "the stack is not aligned")
        if name in self._kernels:
            count, below = len(self._kernels[name].buffers) + 1, self._kernels[name].stack_bytes
            passed = (int.from_bytes(self.read(stack + 4 * n, 4), "little") for n in range(count - 4))
            result = self._kernel(self._kernels[name], [*map(self._register, range(4)), *passed][:count])
        else:
            self._expect(self._register(0) == self._GATE, "no gate")
            result = self._enter(self._register(1)) if name == "gate_enter" else self._leave() or 0
        self.deepest = max(self.deepest, self._TOP - stack + below)
        for number in (0, 1, 2, 3, 12):
            core.reg_write(UNICORN_REGISTERS[number], 0xDEAD0000 if number else result)

    def _start(self, export, context, arguments):
        core, entry, self.deepest, self.secrets = self._core, self.code.entries[export], 0, []
        self.write(self._GATE + 8, _words(arguments))
        watched = entry.stack_bytes + 256
        self.write(self._TOP - watched, b"\xa5" * watched)
        kept = {number: 0x01010101 * number for number in range(4, 12)} | {13: self._TOP}
        for number, value in (
            kept | {0: self._GATE, 1: context, 2: self._GATE + 8, 14: self._at["caller"] | 1}
        ).items():
            core.reg_write(UNICORN_REGISTERS[number], value)
        core.emu_start(self.image.symbol(entry.symbol).address | 1, self._at["caller"])
        assert core.reg_read(arm_const.UC_ARM_REG_PC) == self._at["caller"]
        assert {number: self._register(number) for number in kept} == kept
        self.stack = self.read(self._TOP - watched, watched).lstrip(b"\xa5")
        self.deepest = max(self.deepest, len(self.stack))
        assert self.deepest <= entry.stack_bytes
        assert not any(secret[:8] in self.stack for secret in self.secrets)
        return self._register(0)


def _words(numbers):
    return b"".join(number.to_bytes(4, "little") for number in numbers)
