"""Which bits of each shared value can have any bearing on a kernel's results.

A *sink* is a bit of a result, or a needed bit of what enters an op that is not linear. Going backwards, each
bit gets the set of sinks that it flips. These sets add up exactly, so a bit that a transposition adds to a
word twice is seen not to matter.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import count

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation as Op

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.dialects.leaves import constant_of, is_secret, scalar_of
from maskc.compiler.dialects.unrolling import run_kernel
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.task import TaskKind

_MOST_SINKS = 1 << 16  # their sets are integers of so many bits


@dataclass(eq=False)
class _Value:
    bits: int  # 0 if it is public
    constant: int | None = None
    flips: dict[int, int] = field(default_factory=lambda: defaultdict(int))  # by bit, a set of sinks


def needed_bits(module: ModuleOp) -> dict[Op, int] | None:
    """For each gadget op, the bits of its result that matter in any run. None if the sinks are too many."""
    runs: list[tuple[gadget.GadgetOp, list[_Value], _Value]] = []

    def step(op: Op, operands: list[_Value]) -> list[_Value]:
        (result,) = op.results
        if not isinstance(op, gadget.GadgetOp):
            return [_Value(0, constant_of(result))]
        runs.append((op, operands, value := _Value(scalar_of(result.type).bits)))
        return [value]

    inputs = [_Value(scalar_of(a.type).bits * is_secret(a)) for a in kernel_of(module).body.args]
    sinks = count()
    for result in run_kernel(module, inputs, step):
        _make_sinks(result, (1 << result.bits) - 1, sinks)
    needed: dict[Op, int] = defaultdict(int)
    while runs:
        op, operands, result = runs.pop()
        bits = sum(1 << bit for bit, flipped in result.flips.items() if flipped)
        needed[op] |= bits
        constants = [operand.constant for operand in operands if not operand.bits]
        is_linear = op.task_kind not in (TaskKind.MUL, TaskKind.POW) and (
            op.kind is Kind.XOR or None not in constants
        )
        for operand in (operand for operand in operands if operand.bits and bits):
            if is_linear:
                constant = 0 if op.kind is Kind.XOR or not constants else constants[0]
                for source, target in _entries(op.operation, operand.bits, constant):
                    operand.flips[source] ^= result.flips[target]
            else:
                _make_sinks(
                    operand, bits if op.kind in (Kind.AND, Kind.OR) else (1 << operand.bits) - 1, sinks
                )
        if next(sinks) > _MOST_SINKS:
            return None
    return needed


def _make_sinks(value: _Value, bits: int, sinks: Iterator[int]) -> None:
    for bit in range(value.bits):
        if bits >> bit & 1:
            value.flips[bit] ^= 1 << next(sinks)


@cache
def _entries(operation: Operation, bits: int, constant: int) -> list[tuple[int, int]]:
    """Each bit of the varying operand, with each bit of the result that it flips."""
    offset = operation.evaluate(0, constant)
    images = (operation.evaluate(1 << source, constant) ^ offset for source in range(bits))
    return [(s, t) for s, image in enumerate(images) for t in range(image.bit_length()) if image >> t & 1]
