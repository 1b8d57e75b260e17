"""Decides one probe set by trying every input and every random, but for the zeros that cannot occur."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import combinations, product
from operator import xor

import numpy as np
from numpy.typing import NDArray

from maskc.core.algebra import on_arrays
from maskc.core.netlist import Netlist, Role
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.algebra.distribution import MOST_VARIABLES

_Array = NDArray[np.integer]

_WIDEST = 8  # bits of a wire
_MOST_SEEN = 8  # wires, which are packed into one machine word


class Tabulation:
    """What some wires show: a row for each allowed input, and a column for each value of the randoms."""

    def __init__(self, netlist: Netlist, wires: Sequence[int]) -> None:
        self._ports = wiring.shared(netlist.inputs)
        cone = wiring.cone(netlist, wires)
        self._publics = [port.wires[0] for port in netlist.inputs if port.public]
        self._inputs = _every_value(netlist, [wire for port in netlist.inputs for wire in port.wires])
        for port in self._ports:
            if port.nonzero:
                allowed = self._sum(port.wires) != 0
                self._inputs = {wire: column[allowed] for wire, column in self._inputs.items()}
        randoms = _every_value(netlist, [wire for wire in cone if netlist.wires[wire].role.is_drawn])
        values = {wire: column[:, None] for wire, column in self._inputs.items()} | randoms
        for position in cone:
            if operation := (wire := netlist.wires[position]).operation:
                widths = tuple(netlist.wires[operand].type.bits for operand in wire.operands)
                operands = [values[operand] for operand in wire.operands]
                values[position] = on_arrays.evaluate(operation, operands, widths, np.uint8)
        shape = [max(map(len, side.values()), default=1) for side in (self._inputs, randoms)]
        self._shown: _Array = np.zeros(shape, np.min_scalar_type((1 << _WIDEST * len(wires)) - 1))
        for position, seen in enumerate(wires):
            self._shown |= np.asarray(values[seen]).astype(self._shown.dtype) << _WIDEST * position
        self._shown.sort(axis=1, kind="stable")

    @staticmethod
    def is_small(netlist: Netlist, wires: Sequence[int]) -> bool:
        inputs = (wire for port in netlist.inputs for wire in port.wires)
        involved = [netlist.wires[wire] for wire in {*wiring.cone(netlist, wires), *inputs}]
        return (
            len(wires) <= _MOST_SEEN
            and all(wire.type.bits <= _WIDEST for wire in involved)
            and sum(wire.type.bits for wire in involved if wire.operation is None) <= MOST_VARIABLES
        )

    def can_be_simulated(self, shares: int, known: Sequence[int] = ()) -> bool:
        """Whether the public inputs, the `known` shares and so many more of each input determine it."""
        numbers: dict[bytes, int] = {}
        kinds = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in self._shown])
        choices = (combinations(port.wires, min(shares, len(port.wires))) for port in self._ports)
        for chosen in product(*choices):
            given = self._key(
                self._inputs[wire] for wires in (*chosen, known, self._publics) for wire in wires
            )
            if len(np.unique(given)) == len(np.unique(given * len(numbers) + kinds)):
                return True
        return False

    def hides_secrets(self) -> bool:
        """Whether the public inputs determine the distribution, when the sharings are uniform."""
        publics = self._key(self._inputs[wire] for wire in self._publics)
        secrets = self._key(self._sum(port.wires) for port in self._ports)
        for public in np.unique(publics):
            groups = ((publics == public) & (secrets == secret) for secret in np.unique(secrets))
            if len({np.sort(self._shown[group], axis=None).tobytes() for group in groups}) > 1:
                return False
        return True

    def _sum(self, wires: Iterable[int]) -> _Array:
        total: _Array = reduce(xor, (self._inputs[wire] for wire in wires))
        return total

    def _key(self, columns: Iterable[_Array]) -> _Array:
        """A number for each row, the same where all these columns are."""
        key: _Array = np.zeros(len(self._shown), np.int64)
        for column in columns:
            key = np.unique(key << _WIDEST | column, return_inverse=True)[1]
        return key


def _every_value(netlist: Netlist, sources: Sequence[int]) -> dict[int, _Array]:
    wires = [netlist.wires[source] for source in sources]
    ranges = [np.array(range(wire.role is Role.NONZERO, 1 << wire.type.bits), np.uint8) for wire in wires]
    return {source: grid.ravel() for source, grid in zip(sources, np.meshgrid(*ranges), strict=True)}
