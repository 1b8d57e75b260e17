"""Describes the buffers of a compiled kernel to the checker, as its header describes them to a caller."""

from collections.abc import Sequence
from dataclasses import replace

from maskc.core.interface import CONTEXT, Buffer, Direction, Kernel, Purpose
from maskc.core.sharing import Sharing
from maskc.verify.binary.run.arguments import Argument, ArgumentKind, EntryPoint


def arguments_of(kernel: Kernel, sharing: Sharing) -> list[Argument]:
    return [*(_argument(buffer, sharing) for buffer in kernel.buffers), _source([kernel])]


def calls_of(kernels: Sequence[Kernel], sharing: Sharing) -> tuple[list[EntryPoint], list[Argument]]:
    """For the phases of one function. The context is one buffer: a later phase reads what the first wrote."""
    arguments: list[Argument] = []
    calls, context = [], None
    for kernel in kernels:
        positions = []
        for buffer in kernel.buffers:
            if buffer.name == CONTEXT and context is not None:
                positions.append(context)
                continue
            context = len(arguments) if buffer.name == CONTEXT else context
            positions.append(len(arguments))
            arguments.append(_argument(buffer, sharing))
        calls.append((kernel.symbol, positions))
    source = len(arguments)
    return [EntryPoint(symbol, (*positions, source)) for symbol, positions in calls], [
        *arguments,
        _source(kernels),
    ]


def _source(kernels: Sequence[Kernel]) -> Argument:
    nonzero_bits = tuple(bits for kernel in kernels for bits, _ in kernel.nonzero_words)
    return Argument(ArgumentKind.RNG, nonzero_bits=nonzero_bits, lies_anywhere=True)


def _argument(buffer: Buffer, sharing: Sharing) -> Argument:
    is_output = buffer.direction is Direction.OUT
    if not buffer.shares:
        return Argument(
            ArgumentKind.PUBLIC_OUT if is_output else ArgumentKind.PUBLIC, buffer.size, lies_anywhere=True
        )
    if is_output:
        return Argument(ArgumentKind.OUT, buffer.size)
    return _secret(buffer, sharing)


def outputs_of(kernel: Kernel) -> set[int]:
    """The positions of the buffers that it may write."""
    return {position for position, each in enumerate(kernel.buffers) if each.direction is not Direction.IN}


def returned_sharings(kernel: Kernel, sharing: Sharing) -> dict[int, Argument]:
    """By position, what the shared buffers that it writes must be.

    A refresh may keep a period. Any other result may go to a kernel that assumes a uniform sharing.
    """
    layouts = {
        position: _secret(buffer, sharing)
        for position, buffer in enumerate(kernel.buffers)
        if buffer.shares and buffer.direction is not Direction.IN
    }
    if kernel.purpose is Purpose.REFRESH:
        return layouts
    return {position: replace(layout, mask_period=0) for position, layout in layouts.items()}


def _secret(buffer: Buffer, sharing: Sharing) -> Argument:
    limb = buffer.shape.limb
    period = sharing.mask_period(limb, buffer.values)
    return Argument(
        ArgumentKind.SECRET,
        buffer.size // buffer.shares,
        buffer.shares,
        limb.bits,
        sharing.encoding(limb, buffer.lanes),
        -buffer.shape.limb_count % buffer.lanes,
        period * limb.words if period < buffer.values else 0,
        buffer.row_values * buffer.value_size if buffer.row else 0,
    )
