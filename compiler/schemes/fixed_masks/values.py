"""What the rule of `fixed-masks` checks: each value of the finished code, by the binary checker's algebra.

It reads neither the covers nor anything else that the assignment of masks believed. Each body is run once, on
any secrets under the masks that its arguments come with. See docs/proofs/fixed-masks.md.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.ir import Operation as Op

from maskc.compiler.dialects.arrays import GetOp, SliceOp
from maskc.compiler.dialects.circuit import CallOp, LoopOp, YieldOp, functions_of, kernel_of
from maskc.compiler.dialects.leaves import Leaf, constant_of, is_secret, length_of, location_of, scalar_of
from maskc.compiler.dialects.share import RandomOp
from maskc.compiler.schemes.fixed_masks.refresh import kept_period
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.algebra.word_forms import add, mapped, total
from maskc.core.algebra.word_maps import WORD, masking, of_function
from maskc.core.sharing import Sharing
from maskc.core.support.run import Run
from maskc.verify.binary.algebra.fixed_forms import FixedForms, is_masked
from maskc.verify.binary.algebra.forms import Atom, AtomRole, Form, atoms_below, constant, has_mask, whole
from maskc.verify.binary.algebra.products import TableProduct
from maskc.verify.binary.by_events.fixed_rules import FixedRules
from maskc.verify.binary.run.terms import Op as TermOp
from maskc.verify.composition import Finding


def findings_in_values(module: ModuleOp, sharing: Sharing, run: Run) -> list[Finding]:
    """Of a kernel at the `share` stage. There is at most one, since all later values would repeat it."""
    try:
        _Values(module, sharing, run).check()
    except _Doubt as doubt:
        return [Finding(doubt.message, location_of(doubt.op))]
    return []


class _Doubt(Exception):
    def __init__(self, message: str, op: Op) -> None:
        self.message, self.op = message, op


@cache
def _table_product(field: Field) -> TableProduct:
    powers = [[field.multiply(1 << bit, y & field.mask) for y in range(256)] for bit in range(field.bits)]
    chosen = np.arange(256)[:, None, None] >> np.arange(field.bits)[None, :, None] & 1
    return TableProduct(np.bitwise_xor.reduce(chosen * np.array(powers), axis=1), True, field.mask)


class _Values:
    def __init__(self, module: ModuleOp, sharing: Sharing, run: Run) -> None:
        self._kernel, self._functions = kernel_of(module), functions_of(module)
        self._sharing, self._run = sharing, run
        self._algebra = FixedForms(())
        self._rules = FixedRules(self._algebra)
        self._forms: dict[SSAValue, Form] = {}  # an array has that of any one element
        self._drawn: dict[Atom, Block | None] = {}  # where, and in the order of the draws
        self._calls: dict[object, list[Form]] = {}

    def check(self) -> None:
        # One mask for all inputs, with a secret in each share, is less than any sharing gives.
        mask = whole(Atom(AtomRole.UNIFORM, WORD))
        for value in self._kernel.body.args:
            self._forms[value] = self._any(value, mapped(masking(scalar_of(value.type).mask), mask))
        self._body(self._kernel.body)
        self._check_results()

    def _any(self, value: SSAValue, mask: Form) -> Form:
        """A value that is new to the proof: public, or else any secret under the mask."""
        bits = scalar_of(value.type).mask
        if not is_secret(value):
            return whole(Atom(AtomRole.PUBLIC, bits))
        return add(whole(Atom(AtomRole.SECRET, bits)), mask)

    def _mask_of(self, value: SSAValue, op: Op) -> Form:
        mask = {atom: matrix for atom, matrix in self._forms[value].items() if is_masked(atom)}
        if not all(map(_is_of_masks_alone, mask)):
            raise _Doubt("a value leaves its body under a mask that depends on more than the drawn words", op)
        return mask

    def _passed(self, value: SSAValue, to: SSAValue, op: Op) -> Form:
        """For a body that is to know no more of it than its mask. A mask alone stays what it is."""
        form = self._forms[value]
        is_constant = is_secret(value) and bool(form) and all(map(_is_of_masks_alone, form))
        return form if is_constant else self._any(to, self._mask_of(value, op))

    def _body(self, block: Block) -> None:
        for value in block.args:
            self._prove(value, block.parent_op() or self._kernel)
        for op in block.ops:
            self._run.check()
            if isinstance(op, LoopOp):
                self._loop(op)
            elif isinstance(op, CallOp):
                self._call(op)
            elif isinstance(op, RandomOp):
                self._drawn[atom := Atom(AtomRole.UNIFORM, scalar_of(op.result.type).mask)] = block
                self._forms[op.result] = whole(atom)
            elif isinstance(op, GetOp | SliceOp):
                self._forms[op.result] = self._any(op.result, self._mask_of(op.array, op))
            elif op.results:
                self._leaf(op)

    def _prove(self, value: SSAValue, op: Op) -> None:
        if not self._rules.prove([self._forms[value]]):
            raise _Doubt("no mask is known to hide a value that is made here", op)

    def _leaf(self, op: Op) -> None:
        (value,) = op.results
        if (number := constant_of(value)) is not None:
            self._forms[value] = constant(number)
        elif not any(map(is_secret, (value, *op.operands))):
            self._forms[value] = self._any(value, {})
        elif isinstance(op, Leaf):
            self._forms[value] = self._evaluated(op, op.operation, [self._forms[o] for o in op.operands])
            if is_secret(value):
                self._prove(value, op)
            elif has_mask(self._forms[value]) or not self._is_result(value):
                raise _Doubt("what is laid open here is not simply a public result", op)
        else:
            raise _Doubt(f"the rule does not know {op.name}", op)

    def _is_result(self, value: SSAValue) -> bool:
        """And nothing else. What a loop collects counts as its row."""
        for use in value.uses:
            owner = use.operation.parent_op()
            if not isinstance(use.operation, YieldOp):
                return False
            if owner is not self._kernel:
                is_collected = isinstance(owner, LoopOp) and use.index >= owner.carry_count
                if not (is_collected and all(map(self._is_result, _row(owner, use.index)))):
                    return False
        return bool(value.uses)

    def _evaluated(self, op: Op, operation: Operation, operands: Sequence[Form]) -> Form:
        kind, type = operation.kind, operation.type
        if kind is Kind.XOR:
            return total(operands)
        if kind in (Kind.AND, Kind.OR, Kind.MUL):
            times = _table_product(operation.field) if kind is Kind.MUL and type.bits > 1 else TermOp.AND
            product = self._algebra.product(times, *map(self._algebra.operand, operands))
            return total([product, *operands]) if kind is Kind.OR else product
        if not operation.is_affine([True]):
            raise _Doubt(f"the rule does not know {op.name}", op)
        offset, bits = operation.evaluate(0), scalar_of(op.operands[0].type).mask
        matrix = of_function(lambda word: operation.evaluate(word) ^ offset, bits)
        return add(mapped(matrix, operands[0]), constant(offset))

    def _call(self, op: CallOp) -> None:
        body = self._functions[op.symbol].body
        given = [self._passed(value, to, op) for value, to in zip(op.operands, body.args, strict=True)]
        masks = (frozenset((a, m) for a, m in form.items() if is_masked(a)) for form in given)
        key = op.symbol, *zip(masks, (all(map(_is_of_masks_alone, form)) for form in given), strict=True)
        if key not in self._calls:
            drawn = len(self._drawn)
            self._forms.update(zip(body.args, given, strict=True))
            self._body(body)
            assert body.last_op is not None
            if len(self._drawn) > drawn:
                raise _Doubt("the rule takes no function that draws", op)
            self._calls[key] = [self._mask_of(value, op) for value in body.last_op.operands]
        for value, mask in zip(op.results, self._calls[key], strict=True):
            self._forms[value] = self._any(value, mask)

    def _loop(self, op: LoopOp) -> None:
        count, yielded = op.carry_count, op.terminator.operands
        rows = [*([value] for value in op.operands[:count]), *op.streams]
        masks = [self._mask_of(row[0], op) for row in rows]
        for argument, row, mask in zip(op.body.args, rows, masks, strict=True):
            if any(self._mask_of(value, op) != mask for value in row):
                raise _Doubt("the elements that a loop reads are not all under one mask", op)
            self._forms[argument] = self._any(argument, mask)
        self._body(op.body)
        if [self._mask_of(value, op) for value in yielded[:count]] != masks[:count]:
            raise _Doubt("a turn of this loop changes the mask of a carry", op)
        for index, value in enumerate(yielded):
            mask, row = self._mask_of(value, op), _row(op, index)
            is_of_turn = any(self._drawn.get(atom) is op.body for atom in atoms_below([mask]))
            if is_of_turn and not all(map(self._is_result, row)):
                raise _Doubt("a mask that each turn draws anew outlasts the loop", op)
            self._forms.update((result, self._any(result, mask)) for result in row)

    def _check_results(self) -> None:
        """Each needs a mask of its own as its latest, so that they are uniform together."""
        kernel, places = self._kernel, defaultdict[object, list[int]](list)
        order = {atom: number for number, atom in enumerate(self._drawn)}
        period = kept_period(kernel, self._sharing)
        for where, (first, second) in ((at, shares) for b, at, shares in kernel.placed_results if b.shares):
            mask, bits = self._mask_of(first, kernel), masking(scalar_of(first.type).mask)
            latest = max(mask, key=lambda atom: order.get(atom, -1), default=None)
            is_plain = not any(atom.masks for atom in mask) and mask == self._mask_of(second, kernel)
            if latest not in order or not is_plain or mask[latest] != bits:
                raise _Doubt("a secret result has no fresh mask", kernel)
            if period and len(mask.keys() & order.keys()) > 1:
                raise _Doubt("masks that lie a period apart may differ by another's", kernel)
            if self._drawn[latest] is kernel.body:
                places[latest] += where
            else:  # each turn has its own
                for turn, index in enumerate(where, 0 if length_of(first) else _turn_of(first)):
                    places[latest, turn].append(index)
        if any(len({index % period for index in each} if period else each) > 1 for each in places.values()):
            raise _Doubt("two secret results have one mask", kernel)


def _is_of_masks_alone(atom: Atom) -> bool:
    parts = (inner for operand in atom.operands for inner in operand.form)
    return atom.is_mask or (bool(atom.masks) and all(map(_is_of_masks_alone, parts)))


def _row(loop: Op | None, index: int) -> Sequence[SSAValue]:
    """The results that a loop makes of one value that it yields."""
    assert isinstance(loop, LoopOp)
    return [loop.results[index]] if index < loop.carry_count else loop.collections[index - loop.carry_count]


def _turn_of(value: SSAValue) -> int:
    loop = value.owner
    assert isinstance(loop, LoopOp)
    return next(row.index(value) for row in loop.collections if value in row)
