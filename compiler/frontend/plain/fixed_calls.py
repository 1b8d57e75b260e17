"""Runs calls of fixed functions by their traces, which is many times as quick as by their text."""

from collections.abc import Hashable, Mapping
from itertools import islice

from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.plain.data import Datum, numbers_of, typed
from maskc.compiler.frontend.plain.traces import run_trace
from maskc.compiler.frontend.trace import Node, Trace
from maskc.compiler.frontend.unroller import Unroller
from maskc.compiler.frontend.values import Value, assemble, elements_of, type_of, values_of
from maskc.core.support.errors import SourceError

_Traced = tuple[Trace, tuple[Value, ...]]  # and the results, whose nodes are its outputs


class FixedCalls:
    def __init__(self, declarations: Mapping[str, syntax.Declaration]) -> None:
        self._declarations = declarations
        self._traced: dict[Hashable, _Traced | None] = {}

    def run(self, function: syntax.Function, arguments: list[Datum]) -> list[Datum] | None:
        """None if the call needs control. The arguments have the types of the parameters."""
        if any(each.is_sequence or each.is_varying_int for each in arguments):
            return None
        values = [each.value for each in arguments]
        key = function.name, *map(_kind, values)
        if key not in self._traced:
            self._traced[key] = self._trace(function, values)
        if not (traced := self._traced[key]):
            return None
        outputs = iter(run_trace(traced[0], [number for value in values for number in numbers_of(value)]))
        results, varies = [], any(each.varies for each in arguments)
        for like in traced[1]:
            type = type_of(like)
            is_known = all(
                not isinstance(each, Node) or each.constant is not None for each in elements_of(like)
            )
            value = typed(type, list(islice(outputs, type.count))) if type.scalar else like
            results.append(Datum(value, varies and not is_known))
        return results

    def _trace(self, function: syntax.Function, values: list[Value]) -> _Traced | None:
        unroller, stand_ins = Unroller(self._declarations, makes_routines=True), list(map(_stand_in, values))
        try:
            results = values_of(
                unroller.call(function, [(each, function.at) for each in stand_ins], function.at)
            )
        except SourceError:  # a true error is met again when the text runs
            return None
        inputs, outputs = (
            [each for value in side for each in elements_of(value) if isinstance(each, Node)]
            for side in (stand_ins, results)
        )
        return Trace(inputs, unroller.recorder.items, outputs), results


def _kind(value: Value) -> Hashable:
    type = type_of(value)
    return type.dimensions, type.scalar or tuple(elements_of(value))


def _stand_in(value: Value) -> Value:
    if not (scalar := (type := type_of(value)).scalar):
        return value
    return assemble(type, [Node(scalar, False, scalar.mask) for _ in range(type.count)])
