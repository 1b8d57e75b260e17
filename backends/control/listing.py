"""The instructions of one routine, and the choice of the shortest form for each of its branches."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count, pairwise

from maskc.backends.armv7m.spelling import Line
from maskc.core.support.errors import Location

_PAIRS = (("eq", "ne"), ("lo", "hs"), ("ls", "hi"), ("lt", "ge"), ("le", "gt"), ("vs", "vc"))
OPPOSITE = {a: b for pair in _PAIRS for a, b in (pair, pair[::-1])}

_SHORT_REACH = 240  # of a 16-bit conditional branch, with some room for the stubs between
_ZERO_TEST_REACH = 126  # of CBZ, which goes forward only
_SETS_ZERO_FLAG = re.compile(r"(?:add|sub|and|orr|eor|bic|lsl|lsr|asr|mov)s (r\d),")
_KNOWN = re.compile(r"(?:ldr|str|movs) (r\d), (#\d+|\[(?:sp|r7), #\d+\])")
_LOW = "r[0-7]"
# Forms of 16 bits, with the largest number that each holds and what that is a multiple of.
_NARROW = [
    (re.compile(form), largest, step)
    for form, largest, step in (
        (rf"(?:ldr|str) {_LOW}, \[sp, #(\d+)\]|add {_LOW}, sp, #(\d+)", 1020, 4),
        (rf"(?:ldr|str) {_LOW}, \[{_LOW}, #(\d+)\]", 124, 4),
        (rf"(?:ldr|str)b {_LOW}, \[{_LOW}, #(\d+)\]", 31, 1),
        (rf"(?:movs|cmp) {_LOW}, #(\d+)", 255, 1),
        (rf"(?:adds|subs) (?P<same>{_LOW}), (?P=same), #(\d+)", 255, 1),
        (rf"(?:adds|subs) {_LOW}, {_LOW}, #(\d+)", 7, 1),
        (rf"(?:and|orr|eor)s {_LOW}, {_LOW}, {_LOW}|rev {_LOW}, {_LOW}", 0, 1),  # two are always the same
        (rf"(?:lsl|lsr|asr)s {_LOW}, {_LOW}, #(\d+)", 31, 1),
        (rf"(?:mov|cmp) \w+, r\d+|(?:adds|subs) {_LOW}, {_LOW}, {_LOW}|blx r\d|stmia r0!, .*", 0, 1),
    )
]


@dataclass(frozen=True)
class Branch:
    target: str  # a local label, or the symbol of a helper that never returns
    condition: str = ""
    tested: str = ""  # a low register, if the condition is of its comparison with 0
    at: Location | None = None

    @property
    def leaves(self) -> bool:
        return not self.target.startswith(".L")


@dataclass(frozen=True)
class Label:
    name: str


Item = Line | Branch | Label


class Listing:
    def __init__(self, symbol: str, at: Location, scratch_bytes: int = 0) -> None:
        self.symbol, self.at, self.scratch_bytes, self._numbers = symbol, at, scratch_bytes, count()
        self.items: list[Item] = []

    def emit(self, *texts: str) -> None:
        self.items += [Line(text, self.at) for text in texts]

    def label(self) -> str:
        return f".L{self.symbol}_{next(self._numbers)}"

    def place(self, label: str) -> None:
        self.items.append(Label(label))

    def branch(self, target: str, condition: str = "", tested: str = "") -> None:
        self.items.append(Branch(target, condition, tested, self.at))

    def tidy(self, arrivals: Sequence[int]) -> None:
        """The prologue puts r0 and those above it at these offsets in the frame."""
        while (shorter := _without_reloads(_tidied(_threaded(self.items)), arrivals)) != self.items:
            self.items = shorter

    def lines(self) -> list[Line]:
        items = self.items
        for helper in dict.fromkeys(
            each.target for each in items if isinstance(each, Branch) and each.leaves
        ):
            items = self._with_stubs(items, helper)
        return _spelled(items)

    def _with_stubs(self, items: list[Item], helper: str) -> list[Item]:
        """A branch to another section takes 32 bits, so those that are near one another share one."""
        offsets, items = _offsets(items), list(items)
        sites = {
            n: x for n, x in enumerate(items) if isinstance(x, Branch) and x.condition and x.target == helper
        }
        gaps = [n + 1 for n, each in enumerate(items) if _ends_flow(each)]
        stubs: dict[int, str] = {}
        for first in list(sites):
            last = bisect_right(gaps, offsets[first] + _SHORT_REACH, key=offsets.__getitem__) - 1
            if first not in sites or last < 0:
                continue
            near = [n for n in sites if abs(offsets[n] - offsets[gaps[last]]) <= _SHORT_REACH]
            if len(near) > 1:
                label = stubs[gaps[last]] = self.label()
                for number in near:
                    items[number] = replace(sites.pop(number), target=label)
        for gap in sorted(stubs, reverse=True):
            items[gap:gap] = [Label(stubs[gap]), Branch(helper)]
        return items


def _ends_flow(item: Item) -> bool:
    return (isinstance(item, Branch) and not item.condition) or (
        isinstance(item, Line) and item.text.endswith("pc}")
    )


def _threaded(items: list[Item]) -> list[Item]:
    """A branch goes to the last of several labels, and on through any branch there."""
    onward: dict[str, str] = {}
    for item, following in pairwise(items):
        if isinstance(item, Label) and isinstance(following, Label):
            onward[item.name] = following.name
        elif isinstance(item, Label) and isinstance(following, Branch) and not following.condition:
            onward[item.name] = following.target
    onward = {label: target for label, target in onward.items() if target not in onward}  # so loops end
    return [replace(x, target=onward.get(x.target, x.target)) if isinstance(x, Branch) else x for x in items]


def _tidied(items: list[Item]) -> list[Item]:
    """Without what nothing reaches, nor branches to the next instruction."""
    wanted = Counter(item.target for item in items if isinstance(item, Branch))
    kept: list[Item] = []
    for item in items:
        match kept[-2:], item:
            case _, Label(name) if not wanted[name]:
                continue
            case [*_, Branch(target)], Label(name) if target == name:
                kept.pop()
            case [Branch(target, condition) as over, Branch(other, "")], Label(name) if (
                target == name and condition
            ):
                kept[-2:] = [replace(over, target=other, condition=OPPOSITE[condition])]
            case [*_, Branch(_, "")], Branch() | Line() if not _is_directive(item):
                continue
        kept.append(item)
    return kept


def _without_reloads(items: list[Item], arrivals: Sequence[int]) -> list[Item]:
    """Without loads of what the register has held since the last label or call."""
    held = {(f"r{number}", f"[sp, #{offset}]") for number, offset in enumerate(arrivals)}
    kept: list[Item] = []
    for item in items:
        if isinstance(item, Label):
            held = set()
        elif isinstance(item, Line):
            mnemonic, *operands = re.split(",? ", item.text, maxsplit=2)
            known = _KNOWN.fullmatch(item.text)
            pair = {(known[1], known[2])} if known else set()
            if mnemonic.startswith("str"):
                held = {each for each in held if not _may_overlap(each[1], known and known[2])} | pair
            elif pair and pair <= held:
                continue
            elif mnemonic in ("bl", "blx", "smull", "stmia"):
                held = set()
            elif mnemonic != "cmp":  # sp moves only before the first load and behind the last
                held = {each for each in held if each[0] not in operands[:1]} | pair
        kept.append(item)
    return kept


def _may_overlap(operand: str, stored: str | None) -> bool:
    """With a word that is stored in the frame or the context, or else with any store."""
    if operand.startswith("#") or not stored:
        return not operand.startswith("#")
    (base, offset), (other_base, other) = (each.strip("[]").split(", #") for each in (operand, stored))
    return base == other_base and abs(int(offset) - int(other)) < 4


def _is_directive(item: Item) -> bool:
    return isinstance(item, Line) and item.text.startswith(".")


def most_bytes(item: Item) -> int:
    if isinstance(item, Branch):
        return 6 if item.tested else 4
    if isinstance(item, Label) or _is_directive(item):
        return 0
    for form, largest, step in _NARROW:
        if match := form.fullmatch(item.text):
            number = next((int(group) for group in match.groups() if group and group.isdigit()), 0)
            if number <= largest and number % step == 0:
                return 2
    return 4


def _offsets(items: list[Item]) -> list[int]:
    """No distance is larger than these make it."""
    return [0, *accumulate(map(most_bytes, items))]


def _spelled(items: list[Item]) -> list[Line]:
    offsets = _offsets(items)
    labels = {item.name: offsets[n] for n, item in enumerate(items) if isinstance(item, Label)}
    lines: list[Line] = []
    for number, item in enumerate(items):
        if isinstance(item, Branch):
            texts = [f"b{item.condition}{'.w' * item.leaves} {item.target}"]
            flags = _SETS_ZERO_FLAG.match(lines[-1].text) if lines else None
            if item.tested and not (flags and flags[1] == item.tested):
                is_near = 0 < labels.get(item.target, -1) - offsets[number + 1] <= _ZERO_TEST_REACH
                zero_test = f"{'cbz' if item.condition == 'eq' else 'cbnz'} {item.tested}, {item.target}"
                texts = [zero_test] if is_near else [f"cmp {item.tested}, #0", *texts]
            lines += [Line(text, item.at) for text in texts]
        else:
            lines.append(Line(f"{item.name}:") if isinstance(item, Label) else item)
    return lines
