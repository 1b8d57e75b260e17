"""Products of polynomials over GF(2), out of integer products.

Each word is cut in four parts, each with every fourth bit. The integer product of two parts then holds, in
each group of four bits, the number of terms at that place, whose lowest bit is the coefficient. Products
are summed as integers for as long as no count can pass 15. Words are joined by Karatsuba's method.
"""

from collections.abc import Iterator, Sequence, Set
from functools import cache
from itertools import accumulate, combinations, count, zip_longest

from maskc.backends.wide.words import FULL, ZERO, Bits, WordBuilder, WordProgram

Polynomial = list[Bits]  # the low word first

_SPACING = 4
_MOST = (1 << _SPACING) - 1
_EVERY_FOURTH = 0x11111111
_HALVES = ((), (0,), (1,), (0, 1))
_OPERATION, _FURTHER_RUN = 2, 5  # what each is taken to cost
_LARGEST_KEPT = [list(accumulate((n & kept for n in range(_MOST + 1)), max)) for kept in range(_MOST + 1)]

Counts = tuple[int, ...]  # a bound on each group of four bits
# Integer products summed in one pair of words: which, and the halves to cut down to coefficients before it.
Run = tuple[tuple[int, tuple[int, ...]], ...]


def add(builder: WordBuilder, a: Polynomial, b: Polynomial, words_up: int = 0) -> Polynomial:
    return [builder.xor(x, y) for x, y in zip_longest(a, [*[ZERO] * words_up, *b], fillvalue=ZERO)]


def multiply(builder: WordBuilder, a: Polynomial, b: Polynomial) -> Polynomial:
    """Of two polynomials with equally many words."""
    if len(a) == 1:
        return _multiply_words(builder, a[0], b[0])
    if len(a) == 2:
        return _multiply_two_words(builder, a, b)
    if len(a) == 3:
        return _multiply_by_pairs(builder, a, b)
    # With X the upper half's place: (1 + X)(low + X high) + X middle, which takes fewer sums.
    half = len(a) // 2
    low = multiply(builder, a[:half], b[:half])
    outer = add(builder, low, multiply(builder, a[half:], b[half:]), half)
    middle = multiply(builder, add(builder, a[:half], a[half:]), add(builder, b[:half], b[half:]))
    return add(builder, outer, add(builder, middle, outer), half)


@cache
def word_product() -> WordProgram:
    """As a builder's callee, it serves for all its products of words."""
    builder = WordBuilder([FULL, FULL])
    return builder.finish(_multiply_words(builder, builder.inputs[0], builder.inputs[1]))


def _multiply_two_words(builder: WordBuilder, a: Polynomial, b: Polynomial) -> Polynomial:
    """The same formula, ordered so that few words wait while a product takes twelve registers."""
    first, carried = _multiply_words(builder, a[0], b[0])
    sums = builder.total(a), builder.total(b)
    second, last = _multiply_words(builder, a[1], b[1], (carried, ZERO))
    addend = builder.xor(first, second), builder.xor(second, last)
    return [first, *_multiply_words(builder, *sums, addend), last]


def _multiply_by_pairs(builder: WordBuilder, a: Polynomial, b: Polynomial) -> Polynomial:
    """One product for each word, and one for each two words."""
    squares = [_multiply_words(builder, x, y) for x, y in zip(a, b, strict=True)]
    result = [word for square in squares for word in square]
    for i, j in combinations(range(len(a)), 2):
        cross = _multiply_words(builder, builder.xor(a[i], a[j]), builder.xor(b[i], b[j]))
        result = add(builder, result, add(builder, add(builder, cross, squares[i]), squares[j]), i + j)
    return result


def _multiply_words(
    builder: WordBuilder, a: Bits, b: Bits, addend: Sequence[Bits] = (ZERO, ZERO)
) -> Polynomial:
    if builder.callee:
        length = a.ones.bit_length() + b.ones.bit_length() - 1
        return add(builder, list(addend), builder.call(a, b, (1 << length) - 1) if a.ones and b.ones else [])
    xs, ys = (
        [builder.settled(builder.masked(word, _EVERY_FOURTH << i)) for i in range(_SPACING)]
        for word in (a, b)
    )
    result = list(addend)
    # The place that is summed in two runs goes last, when the parts give up their registers.
    for place in (0, 2, 3, 1):
        factors = [(x, y) for i, x in enumerate(xs) if (y := ys[(place - i) % _SPACING]).ones and x.ones]
        terms = tuple(_terms(x.ones, y.ones, place) for x, y in factors)
        total, mask = [ZERO, ZERO], _EVERY_FOURTH << place
        for run in _cheapest_runs(terms, place):
            counts: Counts = ()
            pair: Polynomial = []
            for number, halves in run:
                pair = [builder.masked(word, mask) if h in halves else word for h, word in enumerate(pair)]
                counts = _sum(_cut(counts, halves, place), terms[number])
                pair = builder.multiply(*factors[number], pair, _ones(counts, place))
            total = add(builder, total, pair)
        result = add(builder, result, [builder.masked(word, mask) for word in total])
    return result


@cache
def _terms(x: int, y: int, place: int) -> Counts:
    """The most terms in each group of the product of two parts."""
    return tuple((x * y) >> bit & _MOST for bit in range(place, 64, _SPACING))


def _sum(a: Counts, b: Counts) -> Counts:
    return tuple(map(sum, zip_longest(a, b, fillvalue=0)))


def _ones(counts: Counts, place: int) -> int:
    groups = (((1 << most.bit_length()) - 1) << place + _SPACING * i for i, most in enumerate(counts))
    return sum(groups) & (FULL << 32 | FULL)


@cache
def _cut(counts: Counts, halves: tuple[int, ...], place: int) -> Counts:
    """After those halves have lost all but their coefficients. One group may lie across both."""
    kept = ~sum((FULL ^ _EVERY_FOURTH << place) << 32 * half for half in halves) >> place
    return tuple(_LARGEST_KEPT[kept >> _SPACING * i & _MOST][most] for i, most in enumerate(counts))


@cache
def _cheapest_runs(terms: tuple[Counts, ...], place: int) -> Sequence[Run]:
    """A cut of one half takes one operation. A further run takes two, to add it in, and two registers."""

    def ways(left: Set[int], counts: Counts, runs: tuple[Run, ...], spare: int) -> Iterator[Sequence[Run]]:
        if not left:
            yield runs
        for number in sorted(left):
            for halves in _HALVES if runs else ():
                cost = _OPERATION * len(halves)
                if cost <= spare and max(more := _sum(_cut(counts, halves, place), terms[number])) <= _MOST:
                    longer = (*runs[:-1], (*runs[-1], (number, halves)))
                    yield from ways(left - {number}, more, longer, spare - cost)
            if (cost := _FURTHER_RUN * bool(runs)) <= spare:
                yield from ways(left - {number}, terms[number], (*runs, ((number, ()),)), spare - cost)

    everything = set(range(len(terms)))
    return next(way for spare in count() for way in ways(everything, (), (), spare))
