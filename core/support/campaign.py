"""Long experiments, cut into numbered chunks.

A chunk's result depends on its number alone, and results are added up in the order of their numbers. So
the total is the same, bit for bit, for any number of workers and however often the run was interrupted.
"""

import logging
import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

from maskc.core.support import workers
from maskc.core.support.checkpoint import Checkpoint
from maskc.core.support.checkpoint import Totals as Totals
from maskc.core.support.run import Run
from maskc.core.support.source_digest import source_digest

Result = TypeVar("Result")

_SECONDS_BETWEEN_CHECKPOINTS = 10


def in_order(
    work: Callable[[int], Result], chunks: range, run: Run, step: str
) -> Generator[Result, None, None]:
    """The result of each chunk. `work` must pickle. Progress counts from chunk 0."""
    progress = run.step(step)
    if run.cluster:
        results = run.cluster.results(work, chunks)
    elif (count := min(run.processes, len(chunks))) > 1:
        results = workers.in_processes(work, chunks, count)
    else:
        results = workers.in_this_process(work, chunks)
    progress(chunks.start, chunks.stop)
    with closing(results):
        for chunk, result in zip(chunks, results, strict=True):
            progress(chunk + 1, chunks.stop)
            yield result


def accumulate(
    work: Callable[[int], Result],
    count: int,
    add: Callable[[Totals | None, Result], Totals],
    identity: str,
    run: Run,
    step: str,
) -> Totals:
    """Adds up chunks 0 to `count - 1`, going on from where a run of the same `identity` was stopped.

    `identity` covers all that decides the result, but for maskc's own code. `add` may change its totals.
    """
    checkpoint = Checkpoint(repr((source_digest(portable=True), identity, count, step)))
    done, totals = checkpoint.load()
    if done:
        logging.getLogger("maskc").warning("note: %s resumes after %d of %d chunks", step, done, count)
    saved_at, is_whole = time.monotonic(), True
    try:
        with closing(in_order(work, range(done, count), run, step)) as results:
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
