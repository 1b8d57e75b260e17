"""From a program to the circuit dialect: legalize its trace, expand its tables, roll it up, and write ops.

A call becomes a function if it is large next to its interface. Calls that unroll alike share one function.
"""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue

from maskc.compiler.dialects.circuit import CallOp, FuncOp, LoopOp, WithBody, end_with, plain_op, value_type
from maskc.compiler.dialects.leaves import location_attribute
from maskc.compiler.frontend.legalize import legalize
from maskc.compiler.frontend.periods import routine_weight, weight
from maskc.compiler.frontend.program import Parameter, Program
from maskc.compiler.frontend.rolling import Call, Loop, RoutineCall, Step, roll
from maskc.compiler.frontend.trace import Node, Routine, Trace, routines_of
from maskc.compiler.schemes.scheme import Scheme
from maskc.compiler.tables.expand import expand_tables
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.interface import Buffer, Direction, Purpose
from maskc.core.rewrites import RewriteLog
from maskc.core.support.errors import Location

_LIGHTEST_FUNCTION = 40
_WEIGHT_PER_VALUE = 3  # each argument and result goes through memory

_Values = ChainMap[Node, SSAValue]


def emit_circuit(program: Program, name: str, scheme: Scheme, log: RewriteLog) -> ModuleOp:
    signature = program.signature(name)
    trace = expand_tables(legalize(program.trace(name), log), scheme, log)
    steps = roll(trace.items, set(trace.outputs))
    emitter = _Emitter(name, _roll_routines(trace, steps))
    body = emitter.body(steps, trace.inputs, trace.outputs, ChainMap())
    kernel = FuncOp.of(name, body, location_attribute(signature.at))
    inputs = [_buffer(parameter, Direction.IN) for parameter in signature.parameters]
    kernel.make_kernel(Purpose.EXPORT, [_buffer(signature.result, Direction.OUT), *inputs])
    return ModuleOp([*emitter.functions.values(), kernel])


def _buffer(parameter: Parameter, direction: Direction) -> Buffer:
    return Buffer(parameter.name, parameter.shape, int(parameter.secret), direction)


@dataclass
class _Rolled:
    steps: list[Step]
    positions: list[int]  # of the outputs that some call needs


def _roll_routines(trace: Trace, steps: list[Step]) -> dict[Routine, _Rolled]:
    """The functions that `steps`, those of the trace, come to call."""
    wanted: dict[Routine, set[int]] = {}
    rolled: dict[Routine, _Rolled] = {}

    def note_calls(steps: list[Step]) -> None:
        for step in _walk(steps):
            if isinstance(step, RoutineCall):
                wanted.setdefault(step.routine, set()).update(step.results)

    note_calls(steps)
    for routine in reversed(routines_of(trace)):
        if positions := sorted(wanted.get(routine, ())):
            rolled[routine] = _Rolled(roll(routine.items, {routine.outputs[i] for i in positions}), positions)
            note_calls(rolled[routine].steps)
    return rolled


class _Emitter:
    def __init__(self, export: str, rolled: dict[Routine, _Rolled]) -> None:
        self._rolled = rolled
        self._routines: dict[Routine, tuple[FuncOp, list[Node]]] = {}  # with the inputs that it takes
        self.functions: dict[object, FuncOp] = {}  # by structure
        self._export = export
        self._versions: dict[str, int] = {}

    def body(
        self, steps: list[Step], inputs: Sequence[Node], outputs: Sequence[Node], outer: _Values
    ) -> Block:
        block = Block(arg_types=[value_type(node.type, node.secret) for node in inputs])
        values = outer.new_child(dict(zip(inputs, block.args, strict=True)))
        self._steps(steps, block, values)
        return end_with(block, _read(outputs, block, values))

    def _steps(self, steps: list[Step], block: Block, values: _Values) -> None:
        for step in steps:
            if isinstance(step, Loop):
                self._loop(step, block, values)
            elif isinstance(step, Call):
                self._call(step, block, values)
            elif isinstance(step, RoutineCall):
                self._routine_call(step, block, values)
            else:
                assert step.operation is not None
                operands = _read(step.operands, block, values)
                block.add_op(
                    op := plain_op(step.operation, operands, step.secret, location_attribute(step.at))
                )
                values[step] = op.result

    def _loop(self, loop: Loop, block: Block, values: _Values) -> None:
        initial = _read([carry.initial for carry in loop.carries], block, values)
        streams = [_read(stream, block, values) for stream in loop.streams.values()]
        invariants = _read(list(loop.invariants.values()), block, values)
        outer = values.new_child(dict(zip(loop.invariants, invariants, strict=True)))
        body = self.body(loop.body, _arguments(loop), _yielded(loop), outer)
        block.add_op(op := LoopOp.of(loop.trips, initial, streams, body, location_attribute(loop.at)))
        values.update((node, value) for node, value in zip(_results(loop), op.results, strict=True) if node)

    def _call(self, call: Call, block: Block, values: _Values) -> None:
        parameters = _free_values(call.body)
        size = sum(map(_weight, _walk(call.body)))
        if size < max(_LIGHTEST_FUNCTION, _WEIGHT_PER_VALUE * (len(parameters) + len(call.results))):
            self._steps(call.body, block, values)
            return
        function = self._function(call.name, call.at, call.body, parameters, call.results)
        block.add_op(op := CallOp.of(function, _read(parameters, block, values), location_attribute(call.at)))
        values.update(zip(call.results, op.results, strict=True))

    def _routine_call(self, call: RoutineCall, block: Block, values: _Values) -> None:
        routine, rolled = call.routine, self._rolled[call.routine]
        if routine not in self._routines:
            parameters, results = _free_values(rolled.steps), [routine.outputs[i] for i in rolled.positions]
            function = self._function(routine.name, routine.at, rolled.steps, parameters, results)
            self._routines[routine] = function, parameters
        function, parameters = self._routines[routine]
        passed = dict(zip(routine.inputs, call.arguments, strict=True))
        arguments = _read([passed[parameter] for parameter in parameters], block, values)
        block.add_op(op := CallOp.of(function, arguments, location_attribute(call.at)))
        made = zip(rolled.positions, op.results, strict=True)
        values.update((call.results[position], value) for position, value in made if position in call.results)

    def _function(
        self, name: str, at: Location, steps: list[Step], parameters: list[Node], results: list[Node]
    ) -> FuncOp:
        body = self.body(steps, parameters, results, ChainMap())
        key = name, _structure(body, {})
        if key not in self.functions:
            version = self._versions[name] = self._versions.get(name, 0) + 1
            symbol = f"{self._export}.{name}" + (f".{version}" if version > 1 else "")
            self.functions[key] = FuncOp.of(symbol, body, location_attribute(at))
        return self.functions[key]


def _read(nodes: Sequence[Node], block: Block, values: _Values) -> list[SSAValue]:
    """Each block makes its own constants, so that they are never passed through memory."""
    for node in nodes:
        if node.constant is not None and node not in values.maps[0]:
            block.add_op(
                op := plain_op(Operation(Kind.CONSTANT, node.type, node.constant), [], node.secret, None)
            )
            values[node] = op.result
    return [values[node] for node in nodes]


def _arguments(loop: Loop) -> list[Node]:
    return [*(carry.argument for carry in loop.carries), *loop.streams]


def _yielded(loop: Loop) -> list[Node]:
    return [*(carry.next for carry in loop.carries), *(value for value, _ in loop.collected)]


def _results(loop: Loop) -> list[Node | None]:
    return [
        *(carry.result for carry in loop.carries),
        *(n for _, nodes in loop.collected for n in nodes),
    ]


def _walk(steps: list[Step]) -> Iterator[Node | Loop | RoutineCall]:
    for step in steps:
        if not isinstance(step, Call):
            yield step
        if isinstance(step, Call | Loop):
            yield from _walk(step.body)


def _weight(step: Node | Loop | RoutineCall) -> int:
    if isinstance(step, RoutineCall):
        return routine_weight(step.routine)
    return weight(step) if isinstance(step, Node) else 0


def _free_values(steps: list[Step]) -> list[Node]:
    used: list[Node] = []
    made: set[Node | None] = set()
    for step in _walk(steps):
        if isinstance(step, Node):
            used += step.operands
            made.add(step)
        elif isinstance(step, RoutineCall):
            used += step.arguments
            made.update(step.results.values())
        else:
            used += [carry.initial for carry in step.carries]
            used += step.invariants.values()
            used += [node for turn in zip(*step.streams.values(), strict=True) for node in turn]
            made.update(_arguments(step), step.invariants, _results(step))
    return [node for node in dict.fromkeys(used) if node not in made and node.constant is None]


def _structure(block: Block, numbers: dict[SSAValue, int]) -> tuple[object, ...]:
    """Equal for bodies that differ only in the names of their values."""
    parts: list[object] = [block.arg_types]
    for argument in block.args:
        numbers[argument] = len(numbers)
    for op in block.ops:
        inner = _structure(op.body, numbers) if isinstance(op, WithBody) else ()
        operands = tuple(numbers[operand] for operand in op.operands)
        parts.append((op.name, operands, tuple(op.attributes.items()), tuple(op.result_types), inner))
        for result in op.results:
            numbers[result] = len(numbers)
    return tuple(parts)
