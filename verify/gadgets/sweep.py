"""Judging all candidate sets of one size, on several cores or a cluster once that is worth starting them."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from ctypes import c_bool
from dataclasses import dataclass, field
from functools import cached_property

from maskc.core.support.workers import Cluster
from maskc.verify.gadgets.dependent_sets import DependentSets
from maskc.verify.gadgets.notions.simulation import NonInterference, Notion, SetRuling
from maskc.verify.gadgets.probes import ProbeSite
from maskc.verify.gadgets.search import Search

Progress = Callable[[int, int], None]
Workers = int | Cluster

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
    So the answer is the same for any number of workers.
    """

    def __init__(
        self,
        notion: Notion,
        order: int,
        workers: Workers,
        progress: Progress | None,
        proof_only: bool = False,
    ) -> None:
        self._tasks = _Tasks(notion, proof_only)
        self._order = order
        self._workers = workers
        self._progress = progress
        self._started = time.monotonic()

    def run(self, size: int) -> Generator[Findings, None, None]:
        """Close the iterator to stop the workers."""
        singles, roots = len(self._tasks.sites), len(self._tasks.combining)
        before = 0 if size == 1 else singles + (size - 2) * roots
        total = singles + (self._order - 1) * roots
        tasks = [(size, first) for first in range(singles if size == 1 else roots)]
        with ExitStack() as stack:
            results = None
            for done, task in enumerate(tasks):
                is_long = time.monotonic() - self._started > _SECONDS_ALONE
                if results is None and self._workers != 1 and is_long:
                    results = stack.enter_context(self._elsewhere(tasks[done:]))
                findings = self._tasks.run(task) if results is None else next(results)
                if self._progress:
                    self._progress(before + done + 1, total)
                yield findings

    def _elsewhere(self, queue: list[tuple[int, int]]) -> AbstractContextManager[Iterator[Findings]]:
        if isinstance(self._workers, Cluster):
            return closing(self._workers.results(self._tasks.run, queue, self._tasks.notion.deadline.check))
        return _in_parallel(self._tasks, queue, self._workers)


class _Tasks:
    def __init__(self, notion: Notion, proof_only: bool) -> None:
        self.notion = notion
        self._proof_only = proof_only
        self.sites = notion.sites()
        self.combining = [site for site in self.sites if notion.combines(site)]

    @cached_property
    def _plan(self) -> tuple[list[ProbeSite], Search | DependentSets]:
        notion = self.notion
        if masks := notion.masks(self.combining):
            return self.combining, DependentSets(masks, notion.table.vectors, notion.deadline)
        # Probes with many randoms go first: they branch little, and all later tasks are rid of them.
        pairs = [(site, notion.links(site)) for site in self.combining]
        pairs.sort(key=lambda pair: -pair[1].touched.bit_count())
        search = Search([links for _, links in pairs], connected=notion.is_additive, deadline=notion.deadline)
        return [site for site, _ in pairs], search

    def run(self, task: tuple[int, int]) -> Findings:
        size, first = task
        notion, findings = self.notion, Findings()
        notion.deadline.check()
        if size == 1:
            findings.note((self.sites[first],), notion.judge([self.sites[first]]))
            return findings
        sites, search = self._plan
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


@contextmanager
def _in_parallel(tasks: _Tasks, queue: list[tuple[int, int]], workers: int) -> Iterator[Iterator[Findings]]:
    """On leaving, the workers are asked to stop: killing one that holds a queue's lock would hang."""
    cancelled = multiprocessing.RawValue(c_bool)
    pool = ProcessPoolExecutor(min(workers, len(queue)), None, _start_worker, (tasks, cancelled))
    try:
        yield pool.map(_work, queue)
    finally:
        cancelled.value = True
        pool.shutdown(cancel_futures=True)


_worker_tasks: _Tasks


def _start_worker(tasks: _Tasks, cancelled: c_bool) -> None:
    global _worker_tasks
    _worker_tasks = tasks
    tasks.notion.deadline.cancelled = cancelled
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(task: tuple[int, int]) -> Findings:
    return _worker_tasks.run(task)
