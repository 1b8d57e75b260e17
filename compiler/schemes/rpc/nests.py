"""From the gadget dialect to shares and bundles, for a scheme whose gadgets are nested.

Each part of a gadget becomes one function, however often it is used, and nothing is flattened. A shared
value becomes a bundle and its public share; both phases still lie in one kernel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from xdsl.context import Context
from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.ir import Operation as Op
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects.bundle import JoinOp, SplitOp, bundle_type, width_of
from maskc.compiler.dialects.circuit import CallOp, FuncOp, LoopOp, end_with, kernel_of, plain_op
from maskc.compiler.dialects.conversion import Conversion
from maskc.compiler.dialects.gadget import GadgetOp, SharedType
from maskc.compiler.dialects.leaves import plain_type, scalar_of
from maskc.compiler.dialects.mapping import Row, fuse_into_reader, map_over
from maskc.compiler.dialects.share import share_op, share_type
from maskc.compiler.passes.gadget.expand import spell_out
from maskc.compiler.schemes.rpc.precomputing import PrecomputingScheme
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.columns import find_columns
from maskc.core.interface import Direction
from maskc.core.nesting import Bundle, Part
from maskc.core.netlist import Netlist


@dataclass(frozen=True)
class ExpandNests(ModulePass):
    """Replaces each sharing by a bundle and a public share, and each gadget by calls of its parts.

    For `rpc`, in place of `ExpandGadgets`.

        x ^ y   ->   call rpc.add(bundle of x, bundle of y);  public share of x ^ that of y

    Before and after: tests/compiler/schemes/rpc/expand_nests.mlir
    """

    name = "expand-nests"
    scheme: PrecomputingScheme

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _Expansion(self.scheme, kernel_of(op).symbol).run(op)
        _meet_buffers(kernel_of(op), self.scheme.shares)


class _Expansion(Conversion):
    def __init__(self, scheme: PrecomputingScheme, kernel: str) -> None:
        super().__init__()
        self._scheme, self._kernel = scheme, kernel
        self._callees: dict[Part, FuncOp] = {}

    def types(self, type: Attribute) -> Sequence[Attribute]:
        if not isinstance(type, SharedType):
            return [type]
        return [bundle_type(scalar_of(type), self._scheme.shares), type.plain]

    def convert(self, op: Op, block: Block) -> Sequence[SSAValue]:
        if not isinstance(op, GadgetOp):
            return self.copy(op, block)
        return self._use(self._scheme.nest(op.task), self.flat(op.operands), block, op.location)

    def _use(self, part: Part, operands: Row, block: Block, at: LocationAttr) -> Row:
        if not _is_called(part):
            return self._spell(part, operands, block, at)
        if part not in self._callees:
            body = Block(arg_types=[operand.type for operand in operands])
            end_with(body, self._spell(part, body.args, body, at))
            name = f"{self._kernel}.{part.name}.{len(self._callees) + 1}"
            self._callees[part] = self.functions[name] = FuncOp.of(name, body, at)
        block.add_op(call := CallOp.of(self._callees[part], operands, at))
        return call.results

    def _spell(self, part: Part, operands: Row, block: Block, at: LocationAttr) -> Row:
        if isinstance(part, Netlist):
            return _spell_netlist(part, operands, block, at)
        values: dict[Bundle, SSAValue] = dict(zip(part.inputs, operands, strict=True))
        for step in part.steps:
            inputs = [values[bundle] for bundle in step.operands]
            if step.part:
                results = self._use(step.part, inputs, block, at)
            elif len(inputs) == 1:
                results = _added(block, SplitOp.of(inputs[0], len(step.results), at))
            else:
                results = _added(block, JoinOp.of(inputs, at))
            values.update(zip(step.results, results, strict=True))
        return [values[bundle] for bundle in part.outputs]


@cache
def _is_called(part: Part) -> bool:
    """What only draws randoms, only works online or only wraps one call is no larger than a call."""
    if isinstance(part, Netlist):
        return part.random_count > 0 and any(wire.operation for wire in part.wires)
    return sum(step.part is not None and _is_called(step.part) for step in part.steps) > 1


def _added(block: Block, op: Op) -> Row:
    block.add_op(op)
    return op.results


def _shares_of(value: SSAValue, block: Block, at: LocationAttr) -> Row:
    return _added(block, SplitOp.of(value, width_of(value), at)) if width_of(value) else [value]


def _spell_netlist(netlist: Netlist, operands: Row, block: Block, at: LocationAttr) -> Row:
    inputs = [share for operand in operands for share in _shares_of(operand, block, at)]
    wires = iter(spell_out(netlist, find_columns(netlist), inputs, block, at))
    ports = [(port.public, [next(wires) for _ in port.wires]) for port in netlist.outputs]
    return [(shares if public else _added(block, JoinOp.of(shares, at)))[0] for public, shares in ports]


def _meet_buffers(kernel: FuncOp, shares: int) -> None:
    """A buffer has no public share: on the way in it is 0, and on the way out it joins share 0."""
    at, inner, body = kernel.location, kernel.body, Block()

    def gather(block: Block, row: Row) -> Row:
        return _added(block, JoinOp.of(row, at))

    def scatter(block: Block, row: Row) -> Row:
        first, *others = _shares_of(row[0], block, at)
        total = share_op(Operation(Kind.XOR, scalar_of(first.type)), [first, row[1]], first.type, at)
        return [*_added(block, total), *others]

    def argument(type: Attribute) -> SSAValue:
        return body.insert_arg(type, len(body.args))

    arguments: list[SSAValue] = []
    for buffer in (buffer for buffer in kernel.buffers if buffer.direction is not Direction.OUT):
        type = buffer.shape.limb
        if not buffer.shares:
            arguments += [argument(plain_type(type)) for _ in range(buffer.values)]
            continue
        rows = [[argument(share_type(type, 1 << i)) for i in range(shares)] for _ in range(buffer.values)]
        (zero,) = _added(body, plain_op(Operation(Kind.CONSTANT, type), [], False, at))
        arguments += [value for (bundle,) in map_over(rows, gather, body, at) for value in (bundle, zero)]

    end, gathering = kernel.terminator, [op for op in body.ops if isinstance(op, LoopOp)]
    Rewriter.inline_block(kernel.region.detach_block(inner), InsertPoint.at_end(body), arguments)
    yielded, results = iter(list(end.operands)), list[SSAValue]()
    Rewriter.erase_op(end)
    for buffer in (buffer for buffer in kernel.buffers if buffer.direction is not Direction.IN):
        if buffer.shares:
            rows = [[next(yielded), next(yielded)] for _ in range(buffer.values)]
            results += [share for row in map_over(rows, scatter, body, at) for share in row]
        else:
            results += [next(yielded) for _ in range(buffer.values)]
    kernel.region.add_block(end_with(body, results))
    for loop in gathering:
        fuse_into_reader(loop)
    buffers = [replace(buffer, shares=buffer.shares * shares) for buffer in kernel.buffers]
    kernel.make_kernel(kernel.kernel_purpose, buffers)
