"""Long experiments, cut into numbered chunks.

A chunk's result depends on its number alone, and results are added up in the order of their numbers. So
the total is the same, bit for bit, for any number of workers and however often the run was interrupted.
"""

import logging
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

from maskc.core.support import workers
from maskc.core.support.checkpoint import Checkpoint
from maskc.core.support.checkpoint import Totals as Totals
from maskc.core.support.run import Progress

Result = TypeVar("Result")

_SECONDS_BETWEEN_CHECKPOINTS = 10


@dataclass(frozen=True)
class Scale:
    """Where chunks run: in `jobs` processes, by default one a core, or on the Dask scheduler at `cluster`."""

    jobs: int | None = None
    cluster: str | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        workers.check_choice(self.jobs, self.cluster)


def in_order(
    work: Callable[[int], Result], chunks: range, scale: Scale, step: str
) -> Generator[Result, None, None]:
    """The result of each chunk. `work` must pickle. Progress counts from chunk 0."""
    progress = scale.progress or (lambda step, done, total: None)
    if scale.cluster is not None:
        results = workers.Cluster(scale.cluster).results(work, chunks)
    elif (count := min(scale.jobs or workers.core_count(), len(chunks))) > 1:
        results = workers.in_processes(work, chunks, count)
    else:
        results = workers.in_this_process(work, chunks)
    progress(step, chunks.start, chunks.stop)
    with closing(results):
        for chunk, result in zip(chunks, results, strict=True):
            progress(step, chunk + 1, chunks.stop)
            yield result


def accumulate(
    work: Callable[[int], Result],
    count: int,
    add: Callable[[Totals | None, Result], Totals],
    identity: str,
    scale: Scale,
    step: str,
) -> Totals:
    """Adds up chunks 0 to `count - 1`, going on from where a run of the same `identity` was stopped.

    `identity` covers all that decides the result, but for maskc's own code. `add` may change its totals.
    """
    checkpoint = Checkpoint(repr((workers.code_version(), identity, count, step)))
    done, totals = checkpoint.load()
    if done:
        logging.getLogger("maskc").warning("note: %s resumes after %d of %d chunks", step, done, count)
    saved_at, is_whole = time.monotonic(), True
    try:
        with closing(in_order(work, range(done, count), scale, step)) as results:
            for result in results:
                is_whole = False
                totals, done = add(totals, result), done + 1
                is_whole = True
                if time.monotonic() - saved_at >= _SECONDS_BETWEEN_CHECKPOINTS:
                    checkpoint.save(done, totals)
                    saved_at = time.monotonic()
    except BaseException:
        if is_whole and totals is not None:
            checkpoint.save(done, totals)
        raise
    checkpoint.drop()
    assert totals is not None, "a campaign has at least one chunk"
    return totals
