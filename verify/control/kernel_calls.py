"""A call of a kernel from control code: what the kernel's proof asks of it, and what it leaves."""

from collections.abc import Sequence
from itertools import combinations

from maskc.core.control_layout import ControlCode
from maskc.core.interface import Buffer, Direction, Kernel, Purpose
from maskc.verify.control.areas import Area, Kind
from maskc.verify.control.memory import MemoryPath, Piece
from maskc.verify.control.sharings import (
    Content,
    Holder,
    Known,
    Reader,
    Role,
    described,
    implies,
    is_public,
    is_sharing,
)
from maskc.verify.control.words import Word
from maskc.verify.machine.armv7m.instruction import CALLER_SAVED, PC
from maskc.verify.machine.state import Fault

IN_REGISTERS = 4
SPOILT = frozenset({0, *(register for register in CALLER_SAVED if register < PC)})


def call_out(path: MemoryPath) -> None:
    """To any function that keeps to the AAPCS, and leaves all that it may spoil public."""
    if path.sp % 8:
        raise Fault("the stack is not aligned to 8 bytes")
    for register in sorted(SPOILT):
        path.registers[register] = path.unknown()
    path.spoil_flags()


class KernelCalls:
    """Of one entry."""

    def __init__(self, code: ControlCode) -> None:
        self._sources = code.sources
        self._bridges = {code.linkage.kernels[name].symbol for name in code.linkage.bridges}
        self._reader_of: dict[
            Holder, Reader
        ] = {}  # each parameter has one on all paths, as its caller is told

    def call(self, path: MemoryPath, kernel: Kernel) -> list[MemoryPath]:
        """Gives the paths on which it succeeds and fails."""
        *addresses, source = self._arguments(path, len(kernel.buffers) + 1)
        self._check_setting(path, kernel, source)
        path.settle()
        operands = [_operand(path, *pair) for pair in zip(kernel.buffers, addresses, strict=True)]
        _check_apart(path, kernel.buffers, operands)
        shared = [(n, operands[n][0]) for n, buffer in enumerate(kernel.buffers) if buffer.shares]
        for position, piece in shared:
            self._take(path, kernel, position, piece)
        for buffer, pieces in zip(kernel.buffers, operands, strict=True):
            if not buffer.shares and buffer.direction is not Direction.IN:
                path.overwrite(pieces[0])
        path.forget(lambda piece: piece.space.is_parameter)  # the source of masks is anyone's code
        call_out(path)

        failed = path.fork()
        path.registers[0], failed.registers[0], failed.has_failed = path.constant(0), path.unknown(1), True
        for position, piece in shared:
            direction, area = kernel.buffers[position].direction, _area(piece)
            if direction is Direction.OUT:
                self._write(path, kernel, piece)
                failed.turn(area, lambda known: Content.STALE)
                failed.unblank(area)
            elif direction is Direction.INOUT:
                path.turn(area, lambda known: Content.REFRESHED)
                failed.turn(area, lambda known: Content.SPENT)
        return [path, failed]

    @staticmethod
    def _arguments(path: MemoryPath, count: int) -> list[Word]:
        """Those on the stack are the kernel's from now on."""
        stacked = range(path.sp, path.sp + 4 * (count - IN_REGISTERS), 4)
        if not all(at in path.saved for at in stacked):
            raise Fault("its arguments on the stack are not known")
        return [*path.registers[: min(count, IN_REGISTERS)], *map(path.saved.pop, stacked)]

    def _check_setting(self, path: MemoryPath, kernel: Kernel, source: Word) -> None:
        if path.has_failed:
            raise Fault("a kernel is called after another has failed")
        if path.source is None:
            raise Fault("a kernel is called outside the gate, so interrupts may be on")
        widths = tuple(bits for bits, _ in kernel.nonzero_words)
        if source is not path.source[0] or self._sources[path.source[1]] != widths:
            raise Fault("the kernel is not given its source of masks")
        if any(frame.start < path.sp for frame in path.frames):
            raise Fault("the kernel's stack overlaps a frame")

    def _take(self, path: MemoryPath, kernel: Kernel, position: int, piece: Piece) -> None:
        area, buffer, reader = _area(piece), kernel.buffers[position], Reader(kernel.symbol, position)
        holder = area.holder
        assert holder
        if buffer.direction is not Direction.IN and not piece.space.is_writable:
            raise Fault(f"the kernel writes to `{area.name}`, which is only to be read")
        if buffer.direction is Direction.INOUT:
            if kernel.purpose is not Purpose.REFRESH or holder.role is not Role.CELL:
                raise Fault(f"`{area.name}` is changed in place, which only the refresh of a cell may do")
            wrong = [known for known in path.contents(area) if not is_sharing(known)]
        elif holder.role is Role.CELL and reader not in holder.users:
            raise Fault(f"`{area.name}` is given as buffer {position}, which the program never does")
        elif buffer.direction is Direction.OUT:
            wrong = [known for known in path.contents(area) if known is not Content.BLANK]
            wrong *= piece not in path.blanked
        elif kernel.purpose is Purpose.COPY:
            wrong = [known for known in path.contents(area) if not is_sharing(known)]
        else:
            wrong = self._read(path, reader, area, holder)
        if wrong:
            verb = "written" if buffer.direction is Direction.OUT else "read"
            raise Fault(f"`{area.name}` may be {verb} while it {described(wrong[0])}")

    def _read(self, path: MemoryPath, reader: Reader, area: Area, holder: Holder) -> list[Known]:
        """Gives the contents that it must not find."""
        if holder.role not in (Role.CELL, Role.PARAMETER):
            raise Fault(f"`{area.name}` goes to a kernel, and may go only to copies")
        if holder.role is Role.PARAMETER and (other := self._reader_of.setdefault(holder, reader)) != reader:
            return [other]
        needed = Content.REFRESHED if reader.symbol in self._bridges else reader
        wrong = [known for known in path.contents(area) if not implies(known, needed)]
        path.turn(area, lambda known: reader)
        return wrong

    def _write(self, path: MemoryPath, kernel: Kernel, piece: Piece) -> None:
        area = _area(piece)
        assert area.holder
        path.unblank(area)
        if area.holder.role is Role.ROWS:
            is_all = piece.size is area.size
            path.turn(area, lambda known: Content.SPENT if is_all or is_sharing(known) else Content.STALE)
            return
        written = Content.SPENT if kernel.symbol in self._bridges else Content.FRESH

        def aged(index: int, known: Known) -> Known:
            return written if index == area.index else known if is_public(known) else Content.STALE

        path.change(
            area.holder, lambda case: case._replace(halves=tuple(aged(*h) for h in enumerate(case.halves)))
        )


def _area(piece: Piece) -> Area:
    assert piece.area
    return piece.area


def _operand(path: MemoryPath, buffer: Buffer, address: Word) -> list[Piece]:
    size = path.constant(buffer.size)
    if not buffer.shares and buffer.direction is Direction.IN:
        return path.plain(address, size)
    piece, *more = path.pieces(address, size)
    area = piece.area
    if not buffer.shares:
        if more or not area or area.kind is not Kind.PLAIN or piece.space.is_parameter:
            raise Fault(f"its result `{buffer.name}` is no plain variable of a frame or the context")
        return [piece]
    if more or not area or not area.shape or not path.is_whole(piece, area.unit):
        raise Fault(f"its buffer `{buffer.name}` is no whole sharing")
    shape = buffer.row or buffer.shape
    rows = buffer.shape.limb_count // shape.limb_count
    if (shape.limb, shape.limb_count, buffer.size) != (
        area.shape.limb,
        area.shape.limb_count,
        rows * area.unit,
    ):
        raise Fault(f"`{area.name}` holds a {area.shape}, and is given for a {shape}")
    return [piece]


def _check_apart(path: MemoryPath, buffers: Sequence[Buffer], operands: Sequence[list[Piece]]) -> None:
    """Only plain inputs may overlap. All else lies in areas, and those of two spaces never share a byte."""
    pieces = [(buffer, piece) for buffer, own in zip(buffers, operands, strict=True) for piece in own]
    for (first, a), (second, b) in combinations(pieces, 2):
        if a.area is b.area and any(
            each.shares or each.direction is not Direction.IN for each in (first, second)
        ):
            in_order = (path.not_above(path.add(x.offset, x.size), y.offset) for x, y in ((a, b), (b, a)))
            if not path.shows(path.or_(*in_order)):
                raise Fault(f"its buffers `{first.name}` and `{second.name}` may overlap")
