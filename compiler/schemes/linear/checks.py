"""The gadget that opens sums which are 0 in a run with no fault, and shows nothing else of their terms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import xor

from maskc.compiler.schemes.boolean import isw
from maskc.compiler.schemes.linear.codewords import LinearScheme, linear_images, offsets_of
from maskc.compiler.schemes.linear.pending_maps import times, total
from maskc.compiler.schemes.scheme import Shares
from maskc.core.algebra.codes.redundancy import parity_checks
from maskc.core.builder import Builder, Value
from maskc.core.gadget import Claim, Gadget
from maskc.core.netlist import Property
from maskc.core.task import Task, TaskKind

_OPENED = "it is a share-wise map, then a free-SNI refresh of Boolean shares (docs/proofs/codes.md)"


def check_gadget(scheme: LinearScheme, task: Task) -> Gadget:
    """With no terms it gives the syndromes of its one operand."""

    def body(builder: Builder, *operands: Shares) -> Shares:
        sums = _of_terms(scheme, task, operands) if task.terms else _of_syndromes(scheme, operands[0])
        return [_opened(builder, shares, scheme.order) for shares in sums]

    return scheme.trace("check", task, body, Claim(Property.NIO, scheme.order, argument=_OPENED))


def _of_syndromes(scheme: LinearScheme, x: Shares) -> list[Shares]:
    """Boolean shares of each."""
    type = x[0].type
    code = scheme.encoding(type)
    return [
        [times(code.field, h, share).wire(type) for h, share in zip(check, x, strict=True) if h]
        for check in parity_checks(code)
    ]


def _of_terms(scheme: LinearScheme, task: Task, operands: Sequence[Shares]) -> list[Shares]:
    """Boolean shares of each sum. Each reads the shares of one index, and the first the public values too."""
    sides = list(zip(operands, task.operands, strict=True))
    as_mix = replace(task, kind=TaskKind.MIX, lanes=task.results, results=1)
    offsets, rows = offsets_of(as_mix, operands[0][0].builder, operands), []
    for i in range(max(map(len, operands))):
        lanes = [scheme.additive_shares(values, i) if operand.lanes else [] for values, operand in sides]
        images = zip(linear_images(as_mix, lanes, []), offsets, strict=True)
        rows.append([total(task.operation.type, [*terms, None if i else offset]) for terms, offset in images])
    return [list(filter(None, column)) for column in zip(*rows, strict=True)]


def _opened(builder: Builder, shares: Shares, order: int) -> Value:
    """Given the sum, all but one of the shares tell no more than that one. So few need little hiding."""
    if len(shares) <= 2:
        return reduce(xor, shares)
    if len(shares) == 3 or order == 1:
        mask = builder.random(shares[0].type)
        return reduce(xor, shares, mask) ^ mask
    return reduce(xor, isw.refresh(builder, shares))
