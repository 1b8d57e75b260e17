"""A repeated `maskc compile` comes from the cache, and only while nothing that it depends on has changed."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from maskc import api
from maskc.core.chip.model_file import BUNDLED
from maskc.core.support import cache
from maskc.core.support.source_digest import _PACKAGES

MAIN = 'use "lib/gf256.mask"\nuse "part.mask"\nexport fn f(x: secret u32) -> secret u32 { return g(x) }\n'
PART = "fn g(x: u32) -> u32 { return x & rotl(x, 1) }\n"
COMMAND = ["compile", "main.mask", "--effort", "0", "--model", "model.toml"]


@pytest.fixture(autouse=True)
def project(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("MASKC_CACHE", str(tmp_path / "cache"))
    Path("main.mask").write_text(MAIN)
    Path("part.mask").write_text(PART)
    shutil.copy(BUNDLED["transition"], "model.toml")


@pytest.fixture
def compiles(cli, monkeypatch):
    """Runs the command, and says whether the compiler ran."""
    calls, make_library = [], api.make_library
    monkeypatch.setattr(api, "make_library", lambda *a, **k: calls.append(a) or make_library(*a, **k))
    monkeypatch.setattr(cache, "source_digest", lambda: "this version")

    def run(*flags, folder="out"):
        calls.clear()
        outcome = cli(*COMMAND, "-o", folder, *flags)
        assert outcome.status == 0, outcome.err
        return bool(calls)

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def append(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    with Path(path).open("a") as file:
        file.write(text)


def test_a_repeat_gives_the_same_bytes(compiles):
    assert compiles(folder="first")
    assert not compiles(folder="second")
    assert contents("first") == contents("second")


@pytest.mark.parametrize("path", ["main.mask", "part.mask", "model.toml", "lib/gf256.mask"])
def test_an_edit_or_a_file_that_shadows_the_library_is_noticed(compiles, path):
    compiles()
    append(path, "# more\n")
    assert compiles()
    assert not compiles()


@pytest.mark.parametrize("flags", [("--order", "2"), ("--name", "other"), ("--fn", "f"), ("--target", "c")])
def test_other_flags_compile_again(compiles, flags):
    compiles()
    assert compiles(*flags)


def test_another_python_compiles_again(compiles, monkeypatch):
    compiles()
    monkeypatch.setattr("platform.python_version", lambda: "3.99.0")
    assert compiles()
    assert '"python": "3.99.0"' in Path("out/main_report.json").read_text()


def test_a_file_that_is_gone_is_an_error_again(cli, compiles):
    compiles()
    Path("part.mask").unlink()
    assert cli(*COMMAND, "-o", "out").status == 2


def test_an_edit_during_a_compile_leaves_no_entry(compiles, monkeypatch):
    make_library = api.make_library
    with monkeypatch.context() as patch:
        patch.setattr(
            api, "make_library", lambda *a, **k: append("model.toml", "#\n") or make_library(*a, **k)
        )
        compiles()
    shutil.copy(BUNDLED["transition"], "model.toml")
    assert compiles()


def test_another_version_compiles_again(compiles, monkeypatch):
    compiles()
    monkeypatch.setattr(cache, "source_digest", lambda: "the next version")
    assert compiles()


def test_a_damaged_cache_does_no_harm(compiles):
    compiles(folder="first")
    for entry in Path("cache/v1").iterdir():
        entry.write_bytes(entry.read_bytes().replace(b"eor", b"orr"))
    assert compiles(folder="second")
    assert contents("first") == contents("second")


def test_two_runs_share_it_and_a_third_warns_without_the_compiler():
    # `python -m` finds this copy first, so an edit to maskc while the test runs does not empty the cache.
    for package in _PACKAGES:
        folder = Path(importlib.import_module(package).__file__).parent
        shutil.copytree(folder, package.replace(".", "/"), dirs_exist_ok=True)

    def start(folder, *python_flags):
        command = [sys.executable, *python_flags, "-m", "maskc", *COMMAND, "--refresh", "none", "-o", folder]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    warning, same = [run.communicate(timeout=120)[1] for run in (start("first"), start("second"))]
    assert "warning: part.mask:1" in warning == same
    log = start("third", "-X", "importtime").communicate(timeout=120)[1]
    assert warning in log
    assert not [
        name for name in ("xdsl", "lark", "jinja2", "numpy", "z3", "maskc.compiler.pipeline") if name in log
    ]
    assert contents("first") == contents("second") == contents("third")
