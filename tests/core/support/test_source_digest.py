"""One digest of all of maskc keys whatever is remembered of a proof."""

import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest

from maskc.core.support import cache, source_digest
from maskc.verify.gadgets import in_machine_code
from support import ROOT
from support.compiling import function, needs_arm
from support.gadgetwise import Compiled


def forget():
    for cached in source_digest.source_digest, source_digest.file_digest, source_digest._files:
        cached.cache_clear()


@pytest.fixture
def package(monkeypatch, tmp_path):
    """Laid out as in a wheel, with one package inside the other."""
    folder = tmp_path / "some_package"
    (folder / "a").mkdir(parents=True)
    for name in "__init__.py", "a/__init__.py":
        (folder / name).touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(source_digest, "_PACKAGES", ["some_package", "some_package.a"])
    forget()
    yield folder
    forget()
    sys.modules.pop("some_package", None)


def test_each_file_is_read_once(package, monkeypatch):
    reads = []
    monkeypatch.setattr(Path, "read_bytes", lambda path: reads.append(path) or b"")
    source_digest.source_digest()
    source_digest.source_digest(portable=True)
    assert reads == [package / "__init__.py", package / "a/__init__.py"]


@pytest.mark.parametrize(
    ("name", "is_portable"), [("a/b.py", True), ("header.j2", True), (f"c{EXTENSION_SUFFIXES[0]}", False)]
)
def test_every_file_counts(package, name, is_portable):
    digests = []
    for text in "one", "two":
        (package / name).write_text(text)
        forget()
        digests.append([source_digest.source_digest(portable=portable) for portable in (False, True)])
    assert [a != b for a, b in zip(*digests, strict=True)] == [True, is_portable]


def test_every_package_counts():
    folders = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"tests", "benchmarks"}
    assert folders == {name.rpartition(".")[2] for name in source_digest._PACKAGES}


@needs_arm
def test_another_version_proves_the_machine_code_again(monkeypatch, tmp_path):
    compiled = Compiled(tmp_path, function("(a: secret u32, b: secret u32) -> secret u32", "a & b"), effort=0)
    compiled.check()
    searches, search = [], in_machine_code._enumerate
    monkeypatch.setattr(in_machine_code, "_enumerate", lambda *given: searches.append(1) or search(*given))
    compiled.check()
    assert not searches
    monkeypatch.setattr(cache, "source_digest", lambda: str(tmp_path))
    compiled.check()
    assert searches
