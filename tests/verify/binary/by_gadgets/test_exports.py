"""`MachineCode`, which chooses between the checkers and covers the kernels around an export."""

import re
from dataclasses import replace

import pytest

from maskc.capi.declarations import Api
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from support.compiling import function, needs_arm, translate
from support.kernels import check_export

pytestmark = needs_arm

SOURCE = function("(a: secret u32[2]) -> secret u32", "a[0] & a[1]")


@pytest.mark.parametrize("order", [1, 2])
def test_an_export_is_secure(tmp_path, order):
    outcome = check_export(Api(translate(tmp_path, SOURCE, order=order)), "f", Run())
    assert (outcome.verdict, outcome.reason) == (Verdict.SECURE, "")


@pytest.mark.parametrize(("verb", "key"), [("refresh", "r0"), ("copy", "r1")])
def test_a_leak_in_a_kernel_beside_the_export_is_found(tmp_path, verb, key):
    translation = translate(tmp_path, SOURCE, order=2)
    entry = rf"(?m)^(\w+_kernel_{verb}:)$"
    loads = "; ".join(f"ldr r3, [{key}, #{offset}]" for offset in (0, 4, 8))
    code, edits = re.subn(entry, rf"\1 {loads}", translation.code)
    assert edits
    outcome = check_export(Api(replace(translation, code=code)), "f", Run())
    assert outcome.verdict is Verdict.INSECURE
    assert f"_kernel_{verb}, " in outcome.reason


def test_two_shares_that_meet_in_the_kernel_that_shares_cost_the_proof(tmp_path):
    """No event there depends on a secret, and yet one probe on a known value would then count as two."""
    hardened, bare = (
        translate(tmp_path, SOURCE, order=3, harden=harden) for harden in ("transition", "none")
    )
    kernel = re.compile(r"(?ms)^\w+_u32x2_kernel_share:$.*?^    \.size")
    code, edits = kernel.subn(
        lambda _: re.sub(r".*\.loc .*\n", "", kernel.search(bare.code)[0]), hardened.code
    )
    assert edits == 1
    outcome = check_export(Api(replace(hardened, code=code)), "f", Run())
    assert outcome.verdict is not Verdict.SECURE and "_kernel_share, " in outcome.reason
