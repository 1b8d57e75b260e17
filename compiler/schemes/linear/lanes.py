"""Puts the secrets of a kernel into codewords of several lanes.

Products and the like go a batch to a gadget. The affine ops between them are not emitted: each secret is kept
as a form, and one mix makes a codeword of forms when a gadget, a call or a loop needs it. Across those and
across buffers, secrets of one type share codewords in the order they are listed.
"""

from __future__ import annotations

from collections import ChainMap, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from xdsl.context import Context
from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import CallOp, FuncOp, LoopOp, end_with, functions_of, plain_op
from maskc.compiler.dialects.leaves import constant_of, is_secret, scalar_of
from maskc.compiler.passes.gadget.batches import in_batches, lane_wise_kind
from maskc.compiler.schemes.linear.lane_forms import LaneForm
from maskc.core.algebra.linear_maps import identity_map, linear_part
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Scalar
from maskc.core.interface import Direction
from maskc.core.task import MixTerm, TaskKind

_MOST_TERMS = 32  # of a form; a longer one is computed, which keeps the work linear in the program

_Group = Sequence[SSAValue]  # old values that become one new one: a public value alone, or lanes


@dataclass(frozen=True)
class GroupLanes(ModulePass):
    """Puts `lanes` secrets in each codeword: products work lane by lane, and affine maps become mixes.

    For `code` with more than one secret to a codeword.

        x0 * y1; x1 * y0   ->   (x0, x1) * mix((y0, y1) to (y1, y0))

    Before and after: tests/compiler/schemes/linear/group_lanes.mlir
    """

    name = "group-lanes"
    lanes: int

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        done: dict[str, FuncOp] = {}
        for name, function in functions_of(op).items():
            done[name] = self._convert(function, done)
            op.body.block.detach_op(function)
        op.body.block.add_ops(done.values())

    def _convert(self, function: FuncOp, callees: dict[str, FuncOp]) -> FuncOp:
        body, buffers = _Body(self.lanes, callees), function.buffers

        def groups(values: Sequence[SSAValue], other_way: Direction) -> list[list[SSAValue]]:
            """No codeword spans two buffers."""
            rest, counts = iter(values), [b.shape.limb_count for b in buffers if b.direction is not other_way]
            return [group for n in counts or [len(values)] for group in body.groups(list(islice(rest, n)))]

        body.take(groups(function.body.args, Direction.OUT))
        body.run(function.body)
        results = groups(function.terminator.operands, Direction.IN)
        # The caller may unmask a kernel's result, and its spare lanes with it.
        block = end_with(body.block, [body.join(g, function.location, padded=bool(buffers)) for g in results])
        new = FuncOp.of(function.symbol, block, function.location)
        if buffers:
            new.make_kernel(
                function.kernel_purpose, [replace(b, lanes=self.lanes if b.shares else 1) for b in buffers]
            )
        return new


class _Body:
    """Builds one new block from an old one."""

    def __init__(self, lanes: int, callees: dict[str, FuncOp], outer: _Body | None = None) -> None:
        self._lanes, self._callees = lanes, callees
        self.block = Block()
        self._public: dict[SSAValue, SSAValue] = outer._public if outer else {}
        self._forms: ChainMap[SSAValue, LaneForm] = outer._forms.new_child() if outer else ChainMap()
        self._used_lanes: dict[SSAValue, int] = (
            outer._used_lanes if outer else {}
        )  # where the rest are known to be 0

    def groups(self, values: Sequence[SSAValue]) -> list[list[SSAValue]]:
        return [[values[position] for position in group] for group in self._positions(values)]

    def _positions(self, values: Sequence[SSAValue]) -> list[list[int]]:
        by_type: dict[Attribute, list[int]] = defaultdict(list)
        for position, value in enumerate(values):
            by_type[value.type].append(position)
        groups = []
        for positions in by_type.values():
            size = self._lanes if is_secret(values[positions[0]]) else 1
            groups += [positions[start : start + size] for start in range(0, len(positions), size)]
        return sorted(groups)

    def _type(self, old: SSAValue) -> Attribute:
        return gadget.shared_type(scalar_of(old.type), self._lanes) if is_secret(old) else old.type

    def take(self, groups: Sequence[_Group]) -> None:
        for group in groups:
            self._split(group, self.block.insert_arg(self._type(group[0]), len(self.block.args)))

    def _split(self, group: _Group, new: SSAValue) -> None:
        for lane, old in enumerate(group):
            if is_secret(old):
                self._forms[old] = LaneForm.of_lane(new, lane)
            else:
                self._public[old] = new

    def join(self, group: _Group, at: LocationAttr, padded: bool = False) -> SSAValue:
        """With `padded`, spare lanes hold 0. Otherwise they may hold any other secret."""
        if not is_secret(group[0]):
            return self._public[group[0]]
        forms, type = [self._forms[old] for old in group], self._type(group[0])
        source = next((value for value, _ in forms[0].terms if value.type == type), None)
        if (
            source
            and forms == [LaneForm.of_lane(source, lane) for lane in range(len(forms))]
            and (not padded or self._used_lanes.get(source, self._lanes) == len(forms))
        ):
            return source
        codeword = self._mix(forms, scalar_of(type), at)
        for lane, (old, form) in enumerate(zip(group, forms, strict=True)):
            if len(form.terms) > 1:  # later forms are shorter if they start from here
                self._forms[old] = LaneForm.of_lane(codeword, lane)
        return codeword

    def _mix(self, forms: list[LaneForm], scalar: Scalar, at: LocationAttr) -> SSAValue:
        operands: dict[SSAValue, int] = {}
        terms = []
        for target, form in enumerate(forms):
            parts = dict(form.terms)
            if form.constant:
                parts[self._constant(scalar, form.constant, at), 0] = identity_map(scalar.bits)
            for (value, lane), columns in parts.items():
                terms.append(MixTerm(target, operands.setdefault(value, len(operands)), lane, columns))
        codeword = self._add(gadget.mix(terms, list(operands), gadget.shared_type(scalar, self._lanes), at))[
            0
        ]
        self._used_lanes[codeword] = len(forms)
        return codeword

    def _add(self, op: Op) -> Sequence[SSAValue]:
        self.block.add_op(op)
        return op.results

    def _constant(self, scalar: Scalar, value: int, at: LocationAttr) -> SSAValue:
        return self._add(plain_op(Operation(Kind.CONSTANT, scalar, value), [], False, at))[0]

    def run(self, old: Block) -> None:
        for batch in in_batches(old, lane_wise_kind):
            op = batch[0]
            if isinstance(op, CallOp):
                arguments = [self.join(group, op.location) for group in self.groups(op.operands)]
                results = self._add(CallOp.of(self._callees[op.symbol], arguments, op.location))
                for group, result in zip(self.groups(op.results), results, strict=True):
                    self._split(group, result)
            elif isinstance(op, LoopOp):
                self._loop(op)
            elif not isinstance(op, gadget.GadgetOp):
                self._split(op.results, self._add(op.clone({v: self._public[v] for v in op.operands}))[0])
            elif lane_wise_kind(op) is None:
                self._forms[op.result] = form = self._affine(op)
                if len(form.terms) > _MOST_TERMS:
                    self.join([op.result], op.location)
            else:
                for start in range(0, len(batch), self._lanes):
                    self._lane_wise(op, batch[start : start + self._lanes])

    def _affine(self, op: gadget.GadgetOp) -> LaneForm:
        operation, secrets = op.operation, [value for value in op.operands if is_secret(value)]
        if not secrets:
            operands = [self._public[value] for value in op.operands]
            return self._form_of_public(self._add(plain_op(operation, operands, False, op.location))[0])
        if operation.kind is Kind.XOR:
            a, b = (
                self._forms[v] if is_secret(v) else self._form_of_public(self._public[v]) for v in op.operands
            )
            return a ^ b
        constants = [constant_of(value) or 0 for value in op.operands if not is_secret(value)]

        def function(x: int) -> int:
            return operation.evaluate(x, *constants)

        return self._forms[secrets[0]].mapped(
            linear_part(function, scalar_of(secrets[0].type).bits), function(0)
        )

    def _form_of_public(self, value: SSAValue) -> LaneForm:
        constant = constant_of(value)
        return LaneForm.of_lane(value) if constant is None else LaneForm(constant=constant)

    def _lane_wise(self, model: gadget.GadgetOp, ops: list[Op]) -> None:
        at, scalar = ops[0].location, scalar_of(model.result.type)
        opens = model.task_kind is TaskKind.DECODE or any(
            isinstance(use.operation, gadget.DecodeOp) for op in ops for use in op.results[0].uses
        )
        operands: list[SSAValue] = []
        # Each of these ops commutes, so the secret operands can all go first.
        for side in zip(*(sorted(op.operands, key=lambda v: not is_secret(v)) for op in ops), strict=True):
            if is_secret(side[0]):
                operands.append(self.join(side, at, padded=opens))
            else:
                operands += [self._public[value] for value in side]
                operands += [self._constant(scalar, 0, at) for _ in range(self._lanes - len(ops))]
        types = [self._type(model.result)] * (1 if is_secret(model.result) else self._lanes)
        results = self._add(
            model.create(
                operands=operands, result_types=types, attributes=dict(ops[0].attributes), location=at
            )
        )
        if not is_secret(model.result):
            self._public.update(zip((op.results[0] for op in ops), results, strict=False))
            return
        self._split([op.results[0] for op in ops], results[0])
        if opens or (model.task_kind is TaskKind.REFRESH and self._used_lanes.get(operands[0]) == len(ops)):
            self._used_lanes[results[0]] = len(ops)

    def _loop(self, op: LoopOp) -> None:
        at, count, streams, turns = op.location, op.carry_count, op.streams, range(op.trip_count)
        arguments, yielded = op.body.args, op.terminator.operands
        initial = [self.join(group, at) for group in self.groups(op.operands[:count])]
        joined = [
            [self.join([streams[index][turn] for index in group], at) for turn in turns]
            for group in self._positions(arguments[count:])
        ]
        inner = _Body(self._lanes, self._callees, self)
        inner.take([*self.groups(arguments[:count]), *self.groups(arguments[count:])])
        inner.run(op.body)
        ends = [
            inner.join(group, at) for group in (*self.groups(yielded[:count]), *self.groups(yielded[count:]))
        ]
        self._add(loop := LoopOp.of(op.trip_count, initial, joined, end_with(inner.block, ends), at))
        for group, result in zip(self.groups(op.results[:count]), loop.results, strict=False):
            self._split(group, result)
        collections = op.collections
        for positions, results in zip(self._positions(yielded[count:]), loop.collections, strict=True):
            for turn, collected in enumerate(results):
                self._split([collections[index][turn] for index in positions], collected)
