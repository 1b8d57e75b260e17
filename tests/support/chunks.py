"""Work for campaigns, in a module that other processes can import, and a Dask cluster on loopback."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from maskc.core.support.errors import MaskcError


def noise(chunk):
    """Of such different sizes that a sum in another order is another number."""
    return np.random.default_rng(chunk).normal(size=50) * 10.0 ** (chunk % 9)


def slow_noise(chunk):
    time.sleep(0.1 if chunk % 3 == 0 else 0.01)
    return noise(chunk)


def add(totals, result):
    return {"sum": result + (totals["sum"] if totals else 0)}


def refuses_three(chunk):
    if chunk == 3:
        raise MaskcError("chunk 3 is bad")
    return noise(chunk)


def dies(chunk):
    os._exit(9)


@contextmanager
def local_cluster(workers=2):
    from distributed import LocalCluster

    tests = str(Path(__file__).parents[1])
    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        env={"PYTHONPATH": tests},
        silence_logs=50,
    ) as cluster:
        yield cluster


def kill_a_worker(cluster):
    """As a machine that fails: the worker has no time to hand anything over."""
    nanny = next(iter(cluster.workers.values()))
    os.kill(nanny.pid, 9)
