"""Run-time values that differ from turn to turn of a loop, yet are all there before it begins."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from itertools import cycle, islice
from operator import or_
from typing import cast

from maskc.compiler.frontend.trace import Invocation, LoopBody, Node, Result
from maskc.compiler.frontend.values import Element
from maskc.compiler.frontend.varying import (
    LONGEST_PERIOD,
    SHORT_PERIOD,
    Constants,
    Integer,
    Restart,
    Turns,
    Varying,
    combine,
    fixed,
)
from maskc.core.algebra.operations import Operation
from maskc.core.algebra.scalars import Scalar, Word
from maskc.core.support import limits

_SHORT_TABLE = 256  # up to this many turns, a constant for each is no burden
_LONG_STREAM = 1024
_SAMPLE = range(2 * SHORT_PERIOD, 4 * SHORT_PERIOD)  # turns that are past what an earlier loop peeled


def typed_constants(turns: Turns, values: Integer, type: Scalar) -> Node:
    """`values` must fit the type."""
    if isinstance(values, Varying) and values.slope:
        is_counter = turns.count > _SHORT_TABLE and isinstance(type, Word)
        if is_counter and 1 < len(values.first) <= SHORT_PERIOD and turns.count > limits.ARRAY_ELEMENTS:
            raise Restart(turns, period=len(values.first))
        if not is_counter or len(values.first) > 1:
            turns.spend(turns.count // 4)
            values = turns.sequence(values.in_turns(turns.count))
    if isinstance(values, int):
        return turns.recorder.constant(type, values)
    if (type, values) not in turns.constants:
        possible = reduce(or_, values.first)
        if values.slope:
            possible = (1 << max(possible, values.in_turn(turns.count - 1)).bit_length()) - 1
        turns.constants[type, values] = Constants(type, False, possible, values=values)
    return turns.constants[type, values]


def folded(operation: Operation, operands: tuple[Node, ...], steps_each: int) -> Node | None:
    """The result, if the operands are constants in each turn of one loop, and none is a counter."""
    values = [operand.values if isinstance(operand, Constants) else operand.constant for operand in operands]
    loops = {each.turns for each in values if isinstance(each, Varying)}
    a, b = values[0], values[-1]
    if a is None or b is None or len(loops) != 1 or any(isinstance(v, Varying) and v.slope for v in values):
        return None
    turns = loops.pop()
    turns.spend(
        steps_each * min(turns.count, math.lcm(*(len(v.first) for v in values if isinstance(v, Varying))))
    )
    return typed_constants(turns, combine("", operation.evaluate, a, b), operation.type)


def table_of(node: Constants) -> list[Node]:
    """Its constant in each turn."""
    values, turns = node.values, node.values.turns
    if turns.count > _SHORT_TABLE:
        _refuse_repeats(values)
    turns.spend(turns.count // 4)
    return [turns.recorder.constant(node.type, value) for value in values.in_turns(turns.count)]


def gather(whole: Callable[[int], Element], positions: Varying) -> Element:
    """The element at `positions` of an array that nothing in the loop changes."""
    turns = positions.turns
    count = turns.count if positions.slope else len(positions.first)
    turns.spend(count // 16)
    places = positions.in_turns(count)
    elements = list(map(whole, places))
    if all(type(element) is int for element in elements):
        return turns.sequence(cast(list[int], elements))
    nodes = [element for element in elements if isinstance(element, Node)]
    if len(nodes) < count:
        raise positions.restart()
    if len(set(nodes)) == 1:
        return nodes[0]
    if all(node.constant is not None for node in nodes):
        return typed_constants(turns, turns.sequence(node.constant or 0 for node in nodes), nodes[0].type)
    _refuse_repeats(positions)
    secret = bool(fixed(turns.sequence(int(node.secret) for node in nodes)))
    if count >= _LONG_STREAM and not turns.depth:
        _require_slice(turns, nodes, places)
    turns.spend((turns.count - count) // 16)
    stream = tuple(islice(cycle(nodes), turns.count))
    possible = reduce(or_, {node.possible for node in nodes})
    return turns.streams.setdefault(stream, Node(nodes[0].type, secret, possible))


def _require_slice(turns: Turns, nodes: list[Node], places: Sequence[int]) -> None:
    """Cuts the loop, or lengthens its turns, if that makes the stream evenly spaced in one array."""
    origins = list(map(_origin, nodes))
    for period in range(1, SHORT_PERIOD + 1):
        step = places[_SAMPLE.start] - places[_SAMPLE.start - period]

        def breaks(turn: int, period: int = period, step: int = step) -> bool:
            return origins[turn] != origins[turn - period] or places[turn] - places[turn - period] != step

        if step and origins[_SAMPLE.start] and not any(map(breaks, _SAMPLE)):
            if early := [turn for turn in range(period, _SAMPLE.start) if breaks(turn)]:
                raise Restart(turns, count=early[-1] - period + 1)
            if late := next(filter(breaks, range(_SAMPLE.stop, len(nodes))), None):
                raise Restart(turns, count=late)
            if period > 1:
                raise Restart(turns, period=period)
            return


def _origin(node: Node) -> Hashable:
    """Equal for the elements of one parameter, or of one collection. None for any other value."""
    if not isinstance(node, Result):
        return None if node.operation else id(node.at)
    (source,) = node.operands
    if isinstance(source, Invocation) and isinstance(body := source.routine, LoopBody):
        return source, (node.position - body.carries) // body.trips
    return None


def _refuse_repeats(values: Varying) -> None:
    """A longer turn is better than a stream that lists the same few values over and over."""
    if values.repeats_within(LONGEST_PERIOD if values.turns.count > limits.ARRAY_ELEMENTS else SHORT_PERIOD):
        raise values.restart()
