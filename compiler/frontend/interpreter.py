"""The reference interpreter: the unmasked program, one operation of its trace after another."""

from collections.abc import Mapping

from maskc.compiler.frontend.program import Parameter, Program
from maskc.compiler.frontend.trace import Node, nodes_of
from maskc.core.support.errors import MaskcError


def interpret(program: Program, function: str, arguments: Mapping[str, bytes]) -> bytes:
    """The result of an export, with arguments and result as their bytes outside."""
    signature, trace = program.signature(function), program.trace(function)
    names = [parameter.name for parameter in signature.parameters]
    if set(arguments) != set(names):
        raise MaskcError(
            f"`{function}` takes {', '.join(names) or 'nothing'}, not {', '.join(arguments) or 'nothing'}"
        )
    inputs = [
        value
        for parameter in signature.parameters
        for value in _elements(parameter, arguments[parameter.name])
    ]
    values = dict(zip(trace.inputs, inputs, strict=True))

    def value_of(node: Node) -> int:
        return values[node] if node.constant is None else node.constant

    for node in nodes_of(trace.items):
        assert node.operation is not None
        values[node] = node.operation.evaluate(*map(value_of, node.operands))
    return b"".join(value_of(node).to_bytes(node.type.size, "little") for node in trace.outputs)


def _elements(parameter: Parameter, data: bytes) -> list[int]:
    shape, size = parameter.shape, parameter.shape.scalar.size
    if len(data) != shape.size:
        raise MaskcError(f"`{parameter.name}` is {shape}: {shape.size} bytes, not {len(data)}")
    elements = [int.from_bytes(data[start : start + size], "little") for start in range(0, len(data), size)]
    if max(elements) > shape.scalar.mask:
        raise MaskcError(f"`{parameter.name}` holds {max(elements):#x}, which is not in {shape.scalar}")
    return elements
