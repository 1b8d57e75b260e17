"""The bundle dialect: whole sharings in memory, and the context that joins the two phases of a call.

It stands beside the share dialect where gadgets are nested. A call passes a bundle by its address, so
the call is as short for 27 shares as for 3.

    %a, %b, %c = "bundle.split"(%x) : (!bundle.of<i32, 9>) -> (!bundle.of<i32, 3>, ...)
"""

from collections.abc import Sequence
from functools import cache

from xdsl.dialects.builtin import IntAttr, LocationAttr
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    result_def,
    var_operand_def,
    var_result_def,
)

from maskc.compiler.dialects.leaves import MaskedType, plain_type, scalar_of
from maskc.compiler.dialects.share import share_type
from maskc.core.algebra.scalars import Scalar


@irdl_attr_definition
class BundleType(MaskedType):
    name = "bundle.of"
    plain: Attribute
    width: IntAttr


@cache
def bundle_type(scalar: Scalar, width: int) -> BundleType:
    return BundleType(plain_type(scalar), IntAttr(width))


def width_of(value: SSAValue) -> int:
    """The shares in a bundle; 0 for any other value."""
    return value.type.width.data if isinstance(value.type, BundleType) else 0


@irdl_op_definition
class SplitOp(IRDLOperation):
    """Equal pieces of a bundle, in order: smaller bundles, or single shares."""

    name = "bundle.split"
    whole = operand_def(BundleType)
    pieces = var_result_def()

    @classmethod
    def of(cls, whole: SSAValue, count: int, at: LocationAttr | None) -> "SplitOp":
        scalar, width = scalar_of(whole.type), width_of(whole) // count
        types = [
            bundle_type(scalar, width) if width > 1 else share_type(scalar, 1 << i) for i in range(count)
        ]
        return cls.create(operands=[whole], result_types=types, location=at)


@irdl_op_definition
class JoinOp(IRDLOperation):
    name = "bundle.join"
    pieces = var_operand_def()
    whole = result_def(BundleType)

    @classmethod
    def of(cls, pieces: Sequence[SSAValue], at: LocationAttr | None) -> "JoinOp":
        type = bundle_type(scalar_of(pieces[0].type), sum(width_of(piece) or 1 for piece in pieces))
        return cls.create(operands=pieces, result_types=[type], location=at)


@irdl_op_definition
class KeepOp(IRDLOperation):
    """Puts one value, or two of at most 16 bits, in the next word of the context."""

    name = "bundle.keep"
    values = var_operand_def()


@irdl_op_definition
class FetchOp(IRDLOperation):
    """What the next word of the context was given. The online phase fetches in the order of the keeps."""

    name = "bundle.fetch"
    values = var_result_def()


BUNDLE = Dialect("bundle", [SplitOp, JoinOp, KeepOp, FetchOp], [BundleType])
