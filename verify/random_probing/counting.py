"""Lays a gadget out for enumerator.c, and reads back how many wire sets fail in each way."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import comb
from typing import NamedTuple

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.verify.random_probing.judges import WireJudge

_MOST_TABLE_BYTES = 1 << 30
_JUDGEMENTS_BETWEEN_NOTES = 64


class Limit(NamedTuple):
    """A set gets `flag` if it needs more than `allowed` of these shares."""

    shares: int
    allowed: int
    flag: int


class Tally(NamedTuple):
    """The wire sets that have the same choice of flags."""

    choices: frozenset[int]  # the flags that they get under one case or another
    counts: tuple[int, ...]  # by size, from 0
    smallest: tuple[int, ...]  # the positions of the values in one smallest set


class SetCounter:
    def __init__(self, judge: WireJudge, wires: Mapping[int, int], limits: Sequence[Limit], run: Run) -> None:
        self.has_doubts = False  # whether a set has been left with bounds on what it needs
        self._judge, self._limits, self._run = judge, limits, run
        self._known: dict[bool, dict[bytes, int]] = {False: {}, True: {}}
        self._lay_out_columns()

        # Equal values are one variable. Those that fail soonest come first, which prunes most.
        alike: dict[int, list[int]] = defaultdict(list)
        for position in wires:
            run.check()
            alike[self._row(position)].append(position)
        added = (1 << 64 * self._added_width) - 1
        self._rows = sorted(alike, key=lambda row: bool(row & added))
        self._positions = [alike[row][0] for row in self._rows]
        self._weights = [sum(wires[position] for position in alike[row]) for row in self._rows]

    @property
    def multiplies_randoms(self) -> bool:
        return bool(self._inner)

    def sets(self, size: int) -> int:
        """How many sets of variables one count walks through, at most."""
        return _sets(len(self._rows), size)

    def count(
        self, cases: Sequence[Sequence[int]], size: int, progress: Callable[[int], None], *, surely: bool
    ) -> list[Tally]:
        """Each case lists as many wires as the others. A doubt counts as a failure, unless `surely`."""
        from maskc.verify.random_probing import _enumerator  # most runs of maskc never count

        known, seen = self._known[surely], len(cases[0])
        self._check_room((size + 1) * len(cases) * (seen + len(self._rows)))

        def tick(chosen: tuple[int, ...]) -> None:
            self._run.check()
            progress(self._sets_before(chosen, size))

        def judge(rows: bytes, case: int, chosen: tuple[int, ...]) -> int:
            if not len(known) % _JUDGEMENTS_BETWEEN_NOTES:
                tick(chosen)
            step = 8 * self._width
            numbers = (int.from_bytes(rows[at : at + step], "little") for at in range(0, len(rows), step))
            left = [frozenset(self._monomials[column] for column in set_bits(row)) for row in numbers]
            least, most = self._judge.needs(left, [*cases[case], *(self._positions[i] for i in chosen)])
            self.has_doubts |= least != most
            self._known[not surely][rows] = most if surely else least
            return least if surely else most

        later = [0]
        for weight in reversed(self._weights):
            later.append(later[-1] + weight)
        sizes = (self._width, self._added_width, len(self._rows), size, len(cases), seen, len(self._limits))
        tables = (
            self._pack(self._rows),
            self._pack(self._row(wire) for case in cases for wire in case),
            _words(self._column_shares),
            _words(self._column_randoms),
            self._pack(row for rows in self._inner for row in rows),
            _words(comb(weight, i) if i else 0 for weight in self._weights for i in range(size + 1)),
            _words(comb(wires, i) for wires in reversed(later) for i in range(size + 1)),
            _words(number for limit in self._limits for number in limit),
        )
        tick(())
        classes = _enumerator.count(
            (*sizes, len(self._inner), self._judge.is_canonical), tables, judge, known, tick
        )
        return [
            Tally(
                frozenset(set_bits(choices)),
                tuple(array("Q", counts)),
                tuple(sorted(self._positions[variable] for variable in smallest)),
            )
            for choices, (counts, smallest) in classes.items()
        ]

    def _lay_out_columns(self) -> None:
        """Constant terms get no column: adding a constant hides and shows nothing."""
        symbols = self._judge.symbols
        supports = {term: symbols.support(term) for term in sorted(set().union(*self._judge.polynomials))}
        bare = {term for term in supports if term & symbols.randoms and term.bit_count() == 1}
        mixed = union(support for term, support in supports.items() if term not in bare) & symbols.randoms
        added = [term for term in supports if term in bare and not term & mixed]
        self._added_width = -(-len(added) // 64)
        others = [
            term for term, support in supports.items() if support and (term not in bare or term & mixed)
        ]
        self._monomials = added + [0] * (-len(added) % 64) + others
        self._width = len(self._monomials) // 64 + 1
        self._check_room(len(self._judge.polynomials) + 2 * mixed.bit_count())
        self._columns = {term: column for column, term in enumerate(self._monomials) if term}
        self._column_shares = [symbols.shares_of(supports[term]) if term else 0 for term in self._monomials]
        # Past 64 randoms, some share a bit. That only joins parts that could have been judged apart.
        bits = {random: 1 << index % 64 for index, random in enumerate(set_bits(mixed))}
        self._column_randoms = [
            union(bits[random] for random in set_bits(supports.get(term, 0) & mixed))
            for term in self._monomials
        ]
        terms_with: dict[int, int] = defaultdict(int)
        for term in others:
            self._run.check()
            for random in set_bits(supports[term] & mixed):
                terms_with[1 << random] |= 1 << self._columns[term]
        self._inner = [
            (1 << self._columns[random] if random in bare else 0, terms)
            for random, terms in terms_with.items()
        ]

    def _check_room(self, rows: int) -> None:
        if 8 * self._width * rows > _MOST_TABLE_BYTES:
            raise MaskcError(
                f"counting this gadget's sets takes over {_MOST_TABLE_BYTES >> 30} GiB of tables"
            )

    def _row(self, wire: int) -> int:
        terms = self._judge.polynomials[wire]
        return union(1 << self._columns[term] for term in terms if term in self._columns)

    def _pack(self, rows: Iterable[int]) -> bytes:
        return b"".join(row.to_bytes(8 * self._width, "little") for row in rows)

    def _sets_before(self, chosen: Sequence[int], size: int) -> int:
        """The place of a set in the walk."""
        before, left = 0, len(self._rows)
        for depth, variable in enumerate(chosen):
            before += _sets(left, size - depth) - _sets(len(self._rows) - variable, size - depth) + 1
            left = len(self._rows) - variable - 1
        return before


def _sets(variables: int, size: int) -> int:
    return sum(comb(variables, i) for i in range(size + 1))


def _words(numbers: Iterable[int]) -> bytes:
    return array("Q", numbers).tobytes()
