"""What a control program means, step by step, with kernels that only hash their inputs.

A sharing is bytes here, and a refresh leaves them. Both writers are held against this.
"""

import hashlib
from dataclasses import dataclass, field, replace

from maskc.core import control as c
from maskc.core.control import Home, Operator, Status
from maskc.core.control_layout import PRIVILEGE
from maskc.core.interface import Purpose

WORD = (1 << 32) - 1
FRESH, STALE = "fresh", "stale"


class Failure(Exception):
    pass


class _Left(Exception):
    pass


def results(kernel, inputs):
    """The outputs of a stand-in for that kernel."""
    sizes = [buffer.size for buffer in kernel.buffers[: len(kernel.buffers) - len(inputs)]]
    seed = kernel.symbol.encode() + b"".join(inputs)
    return [hashlib.shake_128(bytes([number]) + seed).digest(size) for number, size in enumerate(sizes)]


@dataclass
class Trace:
    """The kernels of one call, of which the one with the number `failing` gives `status`."""

    failing: int = -1
    status: int = 1
    calls: list = field(default_factory=list)

    def is_privileged(self):
        return (len(self.calls), self.status) != (self.failing, PRIVILEGE)

    def call(self, kernel, inputs):
        self.calls.append((kernel.symbol, tuple(inputs)))
        return self.status if len(self.calls) - 1 == self.failing else 0


@dataclass
class Sharing:
    value: bytes
    reader: object = STALE
    reads: int = 0
    is_written: bool = False


def _signed(word):
    return word - (word >> 31 << 32)


def _fitted(number):
    if not -(1 << 31) <= number < 1 << 31:
        raise Failure(Status.RANGE)
    return number


def _divided(a, b):
    if not b:
        raise Failure(Status.RANGE)
    return a // b


_MEANINGS = {
    Operator.ADD: lambda a, b: a + b,
    Operator.SUBTRACT: lambda a, b: a - b,
    Operator.MULTIPLY: lambda a, b: a * b,
    Operator.AND: lambda a, b: a & b,
    Operator.OR: lambda a, b: a | b,
    Operator.XOR: lambda a, b: a ^ b,
    Operator.SHIFT_LEFT: lambda a, b: a << min(b, 32),
    Operator.SHIFT_RIGHT: lambda a, b: a >> b,
    Operator.ROTATE_RIGHT: lambda a, b: (a | a << 32) >> b % 32,
    Operator.DIVIDE: _divided,
    Operator.INT_ADD: lambda a, b: _fitted(_signed(a) + _signed(b)),
    Operator.INT_SUBTRACT: lambda a, b: _fitted(_signed(a) - _signed(b)),
    Operator.INT_MULTIPLY: lambda a, b: _fitted(_signed(a) * _signed(b)),
    Operator.INT_SHIFT_RIGHT: lambda a, b: _signed(a) >> b,
    Operator.EQUAL: lambda a, b: a == b,
    Operator.UNEQUAL: lambda a, b: a != b,
    Operator.BELOW: lambda a, b: a < b,
    Operator.NOT_ABOVE: lambda a, b: a <= b,
    Operator.INT_BELOW: lambda a, b: _signed(a) < _signed(b),
    Operator.INT_NOT_ABOVE: lambda a, b: _signed(a) <= _signed(b),
}


class Model:
    """Has one context, from call to call."""

    def __init__(self, context, linkage):
        self._context, self._linkage = context, linkage
        self.kept = {member: self._empty(member) for member in context.members}
        self.refresh_every = 0

    def call(self, routine, passed, trace):
        """`passed` has a bytearray or a memoryview for each of its stores. Gives the status."""
        self._trace = trace
        try:
            self._run(routine, passed)
        except Failure as failure:
            return failure.args[0]
        return 0

    def forget(self, part):
        for member in self._context.members:
            is_lost = part is Home.KEY or member.home is part
            if isinstance(member, c.Cell):
                kept = self._empty(member) if is_lost else self.kept[member]
                self.kept[member] = replace(kept, reader=STALE, reads=0)
            elif is_lost:  # in place, since a routine may have been passed it
                self.kept[member][:] = self._empty(member)
        if part is Home.KEY:
            self.refresh_every = 0

    def _unit(self, store):
        return self._linkage.sharing_bytes[store.row] if store.row else 1

    def _empty(self, member):
        if isinstance(member, c.Cell):
            return Sharing(bytes(self._linkage.sharing_bytes[member.shape]))
        return bytearray(member.count * self._unit(member))

    def _run(self, routine, passed):
        callers = getattr(self, "_own", None)
        self._own = {member: self._empty(member) for member in routine.frame} | passed
        self._steps(routine.body)
        self._own = callers

    def _of(self, member):
        if member.home is Home.CONSTANT:
            return member.data
        return (self.kept if member.home in (Home.KEY, Home.MESSAGE) else self._own)[member]

    def _word(self, word):
        match word:
            case int():
                return word
            case c.Count(store):
                return len(self._of(store)) // self._unit(store)
            case c.Load(region):
                return int.from_bytes(self._region(region), "little")
            case c.Binary(Operator.AND_THEN, left, right):
                return int(bool(self._word(left) and self._word(right)))
            case c.Binary(Operator.OR_ELSE, left, right):
                return int(bool(self._word(left) or self._word(right)))
        return _MEANINGS[word.operator](self._word(word.left), self._word(word.right)) & WORD

    def _region(self, region):
        start, count = (self._word(word) * self._unit(region.store) for word in (region.start, region.count))
        if start + count > len(self._of(region.store)):
            raise Failure(Status.RANGE)
        return memoryview(self._of(region.store))[start : start + count]

    def _steps(self, steps):
        for step in steps:
            self._step(step)

    def _step(self, step):
        match step:
            case c.Set(region, value):
                self._region(region)[:] = self._word(value).to_bytes(4, "little")[: region.count]
            case c.Move(to, source):
                self._region(to)[:] = bytes(self._region(source))
            case c.Zero(c.Cell() as cell):
                (self._own if cell.home is Home.FRAME else self.kept)[cell] = self._empty(cell)
            case c.Zero(region):
                self._region(region)[:] = bytes(len(self._region(region)))
            case c.Call():
                self._call(step)
            case c.Run(routine, outputs, inputs):
                views = [
                    self._region(x) if isinstance(x, c.Region) else self._word(x).to_bytes(4, "little")
                    for x in (*outputs, *inputs)
                ]
                self._run(routine, dict(zip((*routine.outputs, *routine.inputs), views, strict=True)))
            case c.If(condition, then, otherwise):
                self._steps(then if self._word(condition) else otherwise)
            case c.While(condition, body):
                while self._word(condition):
                    self._steps(body)
            case c.Block(body):
                try:
                    self._steps(body)
                except _Left as left:
                    if left.args[0] is not step:
                        raise
            case c.Leave(block):
                raise _Left(block)
            case c.Require(condition, status):
                if not self._word(condition):
                    raise Failure(status)
            case c.Forget(part):
                self.forget(part)

    def _kernel(self, name, inputs):
        kernel = self._linkage.kernels[name]
        if status := self._trace.call(kernel, inputs) if self._trace.is_privileged() else PRIVILEGE:
            raise Failure(status)
        return results(kernel, inputs)

    def _call(self, call):
        regions = {x: self._region(x) for x in (*call.outputs, *call.inputs) if isinstance(x, c.Region)}
        is_bridge = call.kernel in self._linkage.bridges
        for position, cell in enumerate(call.inputs):
            if isinstance(cell, c.Cell):
                self._read(call.kernel, position, cell, is_bridge)
        inputs = [bytes(regions[x]) if x in regions else self._of(x).value for x in call.inputs]
        for operand, value in zip(call.outputs, self._kernel(call.kernel, inputs), strict=True):
            if operand in regions:
                regions[operand][:] = value
            else:
                home = self._own if operand.home is Home.FRAME else self.kept
                home[operand] = Sharing(value, STALE if is_bridge else FRESH, is_written=True)

    def _read(self, kernel, position, cell, is_bridge):
        sharing = self._of(cell)
        if cell.home is Home.KEY and not sharing.is_written:
            raise Failure(Status.ORDER)
        if isinstance(kernel, c.Helper) and kernel.purpose is Purpose.COPY:
            return
        is_worn = cell.home is not Home.FRAME and 0 < self.refresh_every <= sharing.reads
        if is_bridge or is_worn or sharing.reader not in (FRESH, (kernel, position)):
            self._kernel(c.Helper(Purpose.REFRESH, cell.shape), [sharing.value])
            sharing.reads = 0
        sharing.reader, sharing.reads = (kernel, position), sharing.reads + 1
