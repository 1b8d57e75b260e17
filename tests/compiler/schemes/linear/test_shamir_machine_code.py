"""The machine code of polynomial masking above order 1."""

import pytest

import maskc
from maskc.core.verdict import Verdict
from support.compiling import function, needs_arm
from support.gadgetwise import Compiled

pytestmark = needs_arm
full = pytest.mark.full
SCHEMES = ["shamir", "shamir:mul=expand", "shamir:mul=open", "packed-shamir:width=2"]
CUBES = function("(x: secret F16[2]) -> secret F16[2]", "[x[0] * x[0] ** 2, x[1] * x[1] ** 2]")


@pytest.mark.parametrize("scheme", [SCHEMES[1], *(pytest.param(each, marks=full) for each in SCHEMES[2:])])
@pytest.mark.parametrize("fault", [{}, {"harden": "none"}, {"refresh": "none"}], ids=str)
def test_it_is_proved_unless_a_defence_is_left_out(tmp_path, scheme, fault):
    verdict = Compiled(tmp_path, CUBES, scheme=scheme, effort=0, **fault).check().verdict
    is_needless = "refresh" in fault and scheme.startswith("packed")  # `pack` parts the operands
    assert (verdict is Verdict.SECURE) is (not fault or is_needless)


@full
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(("export", "order"), [("subbytes", 3), ("aes128", 2)])
def test_aes(scheme, export, order):
    options = maskc.Options(scheme, order, effort=0)
    report = maskc.verify_program("aes", function=export, options=options, binary=True, jobs=1)
    assert report.verdict is Verdict.SECURE, report.reason
