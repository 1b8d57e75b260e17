"""The failure bound of a program under `rpc`: from its gadget graphs and the scheme's own base gadgets."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from maskc.compiler.schemes.rpc import base_gadgets
from maskc.core.algebra.scalars import GF2, Scalar
from maskc.core.graph import GadgetGraph
from maskc.core.netlist import Netlist
from maskc.core.support.run import OutOfTime, Run
from maskc.core.task import Task, TaskKind
from maskc.verify.random_probing.expansion import Expansion, Opening, Workload
from maskc.verify.random_probing.failing_sets import count_cached
from maskc.verify.random_probing.failures import Failures, Logs, RandomProbingNotion, last_rate

LEVELS = (1, 2, 3)
PartCounter = Callable[[Task], Counter[str]]  # the elementary gadgets in the gadget for a task

# With sets of 4, the allowance for larger ones would swamp the product's f12 from p = 2^-14 up.
_BASE_SIZE, _OPENING_SIZE = 5, 3
_IN_EVERY_EXPANSION = {"add", "copy"}
# By kind of task: the name of the opening in its gadget, its netlist, and the elementary gadgets in it.
_OPENINGS: dict[TaskKind, tuple[str, Callable[[Scalar], Netlist], int]] = {
    TaskKind.MUL: ("submult", base_gadgets.submult, 7),
    TaskKind.ADMIT: ("admit", base_gadgets.admit, 2),
}


class ProgramBound:
    """Rates and bounds are logarithms to base 2. The graphs of any one level give the bounds of all."""

    def __init__(self, graphs: Mapping[str, GadgetGraph], parts_of: PartCounter, run: Run) -> None:
        """`graphs` are by export. Raises OutOfTime."""
        self.work: dict[str, Workload] = {}
        used, jobs = set(_IN_EVERY_EXPANSION), set()
        for name, graph in graphs.items():
            parts: Counter[str] = Counter()
            openings: Counter[str] = Counter()
            tasks: Counter[Task] = Counter()
            for use, runs in graph.runs().items():
                if use.gadget:
                    tasks[use.gadget.task] += runs
            for task, uses in tasks.items():
                parts.update({part: uses * count for part, count in parts_of(task).items()})
                if task.kind in _OPENINGS:
                    openings[_OPENINGS[task.kind][0]] += uses
                    jobs.add(task.kind)
            used |= parts.keys()
            self.work[name] = Workload(parts.total(), openings)
        base = base_gadgets.base_gadgets(GF2)
        self.expansion = Expansion(
            {name: _count(base[name], RandomProbingNotion.RPE, _BASE_SIZE, run) for name in sorted(used)},
            {
                name: Opening(gadgets, _count(netlist(GF2), RandomProbingNotion.RPC, _OPENING_SIZE, run))
                for task_kind, (name, netlist, gadgets) in _OPENINGS.items()
                if task_kind in jobs
            },
        )

    def curve(self, level: int, rates: Logs) -> Logs:
        """Of whichever export does worst."""
        distinct = {repr(work): work for work in self.work.values()}.values()
        worst: Logs = np.max([self.expansion.bound(work, level, rates) for work in distinct], axis=0)
        return worst

    def at(self, level: int, rate: float, export: str | None = None) -> float:
        curve = self.curve if export is None else partial(self.expansion.bound, self.work[export])
        return float(curve(level, np.array([rate], float))[0])

    def largest_rate(self, level: int, bits: int) -> float:
        return last_rate(lambda rates: self.curve(level, rates) <= -bits)

    def level_for(self, rate: float, bits: int) -> int:
        """The lowest that is enough, or else the highest."""
        return next((level for level in LEVELS if self.at(level, rate) <= -bits), LEVELS[-1])


def _count(netlist: Netlist, notion: RandomProbingNotion, size: int, run: Run) -> Failures:
    """By rules that hold for every type, so that one count serves any program."""
    failures = count_cached(
        netlist, notion, 1, size, any_ring=True, run=run, step=f"wire sets of {netlist.name}"
    )
    if failures.is_cut_short:
        raise OutOfTime
    return failures
