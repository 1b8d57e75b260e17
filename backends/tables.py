"""The tables behind the leaf operations on narrow values. They are only ever indexed by single shares."""

from collections.abc import Iterable, Iterator
from functools import cache

from maskc.backends.plan.steps import ConstantTable, Plan, Straight
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field, Scalar
from maskc.core.interface import CONTEXT, RAM_TABLE

BY_TABLE = (Kind.POW, Kind.LINEAR, Kind.LOOKUP)


@cache
def function_table(operation: Operation, operand: Scalar) -> ConstantTable:
    count = len(operation.table) if operation.kind is Kind.LOOKUP else 1 << operand.bits
    return ConstantTable(tuple(map(operation.evaluate, range(count))), operation.type.size)


@cache
def product_table(field: Field) -> ConstantTable:
    """One table of bytes for a branch-free product: `table[log(a) + log(b)]`.

    It starts with the logarithms, as little-endian halfwords. Each is raised by half their total size, so
    that a sum of two points past them, at the powers. That of zero is so large that any sum finds a zero.
    """
    order = field.mask
    cycles = ([field.power(g, e) for e in range(order)] for g in range(1, order + 1))
    powers = next(cycle for cycle in cycles if len(set(cycle)) == order)
    logarithms = {power: exponent for exponent, power in enumerate(powers)} | {0: 2 * order}
    head = b"".join((logarithms[x] + order + 1).to_bytes(2, "little") for x in range(order + 1))
    return ConstantTable((*head, *powers, *powers, *[0] * (2 * order + 1)), 1)


class Tables:
    """Places the tables of one output, and names them in the order of their first use.

    A cache in front of flash would show whether two shares index the same line, so theirs go to RAM.
    """

    def __init__(self, prefix: str, plans: Iterable[Plan], in_ram: bool) -> None:
        self._prefix = prefix
        self.by_shares = {table for plan in plans for table in _indexed_by_shares(plan)}
        self.in_ram = self.by_shares if in_ram else set()
        self.used: dict[ConstantTable, str] = {}

    @property
    def share_bytes(self) -> int:
        return sum(table.size for table in self.used if table in self.by_shares)

    def __getitem__(self, table: ConstantTable) -> str:
        start = f"{RAM_TABLE}{self._prefix}" if table in self.in_ram else f"{self._prefix}_table"
        return self.used.setdefault(table, f"{start}_{len(self.used)}")


def _indexed_by_shares(plan: Plan) -> Iterator[ConstantTable]:
    # What a precomputing scheme calls public shares are shares all the same.
    has_phases = any(buffer.name == CONTEXT for buffer in plan.buffers)
    for node in (node for step in plan.run_counts() if isinstance(step, Straight) for node in step.nodes):
        operation = node.operation
        if operation and (has_phases or node.opaque or not node.exposure.is_public):
            if operation.kind in BY_TABLE:
                yield function_table(operation, node.operands[0].type)
            elif operation.kind is Kind.MUL and node.type.bits > 1:
                yield product_table(operation.field)
