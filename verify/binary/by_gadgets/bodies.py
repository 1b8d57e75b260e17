"""Ties each body of the graph to the run of its machine code: its arguments, its results and its scopes.

A routine's arguments are variables there, so what is shown of it holds whatever its callers give it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from maskc.core.algebra.scalars import Scalar, Word, is_wide
from maskc.core.contract import PassedWord
from maskc.core.graph import GadgetGraph, Public, Scope, Slice, Stream, Use, Value, listed
from maskc.core.interface import Buffer, Direction, locate_results
from maskc.core.sharing import Sharing
from maskc.core.support.run import Run
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.by_gadgets.meanings import Meanings
from maskc.verify.binary.by_gadgets.normal_form import NormalWord
from maskc.verify.binary.by_gadgets.probes import Probes
from maskc.verify.binary.by_gadgets.supply import Supply, number_of, pools_of
from maskc.verify.binary.by_gadgets.tasks import CheckedGadgets
from maskc.verify.binary.by_gadgets.wide import masks_of
from maskc.verify.binary.by_gadgets.wiring import Wiring, is_decoded
from maskc.verify.binary.run.execution import Body, Execution, Visit
from maskc.verify.binary.run.symbolic_memory import BufferRow
from maskc.verify.binary.run.terms import Term

_Content = BufferRow | Sequence[Term]  # of one place, in each turn


class Ties:
    """What all the bodies of one kernel share. `bodies` has each of them, once it is tied."""

    def __init__(
        self,
        sharing: Sharing,
        checked: CheckedGadgets,
        pools: Mapping[tuple[int, int], int],
        meanings: Meanings,
        run: Run,
    ) -> None:
        """`pools` are as in `Contracts`."""
        self.sharing, self.checked, self.pools = sharing, checked, pools
        self.meanings, self.run = meanings, run
        self.bodies: list[TiedBody] = []
        self.routines: dict[int, TiedBody] = {}  # by the identity of their runs

    def shares_of(self, value: Value | Slice) -> int:
        """0 for a public one."""
        is_secret = value.array.is_secret if isinstance(value, Slice) else isinstance(value, Use)
        return self.sharing.length(_type_of(value), 1) if is_secret else 0

    def words_of(self, value: Value | Slice) -> int:
        """Of all its shares together."""
        return (self.shares_of(value) or 1) * _type_of(value).words


class TiedBody:
    def __init__(
        self, ties: Ties, graph: GadgetGraph, execution: Execution, body: Body | None = None
    ) -> None:
        self.graph, self.execution = graph, execution
        self.runs = [execution, *execution.failures()]
        self._ties, self._meanings = ties, ties.meanings
        for path in self.runs:
            if path.stop:
                raise Doubt(path.stop.reason)
            if path.fills and path is not execution:
                raise Doubt("the function calls `fill` again after it has failed")
        # Public sums come first, so that the graph's get the bounds by which the run dropped needless masks.
        terms = {term for path in self.runs for event in path.events for term in event.terms}
        self._meanings.read(operand for term in terms for operand in term.operands if operand.is_public)
        self._supply = self._randoms(body)
        self.wiring = Wiring(graph, self._supply, ties.checked, self._meanings)
        self.probes = Probes(self.wiring, self._meanings, execution.stale, body.kept if body else ())
        self._opened: set[Value | Slice] = set()  # the results of its scopes that those unmask

    def _randoms(self, body: Body | None) -> Supply:
        pools = pools_of(self.execution.fills)
        by_lot: defaultdict[tuple[int, int], list[Term]] = defaultdict(list)
        for loan, words in zip(body.contract.loans, body.loans, strict=True) if body else ():
            by_lot[loan.nonzero_bits, loan.lot] += words
        stack = self.execution.fills[0].stack if self.execution.fills else 0
        for lot, offset in self._ties.pools.items():
            by_lot[lot] += pools.pop(stack + offset, [])
        return Supply(by_lot, pools.values(), self._ties.sharing.has_domains)

    # A kernel

    def tie_inputs(self, buffers: Sequence[Buffer]) -> None:
        arguments, memory = iter(self.graph.arguments), self.execution.memory
        assert memory is not None
        held: defaultdict[int, list[Value | Slice]] = defaultdict(list)
        for position, buffer in enumerate(buffers):
            index = 0
            while index < buffer.values and buffer.direction is not Direction.OUT:
                argument = next(arguments, None)
                if argument is None or (self._ties.shares_of(argument), _type_of(argument)) != (
                    buffer.shares,
                    buffer.shape.limb,
                ):
                    raise Doubt("the graph has other inputs than the function")
                count = len(argument.indices) if isinstance(argument, Slice) else 1
                if index + count > buffer.values:
                    raise Doubt("the graph has other inputs than the function")
                places = _layout(buffer, range(index, index + count))
                self._give(argument, [memory.initial_row(position, *each) for each in places], -1)
                held[position].append(argument)
                index += count
                if index == buffer.values and isinstance(argument, Use):
                    filled = buffer.shape.limb_count - (index - 1) * buffer.lanes
                    self.wiring.spare_lanes[argument] = range(filled, buffer.lanes)
        if next(arguments, None) or list(held.values()) != list(filter(None, self.graph.buffers.values())):
            raise Doubt("the graph has other inputs than the function")

    def tie_outputs(self, buffers: Sequence[Buffer]) -> None:
        graph, memory = self.graph, self.execution.memory
        assert memory is not None
        positions = {b: position for position, b in enumerate(buffers) if b.direction is not Direction.IN}
        if any(map(memory.is_written, set(range(len(memory.pointers))).difference(positions.values()))):
            raise Doubt("the function writes to an input")
        try:
            located = locate_results(buffers, graph.layout)
        except ValueError:
            located = None
        kinds = [(self._ties.shares_of(result), _type_of(result)) for result in graph.results]
        if located is None or kinds != [(buffer.shares, buffer.shape.limb) for buffer, _ in located]:
            raise Doubt("the graph has other results than the function")
        for result, (buffer, indices) in zip(graph.results, located, strict=True):
            start = memory.pointers[positions[buffer]]
            contents = [
                memory.read_row(range(start + at.start, start + at.stop, at.step), size)
                for at, size in _layout(buffer, indices)
            ]
            if not self._holds(
                contents, result if isinstance(result, Slice) else (result,), len(indices), is_raw=False
            ):
                raise Doubt(
                    f"what the function writes to `{buffer.name}` was not shown to be the graph's result"
                )

    # Any body

    def evaluate(self) -> None:
        wiring, visits = self.wiring, iter(self.execution.visits)
        if len(self.graph.scopes) != len(self.execution.visits) or len(wiring.positions) != len(
            self.graph.steps
        ):
            raise Doubt("the graph has other calls and loops than the machine code")
        for step in self.graph.steps:
            self._ties.run.check()
            if isinstance(step, Scope):
                self._scope(step, next(visits))
            else:
                wiring.step(step)
        if not self._opened <= set(self.graph.results):
            raise Doubt("the graph unmasks a value that is no public result")
        self._ties.bodies.append(self)

    def _give(self, node: Value | Slice, rows: Sequence[BufferRow], age: int) -> None:
        if not isinstance(node, Slice):
            self.wiring.give(node, self._words([term for row in rows for term in row], node.type), age)
        elif (
            node.array in self.wiring.arrays
            or node.array.constants is not None
            or not (node.indices == range(node.array.length) == range(len(rows[0].offsets)))
        ):
            raise Doubt(f"the graph defines `{node.array.name}` twice, or in part")
        else:
            self.wiring.arrays[node.array] = rows, age

    def _words(self, terms: Sequence[Term], type: Scalar) -> list[NormalWord]:
        return self._meanings.cut(map(self._meanings.of, terms), type)

    def _holds(self, contents: Sequence[_Content], stream: Stream, count: int, is_raw: bool) -> bool:
        """Whether these places, one for each word, hold the values. A raw one may have more public bits."""
        if isinstance(stream, Slice):
            array, indices = stream.array, stream.indices
            if len(indices) != count or not (
                min(indices[0], indices[-1]) >= 0 and max(indices[0], indices[-1]) < array.length
            ):
                return False
            rows, _ = self.wiring.arrays.get(array, ((), 0))
            is_exact = (
                is_raw or array.is_secret or array.type.bits == 8 * sum(row.size for row in rows)
                if rows
                else False
            )
            if is_exact and list(contents) == [row.at(indices) for row in rows]:
                return True
            values = [(self.wiring.element(array, index), masks_of(array.type)) for index in indices]
        else:
            values = [(self.wiring.value(value), masks_of(value.type)) for value in stream]
            if not all(map(self.wiring.is_stored_form, stream)):
                return False
        meanings = self._meanings
        for number, content in enumerate(contents):
            terms = list(content)
            if len(values) != count or len(terms) not in (1, count):
                return False
            for term, (words, masks) in zip(terms * (count // len(terms)), values, strict=True):
                mask = masks[number % len(masks)]
                word = (
                    meanings.masked(meanings.of(term), mask)
                    if is_raw and term.is_public
                    else meanings.of(term)
                )
                if len(words) != len(contents) or word is not words[number] or word.ones & ~mask:
                    return False
        return True

    # Calls and loops

    def _scope(self, scope: Scope, visit: Visit) -> None:
        contract, graph = visit.body.contract, scope.body
        given = len(scope.operands) if scope.trips is None else scope.carries + scope.streams
        carried = sum(map(self._ties.words_of, graph.arguments[: scope.carries]))
        if (
            (scope.trips is None, scope.turns, carried)
            != (not contract.closing, contract.trips, contract.carries)
            or (len(scope.operands), len(scope.results)) != (len(graph.arguments), len(graph.results))
            or not 0 <= scope.carries <= given <= len(scope.operands)
            or scope.carries > (0 if scope.trips is None else len(scope.results))
        ):
            raise Doubt(f"the graph has another call or loop where the machine code has {contract.entry}")
        streams = range(0) if scope.trips is None else range(scope.carries, given)
        operands = [
            self._as_stream(*pair, n in streams)
            for n, pair in enumerate(zip(scope.operands, graph.arguments, strict=True))
        ]
        for stream, number, places in zip(
            operands, range(given), self._split(graph.arguments[:given], contract.inputs), strict=False
        ):
            if not self._holds(
                visit.inputs[places], stream, scope.turns if number in streams else 1, is_raw=True
            ):
                raise Doubt(f"what {contract.entry} is given was not shown to be the graph's operand")
        inner = self._ties.routines.get(id(visit.body)) or self._inner(scope, visit.body, given)
        if inner.graph is not graph:
            raise Doubt(f"the graph has two functions where the machine code has {contract.entry}")
        self._lend(visit, inner, self.wiring.positions[scope])
        self._take_results(scope, visit, inner)

    def _as_stream(self, entry: Value | Stream, inside: Value | Slice, is_stream: bool) -> Stream:
        """An operand or a result of a scope, which must be of the kind that its body takes it for."""
        stream = entry if isinstance(entry, tuple | Slice) else (entry,)
        kinds = {(self._ties.shares_of(value), _type_of(value)) for value in listed([stream])}
        is_opened = any(
            isinstance(value, Use) and value.gadget and not value.gadget.task.lanes
            for value in (*listed([stream]), inside)
        )
        if (
            (stream is entry) != is_stream
            or isinstance(inside, Slice)
            or is_opened
            or kinds != {(self._ties.shares_of(inside), inside.type)}
        ):
            raise Doubt("the types around a call or a loop of the graph do not fit it")
        return stream

    def _split(self, values: Sequence[Value | Slice], parameters: Sequence[PassedWord]) -> list[slice]:
        """The parameters that hold each value."""
        expected = [
            (type, share)
            for value in values
            for share in range(self._ties.shares_of(value)) or [None]
            for type in _word_types(_type_of(value))
        ]
        if expected != [(each.type, each.share) for each in parameters]:
            raise Doubt("a contract has other parameters or results than the graph")
        places, start = [], 0
        for value in values:
            places.append(slice(start, start := start + self._ties.words_of(value)))
        return places

    def _inner(self, scope: Scope, body: Body, given: int) -> "TiedBody":
        graph, contract = scope.body, body.contract
        if any(isinstance(result, Slice) for each in graph.scopes for result in each.results):
            raise Doubt("the graph has an array inside a function or a loop")
        if (graph.order, graph.sharing) != (self.graph.order, self.graph.sharing):
            raise Doubt("the graph has another order or sharing inside a function or a loop")
        inner = TiedBody(self._ties, graph, body.execution, body)
        arguments = graph.scalar_arguments
        for argument, places in zip(arguments, self._split(arguments[:given], contract.inputs), strict=False):
            inner.wiring.give(argument, self._words(body.inputs[places], argument.type), -1)
        for argument, operand in zip(arguments[given:], scope.operands[given:], strict=True):
            assert isinstance(operand, Use | Public)
            inner.wiring.give(argument, words := self.wiring.value(operand), -1)
            if not self.wiring.is_stored_form(operand):
                raise Doubt("the types around a call or a loop of the graph do not fit it")
            for word in words if isinstance(argument, Public) else ():  # it may come from a public result
                inner.wiring.open(word)
        inner.evaluate()
        results, carries = graph.scalar_results, scope.carries
        if len(results) != len(graph.results) or [(type(a), a.type) for a in arguments[:carries]] != [
            (Use if isinstance(result, Use) else Public, result.type) for result in results[:carries]
        ]:
            raise Doubt("the types around a call or a loop of the graph do not fit it")
        for result, places in zip(results, self._split(results, contract.outputs), strict=True):
            if not inner._holds([[term] for term in body.outputs[places]], (result,), 1, is_raw=False):
                raise Doubt(f"what {contract.entry} leaves was not shown to be the graph's result")
        if scope.trips is None:
            self._ties.routines[id(body)] = inner
        return inner

    def _lend(self, visit: Visit, inner: "TiedBody", age: int) -> None:
        for loan, variables, words in zip(
            visit.body.contract.loans, visit.body.loans, visit.loans, strict=True
        ):
            for position, word in enumerate(words):
                number, own = self._supply.lend(word), number_of(variables[position % len(variables)])
                if own in inner.wiring.randoms and (
                    role := inner.wiring.places.get(inner.wiring.randoms[own])
                ):
                    turn = age, position // len(variables)
                    mask = inner.wiring.randoms[own].ones
                    self.wiring.lend(number, role, mask, loan.nonzero_bits > 0, age, turn)

    def _take_results(self, scope: Scope, visit: Visit, inner: "TiedBody") -> None:
        graph, age = scope.body, self.wiring.positions[scope]
        splits = self._split(graph.results, visit.body.contract.outputs)
        # A value may be returned several times, and need be a result of the kernel only once.
        unmasked = {
            result: n
            for n, result in enumerate(graph.results)
            if is_decoded(result) or result in inner._opened
        }
        for number, (entry, inside, places) in enumerate(
            zip(scope.results, graph.results, splits, strict=True)
        ):
            is_collected = scope.trips is not None and number >= scope.carries
            stream, rows = self._as_stream(entry, inside, is_collected), visit.outputs[places]
            if isinstance(stream, Slice):
                self._give(stream, rows, age)
            elif len(stream) != len(rows[0].offsets):
                raise Doubt("a loop of the graph collects more or less than it makes")
            else:
                for turn, value in enumerate(stream):
                    self._give(value, [row.at(range(turn, turn + 1)) for row in rows], age)
            if unmasked.get(inside) == number:
                if scope.trips is not None and not is_collected:
                    raise Doubt("the graph unmasks a value that is no public result")
                self._opened.update(listed([stream]))


def _type_of(value: Value | Slice) -> Scalar:
    return value.array.type if isinstance(value, Slice) else value.type


def _word_types(type: Scalar) -> list[Scalar]:
    """As a contract has them."""
    return [Word(mask.bit_length()) for mask in masks_of(type)] if is_wide(type) else [type]


def _layout(buffer: Buffer, indices: range) -> Iterator[tuple[range, int]]:
    """For each word of each share, its offsets in these values, and its size."""
    if buffer.row and len(indices) > 1:
        raise Doubt(f"the graph takes the rows of `{buffer.name}` for one array")
    step = buffer.value_size * indices.step
    for share in range(buffer.shares or 1):
        for start in range(0, buffer.value_size, 4):
            first = buffer.offset(indices[0], share) + start
            yield range(first, first + len(indices) * step, step), min(4, buffer.value_size - start)
