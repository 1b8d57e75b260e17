"""Evaluates a trace, one operation after another."""

from maskc.compiler.frontend.trace import Invocation, LoopBody, Node, Result, Trace, nodes_of


def run_trace(trace: Trace, inputs: list[int]) -> list[int]:
    values = evaluate(trace, inputs)
    return [values[node] if node.constant is None else node.constant for node in trace.outputs]


def evaluate(trace: Trace, inputs: list[int]) -> dict[Node, int]:
    """The value of each input and each operation of the trace itself, outside its routines."""
    values = dict(zip(trace.inputs, inputs, strict=True))
    results: list[int] = []  # of the latest invocation

    def value_of(node: Node) -> int:
        return values[node] if node.constant is None else node.constant

    for node in nodes_of(trace.items):
        if node.operation:
            values[node] = node.operation.evaluate(*map(value_of, node.operands))
        elif isinstance(node, Result):
            values[node] = results[node.position]
        else:
            assert isinstance(node, Invocation)
            routine, operands = node.routine, list(map(value_of, node.operands))
            results = (
                _repeat(routine, operands) if isinstance(routine, LoopBody) else run_trace(routine, operands)
            )
    return values


def _repeat(body: LoopBody, operands: list[int]) -> list[int]:
    carried, invariants = operands[: body.carries], operands[body.carries : body.first_stream]
    collections: list[list[int]] = [[] for _ in body.outputs[body.carries :]]
    for turn in range(body.trips):
        outputs = run_trace(body, carried + invariants + operands[body.first_stream + turn :: body.trips])
        carried = outputs[: body.carries]
        for collection, value in zip(collections, outputs[body.carries :], strict=True):
            collection.append(value)
    return carried + [value for collection in collections for value in collection]
