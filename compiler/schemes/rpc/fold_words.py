"""Does bitwise products on half words, where no more than half their bits can reach a result.

A bitsliced cipher that runs on one block of two is the usual case. It pays where the shares of every
product must be stored. The sums between the products are folded with them, so only the values that enter
and leave such a region are converted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import networkx as nx
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import WithBody, plain_op
from maskc.compiler.dialects.leaves import is_secret, location_of
from maskc.compiler.schemes.rpc.needed_bits import needed_bits
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U16, U32
from maskc.core.builder import Builder, Value, outputs_of, replay
from maskc.core.nesting import flatten
from maskc.core.netlist import Netlist, Wire
from maskc.core.rewrites import Rewrite, RewriteLog


@dataclass(frozen=True)
class FoldWords(ModulePass):
    """Narrows products of words to 16 bits, where the bits that reach a result fit in those.

    For `rpc`, which stores the shares of every product.

        u16(x & y)   ->   u16(u32(u16(x) & u16(y)))

    Before and after: tests/compiler/schemes/rpc/fold_words.mlir
    """

    name = "fold-words"
    log: RewriteLog = field(default_factory=dict)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        blocks = [inner.body for inner in op.walk() if isinstance(inner, WithBody)]
        regions = [region for block in blocks for region in _bitwise_regions(block)]
        if not regions or (needed := needed_bits(op)) is None:
            return
        for region in regions:
            bits = reduce(or_, (needed[inner] for inner in region))
            if folding := _folding(bits):
                self.log.setdefault(_as_rewrite(bits, *folding), location_of(region[0]))
                _fold(region, *folding)


def _bitwise_regions(block: Block) -> list[list[gadget.GadgetOp]]:
    """Connected bitwise ops on shared words with a product among them, in the order of the block."""
    ops = [op for op in block.ops if isinstance(op, gadget.GadgetOp)]
    position = {
        op: index
        for index, op in enumerate(ops)
        if op.kind in (Kind.XOR, Kind.AND, Kind.NOT)
        and op.operation.type == U32
        and all(map(is_secret, op.operands))
    }
    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(position.values())
    made: dict[SSAValue, int] = {op.result: index for op, index in position.items()}
    graph.add_edges_from((index, made[v]) for op, index in position.items() for v in op.operands if v in made)
    regions = ([ops[index] for index in sorted(part)] for part in nx.connected_components(graph))
    return [region for region in regions if any(isinstance(op, gadget.MulOp) for op in region)]


def _folding(bits: int) -> tuple[Netlist, Netlist] | None:
    """Maps into a half word and back that keep `bits`, if one shift puts the high ones between the low."""
    low, high = bits & U16.mask, bits & ~U16.mask
    fitting = (
        d for d in range(U16.bits, 0, -1) if not low >> d and high >> d <= U16.mask and not high >> d & low
    )
    if (distance := next(fitting, None)) is None:
        return None
    down, up = Builder(), Builder()
    x, y = down.input(U32)[0], up.input(U16)[0].converted(U32)
    if high:
        x *= down.constant(U32, bits)
        x ^= x.apply(Kind.SHR, amount=distance)
        y ^= y.apply(Kind.SHL, amount=distance)
    return down.finish("fold", [x.converted(U16)]), up.finish("unfold", [y])


def _as_rewrite(bits: int, fold: Netlist, unfold: Netlist) -> Rewrite:
    """On one op of each kind, and for the bits that matter."""

    def sample(is_folded: bool) -> Netlist:
        builder = Builder()
        words: Sequence[Value] = [builder.input(U32)[0] for _ in range(3)]
        a, b, c = (flatten(fold, builder, [word])[0] for word in words) if is_folded else words
        result = a * b ^ ~c
        result = flatten(unfold, builder, [result])[0] if is_folded else result
        return builder.finish("folding into half words", [result * builder.constant(U32, bits)])

    return Rewrite(sample(False), sample(True))


def _fold(region: list[gadget.GadgetOp], fold: Netlist, unfold: Netlist) -> None:
    narrow: dict[SSAValue, SSAValue] = {}
    inside = set[Op](region)
    for op in region:
        for value in op.operands:
            if value not in narrow:
                narrow[value] = _mapped(fold, value, op)
        a, *b = (narrow[value] for value in op.operands)
        if isinstance(op, gadget.MulOp):
            new: Op = gadget.multiply(a, b[0], op.location)
        else:
            new = gadget.affine(Operation(op.kind, U16), [a, *b], op.location)
        Rewriter.insert_op(new, InsertPoint.before(op))
        narrow[op.result] = new.results[0]
        if outside := [use for use in op.result.uses if use.operation not in inside]:
            wide = _mapped(unfold, new.results[0], op)
            for use in outside:
                use.operation.operands[use.index] = wide
    for op in reversed(region):
        Rewriter.erase_op(op)


def _mapped(formula: Netlist, value: SSAValue, before: Op) -> SSAValue:
    def make(position: int, wire: Wire, operands: list[SSAValue]) -> SSAValue:
        assert wire.operation is not None
        at = before.location
        op = (
            gadget.affine(wire.operation, operands, at)
            if operands
            else plain_op(wire.operation, [], False, at)
        )
        Rewriter.insert_op(op, InsertPoint.before(before))
        return op.results[0]

    return outputs_of(formula, replay(formula, [value], make))[0]
