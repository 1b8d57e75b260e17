"""Makes one gadget of the shifts, masks and sums that move bits between codewords of over 8 bits.

A cast is a dozen such operations. None commutes with the code, so alone each would be a gadget that decodes
share by share and encodes again.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import WithBody
from maskc.compiler.dialects.gadget import AffineOp
from maskc.compiler.dialects.leaves import constant_of, is_secret, location_of, scalar_of
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra.linear_maps import linear_part
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import Scalar, is_wide
from maskc.core.builder import Builder, outputs_of, replay
from maskc.core.netlist import Netlist, Wire
from maskc.core.rewrites import Rewrite, RewriteLog
from maskc.core.task import MixTerm

_MOST_OPS = 128  # of one gadget, which keeps the work linear in the program


@dataclass(frozen=True)
class FuseConversions(ModulePass):
    """Replaces linear maps that start at a wide code, or between two codes, by one mix for each result.

    For `ipm`, and for `code` with one secret to a codeword.

        u32(a) ^ (u32(b) << 8)   ->   mix(a, b)

    Before and after: tests/compiler/schemes/linear/fuse_conversions.mlir
    """

    name = "fuse-conversions"
    scheme: Scheme
    log: RewriteLog

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in [inner.body for inner in op.walk() if isinstance(inner, WithBody)]:
            self._fuse(block)

    def _fuse(self, block: Block) -> None:
        fusible: dict[AffineOp, None] = {}
        for op in block.ops:
            if not isinstance(op, AffineOp) or not _moves_bits(op):
                continue
            if self._leaves_code(op) or any(operand.owner in fusible for operand in op.operands):
                fusible[op] = None
        cones: dict[SSAValue, dict[AffineOp, None]] = {}  # of each value that need not be computed
        roots = []
        for op in fusible:
            cone = {inner: None for operand in op.operands for inner in cones.get(operand, ())} | {op: None}
            if len(cone) < _MOST_OPS and all(use.operation in fusible for use in op.result.uses):
                cones[op.result] = cone
            elif len(cone) > 1:
                roots.append(list(cone))
        for ops in reversed(roots):
            self._replace(ops)
        for op in reversed(fusible):
            if op.result in cones:
                block.erase_op(op)

    def _leaves_code(self, op: AffineOp) -> bool:
        source, target = scalar_of(next(filter(is_secret, op.operands)).type), op.operation.type
        old, new = self.scheme.encoding(source, 1), self.scheme.encoding(target, 1)
        return op.kind is not Kind.XOR and (old != new or bool(new and is_wide(new.field)))

    def _replace(self, cone: list[AffineOp]) -> None:
        root, (sources, before) = cone[-1], _formula(cone)
        type = root.operation.type
        terms = [
            MixTerm(0, index, 0, _columns(before, index, scalar_of(s.type)))
            for index, s in enumerate(sources)
        ]
        mix = gadget.mix(terms, sources, gadget.shared_type(type), root.location)
        self.log.setdefault(Rewrite(before, mix.task.specification()), location_of(root))
        Rewriter.replace_op(root, mix)


def _moves_bits(op: AffineOp) -> bool:
    """Whether it is a fixed linear map, not of bytes alone. Products and powers have gadgets of their own."""
    if all(scalar_of(value.type).bits <= 8 for value in (op.result, *op.operands)):
        return False
    constants = [constant_of(operand) for operand in op.operands if not is_secret(operand)]
    if op.kind in (Kind.MUL, Kind.POW, Kind.NOT) or len(constants) == len(op.operands):
        return False
    return not constants or (op.kind is Kind.AND and None not in constants)


def _formula(cone: list[AffineOp]) -> tuple[list[SSAValue], Netlist]:
    """The secrets that the ops read from outside, and the last op's result as a plain function of them."""
    builder, made = Builder(), {op.result for op in cone}
    outer = dict.fromkeys(operand for op in cone for operand in op.operands if operand not in made)
    sources = list(filter(is_secret, outer))
    values = {source: builder.input(scalar_of(source.type))[0] for source in sources}
    for value in outer:
        if (constant := constant_of(value)) is not None and value not in values:
            values[value] = builder.constant(scalar_of(value.type), constant)
    for op in cone:
        values[op.result] = builder.apply(op.operation, *(values[operand] for operand in op.operands))
    return sources, builder.finish("conversion", [values[cone[-1].result]])


def _columns(formula: Netlist, index: int, type: Scalar) -> tuple[int, ...]:
    def compute(position: int, wire: Wire, operands: list[int]) -> int:
        assert wire.operation is not None
        return wire.operation.evaluate(*operands)

    def image(value: int) -> int:
        inputs = [value * (other == index) for other in range(len(formula.inputs))]
        return outputs_of(formula, replay(formula, inputs, compute))[0]

    return linear_part(image, type.bits)
