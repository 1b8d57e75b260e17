"""Splits a kernel in two by what each value depends on, and keeps its loops and calls.

What depends on an online parameter is computed online, and all else ahead. Where the online half reads a
value of the other, that one keeps it in the context. Both halves run their loops and calls in the same
order, so the context is a queue. A function is split once for each pattern of online arguments.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import IntEnum

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects.bundle import FetchOp, KeepOp, width_of
from maskc.compiler.dialects.circuit import (
    CallOp,
    FuncOp,
    LoopOp,
    PlainOp,
    WithBody,
    end_with,
    functions_of,
    kernel_of,
    plain_op,
)
from maskc.compiler.dialects.leaves import Leaf, constant_of, is_secret, scalar_of
from maskc.compiler.passes.share.draws import ContextCounts
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U32
from maskc.core.interface import CONTEXT, Buffer, Direction, Purpose, Shape

_HALF_WORD = 16


class Time(IntEnum):
    """When a value is known. Public shares that are 0 are common, and need no room in the context."""

    ZERO = 0
    AHEAD = 1
    ONLINE = 2


_PHASES = (Time.AHEAD, Time.ONLINE)
_Times = dict[SSAValue, Time]
_Pattern = tuple[str, tuple[Time, ...]]  # a function, and the times of its arguments


def split_phases(module: ModuleOp) -> list[ModuleOp]:
    """The precomputation and the online call of an export. Any other kernel has one phase.

    For `rpc`. Parameters that the kernel also writes belong to the precomputation. The others arrive online.

        rotl(key, 5) ^ block   ->   ahead: keep(rotl(key, 5));  online: fetch() ^ block

    Before and after: tests/compiler/schemes/rpc/split_phases.mlir
    """
    kernel, splitter = kernel_of(module), _Splitter(module)
    purpose, (result, *parameters) = kernel.kernel_purpose, kernel.buffers

    def times(buffers: Iterable[Buffer]) -> list[Time]:
        return [
            Time.ONLINE
            if purpose is Purpose.EXPORT and buffer.direction is not Direction.INOUT
            else Time.AHEAD
            for buffer in buffers
            for _ in range(buffer.values * (buffer.shares or 1))
        ]

    inputs = times(buffer for buffer in kernel.buffers if buffer.direction is not Direction.OUT)
    outputs = times(buffer for buffer in kernel.buffers if buffer.direction is not Direction.IN)
    blocks = splitter.split_kernel(kernel, inputs, outputs)
    kernels = [FuncOp.of(_name(kernel.symbol, phase), blocks[phase], kernel.location) for phase in _PHASES]
    ahead, online = (ModuleOp([*splitter.made[p], half]) for p, half in zip(_PHASES, kernels, strict=True))
    if purpose is not Purpose.EXPORT:
        kernels[0].make_kernel(purpose, kernel.buffers)
        return [ahead]
    words = ContextCounts(ahead).of_block(blocks[Time.AHEAD]).total()
    context = Buffer(CONTEXT, Shape(U32, (max(1, words),)), 1, Direction.OUT)
    stored, arriving = ([b for b in parameters if b.direction is d] for d in (Direction.INOUT, Direction.IN))
    kernels[0].make_kernel(Purpose.PRECOMPUTE, [context, *stored])
    kernels[1].make_kernel(Purpose.EXPORT, [result, replace(context, direction=Direction.IN), *arriving])
    return [ahead, online]


def _name(symbol: str, phase: Time) -> str:
    return f"{symbol}.online" if phase is Time.ONLINE else symbol


def _at(phase: Time, values: Iterable[SSAValue], times: Iterable[Time]) -> list[SSAValue]:
    return [value for value, time in zip(values, times, strict=True) if time is phase]


def _has_work(block: Block) -> bool:
    return block.first_op is not block.last_op or bool(block.last_op and block.last_op.operands)


class _Splitter:
    def __init__(self, module: ModuleOp) -> None:
        self._functions = functions_of(module)
        self._times: dict[_Pattern, _Times] = {}
        self._halves: dict[_Pattern, dict[Time, FuncOp]] = {}
        self._online_collections: set[SSAValue] = set()
        self.made: dict[Time, list[FuncOp]] = {phase: [] for phase in _PHASES}

    def split_kernel(self, kernel: FuncOp, inputs: list[Time], outputs: list[Time]) -> dict[Time, Block]:
        # Results that a loop collects cross within it, and not one by one after it.
        online = set(_at(Time.ONLINE, kernel.terminator.operands, outputs))
        for loop in (op for op in kernel.body.ops if isinstance(op, LoopOp)):
            for collection in loop.collections:
                if all(value in online and value.has_one_use() for value in collection):
                    self._online_collections.update(collection)
        times: _Times = {}
        self._follow(kernel, inputs, times)
        return _Body(self, times).split(kernel, outputs)

    def halves(self, symbol: str, arguments: Sequence[Time]) -> dict[Time, FuncOp]:
        """Without a half that has nothing to do."""
        pattern, function = (symbol, tuple(arguments)), self._functions[symbol]
        if pattern not in self._halves:
            times = self._times[pattern]
            blocks = _Body(self, times).split(function, [times[v] for v in function.terminator.operands])
            version = sum(other == symbol for other, _ in self._halves)
            name = f"{symbol}.v{version + 1}" if version else symbol
            self._halves[pattern] = {
                phase: FuncOp.of(_name(name, phase), block, function.location)
                for phase, block in blocks.items()
                if _has_work(block)
            }
            for phase, half in self._halves[pattern].items():
                self.made[phase].append(half)
        return self._halves[pattern]

    def _follow(self, owner: WithBody, arguments: Sequence[Time], times: _Times) -> list[Time]:
        """Notes the time of each value in a body, and gives those of what it yields."""
        times.update(zip(owner.body.args, arguments, strict=True))
        for op in owner.body.ops:
            operands = [times[value] for value in op.operands]
            if isinstance(op, CallOp):
                results = self._follow_call(op.symbol, operands)
            elif isinstance(op, LoopOp):
                results = self._follow_loop(op, operands, times)
            else:
                results = [_time_of(op, operands)] * len(op.results)
            times.update(zip(op.results, results, strict=True))
        return [times[value] for value in owner.terminator.operands]

    def _follow_call(self, symbol: str, arguments: Sequence[Time]) -> list[Time]:
        pattern, function = (symbol, tuple(arguments)), self._functions[symbol]
        if pattern not in self._times:
            self._follow(function, arguments, self._times.setdefault(pattern, {}))
        return [self._times[pattern][value] for value in function.terminator.operands]

    def _follow_loop(self, loop: LoopOp, operands: list[Time], times: _Times) -> list[Time]:
        count, streams = loop.carry_count, [max(times[v] for v in stream) for stream in loop.streams]
        carries = operands[:count]
        while True:
            yielded = self._follow(loop, carries + streams, times)
            later = [max(pair) for pair in zip(carries, yielded[:count], strict=True)]
            if later == carries:
                break
            carries = later
        return carries + [
            Time.ONLINE if value in self._online_collections else time
            for time, collection in zip(yielded[count:], loop.collections, strict=True)
            for value in collection
        ]


def _time_of(op: Op, operands: list[Time]) -> Time:
    if isinstance(op, PlainOp):
        if op.kind in (Kind.AND, Kind.MUL) and Time.ZERO in operands:
            return Time.ZERO
        if not any(operands) and op.operation.evaluate() == 0:
            return Time.ZERO
    return max([Time.AHEAD, *operands])


class _Body:
    """Writes the two halves of the body of one function or loop."""

    def __init__(self, splitter: _Splitter, times: _Times, outer: _Body | None = None) -> None:
        self._splitter, self._times, self._outer = splitter, times, outer
        self._blocks = {phase: Block() for phase in _PHASES}
        self._values: dict[tuple[Time, SSAValue], SSAValue] = {}
        self._source: Block | None = None
        self._half_full: tuple[SSAValue, KeepOp, FetchOp] | None = None  # the last word of the context

    def split(self, owner: WithBody, results: Sequence[Time]) -> dict[Time, Block]:
        self._source = owner.body
        for phase, block in self._blocks.items():
            for value in self._known(phase, owner.body.args):
                self._values[phase, value] = block.insert_arg(value.type, len(block.args))
        for op in list(owner.body.ops)[:-1]:
            if isinstance(op, CallOp):
                self._call(op)
            elif isinstance(op, LoopOp):
                self._loop(op)
            else:
                self._leaf(op)
        yielded = {p: self._read(p, _at(p, owner.terminator.operands, results)) for p in _PHASES}
        return {phase: end_with(block, yielded[phase]) for phase, block in self._blocks.items()}

    def _known(self, phase: Time, values: Iterable[SSAValue]) -> list[SSAValue]:
        return [value for value in values if self._times[value] is phase]

    def _read(self, phase: Time, values: Iterable[SSAValue]) -> list[SSAValue]:
        return [self._value(phase, value) for value in values]

    def _value(self, phase: Time, value: SSAValue) -> SSAValue:
        if (phase, value) not in self._values:
            constant = (
                0 if self._times[value] is Time.ZERO else None if is_secret(value) else constant_of(value)
            )
            home = value.owner if isinstance(value.owner, Block) else value.owner.parent
            if constant is not None:
                op = plain_op(Operation(Kind.CONSTANT, scalar_of(value.type), constant), [], False, None)
                Rewriter.insert_op(op, InsertPoint.at_start(self._blocks[phase]))
                self._values[phase, value] = op.result
            elif self._outer and home is not self._source:
                return self._outer._value(phase, value)
            else:
                self._cross(value)
        return self._values[phase, value]

    def _cross(self, value: SSAValue) -> None:
        """Two narrow shares of one index take one word, if they cross one after the other."""
        assert not width_of(value), "a bundle is split before it crosses"
        keep = KeepOp.create(operands=[self._values[Time.AHEAD, value]])
        last, self._half_full = self._half_full, None
        if last and last[0].type == value.type:
            first, old_keep, old_fetch = last
            keep.operands = [*old_keep.operands, *keep.operands]
            fetch = FetchOp.create(result_types=[value.type] * 2)
            Rewriter.erase_op(old_keep)
            Rewriter.replace_op(old_fetch, fetch, fetch.results[:1])
            self._values[Time.ONLINE, first] = fetch.results[0]
        else:
            self._blocks[Time.ONLINE].add_op(fetch := FetchOp.create(result_types=[value.type]))
            if is_secret(value) and scalar_of(value.type).bits <= _HALF_WORD:
                self._half_full = value, keep, fetch
        self._blocks[Time.AHEAD].add_op(keep)
        self._values[Time.ONLINE, value] = fetch.results[-1]

    def _add(self, phase: Time, op: Op, results: Iterable[SSAValue]) -> None:
        self._blocks[phase].add_op(op)
        self._values.update(((phase, old), new) for old, new in zip(results, op.results, strict=True))

    def _leaf(self, op: Op) -> None:
        phase = self._times[op.results[0]] if op.results else Time.AHEAD
        if phase is Time.ZERO or (isinstance(op, PlainOp) and op.kind is Kind.CONSTANT):
            return
        terms = [value for value in op.operands if self._times[value] is not Time.ZERO]
        if isinstance(op, Leaf) and op.kind is Kind.XOR and [t.type for t in terms] == [op.result.type]:
            self._values[phase, op.result] = self._value(phase, terms[0])
            return
        operands = self._read(phase, op.operands)
        new = op.create(
            operands=operands, result_types=op.result_types, attributes=op.attributes, location=op.location
        )
        self._add(phase, new, op.results)

    def _call(self, op: CallOp) -> None:
        for phase, half in self._splitter.halves(op.symbol, [self._times[v] for v in op.operands]).items():
            arguments = self._read(phase, self._known(phase, op.operands))
            self._add(phase, CallOp.of(half, arguments, op.location), self._known(phase, op.results))
        self._half_full = None

    def _loop(self, op: LoopOp) -> None:
        count = op.carry_count
        arguments = [self._times[value] for value in op.body.args]
        results = arguments[:count] + [self._times[collection[0]] for collection in op.collections]
        inputs = {
            phase: (
                self._read(phase, _at(phase, op.operands[:count], arguments[:count])),
                [
                    self._read(phase, s)
                    for s, t in zip(op.streams, arguments[count:], strict=True)
                    if t is phase
                ],
            )
            for phase in _PHASES
        }
        self._half_full = None  # pairing would replace a fetch that the lists above may hold
        for phase, body in _Body(self._splitter, self._times, self).split(op, results).items():
            if _has_work(body):
                loop = LoopOp.of(op.trip_count, *inputs[phase], body, op.location)
                self._add(phase, loop, self._known(phase, op.results))
        self._half_full = None
