"""Runs several turns of a loop without carries at once, each in a lane of a word.

The whole body is rewritten, with the loops and calls inside it. What cannot be done on a packed word is done
lane by lane, and what is the same in every turn is done once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from xdsl.ir import Attribute, Block, SSAValue
from xdsl.ir import Operation as Op

from maskc.compiler.dialects.arrays import GetOp, SliceOp
from maskc.compiler.dialects.circuit import (
    CallOp,
    FuncOp,
    LoopOp,
    PlainOp,
    WithBody,
    end_with,
    plain_op,
    uses_within,
    value_type,
)
from maskc.compiler.dialects.leaves import is_secret, length_of, scalar_of
from maskc.compiler.passes.circuit.word_packing.array_pieces import ArrayPiece, is_streamed
from maskc.compiler.passes.circuit.word_packing.word_lanes import Packer, lane_bits
from maskc.core.algebra.scalars import U32


class _Form(Enum):
    """How the lanes of a value cross into or out of a body."""

    SAME = "same"  # one value for all
    WORD = "word"
    APART = "apart"


@dataclass
class _Lanes:
    """One value in each of several turns. A missing form is made when first asked for, at the end of `home`.

    That is early enough, because a loop joins its block only after its body is written.
    """

    home: Block
    apart: Sequence[SSAValue] = ()
    word: SSAValue | None = None

    @property
    def is_same(self) -> bool:
        return len(set(self.apart)) == 1


class PackedLoop:
    """What could stand for `loop`: the ops of `block`, which collect `pieces` and call `functions`."""

    def __init__(self, loop: LoopOp, packer: Packer, callees: dict[str, FuncOp]) -> None:
        self.block, self.packer = Block(), packer
        self.functions: dict[tuple[str, tuple[_Form, ...]], FuncOp] = {}
        self._origin, self._callees, self._lanes = loop, callees, packer.layout.lanes
        self._values = {v: _Lanes(self.block, [v] * self._lanes) for v in uses_within(loop)}
        self.pieces = self._on_arrays(loop) if loop.has_arrays else self._outermost(loop)

    def _outermost(self, loop: LoopOp) -> list[list[ArrayPiece]]:
        lanes, trips = self._lanes, loop.trip_count
        turns = -(-trips // lanes)
        # Spare lanes of the last turn repeat the last values, and their results are dropped.
        padded = [[*stream, *[stream[-1]] * (turns * lanes - trips)] for stream in loop.streams]
        streams = [stream[lane::lanes] for stream in padded for lane in range(lanes)]
        pieces: list[list[ArrayPiece]] = [[] for _ in loop.terminator.operands]
        self._run(loop, range(trips), streams, set(), pieces)
        return pieces

    def _on_arrays(self, loop: LoopOp) -> list[list[ArrayPiece]]:
        """An array cannot be padded, so the turns that do not fill a word come after the loop."""
        lanes, trips, rows = self._lanes, loop.trip_count, loop.streams

        def taken(row: Sequence[SSAValue], turns: range) -> Sequence[SSAValue]:
            if not length_of(row[0]):
                return [row[turn] for turn in turns]
            at = loop.location
            self.block.add_op(
                op := SliceOp.of(row[0], turns, at) if turns[1:] else GetOp.of(row[0], turns[0], at)
            )
            return op.results

        arrays = {
            n for n, row in enumerate(loop.collections) if length_of(row[0]) and not is_streamed(row[0])
        }
        pieces: list[list[ArrayPiece]] = [[] for _ in loop.terminator.operands]
        whole = trips - trips % lanes
        for turns in filter(None, (range(whole), range(whole, trips))):
            streams = [taken(row, turns[lane::lanes] or turns[-1:]) for row in rows for lane in range(lanes)]
            self._run(loop, turns, streams, arrays, pieces)
        return pieces

    def _run(
        self,
        loop: LoopOp,
        turns: range,
        streams: Sequence[Sequence[SSAValue]],
        arrays: set[int],
        pieces: list[list[ArrayPiece]],
    ) -> None:
        """Adds to `pieces` what these turns collect. Each stream is given for each lane."""
        lanes, trips = self._lanes, -(-len(turns) // self._lanes)
        inputs, outputs = ([_Form.APART] * len(v) for v in (loop.body.args, loop.terminator.operands))
        rows: list[Sequence[SSAValue]]
        if trips == 1:
            self._bind(loop.body.args, inputs, [stream[0] for stream in streams], self.block)
            rows = [[value] for value in self._ops(loop, self.block, outputs)]
        else:
            by_lane = {output * lanes + lane for output in arrays for lane in range(lanes)}
            body = self._body(loop, inputs, outputs)
            self.block.add_op(new := LoopOp.of(trips, [], streams, body, loop.location, by_lane))
            rows = new.collections
        for output, collected in enumerate(pieces):
            own = rows[output * lanes : (output + 1) * lanes]
            if length_of(own[0][0]):
                collected += [ArrayPiece(turns[lane::lanes], row[0]) for lane, row in enumerate(own)]
            else:
                collected += [
                    ArrayPiece(turns[n : n + 1], own[n % lanes][n // lanes]) for n in range(len(turns))
                ]

    def _natural(self, value: SSAValue) -> _Form:
        fits = is_secret(value) and scalar_of(value.type).bits <= self.packer.layout.pitch
        return _Form.WORD if fits else _Form.APART

    def _cheapest(self, *values: SSAValue) -> _Form:
        return _Form.SAME if all(self._values[v].is_same for v in values) else self._natural(values[0])

    def _types(self, value: SSAValue, form: _Form) -> list[Attribute]:
        if form is _Form.WORD:
            return [value_type(U32, True)]
        return [value.type] * (self._lanes if form is _Form.APART else 1)

    def _read(self, value: SSAValue, form: _Form) -> Sequence[SSAValue]:
        lanes = self._values[value]
        origin = value.owner if isinstance(value.owner, PlainOp) and value.owner.operands else self._origin
        if form is _Form.WORD:
            if lanes.word is None:
                lanes.word = self.packer.pack(lanes.home, lanes.apart, origin)
            return [lanes.word]
        if not lanes.apart:
            assert lanes.word is not None
            lanes.apart = self.packer.unpack(lanes.home, lanes.word, scalar_of(value.type), origin)
        return lanes.apart[:1] if form is _Form.SAME else lanes.apart

    def _read_all(self, values: Sequence[SSAValue], forms: Sequence[_Form]) -> list[SSAValue]:
        return [new for value, form in zip(values, forms, strict=True) for new in self._read(value, form)]

    def _bind(
        self, old: Sequence[SSAValue], forms: Sequence[_Form], new: Sequence[SSAValue], home: Block
    ) -> None:
        remaining = iter(new)
        for value, form in zip(old, forms, strict=True):
            parts = [next(remaining) for _ in self._types(value, form)]
            if form is _Form.WORD:
                self._values[value] = _Lanes(home, word=parts[0])
            else:
                self._values[value] = _Lanes(home, parts * (self._lanes // len(parts)))

    def _body(self, owner: WithBody, inputs: Sequence[_Form], outputs: Sequence[_Form]) -> Block:
        arguments = zip(owner.body.args, inputs, strict=True)
        block = Block(arg_types=[type for value, form in arguments for type in self._types(value, form)])
        self._bind(owner.body.args, inputs, block.args, block)
        return end_with(block, self._ops(owner, block, outputs))

    def _ops(self, owner: WithBody, block: Block, outputs: Sequence[_Form]) -> list[SSAValue]:
        for op in owner.body.ops:
            if isinstance(op, PlainOp):
                self._values[op.result] = self._leaf(op, block)
            elif isinstance(op, LoopOp):
                self._loop(op, block)
            elif isinstance(op, CallOp):
                self._call(op, block)
        return self._read_all(owner.terminator.operands, outputs)

    def _leaf(self, op: PlainOp, block: Block) -> _Lanes:
        is_same = all(self._values[operand].is_same for operand in op.operands)
        if not is_same and (bits := lane_bits(op)) and bits <= self.packer.layout.pitch:
            words = self._read_all(op.operands, [_Form.WORD] * len(op.operands))
            return _Lanes(block, word=self.packer.apply(block, op, words))
        operands = [self._read(operand, _Form.APART) for operand in op.operands]
        copies = [
            plain_op(op.operation, [lanes[lane] for lanes in operands], is_secret(op.result), op.location)
            for lane in range(1 if is_same else self._lanes)
        ]
        block.add_ops(copies)
        return _Lanes(block, [copy.result for copy in copies] * (self._lanes // len(copies)))

    def _loop(self, loop: LoopOp, block: Block) -> None:
        count = loop.carry_count
        outputs = [self._natural(value) for value in loop.terminator.operands]
        forms = [self._cheapest(*stream) for stream in loop.streams]
        initial = self._read_all(loop.operands[:count], outputs[:count])
        streams = [
            part
            for stream, form in zip(loop.streams, forms, strict=True)
            for part in zip(*(self._read(value, form) for value in stream), strict=True)
        ]
        body = self._body(loop, outputs[:count] + forms, outputs)
        block.add_op(new := LoopOp.of(loop.trip_count, initial, streams, body, loop.location))
        self._bind(loop.results[:count], outputs[:count], new.results, block)
        turns = zip(zip(*loop.collections, strict=True), zip(*new.collections, strict=True), strict=True)
        for old, collected in turns:
            self._bind(old, outputs[count:], collected, block)

    def _call(self, call: CallOp, block: Block) -> None:
        callee = self._callees[call.symbol]
        inputs = tuple(self._cheapest(operand) for operand in call.operands)
        outputs = [self._natural(result) for result in call.results]
        if (key := (call.symbol, inputs)) not in self.functions:
            body = self._body(callee, inputs, outputs)
            name = f"{call.symbol}.packed{len(self._callees) + len(self.functions)}"
            self.functions[key] = FuncOp.of(name, body, callee.location)
        block.add_op(
            new := CallOp.of(self.functions[key], self._read_all(call.operands, inputs), call.location)
        )
        self._bind(call.results, outputs, new.results, block)


def reached(root: Op, functions: dict[str, FuncOp]) -> Iterator[Op]:
    """The ops in `root` and in the functions that it calls, however deep."""
    pending, seen = [root], set()
    while pending:
        for op in pending.pop().walk():
            yield op
            if isinstance(op, CallOp) and op.symbol not in seen:
                seen.add(op.symbol)
                pending.append(functions[op.symbol])
