"""Runs control code on the concrete core, with stand-ins for its kernels, and tracks each sharing.

It knows no layout but the size of a context and where its message's part lies.
"""

from dataclasses import dataclass

from maskc.core.control import Home
from maskc.core.interface import Direction, Purpose
from maskc.verify.machine import Fault, Segment
from maskc.verify.machine.armv7m.decoder import Decoder
from maskc.verify.machine.armv7m.instruction import LR, SP
from maskc.verify.machine.armv7m.semantics import execute
from maskc.verify.machine.concrete import Core
from maskc.verify.machine.memory import Memory

_STACK, _TOP, _CONTEXT, _GATE, _WORDS, _BUFFERS = (0x30000000 + (n << 12) for n in range(6))
_RETURN, _ENTER, _LEAVE, _SOURCE = 0x40000000, 0x40000010, 0x40000020, 0x40000030
_MOST_STEPS = 3000


class Breach(Exception):
    pass


@dataclass(eq=False)
class _Sharing:
    start: int
    size: int
    reader: object = None
    is_whole: bool = True


def _need(holds, rule):
    if not holds:
        raise Breach(rule)


def _packed(words):
    return b"".join(word.to_bytes(4, "little") for word in words)


class Tracker(Core):
    """Of a library with one context."""

    def __init__(self, image, code, rng):
        super().__init__(Memory([]))
        self._image, self._code, self._rng, self._decoder = image, code, rng, Decoder(image)
        self._kernels = {image.symbol(k.symbol).address: k for k in code.linkage.kernels.values()}
        (self._layout,) = code.contexts.values()
        self._context, self._owners, self.kernels_run = bytes(self._layout.size), {}, 0

    def load(self, address, size, alignment):
        self._touch(address, size)
        return super().load(address, size, alignment)

    def _touch(self, address, size):
        _need(not any(at in self._owners for at in range(address & ~3, address + size)), "a share is loaded")

    def store(self, address, size, alignment, value):
        if any(at in self._owners for at in range(address, address + size)):
            _need((value, size, address % 4) == (0, 4, 0), "a share is overwritten")
            self._blank(address, size)
        super().store(address, size, alignment, value)

    def _blank(self, address, size):
        for at in range(address, address + size):
            if owner := self._owners.pop(at, None):
                owner.is_whole = False
        self.memory.write(address, bytes(size))

    def _share(self, address, size, **state):
        self.memory.write(address, self._rng.randbytes(size))
        self._owners.update(dict.fromkeys(range(address, address + size), _Sharing(address, size, **state)))

    def call(self, export):
        """With random arguments, as the wrapper would. Gives the status, or None if it hangs or traps."""
        entry = self._code.program.entries[export]
        results = self._lay_out(entry.routine)
        self.registers[:15] = given = [
            _GATE,
            _CONTEXT,
            _WORDS,
            *range(0x55500003, 0x5550000D),
            _TOP,
            _RETURN | 1,
        ]
        self.pc, self.it_state = self._image.symbol(self._code.entries[export].symbol).address, 0
        self._is_masked = self._has_failed = False
        try:
            for _ in range(_MOST_STEPS):
                if self.pc == _RETURN:
                    break
                self._step()
            else:
                return None
        except Fault as fault:
            _need("unaligned" in str(fault), str(fault))
            return None
        _need(self.registers[4:12] == given[4:12] and self.registers[SP] == _TOP, "registers are lost")
        _need(not self._is_masked, "interrupts stay off")
        _need(not any(_STACK <= at < _TOP for at in self._owners), "a share is left on the stack")
        if status := self.registers[0]:
            start, size = (0, self._layout.size) if entry.sets_key else self._layout.message
            self._blank(_CONTEXT + start, size)
        else:
            _need(not self._has_failed, "a failure is lost")
            _need(all(self._sharing(*each).reader is None for each in results), "a result is not fresh")
        self._context = bytes(self.memory.read(_CONTEXT, self._layout.size))
        return status

    def _lay_out(self, routine):
        rng, words, results = self._rng, [], []
        self._owners = {at: owner for at, owner in self._owners.items() if _CONTEXT <= at < _GATE}
        context = _packed([rng.choice((0, 0, 2))]) + self._context[4:]
        self.memory = Memory([*self._image.segments, Segment(_CONTEXT + 0, context, True)])
        self.memory.map(
            Segment(_STACK, _packed(rng.choice((0, 1, 2, 4)) for _ in range(1023)) + bytes(4), True)
        )
        self.memory.map(Segment(_GATE, _packed([_ENTER | 1, _LEAVE | 1]), False))
        self._inputs = []
        for number, store in enumerate((*routine.outputs, *routine.inputs)):
            start, unit = _BUFFERS + (number << 12), self._code.linkage.sharing_bytes.get(store.row, 1)
            count = store.count or rng.choice((0, 1, 2) if store.row else (0, 1, 2, 3, 5, 5, 5))
            self.memory.map(
                Segment(start, rng.randbytes(count * unit), store.home is Home.OUTPUT or bool(store.row))
            )
            for row in range(count if store.row else 0):
                is_input = store.home is Home.INPUT
                self._share(
                    start + row * unit, unit, is_whole=is_input, reader=None if store.count else "spent"
                )
                (self._inputs if is_input else results).append((start + row * unit, unit))
            words += [start, *[count] * (store.count is None)]
        self.memory.map(Segment(_WORDS, _packed(words), False))
        return results

    def _step(self):
        if self.pc in (_ENTER, _LEAVE):
            _need(
                self.registers[0] == _GATE and self._is_masked == (self.pc == _LEAVE), "the gate is misused"
            )
            self._is_masked = self.pc == _ENTER and self._rng.random() > 0.02
            self._return(_SOURCE * self._is_masked)
        elif kernel := self._kernels.get(self.pc):
            self._return(self._run(kernel))
        else:
            execute(self, self._decoder.at(self.pc, self.it_state))
            _need(all(self._sharing(*each) for each in self._inputs), "an input is changed")

    def _return(self, result):
        self.pc = self.registers[LR] & ~1
        self.registers[:4], self.registers[12] = [result, 0xBAD1, 0xBAD2, 0xBAD3], 0xBADC

    def _sharing(self, address, size):
        owner = self._owners.get(address)
        _need(
            owner and (owner.start, owner.size, owner.is_whole) == (address, size, True),
            "no sharing is there",
        )
        return owner

    def _is_blank(self, address, size):
        return not any(at in self._owners for at in range(address, address + size)) and not any(
            self.memory.read(address, size)
        )

    def _run(self, kernel):
        stacked = (self.load(self.registers[SP] + 4 * n, 4, 4) for n in range(len(kernel.buffers) - 3))
        *addresses, source = [*self.registers[:4], *stacked][: len(kernel.buffers) + 1]
        _need(self._is_masked and source == _SOURCE and not self._has_failed, "a kernel is called amiss")
        _need(
            not any(_STACK <= at < self.registers[SP] for at in self._owners), "a share is on the dead stack"
        )
        buffers = list(zip(kernel.buffers, addresses, strict=True))
        for position, (buffer, at) in enumerate(buffers):
            self.memory.read(at, buffer.size)
            if not buffer.shares:
                self._touch(at, buffer.size)
            elif buffer.direction is Direction.OUT:
                _need(self._is_blank(at, buffer.size), "a result is not blank")
            elif kernel.purpose in (Purpose.COPY, Purpose.REFRESH):
                _need(self._is_blank(at, buffer.size) or self._sharing(at, buffer.size), "no sharing")
            else:
                sharing = self._sharing(at, buffer.size)
                _need(sharing.reader in (None, (kernel.symbol, position)), "a sharing has two readers")
                sharing.reader = kernel.symbol, position
        self._has_failed, self.kernels_run = self._rng.random() < 0.04, self.kernels_run + 1
        for buffer, at in buffers:
            if buffer.direction is Direction.INOUT:
                self._share(at, buffer.size, reader="spent" if self._has_failed else None)
            elif buffer.direction is Direction.OUT and buffer.shares:
                self._share(at, buffer.size, is_whole=not self._has_failed)
            elif buffer.direction is Direction.OUT:
                self.memory.write(at, bytes([self._rng.choice((0, 0, 7))]).ljust(buffer.size, b"\0"))
        return int(self._has_failed)
