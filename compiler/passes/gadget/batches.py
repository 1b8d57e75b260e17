"""Orders a block so that independent operations of one kind stand together, ready to share a codeword."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from xdsl.ir import Block, SSAValue
from xdsl.ir import Operation as Op

from maskc.compiler.dialects.circuit import LoopOp, uses_within
from maskc.compiler.dialects.gadget import GadgetOp
from maskc.compiler.dialects.leaves import constant_of, is_secret
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import Field, is_wide
from maskc.core.task import TaskKind


def lane_wise_kind(op: Op) -> Hashable | None:
    """What ops must have in common to become one gadget. None if it is public, or a mix can do it."""
    if not isinstance(op, GadgetOp):
        return None
    # Folded into a mix, a squaring in a wide field would make each later map a dense matrix.
    is_wide_square = op.kind is Kind.POW and is_wide(op.operation.type)
    if op.task_kind is not TaskKind.AFFINE or is_wide_square:
        return op.task_kind, op.operation
    is_product = op.kind in (Kind.AND, Kind.OR, Kind.MUL) and any(map(is_secret, op.operands))
    if is_product and all(is_secret(operand) or constant_of(operand) is None for operand in op.operands):
        return op.task_kind, op.operation
    return None


def product_kind(op: Op) -> Hashable | None:
    """The same, where only the multiplications and powers of secret field elements are batched."""
    if isinstance(op, GadgetOp) and op.task_kind in (TaskKind.MUL, TaskKind.POW):
        return lane_wise_kind(op) if isinstance(op.operation.type, Field) else None
    return None


def reorder(block: Block, batches: list[list[Op]]) -> None:
    ops = [block.detach_op(op) for batch in batches for op in batch]
    assert block.last_op is not None
    block.insert_ops_before(ops, block.last_op)


def in_batches(block: Block, kind_of: Callable[[Op], Hashable | None]) -> list[list[Op]]:
    """All ops but the last, in a valid order. Each goes as early as it can; one with no kind, alone."""
    depths: dict[SSAValue, int] = {}  # the most ops with a kind on any way to the value
    alone: dict[int, list[list[Op]]] = defaultdict(list)
    together: dict[int, dict[Hashable, list[Op]]] = defaultdict(lambda: defaultdict(list))
    for op in list(block.ops)[:-1]:
        reads = uses_within(op) if isinstance(op, LoopOp) else op.operands
        depth, kind = max((depths.get(value, 0) for value in reads), default=0), kind_of(op)
        if kind is None:
            alone[depth].append([op])
        else:
            together[depth][kind].append(op)
        depths.update(dict.fromkeys(op.results, depth + (kind is not None)))
    levels = sorted({*alone, *together})
    return [batch for depth in levels for batch in (*alone[depth], *together[depth].values())]
