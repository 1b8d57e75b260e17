"""From the gadget dialect to working shares, with a mask for each that the compiler knows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import gcd

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass

from maskc.compiler.dialects.arrays import GetOp, SliceOp
from maskc.compiler.dialects.circuit import (
    CallOp,
    FuncOp,
    LoopOp,
    YieldOp,
    end_with,
    functions_of,
    kernel_of,
    uses_within,
)
from maskc.compiler.dialects.gadget import AffineOp, DecodeOp, GadgetOp, RefreshOp
from maskc.compiler.dialects.leaves import (
    array_type,
    constant_of,
    element_of,
    is_secret,
    length_of,
    scalar_of,
)
from maskc.compiler.schemes.fixed_masks.emitter import Emitter, Held, Stored, stored_type, whole_type
from maskc.compiler.schemes.fixed_masks.masks import Constants, Mask, plain_mask
from maskc.compiler.schemes.fixed_masks.refresh import kept_period, refresh_by_period
from maskc.compiler.schemes.fixed_masks.search import Step
from maskc.compiler.schemes.fixed_masks.sums import BodyAdvice, Sum, factors_of
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Word
from maskc.core.sharing import Sharing

Secret = Held | Stored  # of an array too, whose value or shares are then arrays


@dataclass(frozen=True)
class AssignMasks(ModulePass):
    """Holds each secret in one word, under a mask that is made of a few words which the call draws first.

    For `fixed-masks`, in place of the expansion of gadgets. With A = a ^ m0, B = b ^ m1 and a spare s:

        c = gadget.mul(a, b)   ->   C = ((s ^ A & m1) ^ A & B) ^ B & m0, which is c ^ s ^ m0 & m1

    A loop's carries and a function's arguments have the same masks in every run.
    Before and after: tests/compiler/schemes/fixed_masks/assign_masks.mlir
    """

    name = "assign-masks"
    sharing: Sharing

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernel = kernel_of(op)
        if period := kept_period(kernel, self.sharing):
            functions = [refresh_by_period(kernel, period)]
        else:
            functions = _Assignment(op, self.sharing).run()
        for old in functions_of(op).values():
            op.body.block.detach_op(old)
        op.body.block.add_ops(functions)


@dataclass
class _Callee:
    function: FuncOp
    parameters: list[Mask | None]  # None for what is public
    results: list[Mask | None]
    constants: list[SSAValue]  # its further arguments


class _Assignment:
    def __init__(self, module: ModuleOp, sharing: Sharing) -> None:
        self._module, self._sharing = module, sharing
        self._kernel = kernel_of(module)
        self._emit = Emitter(Constants(self._kernel.location), Block())
        self._public: dict[SSAValue, SSAValue] = {}
        self._secrets: dict[SSAValue, Secret] = {}
        self._copies: dict[tuple[SSAValue, Mask | None], Held] = {}  # under other masks, in the open blocks
        self._callees: dict[str, _Callee] = {}
        self._stored = _stored_values(self._kernel)
        self._advice: dict[Block, BodyAdvice] = {}

    def run(self) -> list[FuncOp]:
        for name, function in functions_of(self._module).items():
            if function is not self._kernel:
                self._callees[name] = self._function(function)
        old, block = self._kernel, Block()
        for number, (buffer, values) in enumerate(old.arguments_by_buffer.items()):
            names = _mask_names(
                f"u{number}.", values, self._sharing.mask_period(buffer.shape.limb, buffer.values)
            )
            for value, name in zip(values, names, strict=True):
                self._argument(block, value, name if buffer.shares else None)
        self._body(old.body, block, {})
        results = [part for value in old.terminator.operands for part in self._result(value)]
        end_with(block, results)
        assert block.first_op is not None
        block.insert_ops_before(self._emit.constants.ops, block.first_op)
        kernel = FuncOp.of(old.symbol, block, old.location)
        kernel.attributes.update(old.attributes)
        kernel.make_kernel(old.kernel_purpose, [replace(b, shares=2 * b.shares) for b in old.buffers])
        return [*(callee.function for callee in self._callees.values()), kernel]

    def _advice_for(self, block: Block) -> BodyAdvice:
        if block not in self._advice:
            owner = block.parent_op()
            count = 0 if owner is self._kernel else owner.carry_count if isinstance(owner, LoopOp) else None
            free = list(filter(is_secret, block.args[:count]))
            self._advice[block] = BodyAdvice(block, free, self._stored)
        return self._advice[block]

    def _entry_mask(self, argument: SSAValue) -> Mask | None:
        """Of a carry or of a function's argument."""
        if not is_secret(argument):
            return None
        assert isinstance(argument.owner, Block)
        return plain_mask(scalar_of(argument.type), self._advice_for(argument.owner).advice[argument].goal)

    def _argument(self, block: Block, old: SSAValue, form: Mask | str | None) -> None:
        """`form` is a mask, or the name of a stored sharing's, or None if it is public."""
        types = [_like(old, type) for type in _types(old, form)]
        self._bind(old, form, [block.insert_arg(type, len(block.args)) for type in types])

    def _bind(
        self, old: SSAValue, form: Mask | str | None, new: Sequence[SSAValue], is_fresh: bool = False
    ) -> None:
        if form is None:
            self._public[old] = new[0]
        elif isinstance(form, str):
            self._secrets[old] = Stored((new[0], new[1]), form, is_fresh)
        else:
            self._secrets[old] = self._emit.unknown(new[0], form)

    def _held(self, value: SSAValue, mask: Mask | None = None) -> Held:
        """Under `mask`, or else as it comes."""
        secret = self._secrets[value]
        if isinstance(secret, Held) and mask in (None, secret.mask):
            return secret
        if (value, mask) not in self._copies:
            if isinstance(secret, Held):
                first = secret
            elif (value, None) in self._copies:
                first = self._copies[value, None]
            else:
                first = self._copies[value, None] = self._emit.add_stored(None, secret, mask)
            self._copies[value, mask] = self._emit.under(first, mask or first.mask)
        return self._copies[value, mask]

    def _passed(self, value: SSAValue, mask: Mask | None) -> SSAValue:
        """To where it is due under `mask`, or else is public."""
        if mask is None:
            return self._public[value]
        return self._emit.retyped(self._held(value, mask).value, whole_type(mask))

    def _result(self, value: SSAValue) -> Sequence[SSAValue]:
        if not is_secret(value):
            return [self._public[value]]
        secret = self._secrets[value]
        if isinstance(secret, Stored) and secret.is_fresh and value.has_one_use():
            return secret.shares
        return self._emit.refreshed(secret).shares

    def _body(self, old: Block, block: Block, goals: dict[SSAValue, Mask]) -> None:
        """`goals` are the masks under which values will be due."""
        self._emit.enter(block)
        advice = self._advice_for(old)
        for op in old.ops:
            if isinstance(op, CallOp | LoopOp):
                masks = (
                    self._callees[op.symbol].parameters
                    if isinstance(op, CallOp)
                    else map(self._entry_mask, op.body.args[: op.carry_count])
                )
                goals |= {value: mask for value, mask in zip(op.operands, masks, strict=False) if mask}
        for op in old.ops:
            self._emit.at = op.location
            if isinstance(op, CallOp):
                self._call(op)
            elif isinstance(op, LoopOp):
                self._loop(op)
            elif isinstance(op, GadgetOp):
                if op.result not in advice.parts:
                    self._gadget(op, advice, goals.get(op.result))
            elif isinstance(op, GetOp | SliceOp) and is_secret(op.result):
                self._part_of_array(op)
            elif not isinstance(op, YieldOp):
                self._public[op.results[0]] = self._copy(
                    op, [self._public[o] for o in op.operands], op.results[0].type
                )

    def _copy(self, op: Op, operands: Sequence[SSAValue], type: Attribute) -> SSAValue:
        new = op.create(
            operands=operands, result_types=[type], attributes=op.attributes, location=op.location
        )
        self._emit.block.add_op(new)
        return new.results[0]

    def _part_of_array(self, op: GetOp | SliceOp) -> None:
        array = self._secrets[op.array]
        form, values = _parts(array)
        self._bind(
            op.result, form, [self._copy(op, [v], _like(op.result, element_of(v.type))) for v in values]
        )

    def _gadget(self, op: GadgetOp, body: BodyAdvice, due: Mask | None) -> None:
        emit, value, operands = self._emit, op.result, op.operands
        advice = body.advice.get(value)
        goal = plain_mask(scalar_of(value.type), advice.goal) if advice and advice.goal else None
        if value in body.sums:
            total = body.sums[value]
            steps = advice.steps if advice else [Step(number, (0,)) for number in range(len(total.terms))]
            self._secrets[value] = self._sum(total, steps, goal or due, goal is not None)
        elif isinstance(op, DecodeOp):
            self._public[value] = emit.opened(self._secrets[operands[0]])
        elif isinstance(op, RefreshOp):
            # What is laid open needs no fresh mask: no one probe sees both the share and its mask.
            is_opened = all(isinstance(use.operation, DecodeOp) for use in value.uses)
            secret = self._secrets[operands[0]]
            self._secrets[value] = secret if is_opened else emit.refreshed(secret)
        elif not any(map(is_secret, operands)):
            publics = [self._public[each] for each in operands]
            self._secrets[value] = emit.bare(emit.public(op.operation, *publics))
        else:
            assert isinstance(op, AffineOp)
            (source,) = filter(is_secret, operands)
            constants = [(self._public[o], constant_of(o) or 0) for o in operands if o is not source]
            self._secrets[value] = emit.linear(op.operation, self._held(source), *constants)
        if goal and value not in body.sums:
            self._secrets[value] = self._held(value, goal)

    def _sum(self, total: Sum, steps: Sequence[Step], goal: Mask | None, is_firm: bool) -> Held:
        """If it needs a constant, it takes the one that leaves it under `goal`."""
        emit, type = self._emit, scalar_of(factors_of(total.terms[0])[0].type)
        terms: list[Secret | tuple[list[Held | SSAValue], int]] = []
        masks = []
        for step in steps:
            term = total.terms[step.term]
            wanted = [plain_mask(type, mask) if mask else None for mask in step.masks]
            if isinstance(term, SSAValue):
                secret = self._held(term, wanted[0]) if wanted[0] else self._secrets[term]
                terms.append(secret)
                masks.append(secret.mask if isinstance(secret, Held) else Mask(type))
                continue
            factors: list[Held | SSAValue] = list(map(self._held, factors_of(term), wanted))
            for public in (self._public[each] for each in term.operands if not is_secret(each)):
                is_or = term.kind is Kind.OR
                factors.append(emit.public(Operation(Kind.NOT, type), public) if is_or else public)
            complements = step.complements * isinstance(type, Word)
            terms.append((factors, complements))
            masks.append(emit.product_mask(type, step.masks, complements))
        held: Held | None = None
        for position, each in enumerate(terms):
            wish = None
            if goal:
                wish = reduce(emit.constants.added, [*([held.mask] if held else []), *masks[position:], goal])
            if isinstance(each, tuple):
                held = emit.add_product(held, *each, wish)
            elif isinstance(each, Stored):
                held = emit.add_stored(held, each, wish)
            else:
                held = emit.add(held, each, wish) if held else each
        assert held is not None
        if goal and is_firm:
            held = emit.under(held, goal)
        for public in total.publics:
            held = emit.plus_public(held, self._public[public])
        return emit.plus_public(held) if total.is_complemented else held

    def _function(self, old: FuncOp) -> _Callee:
        block, parameters = Block(), list(map(self._entry_mask, old.body.args))
        for value, mask in zip(old.body.args, parameters, strict=True):
            self._argument(block, value, mask)
        self._body(old.body, block, {})
        results = [self._leaving(value) for value in old.terminator.operands]
        function = FuncOp.of(old.symbol, end_with(block, [value for _, value in results]), old.location)
        constants = uses_within(function)
        inside = set(function.walk())
        for constant in constants:
            argument = block.insert_arg(constant.type, len(block.args))
            constant.replace_uses_with_if(argument, lambda use: use.operation in inside)
        return _Callee(function, parameters, [mask for mask, _ in results], constants)

    def _leaving(self, value: SSAValue) -> tuple[Mask | None, SSAValue]:
        """For a body that knows no more of it than its mask."""
        if not is_secret(value):
            return None, self._public[value]
        held = self._emit.whole(self._held(value))
        return held.mask, held.value

    def _call(self, op: CallOp) -> None:
        callee, block = self._callees[op.symbol], self._emit.block
        operands = list(map(self._passed, op.operands, callee.parameters))
        block.add_op(call := CallOp.of(callee.function, [*operands, *callee.constants], op.location))
        self._emit.enter(block)
        for old, mask, new in zip(op.results, callee.results, call.results, strict=True):
            self._bind(old, mask, [new])

    def _loop(self, op: LoopOp) -> None:
        emit, count = self._emit, op.carry_count
        outer, block = emit.block, Block()
        masks = list(map(self._entry_mask, op.body.args[:count]))
        initial = list(map(self._passed, op.operands[:count], masks))
        streams = list(map(self._stream, op.streams, op.body.args[count:]))
        copies = dict(self._copies)
        for value, form in zip(op.body.args, [*masks, *(form for form, _ in streams)], strict=True):
            self._argument(block, value, form)
        yielded = op.terminator.operands
        self._body(op.body, block, {value: mask for value, mask in zip(yielded, masks, strict=False) if mask})
        carried = list(map(self._passed, yielded[:count], masks))
        collected = list(map(self._collected, yielded[count:], op.collections))
        end_with(block, [*carried, *(value for _, values in collected for value in values)])
        lengths = [
            length_of(row[0])
            for row, (_, values) in zip(op.collections, collected, strict=True)
            for _ in values
        ]
        rows = [row for _, parts in streams for row in parts]
        arrays = {number for number, length in enumerate(lengths) if length}
        outer.add_op(loop := LoopOp.of(op.trip_count, initial, rows, block, op.location, arrays))
        emit.enter(outer)
        self._copies = copies
        for old, mask, new in zip(op.results, masks, loop.results, strict=False):
            self._bind(old, mask, [new])
        results = iter(loop.collections)
        for row, (form, values) in zip(op.collections, collected, strict=True):
            parts = [next(results) for _ in values]
            for old, *news in zip(row, *parts, strict=True):
                self._bind(old, form, news, is_fresh=True)

    def _stream(
        self, row: Sequence[SSAValue], argument: SSAValue
    ) -> tuple[Mask | str | None, list[Sequence[SSAValue]]]:
        """Its form in the body, and its rows."""
        if not is_secret(argument):
            return None, [[self._public[value] for value in row]]
        if argument in self._stored or length_of(row[0]):
            forms, shares = zip(*(_parts(self._secrets[value]) for value in row), strict=True)
            return forms[0], list(zip(*shares, strict=True))
        mask = self._emit.whole(self._held(row[0])).mask
        return mask, [[self._passed(value, mask) for value in row]]

    def _collected(
        self, value: SSAValue, row: Sequence[SSAValue]
    ) -> tuple[Mask | str | None, Sequence[SSAValue]]:
        if is_secret(value) and all(each.has_one_use() and _is_result(each) for each in row):
            return "", self._result(value)  # no code reads it, so its mask needs no name
        mask, new = self._leaving(value)
        return mask, [new]


def _is_result(value: SSAValue) -> bool:
    owner = next(iter(value.uses)).operation
    function = owner.parent_op()
    return isinstance(owner, YieldOp) and isinstance(function, FuncOp) and function.purpose is not None


def _parts(secret: Secret) -> tuple[Mask | str, Sequence[SSAValue]]:
    return (secret.name, secret.shares) if isinstance(secret, Stored) else (secret.mask, [secret.value])


def _types(old: SSAValue, form: Mask | str | None) -> list[Attribute]:
    if form is None:
        return [element_of(old.type)]
    return [stored_type(scalar_of(old.type), form)] * 2 if isinstance(form, str) else [whole_type(form)]


def _like(old: SSAValue, element: Attribute) -> Attribute:
    return array_type(element, length_of(old)) if length_of(old) else element


def _stored_values(kernel: FuncOp) -> dict[SSAValue, str]:
    """The kernel's secret inputs, wherever they are read, with the name of their buffer."""
    buffers = kernel.arguments_by_buffer
    stored = {value: buffer.name for buffer, values in buffers.items() if buffer.shares for value in values}
    for op in kernel.walk():
        if isinstance(op, GetOp | SliceOp) and op.array in stored:
            stored[op.result] = stored[op.array]
        elif isinstance(op, LoopOp):
            for row, argument in zip(op.streams, op.body.args[op.carry_count :], strict=True):
                names = {stored.get(value) for value in row}
                if len(names) == 1 and (name := names.pop()):
                    stored[argument] = name
    return stored


def _mask_names(prefix: str, values: Sequence[SSAValue], period: int) -> list[str]:
    """Elements of one stream need one name. To give two masks the same only keeps their shares apart."""
    positions = {value: position for position, value in enumerate(values)}
    pending = list(values)
    while pending:
        loops = {use.operation for use in pending.pop().uses if isinstance(use.operation, LoopOp)}
        for loop in loops:
            for row, argument in zip(loop.streams, loop.body.args[loop.carry_count :], strict=True):
                if argument not in positions and all(value in positions for value in row):
                    positions[argument] = positions[row[0]]
                    period = gcd(period, *(positions[value] - positions[argument] for value in row))
                    pending.append(argument)
    return [f"{prefix}{position % period}" for position in range(len(values))]
