"""The committed project, installed as a user would, and run from another folder."""

import subprocess
import sys

import pytest

from support import ROOT
from support.manual import follow

FIPS_197 = "key=000102030405060708090a0b0c0d0e0f block=00112233445566778899aabbccddeeff"


def run(*command, folder):
    return subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True, timeout=900
    ).stdout


def built_wheel(folder):
    run("git", "clone", "--quiet", ROOT, "clone", folder=folder)
    run(sys.executable, "-m", "build", "--outdir", "dist", "clone", folder=folder)
    return next(folder.glob("dist/*.whl"))


@pytest.mark.full
def test_maskc_installed_without_extras_runs_from_any_folder(tmp_path):
    run(sys.executable, "-m", "venv", "venv", folder=tmp_path)
    run(tmp_path / "venv/bin/pip", "install", "--quiet", f"git+{ROOT.as_uri()}", folder=tmp_path)
    for target in ("armv7m", "c"):
        arguments = f"run aes_bitsliced --fn aes128 --order 2 --target {target} {FIPS_197}".split()
        assert (
            run(tmp_path / "venv/bin/maskc", *arguments, folder=tmp_path)
            == "69c4e0d86a7b0430d8cdb78070b4c55a\n"
        )


@pytest.mark.full
def test_the_tutorial_works_from_a_wheel(tmp_path):
    run(sys.executable, "-m", "venv", "venv", folder=tmp_path)
    run(tmp_path / "venv/bin/pip", "install", "--quiet", f"{built_wheel(tmp_path)}[lab]", folder=tmp_path)
    (tmp_path / "work").mkdir()
    assert follow((ROOT / "docs/guide/tutorial.md").read_text(), tmp_path / "work", tmp_path / "venv/bin") > 0
