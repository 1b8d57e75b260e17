"""The C expressions in an entry's wrapper: the words that it hands on, and the sizes that it refuses."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from maskc.backends.control.c_words import word_in_c
from maskc.capi.entries import CEntry
from maskc.capi.opening import refusal
from maskc.compiler.control.words import read_by
from maskc.core.control import Count, Home, Load, Store, Word
from maskc.core.control_layout import argument_words

_Spelling = Callable[[Store | Count], str]  # of an address, an `int` or a count


class Wrapper(NamedTuple):
    words: list[str]  # the context, then `argument_words`, from the wrapper's parameters
    refusal: str | None  # from the array `words`, in which an invalid pointer is null
    asked: list[int]  # the words that it reads, but for the context

    @staticmethod
    def of(entry: CEntry) -> "Wrapper":
        return Wrapper(list(_handed_on(entry)), *_refusal_in_c(entry))

    @property
    def may_fail(self) -> bool:
        return any("&failed" in word for word in self.words)

    @property
    def computes(self) -> bool:
        """Whether it calls the functions on words."""
        return any("maskc_" in text for text in (*self.words, self.refusal or ""))


def _handed_on(entry: CEntry) -> Iterator[str]:
    def spelling(word: Store | Count) -> str:
        if word is entry.entry.has_begun:
            return "(uintptr_t)&has_begun"
        if isinstance(word, Store):
            return f"(uintptr_t){entry.stores[word].name}"
        if word.store in entry.counts:
            count, element = entry.counts[word.store].name, entry.stores[word.store].size
            return count if word.store.row or element == 1 else f"MASKC_BYTES({count}, {element}u)"
        return _count_of_result(entry, entry.entry.counts[word.store], spelling)

    yield "(uintptr_t)context" if entry.context else "0"
    yield from map(spelling, argument_words(entry.entry.routine))


def _count_of_result(entry: CEntry, count: Word, spelling: _Spelling) -> str:
    if isinstance(count, Count):
        return spelling(count)
    pointers = [store for store in dict.fromkeys(read_by(count)) if store.home is Home.INPUT]
    text = _in_c(entry, count, spelling)
    if pointers:  # a null one is an error of its own, and then no size is known
        text = (
            " && ".join(spelling(store) for store in pointers if isinstance(store, Store)) + f" ? {text} : 0"
        )
    return f"maskc_count(&failed, {text})" if "&failed" in text else text


def _refusal_in_c(entry: CEntry) -> tuple[str | None, list[int]]:
    places = {word: at for at, word in enumerate(argument_words(entry.entry.routine), 1)}
    asked: dict[int, int] = {}

    def spelling(word: Store | Count) -> str:
        return f"words[asked[{asked.setdefault(places[word], len(asked))}]]" if word in places else "words[0]"

    word = refusal(entry.entry.routine)
    return _in_c(entry, word, spelling) if word != 0 else None, list(asked)


def _in_c(entry: CEntry, word: Word, spelling: _Spelling) -> str:
    def leaf(leaf: Count | Load) -> str:
        if isinstance(leaf, Count):
            return f"(uint32_t)({spelling(leaf)})"
        store, start, size = leaf.region.store, _in_c(entry, leaf.region.start, spelling), leaf.region.count
        if store.home is Home.VALUE:
            value = f"(uint32_t)({spelling(store)})"
            return value if size == 4 else f"({value} >> 8 * ({start} & 3) & ((1u << 8 * {size}) - 1))"
        offset = (
            entry.context.layout.stores[store].offset if store not in entry.stores and entry.context else 0
        )
        limit = _in_c(entry, Count(store) if store.count is None else store.count, spelling)
        return f"maskc_peek(&failed, {spelling(store)}, {offset}, {limit}, {start}, {size})"

    return word_in_c(word, leaf)
