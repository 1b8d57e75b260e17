"""From the circuit dialect to the gadget dialect. Operations on public values stay as they are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from xdsl.context import Context
from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import FuncOp, LoopOp, PlainOp, SecretType, kernel_of
from maskc.compiler.dialects.conversion import Conversion
from maskc.compiler.dialects.leaves import array_type, is_secret, length_of, location_of, scalar_of
from maskc.compiler.dialects.sites import result_sites
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.builder import Builder, outputs_of, replay
from maskc.core.netlist import Netlist, Wire
from maskc.core.rewrites import Rewrite, RewriteLog


@dataclass(frozen=True)
class LowerToGadgets(ModulePass):
    """Turns each operation on secrets into an affine map, a multiplication or a power of sharings.

    For every scheme. A result that is declared public is refreshed and then decoded.

        circuit.and(secret, public)   ->   gadget.affine
        circuit.and(secret, secret)   ->   gadget.mul

    Before and after: tests/compiler/passes/circuit/lower_to_gadgets.mlir
    """

    name = "lower-to-gadgets"
    log: RewriteLog = field(default_factory=dict)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _Lowering(self.log).run(op)
        _meet_declared_secrecy(kernel_of(op))


class _Lowering(Conversion):
    def __init__(self, log: RewriteLog) -> None:
        super().__init__()
        self._log = log

    def types(self, type: Attribute) -> Sequence[Attribute]:
        return [gadget.shared_type(scalar_of(type)) if isinstance(type, SecretType) else type]

    def convert(self, op: Op, block: Block) -> Sequence[SSAValue]:
        assert isinstance(op, PlainOp)
        if not is_secret(op.result):
            return self.copy(op, block)
        operation, operands = op.operation, self.flat(op.operands)
        if operation.kind is Kind.OR and all(map(is_secret, operands)):
            rewrite = _de_morgan(operation)
            self._log.setdefault(rewrite, location_of(op))
            ops = gadgets_for(rewrite.after, operands, op.location)
        else:
            ops = [gadget_for(operation, operands, op.location)]
        block.add_ops(ops)
        return ops[-1].results


def gadget_for(operation: Operation, operands: Sequence[SSAValue], at: LocationAttr) -> Op:
    if operation.is_affine([is_secret(operand) for operand in operands]):
        return gadget.affine(operation, operands, at)
    if operation.kind is Kind.POW:
        return gadget.PowOp.of(operation, operands, operands[0].type, at)
    assert operation.kind in (Kind.AND, Kind.MUL)
    return gadget.multiply(operands[0], operands[1], at)


def gadgets_for(formula: Netlist, operands: Sequence[SSAValue], at: LocationAttr) -> list[Op]:
    """An op for each wire of a formula on shared operands. The last one gives its result."""
    ops: list[Op] = []

    def make(position: int, wire: Wire, arguments: list[SSAValue]) -> SSAValue:
        assert wire.operation is not None
        ops.append(gadget_for(wire.operation, arguments, at))
        return ops[-1].results[0]

    results = outputs_of(formula, replay(formula, operands, make))
    assert results == list(ops[-1].results)
    return ops


@cache
def _de_morgan(either: Operation) -> Rewrite:
    before, after = Builder(), Builder()
    (a,), (b,), (x,), (y,) = (builder.input(either.type) for builder in (before, before, after, after))
    return Rewrite(before.finish("or", [before.apply(either, a, b)]), after.finish("or", [~(~x * ~y)]))


def _meet_declared_secrecy(kernel: FuncOp) -> None:
    """Unmasks a public result, and shares whatever is public in a secret one."""
    due = [(value, buffer.shares > 0) for buffer, _, (value,) in kernel.placed_results]
    sites = result_sites(kernel, apart={value for value, shared in due if shared})
    collections = {loop: loop.collections for loop in kernel.body.ops if isinstance(loop, LoopOp)}
    for site, (_, shared) in dict(zip(sites, due, strict=True)).items():
        value = site.value
        if is_secret(value) == shared:
            continue
        if shared:
            site.interpose(
                gadget.affine(Operation(Kind.CONVERT, scalar_of(value.type)), [value], kernel.location)
            )
        else:
            site.interpose(*gadget.unmask(value, kernel.location))
        if isinstance(loop := site.op.parent_op(), LoopOp):
            for result in collections[loop][site.index - loop.carry_count]:
                type, length = site.value.type, length_of(result)
                Rewriter.replace_value_with_new_type(result, array_type(type, length) if length else type)
