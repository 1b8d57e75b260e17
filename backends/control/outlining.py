"""Writes a run of instructions that several places have only once, and calls it from each.

Such a *part* is straight-line code with no frame: it sees its caller's. It may fail, and may end in a call,
which then returns to the routine.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from maskc.backends.armv7m.spelling import Line
from maskc.backends.control.listing import Branch, Item, Listing, most_bytes

_LONGEST = 24  # instructions
_CALL_BYTES, _RETURN_BYTES = 4, 2
_STAYS = re.compile(r"^\.|^(push|pop|blx) |\blr\b|^\w+ sp,")
_FRAME_WORD = re.compile(r"\[sp, #(\d+)\]")

_Run = tuple[Item, ...]
_Site = tuple[int, int]  # a listing, and an index into its items


def outline(listings: Sequence[Listing], symbol_of: Callable[[int], str]) -> list[Listing]:
    """Changes the listings, and gives the parts. `symbol_of` names them by their numbers."""
    parts: list[Listing] = []
    while chosen := _choose(listings):  # a later part may end in a call of an earlier one
        calls: dict[_Site, tuple[int, str]] = {}
        for run, sites in chosen:
            symbol, (first, _) = symbol_of(len(parts)), sites[0]
            parts.append(part := Listing(symbol, listings[first].at))
            part.items = _ended(run)
            calls |= dict.fromkeys(sites, (len(run), symbol))
        for (number, start), (length, symbol) in sorted(calls.items(), reverse=True):
            items = listings[number].items
            items[start : start + length] = [Line(f"bl {symbol}", getattr(items[start], "at", None))]
    return parts


def _ended(run: _Run) -> list[Item]:
    *most, last = run
    if isinstance(last, Line) and _is_call(last):
        return [*most, Branch(last.text.removeprefix("bl "))]
    return [*run, Line("bx lr")]


def _is_call(item: Item) -> bool:
    return isinstance(item, Line) and item.text.startswith("bl ")


def _movable(item: Item, listing: Listing) -> Item | None:
    """Without its source line. What touches scratch words stays: the checker follows those by routine."""
    if isinstance(item, Branch):
        return replace(item, at=None) if item.leaves and item.condition else None
    if not isinstance(item, Line) or _STAYS.search(item.text):
        return None
    word = _FRAME_WORD.search(item.text)
    return None if word and int(word[1]) < listing.scratch_bytes else Line(item.text)


def _runs(listing: Listing) -> Iterator[tuple[_Run, int]]:
    items = [_movable(item, listing) for item in listing.items]
    for start in range(len(items)):
        run: _Run = ()
        for item in items[start : start + _LONGEST]:
            if item is None:
                break
            run += (item,)
            yield run, start
            if _is_call(item):
                break


def _gain(run: _Run, count: int) -> int:
    """In bytes. A routine's failures mostly share a branch, and a part's do not."""
    once = sum(map(most_bytes, run)) + _RETURN_BYTES * (not _is_call(run[-1]))
    each = sum(2 if isinstance(item, Branch) else most_bytes(item) for item in run)
    return count * (each - _CALL_BYTES) - once


def _choose(listings: Sequence[Listing]) -> list[tuple[_Run, list[_Site]]]:
    """Greedily. A run's gain only falls as others are taken, so it is worked out again when it comes up."""
    found: dict[_Run, list[_Site]] = defaultdict(list)
    for number, listing in enumerate(listings):
        for run, start in _runs(listing):
            found[run].append((number, start))
    runs = [run for run, sites in found.items() if len(sites) > 1]
    queue = sorted((-_gain(run, len(found[run])), number) for number, run in enumerate(runs))
    taken: set[_Site] = set()
    chosen = []
    while queue and queue[0][0] < 0:
        expected, number = heapq.heappop(queue)
        run, sites, covered = runs[number], [], set[_Site]()
        for listing_number, start in found[run]:
            span = {(listing_number, start + offset) for offset in range(len(run))}
            if span.isdisjoint(taken) and span.isdisjoint(covered):
                sites.append((listing_number, start))
                covered |= span
        if (gain := _gain(run, len(sites))) < -expected:
            heapq.heappush(queue, (-gain, number))
        else:
            chosen.append((run, sites))
            taken |= covered
    return chosen
