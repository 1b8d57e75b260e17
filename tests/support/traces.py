"""Runs a kernel in unicorn, and hands each instruction that ran to the rules of `support.pipelines`.

It shares no code with verify/ or with the leakage model, so that each checks the other.
"""

import numpy as np
import unicorn
from unicorn import arm_const

from maskc.verify.machine import Segment  # a plain record, for `load_unicorn`
from support.kernels import laid_out
from support.pipelines import FLAGS, PC, PUBLISHED, SP, Step, decode, events
from support.thumb import UNICORN_REGISTERS, load_unicorn

RAM, _RAM_BYTES = 0x20000000, 0xFF00
MEMORY_MAP = ("-Wl,-Ttext=0x08000000", f"-Wl,-Tdata={RAM + 0x10000:#x}")  # an STM32F4's, for the linker
_FILL, _RETURN, _SOURCE, _BUFFERS = RAM, RAM + 8, RAM + 16, RAM + 128
_STACK_TOP = RAM + _RAM_BYTES - 64
_REGISTERS = {**{n: UNICORN_REGISTERS[n] for n in range(PC)}, FLAGS: arm_const.UC_ARM_REG_APSR}


def _packed(words):
    return b"".join(word.to_bytes(4, "little") for word in words)


class Tracer:
    def __init__(self, image, kernel):
        self.kernel, self.entry = kernel, image.symbol(kernel.symbol).address
        self.cpu = load_unicorn([*image.segments, Segment(RAM, bytes(_RAM_BYTES), True)])
        self.cpu.mem_write(_FILL, bytes.fromhex("00207047"))  # movs r0, #0; bx lr
        # A source's context is the width of the non-zero words that it gives, or 0 for uniform ones.
        for n, bits in enumerate([0, *(bits for bits, _ in kernel.nonzero_words)]):
            self.cpu.mem_write(_SOURCE + 8 * n, _packed([_FILL | 1, bits]))
        self.cpu.hook_add(unicorn.UC_HOOK_CODE, self._instruction)
        self.cpu.hook_add(unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE, self._access)
        self.decoded = {}

    def run(self, rng, values, rules=PUBLISHED):
        """The events of one call on fresh Boolean shares, as (row, address of the instruction, word)."""
        given = [buffer for buffer in self.kernel.buffers if buffer.name in values]
        self.call(rng, {buffer.name: laid_out(rng, buffer, values[buffer.name]) for buffer in given})
        return list(events(self._steps(self.path, iter(self.words)), rules))

    def run_many(self, rng, calls):
        """The steps that all the calls take. Each word in them is an array, with an entry for each call."""
        path, rows = None, []
        for contents in calls:
            self.call(rng, contents)
            assert path in (None, self.path), "the calls take different paths"
            path = self.path
            rows.append(np.array(self.words, np.uint32))
        return self._steps(path, (column.astype(np.int64) for column in np.array(rows).T))

    def call(self, rng, contents):
        """Calls the kernel with these bytes in its buffers, and returns those of the first."""
        cpu, address, pointers = self.cpu, _BUFFERS, []
        cpu.mem_write(_BUFFERS, bytes(RAM + _RAM_BYTES - _BUFFERS))
        for buffer in self.kernel.buffers:
            cpu.mem_write(address, contents.get(buffer.name, b""))
            pointers.append(address)
            address += (buffer.size + 15) & ~7
        pointers.append(_SOURCE)
        cpu.mem_write(_STACK_TOP, _packed(pointers[4:]))
        given = {**dict(enumerate(pointers[:4])), SP: _STACK_TOP, 14: _RETURN | 1}
        self.rng, self.path, self.pending = rng, [], ()
        self.words = [given.get(number, 0) for number in _REGISTERS]
        for register, word in zip(_REGISTERS.values(), self.words, strict=True):
            cpu.reg_write(register, word)
        cpu.emu_start(self.entry | 1, _RETURN)
        self._retire()
        return bytes(cpu.mem_read(_BUFFERS, self.kernel.buffers[0].size))

    def _retire(self):
        for number in self.pending:
            self.words.append(self.cpu.reg_read(_REGISTERS[number]))

    def _instruction(self, cpu, address, size, _):
        self._retire()
        if address == _FILL:
            self._fill(*(cpu.reg_read(_REGISTERS[number]) for number in range(3)))
        if address not in self.decoded:
            self.decoded[address] = decode(bytes(cpu.mem_read(address, size)), address)
        self.path.append(address)
        self.pending = self.decoded[address].written

    def _fill(self, bits, address, count):
        if bits:
            self.cpu.mem_write(address, _packed(self.rng.randrange(1, 1 << bits) for _ in range(count)))
        else:
            self.cpu.mem_write(address, self.rng.randbytes(4 * count))

    def _access(self, cpu, access, address, size, value, _):
        self.words += address, int.from_bytes(cpu.mem_read(address & ~3, 4), "little")

    def _steps(self, path, words):
        """Reads back what the hooks noted. Only written registers were noted, which is what makes it fast."""
        before = after = {number: next(words) for number in _REGISTERS} | {PC: 0}
        for address, following in zip(path, [*path[1:], _RETURN], strict=True):
            instruction, earlier, before = self.decoded[address], before, after | {PC: address + 4}
            accesses = [(next(words), next(words)) for _ in instruction.moved]
            after = before | {number: next(words) for number in instruction.written} | {PC: following}
            yield Step(instruction, earlier, before, after, accesses)
        assert next(words, None) is None, "an instruction made more accesses than it was decoded to"
