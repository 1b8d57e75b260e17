"""Describes the buffers of a compiled kernel to the checker, as its header describes them to a caller."""

from maskc.compiler.interface import Buffer, Direction, Kernel
from maskc.compiler.schemes.scheme import Scheme
from maskc.verify.binary.arguments import Argument, Kind


def arguments_of(kernel: Kernel, scheme: Scheme) -> list[Argument]:
    """Only the scheme knows what the shares in a buffer mean."""
    return [*(_argument(buffer, scheme) for buffer in kernel.buffers), Argument(Kind.RNG)]


def _argument(buffer: Buffer, scheme: Scheme) -> Argument:
    if buffer.direction is Direction.OUT:
        return Argument(Kind.OUT if buffer.shares else Kind.PUBLIC_OUT, buffer.size)
    if not buffer.shares:
        return Argument(Kind.PUBLIC, buffer.size)
    limb = buffer.shape.limb
    return Argument(
        Kind.SECRET,
        buffer.size // buffer.shares,
        buffer.shares,
        limb.bits,
        scheme.encoding(limb, buffer.lanes),
        -buffer.shape.limb_count % buffer.lanes,
    )
