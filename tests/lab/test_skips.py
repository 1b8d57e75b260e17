"""Skipped instructions, on the machine code."""

import pytest

from maskc.compiler.options import Options
from maskc.core.support.errors import MaskcError
from maskc.experiments.skips import SkippableCall, skip_campaign
from maskc.lab.skips import Ending
from support.compiling import function, needs_arm
from support.language import load

SOURCE = function("(x: secret F, y: secret F) -> public F", "(x * y + 3) ** 2")


@needs_arm
@pytest.mark.parametrize("optimize", ["speed", pytest.param("size", marks=pytest.mark.full)])
def test_only_the_way_in_and_the_way_out_are_open_to_a_skip(tmp_path, optimize):
    """So the back end has merged nothing of the two computations."""
    options = Options(scheme="code:check=1", effort=0, optimize=optimize)
    call = SkippableCall(load(tmp_path, SOURCE), "f", options, 0)
    endings = call.endings(range(call.steps))
    detected = [step for step, ending in endings.items() if ending is Ending.DETECTED]
    missed = [step for step, ending in endings.items() if ending is Ending.UNDETECTED]
    assert len(detected) > 100 and 0 < len(missed) <= 6
    assert all(step < 70 or step > call.steps - 40 for step in missed)


@needs_arm
@pytest.mark.full
def test_without_the_check_skips_go_through(tmp_path):
    outcomes = skip_campaign(load(tmp_path, SOURCE), "f", Options(scheme="code", effort=0), 10_000, 0)
    assert outcomes.runs == outcomes.instructions and outcomes.undetected > 40 and outcomes.crashed
    assert outcomes.detected + outcomes.crashed + outcomes.harmless + outcomes.undetected == outcomes.runs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (Options(target="c"), "Cortex-M4"),
        pytest.param(Options(scheme="rpc", effort=0), "two calls", marks=[needs_arm, pytest.mark.full]),
    ],
)
def test_what_cannot_be_skipped_is_refused(tmp_path, options, message):
    with pytest.raises(MaskcError, match=message):
        skip_campaign(load(tmp_path, SOURCE), "f", options, 1, 0)
