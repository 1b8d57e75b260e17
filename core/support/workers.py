"""Runs one function on many items, in other processes or on a Dask cluster, and yields the results in order.

The function is pickled once and unpickled once by each worker, so what it caches lasts from item to item.
Only a few results are under way at a time, which bounds the memory. Closing the iterator stops the work.
"""

import logging
import os
import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing import resource_tracker
from typing import Any, Generic, Self, TypeVar

from maskc.core.support.errors import MaskcError
from maskc.core.support.source_digest import source_digest

Item = TypeVar("Item")
Result = TypeVar("Result")

_UNDER_WAY_PER_WORKER = 3
_POLL_SECONDS = 0.5
_CONNECT_SECONDS = 10
_SECONDS_WITHOUT_WORKERS = 60


def core_count() -> int:
    import loky

    return int(loky.cpu_count())


def in_this_process(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    for item in items:
        # A sum that is split among threads is rounded in another way.
        with _thread_pools(len(sys.modules)).limit(limits=1):
            result = work(item)
        yield result


@lru_cache(1)
def _thread_pools(modules: int) -> Any:
    """Looking for them takes longer than a short item does, and only an import brings a new one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class Processes(Generic[Item, Result]):
    """A pool on this machine, for use in a `with`, which kills it at the end.

    The processes are fresh interpreters on every system: a fork would inherit the locks of SCALib's threads.
    """

    def __init__(self, work: Callable[[Item], Result], count: int) -> None:
        import loky

        self._payload, self._count = pickle.dumps(work), count
        resource_tracker.ensure_running()  # or the first `submit` would, and that lets Ctrl-C through again
        self._pool = loky.ProcessPoolExecutor(count, initializer=_end_with, initargs=(os.getpid(),))
        self._loading: list[Any] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(kill_workers=True)

    def is_ready(self) -> bool:
        """Whether a process has its imports behind it. The first call starts them all, and none waits."""
        if not self._loading:
            with self._reporting_deaths():
                self._loading = [self._submit(_load) for _ in range(self._count)]
        return any(future.done() for future in self._loading)

    def results(
        self, items: Iterable[Item], check: Callable[[], None] = lambda: None
    ) -> Generator[Result, None, None]:
        """`check` is called while waiting, and may raise."""
        with self._reporting_deaths():
            for future in _ahead((self._submit(_run, item) for item in items), lambda: self._count):
                while not wait([future], _POLL_SECONDS).done:
                    check()
                yield future.result()

    def _submit(self, function: Callable[..., object], *arguments: object) -> Any:
        with _ctrl_c_held():  # a process that starts here inherits that, and leaves Ctrl-C to its parent
            return self._pool.submit(function, self._payload, *arguments)

    @contextmanager
    def _reporting_deaths(self) -> Iterator[None]:
        import loky

        try:
            yield
        except loky.BrokenProcessPool:
            raise MaskcError("a worker process was killed; if memory ran out, try fewer --jobs") from None


def in_processes(
    work: Callable[[Item], Result], items: Iterable[Item], count: int
) -> Generator[Result, None, None]:
    with Processes(work, count) as pool:
        yield from pool.results(items)


@dataclass(frozen=True)
class Cluster:
    """A Dask scheduler's address. Dask gives the items of a worker that is lost to another."""

    address: str

    def require_reachable(self) -> None:
        with self._client():
            pass

    def results(
        self, work: Callable[[Item], Result], items: Iterable[Item], check: Callable[[], None] = lambda: None
    ) -> Generator[Result, None, None]:
        """`check` is called while waiting, and may raise."""
        with self._client() as client:
            # A task, since the scheduler can repeat that, while scattered data is lost with its worker.
            payload = client.submit(bytes, pickle.dumps(work), pure=False)
            futures = (
                client.submit(_run_if_same_code, source_digest(portable=True), payload, item, pure=False)
                for item in items
            )
            for future in _ahead(futures, lambda: max(_threads(client), 1)):
                self._wait(client, future, check)
                yield future.result()

    def _wait(self, client: Any, future: Any, check: Callable[[], None]) -> None:
        import distributed

        last_seen = time.monotonic()
        while not future.done():
            check()
            with suppress(TimeoutError), client.as_current():
                distributed.wait(future, timeout=_POLL_SECONDS)
            if _threads(client):
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _SECONDS_WITHOUT_WORKERS:
                raise MaskcError(
                    f"the cluster at {self.address} has had no worker for {_SECONDS_WITHOUT_WORKERS} seconds"
                )

    @contextmanager
    def _client(self) -> Iterator[Any]:
        try:
            import distributed
        except ImportError:
            raise MaskcError("--cluster needs Dask: install maskc with its extra `cluster`") from None
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # its tracebacks repeat our errors
        if not self.address.strip():  # Dask would start a cluster of its own
            raise MaskcError("--cluster needs a scheduler's address, such as tcp://127.0.0.1:8786")
        try:
            client = distributed.Client(self.address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise MaskcError(f"cannot reach a Dask scheduler at {self.address}: {error}") from None
        with client:
            try:
                yield client
            except (OSError, CancelledError, distributed.KilledWorker, ImportError) as error:
                raise MaskcError(f"the cluster at {self.address} failed: {error}") from None


def _threads(client: Any) -> int:
    if client.status != "running":
        raise ConnectionError("the connection to the scheduler was lost")
    return int(sum(client.nthreads().values()))


def _ahead(futures: Iterable[Any], workers: Callable[[], int]) -> Iterator[Any]:
    """The futures as they are, but each is made some time before it is yielded."""
    under_way: deque[Any] = deque()
    for future in futures:
        under_way.append(future)
        while len(under_way) >= _UNDER_WAY_PER_WORKER * workers():
            yield under_way.popleft()
    while under_way:
        yield under_way.popleft()


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


_latest = threading.local()  # a Dask worker's threads must not share a function's caches


def _load(payload: bytes) -> None:
    if getattr(_latest, "payload", None) != payload:
        _latest.work, _latest.payload = pickle.loads(payload), payload


def _run(payload: bytes, item: object) -> Any:
    _load(payload)
    return next(in_this_process(_latest.work, [item]))


def _run_if_same_code(version: str, payload: bytes, item: object) -> Any:
    if version != source_digest(portable=True):
        raise MaskcError("a worker of the cluster has another version of maskc; install the same one on all")
    return _run(payload, item)
