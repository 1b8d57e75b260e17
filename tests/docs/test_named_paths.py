"""Every page and source path that a page, a comment or a message names exists."""

import re

import pytest

from support import ROOT

FOLDERS = "backends benchmarks compiler core docs dsl examples lab maskc runtime scripts tests verify".split()  # noqa: SIM905
TEXTS = {".c", ".h", ".j2", ".lark", ".mask", ".md", ".mlir", ".py", ".S", ".toml"}
PATH = re.compile(rf"(?<![\w./-])(?:{'|'.join(FOLDERS)})/(?:[\w.-]+/)*[\w.-]*")


def missing(text, folder=ROOT):
    """A path may start at the root, in the bundled library, or beside the file that names it."""
    paths = (found[0].rstrip(".") for found in PATH.finditer(text) if "NAME" not in found[0])
    return [path for path in paths if not any((at / path).exists() for at in (ROOT, ROOT / "dsl", folder))]


def test_every_named_path_exists():
    files = [*ROOT.iterdir(), *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))]
    named = {
        (path.relative_to(ROOT).as_posix(), each)
        for path in files
        if path.suffix in TEXTS or path.name == "Makefile"
        for each in missing(path.read_text(encoding="utf-8"), path.parent)
    }
    assert not named


@pytest.mark.parametrize(("folder", "rest"), [("docs", "gone.md"), ("core", "gone/"), ("verify", "a/b.py")])
def test_a_path_that_is_gone_is_caught(folder, rest):
    assert missing(f"See docs/glossary.md, and {folder}/{rest}.") == [f"{folder}/{rest}"]
