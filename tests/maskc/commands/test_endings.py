"""Ctrl-C, streams that take no more, folders that cannot be written, and a QEMU that misbehaves."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import z3

from maskc import api
from maskc.compiler.passes.gadget import refresh_placement
from maskc.core.support.output import write_files
from maskc.firmware import runners

AND = "export fn f(x: secret u8, y: secret u8) -> secret u8 { return x & y }"
COMPILE = ("compile", "and.mask", "-o", "out", "--effort", "0")
RUN = ("run", "and.mask", "x=01", "y=01", "--effort", "0")
AES = ("aes_bitsliced", "--fn", "encrypt2", "--order", "6")
TOY = ("toy.mask", "--fn", "cipher", "--effort", "0")
ISW = ("gadget", "mul", "--order", "11", "-o", "isw.sage")


@pytest.fixture(autouse=True)
def source(cli):
    Path("and.mask").write_text(AND)


def stand_in_for_qemu(script, monkeypatch):
    Path("bin").mkdir()
    Path("bin/qemu-system-arm").write_text(f"#!/bin/sh\n{script}\n")
    Path("bin/qemu-system-arm").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=os.pathsep)


def has_living_members(session):
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, _, _, member_of = (path / "stat").read_text().rpartition(")")[2].split()[:4]
            if member_of == str(session) and state != "Z":
                return True
    return False


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def cpu_seconds(run):
    """With what it has started. Unlike the clock, this says how far it has come on a busy machine too."""
    root, total = psutil.Process(run.pid), 0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times())
    return total


def press_ctrl_c(arguments, wait, number=signal.SIGINT, send=os.killpg):
    """By default as a terminal does it: to the command and to all that it has started."""
    Path("scratch").mkdir()
    before = set(Path().iterdir())
    script = "import sys, maskc.cli; print(flush=True); sys.exit(maskc.cli.main())"
    with subprocess.Popen(
        [sys.executable, "-c", script, *arguments],
        env=os.environ | {"TMPDIR": str(Path("scratch").resolve()), "MASKC_CACHE": os.devnull},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as run:
        try:
            run.stdout.readline()
            wait(run)
            send(run.pid, number)
            complaint = run.communicate(timeout=60)[1]
        finally:
            run.kill()
    assert (run.returncode, complaint.strip().split("\n")[-1]) == (
        128 + number,
        "maskc: error: interrupted",
    ), complaint
    assert "Traceback" not in complaint
    wait_until(lambda: not has_living_members(run.pid), 10)
    assert set(Path().iterdir()) == before
    assert not list(Path("scratch").iterdir())


@pytest.mark.full
@pytest.mark.parametrize(
    ("number", "send"),
    [
        (signal.SIGINT, os.killpg),
        (signal.SIGTERM, os.kill),
        (signal.SIGTERM, os.killpg),
        (signal.SIGHUP, os.kill),
    ],
)
def test_a_signal_stops_a_qemu_that_hangs(monkeypatch, tmp_path, number, send):
    mark = tmp_path / "bin" / "started"
    stand_in_for_qemu(f"trap '' INT; touch '{mark}'; exec sleep 600", monkeypatch)
    press_ctrl_c(RUN, lambda _: wait_until(mark.exists), number, send)


def test_sigterm_leaves_no_half_written_traces_and_no_worker():
    arguments = (
        "traces",
        *TOY,
        "--traces",
        "10000000",
        "--window",
        "shares",
        "--samples",
        "cycles",
        "-o",
        "out",
    )
    press_ctrl_c(
        arguments, lambda _: wait_until(lambda: list(Path().glob("out/.maskc-*/*"))), signal.SIGTERM, os.kill
    )


@pytest.mark.parametrize("error", [MemoryError(), z3.Z3Exception(b"out of memory")])
def test_running_out_of_memory_is_no_bug(cli, monkeypatch, error):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(api, "translate", fail)
    outcome = cli(*COMPILE, "--json")
    assert outcome.status == 2 and outcome.json["error"].startswith("out of memory")


@pytest.mark.full
@pytest.mark.parametrize(
    "arguments",
    [
        ("compile", *AES, "-o", "out"),
        ("build", *AES, "-o", "out.elf"),
        ("bench", *AES),
        ("verify", *AES, "--binary", "--html", "out.html"),
        ("verify", "isw.sage", "--property", "sni", "--order", "11"),
        ("verify", "isw.sage", "--property", "rp", "--max-size", "6"),
        ("compare", "aes", "--fn", "aes128", "-o", "out.html"),
        ("faults", "aes", "--fn", "aes128", "--scheme", "code:k=1,n=3,check=1", "--faults", "5000000"),
        ("traces", *TOY, "--traces", "10000000", "--window", "shares", "--samples", "cycles", "-o", "out"),
        ("leak", *TOY, "--traces", "1000000000"),
        ("attack", *TOY, "--intermediate", "rounds.s:2[0] & 1", "--traces", "10000000"),
        (
            "mi",
            "--scheme",
            "ipm",
            "--order",
            "2",
            "--field",
            "0x13",
            "--model",
            "transition",
            "--effort",
            "64",
        ),
        ("codes", "--scheme", "code:k=4,m=4", "--search"),
    ],
    ids=lambda arguments: " ".join(arguments[:4]),
)
def test_ctrl_c_in_a_long_command(cli, arguments):
    cli(*ISW)
    press_ctrl_c(arguments, lambda run: wait_until(lambda: cpu_seconds(run) > 2))


class InterruptedAsItGoes:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

    @classmethod
    def from_param(cls, _):
        signal.raise_signal(signal.SIGINT)


def in_a_finalizer(*_):
    InterruptedAsItGoes()
    wait_until(lambda: False, 10)


def in_ctypes(*_):
    function = ctypes.CDLL(None).abs
    function.argtypes = [InterruptedAsItGoes]
    function(0)


def in_z3(*_):
    optimizer = refresh_placement._optimizer()
    a, b = z3.BitVecs("a b", 32, optimizer.ctx)
    optimizer.add(a * b == 0x6F1D2E35, z3.URem(a, b) == 0x12345, z3.UDiv(b * b, a) == 77)
    optimizer.set("timeout", 500)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    optimizer.check()
    wait_until(lambda: False, 10)


@pytest.fixture
def interruptible():
    """A background job of a script ignores Ctrl-C."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.parametrize("work", [in_a_finalizer, in_ctypes, in_z3])
def test_no_library_swallows_ctrl_c(cli, monkeypatch, interruptible, work):
    finished = []
    monkeypatch.setattr(api, "translate", lambda *_: finished.append(work()))
    outcome = cli(*RUN)
    assert (outcome.status, outcome.err.strip(), finished) == (130, "maskc: error: interrupted", [])


def test_ctrl_c_does_not_leave_half_of_the_files(monkeypatch, interruptible):
    replace = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: (replace(*paths), signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        write_files(Path("out"), {"a": b"", "b": b""})
    assert sorted(path.name for path in Path("out").iterdir()) == ["a", "b"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo $$ > {mark}; exec sleep 600", "did not finish within 1 seconds and was stopped"),
        ("echo $$ > {mark}; echo Segfault", "printed something other than the harness's answers"),
        ("echo $$ > {mark}", "answered 0 of 1 cases"),
        ("echo $$ > {mark}; kill -9 $$", "failed (Killed)"),
    ],
    ids=["hangs", "babbles", "is silent", "dies"],
)
def test_a_qemu_that(cli, monkeypatch, tmp_path, script, message):
    stand_in_for_qemu(script.format(mark=f"'{tmp_path / 'pid'}'"), monkeypatch)
    monkeypatch.setattr(runners, "_SECONDS_TO_START", 1)
    outcome = cli(*RUN)
    assert outcome.status == 2
    assert message in outcome.err
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return os.fdopen(writer, "w")


def full_disk():
    return Path("/dev/full").open("w")


@pytest.mark.parametrize(
    ("stream", "arguments", "status", "lines"),
    [
        (closed_pipe, ["--version"], 141, 0),
        (closed_pipe, ["fly", "--json"], 2, 1),
        (full_disk, ["--version"], 2, 1),
    ],
)
def test_a_stdout_that_takes_no_more(monkeypatch, stream, arguments, status, lines):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with stream() as stdout:
        command = [sys.executable, "-m", "maskc", *arguments]
        done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (status, lines), done.stderr


def test_a_folder_that_cannot_be_written(cli):
    # Permissions would not stop root.
    outcome = cli("compile", "and.mask", "-o", "/proc/self", "--effort", "0")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert "cannot write to /proc/self" in outcome.err


@pytest.mark.parametrize("folder", ["/proc/self", "and.mask"])
def test_a_cache_that_cannot_be_written(cli, monkeypatch, folder):
    monkeypatch.setenv("MASKC_CACHE", folder)
    outcome = cli(*COMPILE)
    assert (outcome.status, outcome.err) == (0, "")


@pytest.mark.parametrize(
    "command", [("gadget", "mul", "-o"), ("verify", "and.mask", "--effort", "0", "--html")]
)
def test_a_link_that_leads_to_itself(cli, command):
    Path("loop").symlink_to("loop")
    outcome = cli(*command, "loop/file")
    assert outcome.status == 2
    assert "cannot write" in outcome.err


def test_a_worker_is_deaf_to_ctrl_c_from_its_start():
    """Or one that is still importing would print a traceback. Only a process's first pool shows it."""
    script = """import functools, signal
from maskc.core.support.workers import in_processes
masks = in_processes(functools.partial(signal.pthread_sigmask, signal.SIG_BLOCK), [[]] * 4, 2)
assert all(signal.SIGINT in mask for mask in masks)"""
    subprocess.run([sys.executable, "-c", script], check=True)
