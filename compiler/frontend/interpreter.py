"""The reference interpreter: the unmasked program, with arguments and results as their bytes outside.

A fixed export is run by its trace, and one with control by its text.
"""

from collections.abc import Mapping
from itertools import islice
from weakref import WeakKeyDictionary

from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.plain.context import Context, after_failure
from maskc.compiler.frontend.plain.data import Datum, Failed, numbers_of, typed
from maskc.compiler.frontend.plain.fixed_calls import FixedCalls
from maskc.compiler.frontend.plain.runner import Runner
from maskc.compiler.frontend.plain.traces import run_trace
from maskc.compiler.frontend.program import Parameter, Program, Signature
from maskc.compiler.frontend.unroller import Watcher
from maskc.compiler.frontend.values import NeedsControl, Type
from maskc.core.control import LARGEST_INT, Status
from maskc.core.support.errors import MaskcError

__all__ = ["Context", "Failed", "inputs_of", "interpret", "interpret_all", "run_text"]

_fixed_calls: WeakKeyDictionary[Program, FixedCalls] = WeakKeyDictionary()


def interpret(program: Program, function: str, arguments: Mapping[str, bytes]) -> bytes:
    """Of an export with one result."""
    _ = program.signature(function).result  # it refuses any other
    return interpret_all(program, function, arguments)[0]


def interpret_all(
    program: Program, function: str, arguments: Mapping[str, bytes], context: Context | None = None
) -> list[bytes]:
    """Raises `Failed` where the compiled code returns an error.

    An `int` is four bytes, little-endian. `context` begins as `{}`, and goes from one call to the next.
    """
    signature = program.signature(function)
    inputs = inputs_of(signature, arguments)
    try:
        trace = program.trace(function)
    except NeedsControl:
        pass
    else:
        outputs = iter(run_trace(trace, inputs))
        return [_bytes(each, list(islice(outputs, each.shape.count))) for each in signature.results]
    return run_text(program, function, arguments, context)


def run_text(
    program: Program,
    function: str,
    arguments: Mapping[str, bytes],
    context: Context | None = None,
    watcher: Watcher | None = None,
) -> list[bytes]:
    """As `interpret_all`, for arguments that `inputs_of` has taken."""
    signature, declarations = program.signature(function), program.declarations
    export, context = declarations[function], {} if context is None else context
    assert isinstance(export, syntax.Function)
    runner = Runner(
        declarations, _fixed_calls.setdefault(program, FixedCalls(declarations)), context, watcher
    )
    try:
        pairs = zip(signature.parameters, export.parameters, strict=True)
        data = [(_datum(each, arguments[each.name], slot), slot.at) for each, slot in pairs]
        results = runner.call(export, data, export.at)
    except Failed:
        after_failure(context, declarations, function)
        raise
    return [
        _bytes(each, numbers_of(result.value))
        for each, result in zip(signature.results, results, strict=True)
    ]


def inputs_of(signature: Signature, arguments: Mapping[str, bytes]) -> list[int]:
    names = [parameter.name for parameter in signature.parameters]
    if set(arguments) != set(names):
        wanted, given = (", ".join(each) or "nothing" for each in (names, arguments))
        raise MaskcError(f"`{signature.name}` takes {wanted}, not {given}")
    return [value for each in signature.parameters for value in _elements(each, arguments[each.name])]


def _elements(parameter: Parameter, data: bytes) -> list[int]:
    shape, size = parameter.shape, parameter.shape.scalar.size
    if parameter.is_sequence and len(data) % shape.size:
        raise MaskcError(
            f"`{parameter.name}` has elements of {shape.size} bytes, so it cannot have {len(data)}"
        )
    if not parameter.is_sequence and len(data) != shape.size:
        raise MaskcError(f"`{parameter.name}` is {shape}: {shape.size} bytes, not {len(data)}")
    elements = [int.from_bytes(data[start : start + size], "little") for start in range(0, len(data), size)]
    if max(elements, default=0) > shape.scalar.mask:
        raise MaskcError(f"`{parameter.name}` holds {max(elements):#x}, which is not in {shape.scalar}")
    return elements


def _datum(parameter: Parameter, data: bytes, slot: syntax.Slot) -> Datum:
    shape, elements = parameter.shape, _elements(parameter, data)
    if parameter.is_integer:
        if elements[0] > LARGEST_INT:
            raise Failed(slot.at, Status.LENGTH, f"`{slot.name}` is past {LARGEST_INT:,}")
        return Datum(elements[0], varies=True)
    dimensions = (len(data) // shape.size,) * parameter.is_sequence + shape.dimensions
    return Datum(typed(Type(shape.scalar, dimensions), elements), True, parameter.is_sequence)


def _bytes(result: Parameter, elements: list[int]) -> bytes:
    return b"".join(each.to_bytes(result.shape.scalar.size, "little") for each in elements)
