"""Writes each share of an input in terms of independent variables: the secrets, and uniform masks.

Boolean shares are masks themselves, but for the last, which is the secret XOR the others. A codeword is its
secrets and masks times the generator, so on the shares of a redundant code each syndrome is zero as written.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from maskc.core.algebra import word_maps
from maskc.core.algebra.scalars import Field
from maskc.core.algebra.word_maps import WordMap
from maskc.verify.binary.run.arguments import Argument, ArgumentKind
from maskc.verify.binary.run.terms import Variable


def is_share(variable: Variable) -> bool:
    return variable.kind is ArgumentKind.SECRET and variable.share >= 0


def is_secret(variable: Variable) -> bool:
    return variable.kind is ArgumentKind.SECRET and variable.share < 0


def parts_of(share: Variable, arguments: Sequence[Argument]) -> list[tuple[Variable, WordMap]]:
    """The share is the XOR of these maps of these variables."""
    assert share.argument is not None
    argument = arguments[share.argument]
    encoding = argument.encoding
    if encoding is None:
        same, last = word_maps.masking((1 << share.bits) - 1), argument.shares - 1
        if share.share < last:
            return [(_mask(share, share.share), same)]
        return [*((_mask(share, n), same) for n in range(last)), (_secret(share, share.index), same)]
    first, end = share.index * encoding.lanes, argument.size // 4 * encoding.lanes - argument.spare_lanes
    rows = [(_mask(share, n), row) for n, row in enumerate(encoding.generator[encoding.lanes :])]
    rows += [(_secret(share, n), encoding.generator[n - first]) for n in range(first, end)[: encoding.lanes]]
    return [(part, scaling(encoding.field, row[share.share])) for part, row in rows if row[share.share]]


def _mask(share: Variable, number: int) -> Variable:
    name = f"{share.name.partition('.')[0]}.mask{number}[{share.index}]"
    return replace(share, kind=ArgumentKind.RANDOM, name=name, share=number)


def _secret(share: Variable, index: int) -> Variable:
    return replace(share, name=f"{share.name.partition('.')[0]}[{index}]", index=index, share=-1)


@cache
def scaling(field: Field, factor: int) -> WordMap:
    return word_maps.of_function(partial(field.multiply, factor), field.mask)
