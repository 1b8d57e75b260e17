"""Reads the gadget graph off a module of the `gadget` or `scheme` stage, each body once."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation as Op
from xdsl.ir import SSAValue

from maskc.compiler.dialects.arrays import ArrayOp, SliceOp, TableOp, origin_of
from maskc.compiler.dialects.circuit import CallOp, LoopOp, WithBody, YieldOp, functions_of, kernel_of
from maskc.compiler.dialects.gadget import GadgetOp, GuardOp, RefreshOp
from maskc.compiler.dialects.leaves import Leaf, is_secret, length_of, location_of, scalar_of
from maskc.compiler.dialects.sites import result_sites
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.graph import (
    GadgetGraph,
    GraphArray,
    Part,
    Public,
    Scope,
    Slice,
    Stream,
    Use,
    Value,
    element_of,
)
from maskc.core.interface import written
from maskc.core.support.errors import Location


def build_graph(module: ModuleOp, scheme: Scheme) -> GadgetGraph:
    kernel = kernel_of(module)
    functions: dict[str, GadgetGraph] = {}
    for name, function in functions_of(module).items():
        if function is not kernel:
            functions[name] = _Body(scheme, functions, function).read()
    buffers = kernel.arguments_by_buffer
    names = [
        f"{buffer.name}[{index}]" if len(values) > 1 else buffer.name
        for buffer, values in buffers.items()
        for index in range(len(values))
    ]
    graph = _Body(scheme, functions, kernel, names=names).read()
    arguments = iter(graph.arguments)
    graph.buffers = {buffer.name: list(islice(arguments, len(values))) for buffer, values in buffers.items()}
    graph.result_sites, graph.layout = list(result_sites(kernel)), kernel.result_layout
    graph.result_buffers = len(written(kernel.buffers))
    return graph


def _whole(value: SSAValue, name: str, constants: Sequence[int] | None = None) -> Slice:
    array = GraphArray(scalar_of(value.type), name, length_of(value), is_secret(value), constants)
    return Slice(array, range(array.length))


def _given(value: SSAValue, name: str, at: Location | None) -> Value:
    """A value that no step of the body computes."""
    type = scalar_of(value.type)
    return Use(type, name, at, value=value) if is_secret(value) else Public(type)


class _Body:
    def __init__(
        self,
        scheme: Scheme,
        functions: dict[str, GadgetGraph],
        owner: WithBody,
        outer: _Body | None = None,
        names: Sequence[str] = (),
    ) -> None:
        self._scheme, self._functions, self._owner, self._outer = scheme, functions, owner, outer
        self._at = location_of(owner)
        names = names or [f"argument {index}" for index in range(len(owner.body.args))]
        self._values: dict[SSAValue, Value] = {}
        self._arrays: dict[SSAValue, Slice] = {}
        self._elements: dict[tuple[GraphArray, int], Value] = {}
        self._arguments = [self._define(*each, self._at) for each in zip(owner.body.args, names, strict=True)]
        self._steps: list[Use | Scope] = []
        self.captured: list[Value] = []

    def read(self) -> GadgetGraph:
        for op in self._owner.body.ops:
            if isinstance(op, LoopOp):
                self._loop(op)
            elif isinstance(op, ArrayOp):
                self._array_op(op)
            elif not isinstance(op, YieldOp | GuardOp):
                self._values.update(zip(op.results, self._step(op), strict=True))
        results = [self._arrays.get(value) or self._value(value) for value in self._owner.terminator.operands]
        sharings = [argument for argument in self._arguments if isinstance(argument, Use)]
        return GadgetGraph(
            self._scheme.sharing, self._scheme.order, self._arguments, [*sharings, *self._steps], results
        )

    def _define(self, value: SSAValue, name: str, at: Location | None) -> Value | Slice:
        if length_of(value):
            return self._arrays.setdefault(value, _whole(value, name))
        return self._values.setdefault(value, _given(value, name, at))

    def _value(self, value: SSAValue) -> Value:
        if value not in self._values:
            assert self._outer is not None
            outside = self._outer._value(value)
            if isinstance(outside, Public) and outside.constant is not None:
                self._values[value] = Public.constant_of(outside.type, outside.constant)
            else:
                self._values[value] = _given(value, f"argument {len(self._arguments)}", self._at)
                self._arguments.append(self._values[value])
                self.captured.append(outside)
        return self._values[value]

    def _step(self, op: Op) -> Sequence[Value]:
        operands, at = tuple(map(self._value, op.operands)), location_of(op)
        if isinstance(op, CallOp):
            results = tuple(_given(value, op.symbol, at) for value in op.results)
            self._steps.append(Scope(op.symbol, self._functions[op.symbol], operands, results, at=at))
            return results
        assert isinstance(op, Leaf)
        if not isinstance(op, GadgetOp):
            return [Public.computed(op.operation, operands)]
        gadget = self._scheme.gadget(op.task)
        type, reason = gadget.task.operation.type, op.reason.data if isinstance(op, RefreshOp) else ""
        use = Use(type, gadget.name, at, gadget, operands, op, reason=reason)
        self._steps.append(use)
        if not gadget.task.lanes:
            return [Public(type, operands=(use,), port=port) for port in range(len(op.results))]
        if len(op.results) == 1:
            return [use]
        parts = [
            Part(type, use.name, at, operands=(use,), value=value, port=port)
            for port, value in enumerate(op.results)
        ]
        self._steps += parts
        return parts

    def _array_op(self, op: ArrayOp) -> None:
        if isinstance(op, TableOp):
            self._arrays[op.result] = _whole(op.result, "table", op.values)
        elif isinstance(op, SliceOp):
            root, indices = origin_of(op.result)
            self._arrays[op.result] = Slice(self._arrays[root].array, indices)
        else:
            source = self._arrays[op.array]
            key = source.array, source.indices[op.index]
            if key not in self._elements:
                element = self._elements[key] = element_of(*key, self._at)
                self._steps += [element] if isinstance(element, Use) else []
            self._values[op.result] = self._elements[key]

    def _loop(self, op: LoopOp) -> None:
        def stream(row: Sequence[SSAValue]) -> Stream:
            return self._arrays.get(row[0]) or tuple(map(self._value, row))

        def entries(values: Sequence[SSAValue], rows: list[Sequence[SSAValue]]) -> tuple[Value | Stream, ...]:
            return *map(self._value, values[: op.carry_count]), *map(stream, rows)

        at, operands = location_of(op), entries(op.operands, op.streams)
        inner = _Body(self._scheme, self._functions, op, self)
        body = inner.read()
        for value in op.results:
            self._define(value, "loop", at)
        results, streams = entries(op.results, op.collections), len(operands) - op.carry_count
        self._steps.append(
            Scope("", body, (*operands, *inner.captured), results, op.trip_count, op.carry_count, streams, at)
        )
