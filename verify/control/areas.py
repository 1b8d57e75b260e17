"""The memory that control code may touch, drawn up from the back end's layouts.

Those are hints: the code is proved against this map, whatever it is. All that the map must get right is
what the wrappers do too, which is to pass the parameters and to zero the message's part of a context.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise

from maskc.core.control import LARGEST_INT, Call, Cell, Context, Home, Routine, Store, within
from maskc.core.control_layout import REFRESH_EVERY, CellPlace, ControlCode, Places
from maskc.core.interface import Shape
from maskc.verify.control.sharings import Case, Content, Holder, Reader, Role, invariant
from maskc.verify.control.words import Algebra, Word
from maskc.verify.machine.image import Image
from maskc.verify.machine.state import Fault


class Kind(Enum):
    PLAIN = auto()
    SHARES = auto()
    WORD = auto()  # of a holder


@dataclass(eq=False)
class Area:
    name: str
    kind: Kind
    start: int
    size: Word
    holder: Holder | None = None
    index: int = 0  # among its holder's halves, or its words
    shape: Shape | None = None  # of one sharing
    unit: int = 1  # the bytes of one sharing

    @property
    def end(self) -> int:
        return self.start + self.size.high


@dataclass(eq=False)
class Space:
    """All that lies behind one pointer. In the stack and the context, what no area covers is plain."""

    name: str
    areas: list[Area]
    size: int = 0  # of those two. The others have no gaps
    is_writable: bool = False
    is_parameter: bool = False  # so it may overlap another
    words: dict[int, Word] = field(default_factory=dict)  # of a structure whose contents are known

    @property
    def holders(self) -> list[Holder]:
        return list(dict.fromkeys(area.holder for area in self.areas if area.holder))


class Surveyor:
    def __init__(self, code: ControlCode, image: Image, words: Algebra) -> None:
        self._code, self._image, self._words = code, image, words
        self._users: defaultdict[Cell, set[Reader]] = defaultdict(set)
        self._readers: defaultdict[Cell, dict[int, Reader]] = defaultdict(dict)
        for call in (s for each in code.program.routines for s in within(each.body) if isinstance(s, Call)):
            for position, operand in enumerate((*call.outputs, *call.inputs)):
                if isinstance(operand, Cell):
                    user = Reader(code.linkage.kernels[call.kernel].symbol, position)
                    self._users[operand].add(user)
                    if number := code.readers.get((call.kernel, position - len(call.outputs))):
                        self._readers[operand][number] = user

    def constants(self) -> Space:
        areas = []
        for store, name in self._code.constants.items():
            if symbol := self._image.symbols.get(name):
                size = len(self._image.constant_bytes(symbol.address, len(store.data)))
                areas.append(Area(store.name, Kind.PLAIN, symbol.address, self._words.constant(size)))
        return Space("the constants", areas)

    def parameter(self, store: Store) -> tuple[Space, Word]:
        """And its count."""
        words, is_output = self._words, store.home is Home.OUTPUT
        unit = self._unit(store.row) if store.row else 1
        count = words.unknown(0, LARGEST_INT // unit) if store.count is None else words.constant(store.count)
        area = Area(store.name, Kind.PLAIN, 0, count)
        if store.row:
            role = Role.ROWS if store.count != 1 else Role.RESULT if is_output else Role.PARAMETER
            first = Content.STALE if is_output else Content.SPENT if role is Role.ROWS else Content.FRESH
            holder = Holder(store.name, role, frozenset({Case((), (first,))}))
            area = Area(store.name, Kind.SHARES, 0, words.mul(count, unit), holder, 0, store.row, unit)
        return Space(f"`{store.name}`", [area], is_writable=is_output, is_parameter=True), count

    def context(self, context: Context) -> Space:
        layout = self._code.contexts[context]
        every = Area("refresh_every", Kind.PLAIN, REFRESH_EVERY, self._words.constant(4))
        space = Space("the context", _apart([every, *self._areas(layout, 0, True)], 0, layout.size))
        space.size, space.is_writable = layout.size, True
        start, end = layout.message.offset, sum(layout.message)
        if start % 4 or end % 4 or any(a.start < edge < a.end for a in space.areas for edge in (start, end)):
            raise Fault("the message's part of the context cuts through a member")
        for holder in space.holders:
            own = [area for area in space.areas if area.holder is holder]
            zeroed = [area for area in own if start <= area.start < end]
            if zeroed != own and any(area.kind is Kind.SHARES or area.index for area in zeroed):
                raise Fault(f"only some of `{holder.name}` lies in the message's part of the context")
        return space

    def frame(self, routine: Routine, top: int) -> Space:
        layout = self._code.frames[routine]
        start = top - layout.size
        return Space(routine.name, _apart(list(self._areas(layout, start, False)), start, top))

    def _unit(self, shape: Shape) -> int:
        if (size := self._code.linkage.sharing_bytes[shape]) % 4 or size <= 0:
            raise Fault(f"a sharing of a {shape} is said to have {size} bytes")
        return size

    def _areas(self, places: Places, base: int, lasts: bool) -> Iterator[Area]:
        for store, span in places.stores.items():
            start, size = base + span.offset, self._words.constant(span.size)
            if not store.row:
                yield Area(store.name, Kind.PLAIN, start, size)
                continue
            first = Case((), (Content.SPENT if lasts else Content.JUNK,))
            holder = Holder(store.name, Role.ROWS, frozenset({first}))
            yield Area(store.name, Kind.SHARES, start, size, holder, 0, store.row, self._unit(store.row))
        for cell, place in places.cells.items():
            yield from self._cell(cell, place, base, lasts)

    def _cell(self, cell: Cell, place: CellPlace, base: int, lasts: bool) -> Iterator[Area]:
        offsets = [place.reader] if place.half is None else [place.reader, place.half]
        halves, unit, word = len(offsets), self._unit(cell.shape), self._words.constant(4)
        unwritten = [Case((None,) * halves, (Content.JUNK,) * halves)]
        first = frozenset(invariant(halves, self._readers[cell]) if lasts else unwritten)
        holder = Holder(cell.name, Role.CELL, first, frozenset(self._users[cell]))
        for index, offset in enumerate(offsets):
            start, size = base + place.whole.offset + index * unit, self._words.constant(unit)
            yield Area(cell.name, Kind.SHARES, start, size, holder, index, cell.shape, unit)
            yield Area(cell.name, Kind.WORD, base + offset, word, holder, index)
        for name, offset in place.links.items() if lasts else ():
            symbol = self._image.symbols.get(name)
            cases = frozenset(Case((value,), ()) for value in (0, symbol.address | 1 if symbol else 0))
            link = Holder(f"the address of {name}", Role.LINK, cases)
            yield Area(link.name, Kind.WORD, base + offset, word, link)


def _apart(areas: list[Area], start: int, end: int) -> list[Area]:
    areas.sort(key=lambda area: (area.start, area.end))
    for area in areas:
        if area.start % 4 or area.size.high % area.unit or not start <= area.start <= area.end <= end:
            raise Fault(f"the place of `{area.name}` is unaligned, or beyond its frame or context")
    for first, second in pairwise(areas):
        if first.end > second.start:
            raise Fault(f"the places of `{first.name}` and `{second.name}` overlap")
    return areas
