"""Shows, from the graph alone, that no gadget gets 0 on a port where it is promised something else.

The tasks are evaluated unmasked, bit by bit. A bit is a sum of atoms, and an atom is an unknown or the AND
of two bits. To show that a value is never 0, suppose that it is, and follow that through the ANDs to 1 = 0.
For x + D on two bits, with D = (1 + x0)(1 + x1): x1 = 0 gives D = 1 + x0, and so x0 + D = 1.
"""

from collections.abc import Callable, Sequence
from functools import cache

from maskc.core.algebra.gf2 import Span, set_bits, union
from maskc.core.algebra.on_bits import BitLogic
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.builder import outputs_of, replay
from maskc.core.gadget import Gadget
from maskc.core.graph import GadgetGraph, Public, Scope, Use, Value, inlined
from maskc.core.netlist import Wire
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.core.task import Task
from maskc.verify.binary.by_gadgets.doubt import Doubt

_DEEPEST = 8  # the ANDs in a row that are followed: enough to join the bits of a byte one by one

# A body is taken for any arguments. If that fails, a caller may do part of the work, as after peeling.
_KEPT_SCOPES: tuple[Callable[[Scope], bool], ...] = (
    lambda scope: scope.trips is not None,
    lambda scope: False,
)


def require_nonzero_bases(graph: GadgetGraph, run: Run | None = None) -> None:
    """Raises `Doubt`. That each gadget does its task is for the caller to show."""
    run = run or Run()
    if not (doubted := _first_doubted(graph, run)):
        return
    for keeps in _KEPT_SCOPES:
        try:
            wider = inlined(graph, keeps)
        except MaskcError:  # too large
            break
        if not (doubted := _first_doubted(wider, run)):
            return
    assert doubted is not None and doubted.gadget is not None
    where = f" at {doubted.at}" if doubted.at else ""
    raise Doubt(f"`{doubted.gadget.name}`{where} must not be given 0, and that was not shown")


def _first_doubted(graph: GadgetGraph, run: Run) -> Use | None:
    for body in graph.bodies():
        if not any(use.gadget and _promises(use.gadget) for use in body.uses):
            continue
        plain = _PlainBits()
        for use in body.uses:
            run.check()
            if use.gadget and not plain.keeps_promises(use, use.gadget):
                return use
    return None


def _promises(gadget: Gadget) -> list[int]:
    return [number for number, port in enumerate(gadget.netlist.inputs) if port.nonzero]


class _PlainBits(BitLogic[int]):
    """The values of one body. Whatever it cannot evaluate is unknown, which can only cost the proof."""

    zero, one = 0, 1

    def __init__(self) -> None:
        self._atoms = 1
        self._products: dict[tuple[int, int], int] = {}
        self._factors: dict[int, tuple[int, int]] = {}  # by the position of an atom
        self._values: dict[Value, list[int]] = {}
        self._specification = cache(Task.specification)

    def keeps_promises(self, use: Use, gadget: Gadget) -> bool:
        """Also evaluates the use, for those that follow."""
        task, operands = gadget.task, [self._value(operand) for operand in use.operands]
        if (
            task.results != 1
            or max(task.lanes, *(each.lanes for each in task.operands), 0) > 1
            or [each.type for each in use.operands] != [each.type for each in task.operands]
            or use.type != task.operation.type
            or len(operands) != len(gadget.netlist.inputs)
        ):
            return not _promises(gadget)

        def make(position: int, wire: Wire, below: list[list[int]]) -> list[int]:
            assert wire.operation is not None
            return self.apply(wire.operation, *below)

        spec = self._specification(task)
        (self._values[use],) = outputs_of(spec, replay(spec, operands, make))
        return all(self._is_never_zero(operands[number]) for number in _promises(gadget))

    def product(self, a: int, b: int) -> int:
        factors = min(a, b), max(a, b)
        if factors not in self._products:
            self._factors[self._atoms] = factors
            (self._products[factors],) = self._unknown(1)
        return self._products[factors]

    def nonlinear(self, operation: Operation, *operands: Sequence[int]) -> list[int]:
        return self._unknown(operation.type.bits)

    def _unknown(self, bits: int) -> list[int]:
        self._atoms += bits
        return [1 << atom for atom in range(self._atoms - bits, self._atoms)]

    def _value(self, value: Value) -> list[int]:
        if value not in self._values:
            operation, bits = value.operation if isinstance(value, Public) else None, value.type.bits
            self._values[value] = (
                self.constant(operation.amount, bits)
                if operation and operation.kind is Kind.CONSTANT
                else self._unknown(bits)
            )
        return self._values[value]

    def _is_never_zero(self, bits: Sequence[int]) -> bool:
        """The nearest ANDs are tried first, since those of earlier rounds are many and tell nothing."""
        zeros, reached, new = Span(bits), 0, union(bits)
        for _ in range(_DEEPEST):
            reached |= new
            behind = 0
            for atom in set_bits(reached):
                a, b = self._factors.get(atom, (0, 0))
                behind |= a | b
                for factor, other in ((a, b), (b, a)) if a else ():
                    if factor in zeros:
                        zeros.add(1 << atom)
                    elif factor ^ self.one in zeros:
                        zeros.add(1 << atom ^ other)
            if self.one in zeros:
                return True
            new = behind & ~reached
        return False
