"""Computes each stretch of straight-line code a second time, and fails the call unless the two agree.

The *replay* starts from what the first run left in memory. It does the share-wise and the public work again,
holds each result of a gadget with randoms against its operands, and goes on from that result. A public value
has no redundancy, so each has a *twin* that only replays compute and read. docs/proofs/codes.md has the
argument.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import CallOp, FuncOp, LoopOp, WithBody, end_with, plain_op
from maskc.compiler.dialects.conversion import Conversion
from maskc.compiler.dialects.gadget import DecodeOp, GadgetOp, GuardOp, RefreshOp, SharedType, lanes_of
from maskc.compiler.dialects.leaves import Leaf, constant_of, is_secret, scalar_of
from maskc.compiler.schemes.linear.codewords import terms_of
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra.linear_maps import identity_map
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U32
from maskc.core.interface import Purpose
from maskc.core.task import MixTerm, TaskKind

_LONGEST_STRETCH = 400  # in ops; its results wait in the frame for the replay


@dataclass(frozen=True)
class ComputeTwice(ModulePass):
    """Follows each stretch of code with its replay, with tests of the codewords it read, and with a guard.

    For `code:check=1`. The first guard cannot fail: it is where the back ends put all values in memory, so
    that the replay has no register and no subexpression in common with the first run.

        z = x * y   ->   z = x * y; guard(0); guard(check(z + x * y) | syndrome(x) | syndrome(y))

    Before and after: tests/compiler/schemes/linear/compute_twice.mlir
    """

    name = "compute-twice"
    scheme: Scheme

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _WithTwins(self.scheme).run(op)


class _WithTwins(Conversion):
    """A public value becomes itself and its twin, but for a kernel's arguments and results."""

    def __init__(self, scheme: Scheme) -> None:
        super().__init__()
        self.scheme = scheme

    def types(self, type: Attribute) -> Sequence[Attribute]:
        return [type] * (1 if isinstance(type, SharedType) else 2)

    def convert(self, op: Op, block: Block) -> Sequence[SSAValue]:
        """For the first run."""
        block.add_op(new := op.clone({old: self.values[old][0] for old in op.operands}))
        return new.results

    def body(self, owner: WithBody) -> Block:
        purpose = owner.kernel_purpose if isinstance(owner, FuncOp) and owner.purpose else None
        block, results = Block(), owner.terminator.operands
        for old in owner.body.args:
            types = [old.type] if purpose else self.types(old.type)
            self.values[old] = [block.insert_arg(type, len(block.args)) for type in types]
            if purpose and not is_secret(old):
                block.add_op(twin := _copying(block.args[-1], owner.location))
                self.values[old] = [block.args[-1], *twin.results]
        for ops, end in _stretches(owner.body):
            stretch = _Stretch(self, ops, block)
            stretch.replay()
            if purpose and end is owner.terminator:
                stretch.check_results(results, tests_codewords=purpose is Purpose.EXPORT, at=owner.location)
            stretch.guard()
            if isinstance(end, CallOp):
                self._call(end, block)
            elif isinstance(end, LoopOp):
                self._loop(end, block)
        return end_with(block, [self.values[old][0] for old in results] if purpose else self.flat(results))


def _stretches(block: Block) -> Iterator[tuple[list[Leaf], Op | None]]:
    """Each with the call, loop or yield that ends it. Nothing is unmasked before its own guard has passed."""
    ops: dict[Leaf, None] = {}
    for op in block.ops:
        if not isinstance(op, Leaf):
            yield list(ops), op
            ops = {}
            continue
        if len(ops) == _LONGEST_STRETCH or (isinstance(op, DecodeOp) and op.operands[0].owner in ops):
            yield list(ops), None
            ops = {}
        ops[op] = None


class _Stretch:
    """Adds the first run to the block at once, and the rest step by step."""

    def __init__(self, conversion: _WithTwins, ops: Sequence[Leaf], block: Block) -> None:
        self._scheme, self._values, self._ops, self._block = conversion.scheme, conversion.values, ops, block
        for op in ops:
            self._values.update(zip(op.results, ([v] for v in conversion.convert(op, block)), strict=True))
        self._replayed: list[Op] = []
        self._again: dict[SSAValue, SSAValue] = {}  # by old value, where the replay has one of its own
        self._alarm: SSAValue | None = None

    def _is_share_wise(self, op: Leaf) -> bool:
        return (
            isinstance(op, GadgetOp)
            and is_secret(op.result)
            and not self._scheme.gadget(op.task).random_count
        )

    def _first(self, old: SSAValue) -> SSAValue:
        return self._values[old][0]

    def _second(self, old: SSAValue) -> SSAValue:
        return self._again.get(old, self._values[old][-1])

    def _add(self, op: Op) -> Sequence[SSAValue]:
        self._replayed.append(op)
        return op.results

    def _repeat(self, op: Leaf) -> SSAValue:
        return self._add(op.clone({old: self._second(old) for old in op.operands}))[0]

    def replay(self) -> None:
        inside = set(self._ops)
        for op in self._ops:
            if not isinstance(op, GadgetOp):
                self._values[op.result] = [self._first(op.result), self._repeat(op)]
            elif isinstance(op, DecodeOp):
                self._check_decoding(op)
            elif not self._is_share_wise(op):
                self._check_gadget(op)
            else:
                self._again[op.result] = again = self._repeat(op)
                if any(use.operation not in inside for use in op.result.uses):
                    # The two have their masks in common, so they may meet share by share only.
                    pair, at = [self._first(op.result), again], op.location
                    assert isinstance(again.type, SharedType)
                    difference = self._add(gadget.mix(_sum_of(pair), pair, again.type, at))
                    self._expect_zero(_sum_of(difference), difference, at)
        for old, at in self._laundered().items():
            self._test_codeword(old, at)

    def _check_gadget(self, op: GadgetOp) -> None:
        """A linear map is checked as a relation, which needs no second encoding of its result."""
        task, result = op.task, self._first(op.result)
        is_linear = task.kind in (TaskKind.AFFINE, TaskKind.MIX) and not task.operation.evaluate(0, 0)
        if is_linear and (terms := terms_of(task)) is not None:
            own = [replace(term, operand=len(op.operands)) for term in _sum_of([result])]
            self._expect_zero([*terms, *own], [*map(self._second, op.operands), result], op.location)
        else:
            pair = [self._second(op.operands[0]) if isinstance(op, RefreshOp) else self._repeat(op), result]
            self._expect_zero(_sum_of(pair), pair, op.location)

    def _check_decoding(self, op: DecodeOp) -> None:
        """The twins are copies, and it is they that are held against the codeword."""
        operands = [self._first(op.operands[0])]
        terms = _sum_of(operands)
        for lane, old in enumerate(op.results):
            (twin,) = self._add(_copying(self._first(old), op.location))
            self._values[old] = [self._first(old), twin]
            terms.append(replace(terms[lane], operand=len(operands), lane=0))
            operands.append(twin)
        self._expect_zero(terms, operands, op.location)

    def _laundered(self) -> dict[SSAValue, LocationAttr]:
        """The codewords from before the stretch in which a wrong share would become a wrong secret.

        Share-wise maps and refreshes only carry such a share along.
        """
        found: dict[SSAValue, LocationAttr] = {}
        for op in reversed(self._ops):
            is_wanted = found.pop(op.result, None) is not None or any(
                isinstance(use.operation, DecodeOp) for use in op.result.uses
            )
            if is_wanted or not (self._is_share_wise(op) or isinstance(op, RefreshOp)):
                found.update(dict.fromkeys(filter(is_secret, op.operands), op.location))
        return dict(reversed(found.items()))

    def check_results(self, results: Iterable[SSAValue], tests_codewords: bool, at: LocationAttr) -> None:
        for old in dict.fromkeys(results):
            if not is_secret(old):
                difference = plain_op(Operation(Kind.XOR, scalar_of(old.type)), self._values[old], False, at)
                self._raise_on(self._add(difference), at)
            elif tests_codewords:
                self._test_codeword(old, at)

    def _test_codeword(self, old: SSAValue, at: LocationAttr) -> None:
        code = self._scheme.encoding(scalar_of(old.type), lanes_of(old))
        assert code is not None
        count = code.length - code.lanes - code.masks
        self._raise_on(self._add(gadget.check((), [self._first(old)], scalar_of(old.type), count, at)), at)

    def _expect_zero(self, terms: Sequence[MixTerm], operands: Sequence[SSAValue], at: LocationAttr) -> None:
        """The last operand is of the type of the sums."""
        lanes = 1 + max(term.target for term in terms)
        self._raise_on(self._add(gadget.check(terms, operands, scalar_of(operands[-1].type), lanes, at)), at)

    def _raise_on(self, values: Iterable[SSAValue], at: LocationAttr) -> None:
        def apply(operation: Operation, *operands: SSAValue) -> SSAValue:
            return self._add(plain_op(operation, operands, False, at))[0]

        for value in values:
            type = scalar_of(value.type)
            for shift in range(0, type.bits, 32):
                word = apply(Operation(Kind.SHR, type, shift), value) if shift else value
                word = word if type == U32 else apply(Operation(Kind.CONVERT, U32), word)
                self._alarm = apply(Operation(Kind.OR, U32), self._alarm, word) if self._alarm else word

    def guard(self) -> None:
        work = [op for op in self._replayed if constant_of(op.results[0]) is None]
        if work:
            zero = plain_op(Operation(Kind.CONSTANT, U32), [], False, work[0].location)
            self._block.add_ops([zero, GuardOp.create(operands=zero.results, location=zero.location)])
        self._block.add_ops(self._replayed)
        if self._alarm:
            self._block.add_op(GuardOp.create(operands=[self._alarm], location=work[-1].location))


def _copying(value: SSAValue, at: LocationAttr) -> Op:
    return plain_op(Operation(Kind.CONVERT, scalar_of(value.type)), [value], False, at)


def _sum_of(codewords: Sequence[SSAValue]) -> list[MixTerm]:
    same = identity_map(scalar_of(codewords[0].type).bits)
    return [
        MixTerm(lane, index, lane, same)
        for index, codeword in enumerate(codewords)
        for lane in range(lanes_of(codeword))
    ]
