"""The shape of a function's code: its loops, and what is live where.

It only steers the search. If it is wrong, paths are joined too early or too late, and no proof comes of it.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import networkx as nx

from maskc.verify.machine.armv7m.decoder import Decoder, UnknownInstruction
from maskc.verify.machine.armv7m.instruction import ALWAYS, PC, SP, Instruction
from maskc.verify.machine.state import Fault

# A place is a register, the flags, or `SLOTS + n` for the n-th word above the stack pointer.
FLAGS, SLOTS = PC, PC + 1


class Effect(NamedTuple):
    reads: frozenset[int]
    writes: frozenset[int]


def is_call(i: Instruction) -> bool:
    return i.name in ("bl", "blx")


def target_of(i: Instruction) -> int | None:
    is_direct = i.name in ("b", "bl", "cbz", "cbnz") and i.operand.register is None
    return i.operand.constant if is_direct else None


class Flow:
    def __init__(self, decoder: Decoder, extent: range) -> None:
        self._extent = extent
        self.code: dict[int, Instruction] = {}
        self._graph: nx.DiGraph[int] = nx.DiGraph()
        self._graph.add_node(extent.start)
        pending = [(extent.start, 0)]
        while pending:
            address, it_state = pending.pop()
            if address not in self.code:
                with suppress(UnknownInstruction, Fault):  # what is not run need be no code
                    i = self.code[address] = decoder.at(address, it_state)
                    for after in self._successors(i):
                        self._graph.add_edge(address, after)
                        pending.append((after, i.next_it_state))
        finished = {at: n for n, at in enumerate(nx.dfs_postorder_nodes(self._graph, extent.start))}
        self.loop_heads = {to for at, to in self._graph.edges if finished[to] >= finished[at]}

    def _successors(self, i: Instruction) -> Iterable[int]:
        goes_on = PC not in i.targets or i.condition != ALWAYS or i.name in ("bl", "blx", "cbz", "cbnz")
        places = [i.address + i.size if goes_on else None, None if is_call(i) else target_of(i)]
        return [place for place in places if place is not None and place in self._extent]

    def live(self, of_call: Callable[[Instruction], Effect], slots: int = 0) -> dict[int, frozenset[int]]:
        """Before each instruction. `of_call` is asked of calls, and of branches to other functions."""
        effects = {}
        for at, i in self.code.items():
            target = target_of(i)
            leaves = is_call(i) or (target is not None and target not in self._extent)
            own, other = effect_of(i, slots), of_call(i) if leaves else Effect(frozenset(), frozenset())
            effects[at] = Effect(own.reads | other.reads, other.writes if is_call(i) else own.writes)
        live = dict.fromkeys(self._graph, frozenset[int]())
        pending = sorted(self.code)
        while pending:
            at = pending.pop()
            after = frozenset[int]().union(*(live[each] for each in self._graph.successors(at)))
            if (before := after - effects[at].writes | effects[at].reads) != live[at]:
                live[at] = before
                pending += self._graph.predecessors(at)
        return live


def effect_of(i: Instruction, slots: int = 0) -> Effect:
    memory = i.memory
    reads = {*i.sources, i.operand.register, memory.base, memory.index}
    writes = {*i.targets} - {PC} | {FLAGS if i.sets_flags else None}
    if memory.advance is not None:
        writes.add(memory.base)
    elif memory.base == SP and memory.index is None:
        words = range(memory.offset // 4, min(slots, memory.offset // 4 + len(i.targets + i.sources)))
        (reads if i.targets else writes).update(SLOTS + word for word in words)
    if i.condition != ALWAYS or i.name in ("adc", "sbc"):
        reads.add(FLAGS)
    if i.in_it_block:
        writes.clear()
    return Effect(*(frozenset(place for place in places if place is not None) for places in (reads, writes)))
