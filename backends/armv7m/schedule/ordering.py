"""First orders for straight-line code, for the search to start from. They move whole instructions only.

Gadgets keep the order in which they are written. The share-wise code between them is made on demand,
one share index at a time, which keeps few values alive.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from maskc.backends.armv7m.instructions import Instruction, Value

# How many gadgets get their operands made together; with 0, each is made at its first use.
_BATCHES = (0, 1, 3, 9)


class _Unit:
    def __init__(self, code: list[Instruction]) -> None:
        self.code = code
        made = {instruction.result for instruction in code}
        reads = (value for i in code for value in (*i.operands, i.overwrites) if value)
        self.inputs = tuple(dict.fromkeys(value for value in reads if value not in made))
        self.result, self.gadget = code[-1].result, code[-1].gadget
        exposure = (self.result or code[-1].operands[-1]).exposure
        self.index = exposure.domains
        self.takes_randoms = self.gadget > 0 and exposure.age == self.gadget


def first_orders(code: list[list[Instruction]]) -> Iterator[list[Instruction]]:
    units = [_Unit(instructions) for instructions in code]
    has_gadgets = any(unit.takes_randoms for unit in units)
    for batch in _BATCHES if has_gadgets else _BATCHES[:1]:
        for eager in (False, True):
            yield _Order(units, eager).run(batch)


class _Order:
    """With `eager`, a unit runs as soon as it is ready if it is the last reader of the value just made."""

    def __init__(self, units: list[_Unit], eager: bool) -> None:
        self._units, self._eager = units, eager
        self._done: dict[_Unit, None] = {}
        self._maker = {unit.result: unit for unit in units if unit.result}
        self._readers: dict[Value | None, list[_Unit]] = defaultdict(list)
        for unit in units:
            for value in unit.inputs:
                self._readers[value].append(unit)

    def run(self, batch: int) -> list[Instruction]:
        roots: list[_Unit] = []
        gadgets = [
            list(units) for _, units in groupby((u for u in self._units if u.gadget), lambda u: u.gadget)
        ]
        for start in range(0, len(gadgets), batch or 1):
            members = [unit for units in gadgets[start : start + (batch or 1)] for unit in units]
            if batch:
                own = {unit.gadget for unit in members}
                makers = (
                    self._maker.get(value)
                    for unit in members
                    for value in unit.inputs
                    if value.exposure.age not in own
                )
                roots += sorted(
                    (maker for maker in makers if maker and not maker.gadget), key=lambda unit: unit.index
                )
            roots += [unit for unit in members if unit.takes_randoms]
        return self._follow(
            [*roots, *sorted((u for u in self._units if u.result is None), key=lambda unit: unit.index)]
        )

    def _follow(self, roots: list[_Unit]) -> list[Instruction]:
        stack = roots[::-1]
        while stack:
            if stack[-1] in self._done:
                stack.pop()
            elif waiting := self._waits_for(stack[-1]):
                stack.append(waiting)
            else:
                self._done[unit := stack.pop()] = None
                readers = self._readers[unit.result]
                stack += [r for r in readers if self._is_due(r, len(readers)) and not self._waits_for(r)]
        return [instruction for unit in self._done for instruction in unit.code]

    def _is_due(self, reader: _Unit, reader_count: int) -> bool:
        return reader.result is None or (self._eager and reader_count == 1 and not reader.gadget)

    def _waits_for(self, unit: _Unit) -> _Unit | None:
        makers = (self._maker.get(value) for value in unit.inputs)
        return next((maker for maker in makers if maker and maker not in self._done), None)
