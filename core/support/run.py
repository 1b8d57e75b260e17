"""What a user allows one verification: its time, its processes, and a place to show progress."""

import math
import time
from collections.abc import Callable
from ctypes import c_bool
from functools import partial

from maskc.core.support.errors import MaskcError
from maskc.core.support.workers import Cluster, check_choice

Progress = Callable[[str, int, int], None]  # the step, and how much of how much is done


class OutOfTime(Exception):
    pass


class Run:
    """The clock starts when this is made."""

    def __init__(
        self,
        timeout: float | None = None,
        jobs: int | None = None,
        progress: Progress | None = None,
        cluster: str | None = None,
    ) -> None:
        if timeout is not None and not 0 <= timeout < math.inf:
            raise MaskcError(f"--timeout is a number of seconds, not {timeout:g}")
        check_choice(jobs, cluster)
        self.timeout = timeout
        self.workers = jobs if cluster is None else Cluster(cluster)
        if isinstance(self.workers, Cluster):  # short checks run here, and would never notice a wrong address
            self.workers.require_reachable()
        self._progress = progress or (lambda step, done, total: None)
        self.cancelled: c_bool | None = None  # in a worker, a flag that its parent can raise
        self._started = time.monotonic()

    @property
    def remaining(self) -> float | None:
        return None if self.timeout is None else max(0, self._started + self.timeout - time.monotonic())

    def check(self) -> None:
        if self.cancelled or (self.timeout is not None and time.monotonic() >= self._started + self.timeout):
            raise OutOfTime

    def __reduce__(self) -> tuple[type["Run"], tuple[float | None]]:
        """Another machine has another clock, so what travels is the time that is left."""
        return Run, (self.remaining,)

    def step(self, name: str) -> Callable[[int, int], None]:
        """The progress callback of one step."""
        return partial(self._progress, name)
