import socket

import pytest

from maskc.core.netlist import Property
from maskc.core.support import cache, campaign, workers
from maskc.core.support.campaign import accumulate, in_order
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, sweep
from support import chunks
from support import gadget_zoo as zoo

COUNT = 20
EXPECTED = sum(map(chunks.noise, range(COUNT))).tobytes()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MASKC_CACHE", str(tmp_path))


@pytest.fixture(scope="module")
def cluster():
    with chunks.local_cluster() as running:
        yield running


def total(work, run, identity="noise", add=chunks.add):
    return accumulate(work, COUNT, add, identity, run, "adding")["sum"].tobytes()


def interrupt_at(stop):
    def progress(step, done, count):
        if done == stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        total(chunks.noise, Run(jobs=1, progress=progress))


def chunks_run(identity="noise"):
    ran = []
    assert total(lambda chunk: ran.append(chunk) or chunks.noise(chunk), Run(jobs=1), identity) == EXPECTED
    return ran


@pytest.mark.parametrize("jobs", [1, 3])
def test_the_total_does_not_depend_on_the_workers(jobs):
    assert total(chunks.slow_noise, Run(jobs=jobs)) == EXPECTED


def test_a_campaign_resumes_where_it_was_interrupted_and_only_once():
    interrupt_at(8)
    assert chunks_run("another campaign") == list(range(COUNT))
    assert chunks_run() == list(range(7, COUNT))
    assert chunks_run() == list(range(COUNT))


def test_totals_that_were_half_changed_are_not_kept(monkeypatch):
    monkeypatch.setattr(campaign, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    calls = iter(range(COUNT))

    def add(totals, result):
        if next(calls) == 5:
            totals["sum"] += 1
            raise KeyboardInterrupt
        return chunks.add(totals, result)

    with pytest.raises(KeyboardInterrupt):
        total(chunks.noise, Run(jobs=1), add=add)
    assert chunks_run() == list(range(5, COUNT))


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-30], lambda data: data[:-300] + bytes(8) + data[-292:]]
)
def test_a_damaged_checkpoint_is_ignored(damage):
    interrupt_at(8)
    (path,) = cache.folder().rglob("*.npz")
    path.write_bytes(damage(path.read_bytes()))
    assert chunks_run() == list(range(COUNT))


def test_few_chunks_are_under_way_at_a_time():
    taken = []
    results = workers.in_processes(abs, (taken.append(item) or item for item in range(1000)), 2)
    assert next(results) == 0
    results.close()
    assert len(taken) < 10


@pytest.mark.parametrize(
    ("work", "message"), [(chunks.refuses_three, "chunk 3"), (chunks.dies, "was killed")]
)
def test_a_failure_in_a_worker_is_an_error(work, message):
    with pytest.raises(MaskcError, match=message):
        total(work, Run(jobs=2))


@pytest.mark.parametrize("flags", [{"jobs": 0}, {"jobs": 2, "cluster": "tcp://127.0.0.1:1"}])
def test_bad_flags(flags):
    with pytest.raises(MaskcError, match="--jobs"):
        Run(**flags)


def test_a_cluster_gives_the_same_total_though_a_worker_is_killed(cluster):
    def progress(step, done, count):
        if done == 5:
            chunks.kill_a_worker(cluster)

    before = set(cluster.scheduler.workers)
    assert total(chunks.slow_noise, Run(cluster=cluster.scheduler_address, progress=progress)) == EXPECTED
    assert before - set(cluster.scheduler.workers)


def test_the_gadget_checker_gives_the_same_outcome_on_a_cluster(cluster, monkeypatch):
    monkeypatch.setattr(sweep, "_SECONDS_ALONE", 0)
    there, netlist = Run(cluster=cluster.scheduler_address), zoo.build(zoo.isw, 4)
    verdicts = []
    for notion in (Property.SNI, Property.PINI):
        tasks = cluster.scheduler.n_tasks
        outcome = check(netlist, notion, 3, run=there)
        assert outcome == check(netlist, notion, 3, run=Run(jobs=1))
        assert cluster.scheduler.n_tasks > tasks
        verdicts.append(outcome.verdict)
    assert verdicts == [Verdict.SECURE, Verdict.INSECURE]
    assert check(zoo.build(zoo.isw, 14), Property.SNI, 13, run=there.within(0.6)).verdict is Verdict.UNPROVEN


def test_a_worker_with_other_code_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(workers, "source_digest", lambda portable: "another")
    with pytest.raises(MaskcError, match="another version"):
        total(chunks.noise, Run(cluster=cluster.scheduler_address))


def test_a_cluster_without_workers_is_given_up(monkeypatch):
    monkeypatch.setattr(workers, "_SECONDS_WITHOUT_WORKERS", 0)
    with chunks.local_cluster(workers=0) as empty, pytest.raises(MaskcError, match="no worker"):
        total(chunks.noise, Run(cluster=empty.scheduler_address))


def test_a_scheduler_that_stops_is_an_error():
    with chunks.local_cluster(workers=0) as empty:
        address = empty.scheduler_address
        with pytest.raises(MaskcError, match=f"{address} failed"):
            list(workers.Cluster(address).results(abs, [1], check=empty.close))


def test_an_address_without_a_scheduler_is_an_error(monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", "pigeon://127.0.0.1", " "):
            with pytest.raises(MaskcError, match="scheduler"):
                list(in_order(abs, range(2), Run(cluster=address), "x"))
