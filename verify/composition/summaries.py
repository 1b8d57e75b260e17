"""Walks a graph for a rule: each body once, a call by its body's summary, and a loop by doubling.

A rule describes each sharing by a form over sources, which are independent. A summary gives the forms of a
body's results, and the conditions that remain on its arguments; all else has been checked once and for all.
Two runs of a summary have a summary too, so a loop of n turns takes about log2(n) of them.

docs/proofs/composition.md gives the argument.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from math import gcd
from typing import Generic, TypeVar

from maskc.core.graph import (
    GadgetGraph,
    GraphArray,
    Scope,
    Slice,
    Use,
    UsePair,
    Value,
    element_of,
    listed,
    pairs_by_body,
)

_LONGEST_PERIOD = 64  # of a loop's listed streams
_LEAST_REPEATS = 4  # for doubling to be worth it

F = TypeVar("F")  # a form; a public value has None
S = TypeVar("S")  # a summary


class BodyState(ABC, Generic[F, S]):
    """A rule's state in one body. The first sources are the arguments, which may stand for any forms."""

    arguments: list[F | None]

    @abstractmethod
    def input(self, use: Use) -> F:
        """A new source, which the kernel's caller has."""

    @abstractmethod
    def step(self, use: Use, operands: Sequence[F | None], unread: Mapping[Use, int]) -> F:
        """`unread` has the reads of each sharing that are still to come, this gadget's among them."""

    @abstractmethod
    def join(self, pair: UsePair, left: F, right: F) -> None:
        """One probe may see a share of each."""

    @abstractmethod
    def any_of(self, forms: Sequence[F | None]) -> F:
        """Stands for any one of them, or for zero. No two that it gives are known to be equal."""

    @abstractmethod
    def summarize(self, results: Sequence[F | None], turn: S | None = None) -> S:
        """If it sums up runs of the summary `turn`, its size must not grow with their number."""

    @abstractmethod
    def own_sources(self, summary: S) -> int:
        """How many new sources a run of it leaves in its results and conditions."""

    @abstractmethod
    def apply(self, summary: S, operands: Sequence[F | None]) -> list[F | None]:
        """The results of a run. Any operands past the arguments stand in for its new sources."""

    @abstractmethod
    def check_results(self, results: Mapping[int, F], others: Sequence[F | None]) -> None:
        """These results of the kernel must be fresh, whatever becomes of `others`."""


class Walk(Generic[F, S]):
    """`new_state` takes the arguments of a body, and how often each sharing in it is read."""

    def __init__(
        self,
        graph: GadgetGraph,
        pairs: Sequence[UsePair],
        new_state: Callable[[Sequence[Value], Mapping[Use, int]], BodyState[F, S]],
    ) -> None:
        self._graph, self._pairs, self._new_state = graph, pairs_by_body(graph, pairs), new_state
        self._summaries: dict[GadgetGraph, S] = {}
        self._reads = _array_reads(graph)
        self._folded: dict[
            GraphArray, F
        ] = {}  # for each array whose elements are not told apart, any of them

    def run(self) -> BodyState[F, S]:
        """The kernel's frame, at its end."""
        graph = self._graph
        for body in list(graph.bodies())[:-1]:
            if _array_reads(body):  # each element would pass for a new input
                raise ValueError("only a kernel's own graph may read secret arrays")
            readers = self.readers(body)
            frame = self._new_state(body.scalar_arguments, readers)
            forms = zip(body.scalar_arguments, frame.arguments, strict=True)
            given = {value: form for value, form in forms if isinstance(value, Use) and form is not None}
            self._summaries[body] = frame.summarize(self._body(body, frame, given, readers))
        readers = self.readers(graph)
        frame = self._new_state([], readers)
        inputs = {value: frame.input(value) for value in graph.arguments if isinstance(value, Use)}
        for array in self._arrays_to_fold():
            self._folded[array] = frame.input(_any_element(array))
        results = self._body(graph, frame, inputs, readers)
        arrays = {argument.array for argument in graph.arguments if isinstance(argument, Slice)}
        for index in graph.secret_results:
            if isinstance(result := graph.results[index], Slice) and result.array in arrays:
                results[index] = frame.any_of([])  # no part of it is new
        frame.check_results({index: form for index, form in enumerate(results) if form is not None}, [])
        return frame

    def readers(self, body: GadgetGraph) -> dict[Use, int]:
        counts = Counter({value: count for value, count in body.readers.items() if isinstance(value, Use)})
        counts.update(use for pair in self._pairs.get(body, ()) for use in pair)
        return counts

    def _arrays_to_fold(self) -> Iterator[GraphArray]:
        """The inputs with an element that is read in two places, or by a loop whose sources are folded."""
        streamed = {
            stream.array
            for scope in self._graph.scopes
            if self._collected_to_read(scope)
            for stream in scope.operands
            if isinstance(stream, Slice)
        }
        for argument in self._graph.arguments:
            array = argument.array if isinstance(argument, Slice) else None
            if array in self._reads and (array in streamed or _may_overlap(self._reads[array])):
                yield array

    def _collected_to_read(self, loop: Scope) -> dict[int, GraphArray]:
        arrays = {index: each.array for index, each in enumerate(loop.results) if isinstance(each, Slice)}
        return {index: array for index, array in arrays.items() if array in self._reads}

    def _body(
        self, body: GadgetGraph, frame: BodyState[F, S], given: Mapping[Use, F], readers: Mapping[Use, int]
    ) -> list[F | None]:
        forms = dict[Value | Slice, F](given.items())
        unread = dict(readers)
        for step in body.steps:
            if isinstance(step, Scope):
                if step.trips is None:
                    operands = [forms.get(operand) for operand in listed(step.operands)]
                    results = frame.apply(self._summaries[step.body], operands)
                    made = list(zip(listed(step.results), results, strict=True))
                else:
                    made = self._loop(step, frame, forms)
                forms.update((value, form) for value, form in made if form is not None)
            elif step.element:
                folded = self._folded.get(step.element.array)
                forms[step] = frame.input(step) if folded is None else frame.any_of([folded])
            elif step not in given:
                shared = step.shared_operands
                operands = [forms[each] if isinstance(each, Use) else None for each in step.operands]
                forms[step] = frame.step(step, operands, unread)
                for operand in shared:  # or a long sum would keep all its partial sums
                    unread[operand] -= 1
                    if not unread[operand]:
                        del forms[operand]
        for left, right in self._pairs.get(body, ()):
            frame.join((left, right), forms[left], forms[right])
        return [forms[result] if isinstance(result, Use) else None for result in body.results]

    def _loop(
        self, loop: Scope, frame: BodyState[F, S], forms: Mapping[Value | Slice, F]
    ) -> list[tuple[Value | Slice, F | None]]:
        summary, carries, split = self._summaries[loop.body], loop.carries, loop.carries + loop.streams
        self._check_returned_arrays(loop)
        collected = self._collected_to_read(loop)
        turn = _Turn[F, S](loop, summary, list(collected))
        # The state goes from turn to turn, and the fixed values are the same in each.
        state = [forms.get(value) for value in listed(loop.operands[:carries])]
        state += [frame.any_of([]) for _ in collected]
        for position, operand in enumerate(loop.operands[carries:], carries):
            if isinstance(operand, Slice) and operand.array in self._folded:
                turn.fix(position, self._folded[operand.array])
            elif position >= split:
                turn.fix(position, forms.get(next(listed([operand]))))
        for _ in range(frame.own_sources(summary) if collected else 0):
            turn.fix(None, frame.input(_any_element(list(collected.values())[-1])))
        rows = [tuple(stream[number] for stream in turn.listed) for number in range(turn.listed_turns)]
        lists = {
            index: result
            for index, result in enumerate(loop.results)
            if isinstance(result, tuple) and isinstance(result[0], Use)
        }

        done = 0
        if not lists and (period := _period(rows, loop.turns)):
            streamed = [forms[value] for row in rows[:period] for value in row]
            for power in self._powers(turn, period, loop.turns // period):
                state = frame.apply(power, [*state, *turn.fixed, *streamed])
            done = loop.turns - loop.turns % period
        made: list[tuple[Value | Slice, F | None]] = []
        for number in range(done, loop.turns):
            streamed = [forms[value] for value in rows[number]] if rows else []
            state, results = turn.run(frame, state, turn.fixed, streamed)
            made += [(values[number], results[index]) for index, values in lists.items()]
        for array, form in zip(collected.values(), state[carries:], strict=True):
            self._folded[array] = frame.any_of([form])
        return [*made, *zip(listed(loop.results[:carries]), state[:carries], strict=True)]

    def _powers(self, turn: _Turn[F, S], period: int, repeats: int) -> Iterator[S]:
        """Summaries of 1, 2, 4... periods: those that add up to `repeats`."""
        states, fixed, streams = len(turn.state_like), len(turn.fixed), len(turn.listed)
        arguments = [*turn.state_like, *turn.fixed_like, *[stream[0] for stream in turn.listed] * period]
        frame = self._new_state(arguments, {})
        state, rest = frame.arguments[:states], frame.arguments[states:]
        for number in range(period):
            state, _ = turn.run(frame, state, rest[:fixed], rest[fixed + number * streams :][:streams])
        first = power = frame.summarize(state)
        while True:
            if repeats & 1:
                yield power
            if not (repeats := repeats >> 1):
                return
            frame = self._new_state(arguments, {})
            halfway = frame.apply(power, frame.arguments)
            power = frame.summarize(frame.apply(power, [*halfway, *frame.arguments[states:]]), first)

    def _check_returned_arrays(self, loop: Scope) -> None:
        """Each element must owe its freshness to its own turn, in a way that nothing else of it shows."""
        made = {each.array: place for place, each in enumerate(loop.results) if isinstance(each, Slice)}
        places = {
            index: made[result.array]
            for index, result in enumerate(self._graph.results if made else ())
            if isinstance(result, Slice) and result.array.is_secret and result.array in made
        }
        if places:
            frame = self._new_state([], {})
            inputs = [frame.input(each) if isinstance(each, Use) else None for each in loop.body.arguments]
            results = frame.apply(self._summaries[loop.body], inputs)
            private = set(places.values()) - set(self._collected_to_read(loop))
            frame.check_results(
                {index: form for index, place in places.items() if (form := results[place]) is not None},
                [form for place, form in enumerate(results) if place not in private],
            )


class _Turn(Generic[F, S]):
    """One turn of a loop. Its state is the carries, and then any element so far of each of `collected`.

    If the loop fills an array that is read later, the new sources of all its turns are folded: each is any of
    a fixed source, as is each element of a folded array.
    """

    def __init__(self, loop: Scope, summary: S, collected: Sequence[int]) -> None:
        self._loop, self._summary, self._collected = loop, summary, collected
        self._arguments, results = loop.body.scalar_arguments, loop.body.scalar_results
        self._places: list[int | None] = []
        self.state_like = [*self._arguments[: loop.carries], *(results[index] for index in collected)]
        self.fixed: list[F | None] = []
        self.fixed_like: list[Value] = []
        self._listed = {
            position: stream
            for position, stream in enumerate(loop.operands)
            if isinstance(stream, tuple) and isinstance(stream[0], Use)
        }
        self.listed = list(self._listed.values())
        self.listed_turns = loop.turns if self.listed else 0

    def fix(self, position: int | None, form: F | None) -> None:
        """For an argument of the body, or else for its next new source."""
        self._places.append(position)
        self.fixed.append(form)
        self.fixed_like.append(self.state_like[-1] if position is None else self._arguments[position])

    def run(
        self,
        frame: BodyState[F, S],
        state: Sequence[F | None],
        fixed: Sequence[F | None],
        streamed: Sequence[F | None],
    ) -> tuple[list[F | None], list[F | None]]:
        """The next state, and the results of the body."""
        carries, split = self._loop.carries, self._loop.carries + self._loop.streams
        given = dict(enumerate(state[:carries])) | dict(zip(self._listed, streamed, strict=True))
        sources = []
        for place, form in zip(self._places, fixed, strict=True):
            if place is None:
                sources.append(frame.any_of([form]))
            else:
                given[place] = frame.any_of([form]) if place < split else form
        operands = [
            given[place] if place in given else frame.input(like) if isinstance(like, Use) else None
            for place, like in enumerate(self._arguments)
        ]
        results = frame.apply(self._summary, [*operands, *sources])
        so_far = zip(state[carries:], self._collected, strict=True)
        return [*results[:carries], *(frame.any_of([old, results[at]]) for old, at in so_far)], results


def _period(rows: Sequence[tuple[Value, ...]], turns: int) -> int:
    """After how many turns the streams repeat; 0 if not soon."""
    periods = range(1, min(_LONGEST_PERIOD, turns // _LEAST_REPEATS) + 1)
    return next((period for period in periods if rows[period:] == rows[:-period]), 0)


def _array_reads(graph: GadgetGraph) -> dict[GraphArray, list[range]]:
    slices = [use.element for use in graph.uses if use.element]
    slices += [each for scope in graph.scopes for each in scope.operands if isinstance(each, Slice)]
    reads: dict[GraphArray, list[range]] = defaultdict(list)
    for each in slices:
        if each.array.is_secret:
            reads[each.array].append(each.indices)
    return dict(reads)


def _may_overlap(reads: Sequence[range]) -> bool:
    def meet(a: range, b: range) -> bool:
        (a_low, a_high), (b_low, b_high) = sorted((a[0], a[-1])), sorted((b[0], b[-1]))
        return a_low <= b_high and b_low <= a_high and not (a[0] - b[0]) % gcd(a.step, b.step)

    singles = [each[0] for each in reads if len(each) == 1]
    longer = [each for each in reads if len(each) > 1]
    return (
        len(set(singles)) < len(singles)
        or any(index in each for each in longer for index in singles)
        or any(meet(a, b) for a, b in combinations(longer, 2))
    )


def _any_element(array: GraphArray) -> Use:
    element = element_of(array, 0, None)
    assert isinstance(element, Use)
    element.name = array.name
    return element
