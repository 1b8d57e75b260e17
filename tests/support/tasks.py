"""Tasks to ask a scheme for, and what its gadgets come to."""

from collections import Counter

from maskc.core.algebra.linear_maps import linear_part
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.support.run import Run
from maskc.core.task import MixTerm, Task, TaskKind, TaskOperand
from maskc.core.verdict import Basis
from maskc.verify.gadgets.claims import prove_gadget

GF16, GF256 = Field(4, 0x13), Field(8, 0x11B)


def product_task(lanes=1, field=GF256, related=False):
    return Task(
        TaskKind.MUL, Operation(Kind.MUL, field), (TaskOperand(field, lanes),) * 2, lanes, related=related
    )


def refresh_task(lanes=1, field=GF256):
    return Task(TaskKind.REFRESH, Operation(Kind.CONVERT, field), (TaskOperand(field, lanes),), lanes)


def squaring_task(lanes=1, field=GF256):
    square, operands = Operation(Kind.POW, field, 2), (TaskOperand(field, lanes),)
    if lanes == 1:
        return Task(TaskKind.AFFINE, square, operands, 1)
    terms = tuple(MixTerm(lane, 0, lane, linear_part(square.evaluate, field.bits)) for lane in range(lanes))
    return Task(TaskKind.MIX, Operation(Kind.CONVERT, field), operands, lanes, terms=terms)


def kinds(netlist):
    return Counter(wire.operation.kind for wire in netlist.wires if wire.operation)


def is_proved(gadget):
    return all(proof.basis is not Basis.NONE for proof in prove_gadget(gadget, Run(jobs=1)))
