"""The time limit of a check, which long loops look at now and then."""

import math
import time
from ctypes import c_bool


class OutOfTime(Exception):
    pass


class Deadline:
    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds
        self.cancelled: c_bool | None = None  # in a worker, a flag that its parent can raise

    def check(self) -> None:
        if time.monotonic() >= self._end or self.cancelled:
            raise OutOfTime

    def __reduce__(self) -> tuple[type["Deadline"], tuple[float]]:
        """Another machine has another clock, so what travels is the time that is left."""
        return Deadline, (self._end - time.monotonic(),)
