"""One digest of all of maskc keys whatever is remembered of a proof."""

from importlib.machinery import EXTENSION_SUFFIXES

import pytest

from maskc.core.support import source_digest
from maskc.verify.binary.by_gadgets import cached
from maskc.verify.gadgets import cached as gadgets_cached
from maskc.verify.random_probing import cached as counts_cached
from support import ROOT
from support.compiling import function, needs_arm
from support.gadgetwise import Compiled


@pytest.mark.parametrize(
    ("name", "is_portable"), [("a/b.py", True), ("header.j2", True), (f"c{EXTENSION_SUFFIXES[0]}", False)]
)
def test_every_file_counts(monkeypatch, tmp_path, name, is_portable):
    (tmp_path / "some_package/a").mkdir(parents=True)
    (tmp_path / "some_package/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(source_digest, "_PACKAGES", ["some_package"])
    digests = []
    for text in "one", "two":
        (tmp_path / "some_package" / name).write_text(text)
        digests.append([source_digest.source_digest.__wrapped__(portable) for portable in (False, True)])
    assert [a != b for a, b in zip(*digests, strict=True)] == [True, is_portable]


def test_every_package_counts():
    folders = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"tests", "benchmarks"}
    assert folders == {name.rpartition(".")[2] for name in source_digest._PACKAGES}
    assert gadgets_cached.source_digest is counts_cached.source_digest is source_digest.source_digest


@needs_arm
def test_another_version_proves_the_machine_code_again(monkeypatch, tmp_path):
    compiled = Compiled(tmp_path, function("(a: secret u32, b: secret u32) -> secret u32", "a & b"), effort=0)
    compiled.check()
    searches, find_failure = [], cached.find_failure
    monkeypatch.setattr(cached, "find_failure", lambda *given: searches.append(1) or find_failure(*given))
    compiled.check()
    assert not searches
    monkeypatch.setattr(cached, "source_digest", lambda: str(tmp_path))
    compiled.check()
    assert searches
