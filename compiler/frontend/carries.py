"""Finds what holds of a loop's carries in every turn, by assuming it of one turn until the next agrees."""

from functools import reduce
from operator import or_

from maskc.compiler.frontend.memory import Assumption, Flow, TurnMemory
from maskc.compiler.frontend.trace import Node
from maskc.compiler.frontend.values import Element
from maskc.compiler.frontend.varying import SHORT_PERIOD, Integer, Restart, Unlike, Varying, in_turn

# Bits may spread by one place, or one element, in each turn. So after these passes more is assumed at once:
_EXACT_PASSES = 2  # the bits of any element of the variable
_NARROW_PASSES = 6  # all bits


def revise(memory: TurnMemory, flows: dict[Integer, Flow], passes: int) -> bool:
    """Brings the assumptions in line with the pass just made. Tells whether any had to change."""
    revised: dict[Integer, Assumption] = {}
    for position, entry in memory.entries.items():
        old, flow = memory.assumed.get(position), flows.get(position)
        if flow is None:
            if isinstance(position, Varying):
                revised[position] = Assumption(is_carried=False)
        elif old or isinstance(position, Varying) or memory.written[flow.write] != entry:
            revised[position] = _carried(memory, position, flow, old)
    if revised.items() <= memory.assumed.items():
        return False
    if passes > _EXACT_PASSES and memory.type.scalar:
        revised |= {each: _carried(memory, each, flow, revised.get(each)) for each, flow in flows.items()}
        possible = reduce(or_, (assumption.possible for assumption in revised.values()))
        possible = memory.type.scalar.mask if passes > _NARROW_PASSES else possible
        revised |= {position: Assumption(True, revised[position].secret, possible) for position in flows}
    memory.assumed.update(revised)
    return True


def initial_values(memory: TurnMemory, position: Integer, flow: Flow) -> tuple[Element, ...]:
    """What the read sees in the first turns, before there is a write that far back."""
    return tuple(memory.before(in_turn(position, turn)) for turn in range(flow.distance))


def _carried(memory: TurnMemory, position: Integer, flow: Flow, old: Assumption | None) -> Assumption:
    value, initial = memory.written[flow.write], initial_values(memory, position, flow)
    if not isinstance(value, Node):
        return _counted(memory, position, value, old)
    nodes = [value, *(node for node in initial if isinstance(node, Node))]
    # Secrecy is never rounded up, which would mask what is public: the turns in which it spreads are peeled.
    if any(node.secret != value.secret for node in nodes):
        raise Restart(memory.turns, count=flow.distance - 1)
    return Assumption(
        True, value.secret, reduce(or_, (n.possible for n in nodes), old.possible if old else 0)
    )


def _counted(memory: TurnMemory, position: Integer, value: Element, old: Assumption | None) -> Assumption:
    """An `int` can be carried only if each turn adds the same to it."""
    entry, turns = memory.entries[position], memory.turns
    if isinstance(position, Varying) or not isinstance(value, Integer) or not isinstance(entry, Integer):
        raise Unlike(turns)
    if any(isinstance(each, Varying) and each.turns is not turns for each in (entry, value)):
        raise Unlike(turns)
    if old is None:
        return Assumption(True, slope=in_turn(value, 0) - in_turn(entry, 0))
    if value == entry + old.slope:
        return old
    if isinstance(value, Varying) and value.repeats_within(SHORT_PERIOD):
        raise value.restart()
    # After `j = i`, say, it is in step from the second turn on.
    raise Restart(turns) if isinstance(value, int) or len(value.first) == 1 else Unlike(turns)
