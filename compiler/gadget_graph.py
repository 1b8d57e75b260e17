"""Reads the gadget graph off a module of the `gadget` or `scheme` stage, each body once."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation as Op
from xdsl.ir import SSAValue

from maskc.compiler.dialects.circuit import CallOp, LoopOp, WithBody, YieldOp, functions_of, kernel_of
from maskc.compiler.dialects.gadget import GadgetOp, GuardOp, RefreshOp
from maskc.compiler.dialects.leaves import Leaf, is_secret, location_of, scalar_of
from maskc.compiler.dialects.sites import result_sites
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.graph import GadgetGraph, Part, Public, Scope, Slice, Stream, Use, Value
from maskc.core.interface import Direction
from maskc.core.support.errors import Location


def build_graph(module: ModuleOp, scheme: Scheme) -> GadgetGraph:
    kernel = kernel_of(module)
    functions: dict[str, GadgetGraph] = {}
    for name, function in functions_of(module).items():
        if function is not kernel:
            functions[name] = _Body(scheme, functions, function).read()
    inputs = [buffer for buffer in kernel.buffers if buffer.direction is not Direction.OUT]
    names = [
        f"{buffer.name}[{index}]" if buffer.values > 1 else buffer.name
        for buffer in inputs
        for index in range(buffer.values)
    ]
    graph = _Body(scheme, functions, kernel, names=names).read()
    arguments = iter(graph.arguments)
    graph.buffers = {buffer.name: list(islice(arguments, buffer.values)) for buffer in inputs}
    graph.result_sites = list(result_sites(kernel))
    return graph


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
        self._values: dict[SSAValue, Value] = {
            value: _given(value, name, self._at) for value, name in zip(owner.body.args, names, strict=True)
        }
        self._arguments: list[Value | Slice] = list(self._values.values())
        self._steps: list[Use | Scope] = []
        self.captured: list[Value] = []

    def read(self) -> GadgetGraph:
        for op in self._owner.body.ops:
            if not isinstance(op, YieldOp | GuardOp):
                self._values.update(zip(op.results, self._step(op), strict=True))
        results: list[Value | Slice] = [self._value(value) for value in self._owner.terminator.operands]
        sharings = [argument for argument in self._arguments if isinstance(argument, Use)]
        return GadgetGraph(self._scheme, self._arguments, [*sharings, *self._steps], results)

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
        if isinstance(op, LoopOp):
            return self._loop(op)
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
            return [Public(type, operands=(use,)) for _ in op.results]
        if len(op.results) == 1:
            return [use]
        parts = [
            Part(type, use.name, at, operands=(use,), value=value, port=port)
            for port, value in enumerate(op.results)
        ]
        self._steps += parts
        return parts

    def _loop(self, op: LoopOp) -> Sequence[Value]:
        at, carries = location_of(op), op.carry_count
        operands: list[Value | Stream] = [self._value(value) for value in op.operands[:carries]]
        operands += [tuple(map(self._value, stream)) for stream in op.streams]
        inner = _Body(self._scheme, self._functions, op, self)
        body = inner.read()
        values: dict[SSAValue, Value] = {value: _given(value, "loop", at) for value in op.results}
        results: list[Value | Stream] = [values[value] for value in op.results[:carries]]
        results += [tuple(values[value] for value in collection) for collection in op.collections]
        streams = len(operands) - carries
        self._steps.append(
            Scope("", body, (*operands, *inner.captured), tuple(results), op.trip_count, carries, streams, at)
        )
        return list(values.values())
