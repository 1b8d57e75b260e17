"""The table in docs/reference/schemes.md says how far each scheme is proved, no more and no less."""

import re

import pytest

import maskc
from maskc.compiler.schemes.registry import SCHEMES
from support import ROOT
from support.compiling import function, needs_arm

PAGE = (ROOT / "docs/reference/schemes.md").read_text(encoding="utf-8")
SECTION = PAGE.partition("## What is proved")[2].partition("\n## ")[0]
ROWS = {
    flag: tuple(0 if cell == "none" else int(cell) for cell in cells)
    for flag, *cells in re.findall(r"(?m)^\| `([^`]+)` \| (\d+) \| (\d+) \| (\d+|none) \|", SECTION)
}
PROGRAM = function(
    "(a: secret F[2], b: secret F[2]) -> public F[2]",
    "for i in 0..2 { a[i] = F(rotl(u8(a[i] ** 3), 1)) * b[i] }",
    "a",
)


def scheme_of(flag):
    return SCHEMES[flag.partition(":")[0]]


def test_it_has_every_scheme_with_its_orders():
    assert {scheme_of(flag).name for flag in ROWS} == set(SCHEMES) - {"none"}
    for flag, (highest, values, machine_code) in ROWS.items():
        assert scheme_of(flag).orders[-1] == highest >= values >= machine_code, flag


def cases():
    """The low orders, the last that is proved, and the first that is not."""
    for flag, (highest, *lasts) in ROWS.items():
        for is_binary, last in zip((False, True), lasts, strict=True):
            for order in sorted({1, 2, 3, last, last + 1} & set(range(1, min(last + 1, highest) + 1))):
                verdict = "secure" if order <= last else "unproven" if last else "insecure"
                yield pytest.param(flag, order, is_binary, verdict, id=f"{flag}-{order}-{is_binary}")


@needs_arm
@pytest.mark.full
@pytest.mark.parametrize(("flag", "order", "is_binary", "verdict"), list(cases()))
def test_the_verdict(tmp_path, flag, order, is_binary, verdict):
    (tmp_path / "f.mask").write_text(PROGRAM)
    options = maskc.Options(scheme=flag, order=order, effort=0)
    report = maskc.verify_program(tmp_path / "f.mask", options=options, binary=is_binary, jobs=1)
    assert report.verdict.value == verdict, report.reason
