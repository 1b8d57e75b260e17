"""Judges the candidate sets, size by size, on several cores or a cluster once that is worth starting them."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Self

from maskc.core.support.workers import Processes
from maskc.verify.gadgets.dependent_sets import DependentSets
from maskc.verify.gadgets.notions.simulation import NonInterference, Notion, ProbeSets, SetRuling
from maskc.verify.gadgets.probes import ProbeSite
from maskc.verify.gadgets.search import Search

_Task = tuple[int, int]  # the size of the sets, and their first probe

_SECONDS_ALONE = 0.3  # shorter sweeps are over before other processes would help


@dataclass
class Findings:
    failing: list[tuple[ProbeSite, ...]] = field(default_factory=list)
    undecided: tuple[ProbeSite, ...] | None = None  # the first such set
    used_bits: bool = False

    def note(self, chosen: tuple[ProbeSite, ...], ruling: SetRuling) -> None:
        self.used_bits |= ruling is not SetRuling.PASSES
        if ruling is SetRuling.FAILS:
            self.failing.append(chosen)
        elif ruling is SetRuling.UNDECIDED and self.undecided is None:
            self.undecided = chosen

    def absorb(self, other: "Findings") -> None:
        self.failing += other.failing
        self.undecided = other.undecided if self.undecided is None else self.undecided
        self.used_bits |= other.used_bits


class Sweep:
    """The work is cut into tasks, one for each size and first probe, and results are taken in that order.
    So the answer is the same for any number of workers. They are stopped at the end of the `with`.
    """

    def __init__(self, notion: ProbeSets, order: int, step: str, proof_only: bool = False) -> None:
        self._tasks = tasks = _Tasks(notion, proof_only)
        self._run = notion.run
        self._progress = notion.run.step(step)
        self._queue = [(size, first) for size in range(1, order + 1) for first in range(tasks.count(size))]
        self._done = 0
        self._started = time.monotonic()
        self._cleanup = ExitStack()
        self._pool: Processes[_Task, Findings] | None = None
        self._from_workers: Iterator[Findings] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def findings(self, size: int) -> Iterator[Findings]:
        """Sizes go up from 1, and each is finished before the next."""
        for first in range(self._tasks.count(size)):
            assert self._queue[self._done] == (size, first)
            if self._from_workers is None and time.monotonic() - self._started > _SECONDS_ALONE:
                self._hand_over()
            findings = next(self._from_workers) if self._from_workers else self._tasks.judge((size, first))
            self._done += 1
            self._progress(self._done, len(self._queue))
            yield findings

    def _hand_over(self) -> None:
        """Gives workers all that is left, if they are ready. While they start, this process goes on alone."""
        run, left = self._run, self._queue[self._done :]
        if run.cluster:
            results = run.cluster.results(self._tasks.judge, left, run.check)
        else:
            if self._pool is None and (workers := min(run.processes, len(left))) > 1:
                self._pool = self._cleanup.enter_context(Processes(self._tasks.judge, workers))
            if self._pool is None or not self._pool.is_ready():
                return
            results = self._pool.results(left, run.check)
        self._from_workers = self._cleanup.enter_context(closing(results))


def has_few_candidates(notion: ProbeSets, order: int, most: int) -> bool:
    """Whether a sweep would judge no more sets than that. Counting is far quicker than judging."""
    tasks, visits = _Tasks(notion, True), count(1)
    for size in range(2, order + 1):
        for first in range(tasks.count(size)):
            tasks.plan[1].run(first, size, lambda _: next(visits) > most)
            if next(visits) > most:
                return False
    return True


class _Tasks:
    def __init__(self, notion: ProbeSets, proof_only: bool) -> None:
        self.notion = notion
        self._proof_only = proof_only
        self.sites = notion.sites()
        self.combining = [site for site in self.sites if notion.combines(site)]

    @cached_property
    def plan(self) -> tuple[list[ProbeSite], Search | DependentSets]:
        notion = self.notion
        if isinstance(notion, Notion) and (masks := notion.masks(self.combining)):
            return self.combining, DependentSets(masks, notion.table.vectors, notion.run)
        # Probes with many randoms go first: they branch little, and all later tasks are rid of them.
        pairs = [(site, notion.links(site)) for site in self.combining]
        pairs.sort(key=lambda pair: -pair[1].touched.bit_count())
        search = Search([links for _, links in pairs], connected=notion.is_additive, run=notion.run)
        return [site for site, _ in pairs], search

    def count(self, size: int) -> int:
        return len(self.sites if size == 1 else self.combining)

    def judge(self, task: _Task) -> Findings:
        size, first = task
        notion, findings = self.notion, Findings()
        notion.run.check()
        if size == 1:
            findings.note((self.sites[first],), notion.judge([self.sites[first]]))
            return findings
        sites, search = self.plan
        wants_all = isinstance(notion, NonInterference)  # its smallest witness may join several sets

        def visit(probes: tuple[int, ...]) -> bool:
            chosen = [sites[probe] for probe in probes]
            ruling = notion.judge(chosen)
            if ruling is SetRuling.PASSES:
                return False
            findings.note(tuple(chosen), ruling)
            if ruling is SetRuling.UNDECIDED:
                return self._proof_only
            return ruling is SetRuling.FAILS and not wants_all

        search.run(first, size, visit)
        return findings
