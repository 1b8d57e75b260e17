"""Keeps 0 away from powers: x^e becomes (x + D)^e + D, where D, the Dirac function, is 1 if x is 0, else 0.

The D of parallel powers are computed together, bit-sliced in words. That is written in ordinary ops of the
gadget dialect, so the composition rule sees that one word holds a share of every base, and places refreshes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from operator import mul, xor

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import WithBody, plain_op
from maskc.compiler.dialects.leaves import location_of
from maskc.compiler.passes.circuit.lower import gadget_for
from maskc.compiler.passes.gadget.batches import in_batches, reorder
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U32, Field
from maskc.core.builder import Builder, Value, outputs_of, replay
from maskc.core.netlist import Wire
from maskc.core.rewrites import Rewrite, RewriteLog

LANES = 16  # the most bases that share their ANDs: four words of four bytes
_LOWER_BITS = {1: 0x55555555, 2: 0x33333333}  # of each pair of bits at this distance


@dataclass(frozen=True)
class AvoidZeroBases(ModulePass):
    """Moves the base of each power away from 0, which a multiplicative mask would not hide.

    For `multiplicative`. With D = 1 if x is 0, and else 0:

        x^e   ->   (x + D)^e + D

    Before and after: tests/compiler/schemes/multiplicative/avoid_zero_bases.mlir
    """

    name = "avoid-zero-bases"
    log: RewriteLog

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in [inner.body for inner in op.walk() if isinstance(inner, WithBody)]:
            self._convert(block)

    def _convert(self, block: Block) -> None:
        batches = in_batches(block, lambda op: op.operation.type if isinstance(op, gadget.PowOp) else None)
        if any(len(batch) > 1 for batch in batches):
            reorder(block, batches)
        for batch in batches:
            powers = [op for op in batch if isinstance(op, gadget.PowOp)]
            for start in range(0, len(powers), LANES):
                together = powers[start : start + LANES]
                for power, dirac in zip(together, self._diracs(together), strict=True):
                    self._move_base(power, dirac)

    def _diracs(self, powers: Sequence[gadget.PowOp]) -> list[SSAValue]:
        first = powers[0]
        rewrite = _sliced_dirac(first.operation.field, len(powers))
        self.log.setdefault(rewrite, location_of(first))

        def make(position: int, wire: Wire, operands: list[SSAValue]) -> SSAValue:
            assert wire.operation is not None
            op: Op = (
                gadget_for(wire.operation, operands, first.location)
                if operands
                else plain_op(wire.operation, [], False, first.location)
            )
            Rewriter.insert_op(op, InsertPoint.before(first))
            return op.results[0]

        return outputs_of(rewrite.after, replay(rewrite.after, [op.operands[0] for op in powers], make))

    def _move_base(self, power: gadget.PowOp, dirac: SSAValue) -> None:
        self.log.setdefault(_moved_base(power.operation), location_of(power))
        add, at = Operation(Kind.XOR, power.operation.type), power.location
        base = gadget.affine(add, [power.operands[0], dirac], at)
        moved = gadget.PowOp.of(power.operation, base.results, base.result.type, at)
        moved.attributes["nonzero"] = UnitAttr()
        Rewriter.replace_op(power, [base, moved, gadget.affine(add, [moved.result, dirac], at)])


def _dirac(x: Value) -> Value:
    return x.builder.apply(Operation(Kind.LOOKUP, x.type, table=(1, *[0] * x.type.mask)), x)


@cache
def _moved_base(power: Operation) -> Rewrite:
    """The second output says that the new base is never 0. The gadget's security rests on that."""
    before, after = Builder(), Builder()
    plain = [before.apply(power, *before.input(power.type)), before.constant(power.type, 0)]
    (x,) = after.input(power.type)
    base = x ^ (dirac := _dirac(x))
    moved = [after.apply(power, base) ^ dirac, _dirac(base)]
    return Rewrite(before.finish("power", plain), after.finish("power", moved))


@cache
def _sliced_dirac(field: Field, lanes: int) -> Rewrite:
    before, after = Builder(), Builder()
    plain = [_dirac(*before.input(field)) for _ in range(lanes)]
    sliced = _slice_and_compare([after.input(field)[0] for _ in range(lanes)], field)
    return Rewrite(before.finish("Dirac function", plain), after.finish("Dirac function", sliced))


def _slice_and_compare(bases: list[Value], field: Field) -> list[Value]:
    """With n words, base i starts as byte i // n of word i % n, and its result ends as bit i % n there."""
    count = 1 if len(bases) <= 4 else 2 if len(bases) <= 8 else 4
    words = [
        reduce(xor, (_shifted(x.converted(U32), Kind.SHL, 8 * n) for n, x in enumerate(bases[word::count])))
        for word in range(count)
    ]
    for distance in (d for d in (1, 2) if d < count):
        for low in (word for word in range(count) if not word & distance):
            words[low], words[low + distance] = _exchanged(words[low], words[low + distance], distance)
    # Word j now holds the bits j, j + n and so on of every base.
    clear = reduce(mul, (~word for word in words[: field.bits]))
    for distance in (d for d in (4, 2, 1) if count <= d < field.bits):
        clear *= _shifted(clear, Kind.SHR, distance)
    one = clear.builder.constant(U32, 1)
    places = (8 * (index // count) + index % count for index in range(len(bases)))
    return [(_shifted(clear, Kind.SHR, place) * one).converted(field) for place in places]


def _exchanged(low: Value, high: Value, distance: int) -> tuple[Value, Value]:
    """Of each pair of bits, the upper one of `low` changes places with the lower one of `high`."""
    change = (_shifted(low, Kind.SHR, distance) ^ high) * low.builder.constant(U32, _LOWER_BITS[distance])
    return low ^ _shifted(change, Kind.SHL, distance), high ^ change


def _shifted(word: Value, kind: Kind, amount: int) -> Value:
    return word.apply(kind, amount=amount) if amount else word
