"""One changed cost reaches all that read the chip: `bench`, the recording, and both searches."""

from dataclasses import dataclass, replace

import pytest

from maskc.capi.declarations import Api
from maskc.compiler.options import Options
from maskc.core.chip.timing import M4_TIMING, Timing
from maskc.firmware.boards import MPS2_AN386
from maskc.firmware.cost import measure
from maskc.firmware.export_target import export_target
from maskc.lab.traces.recording import MOST_STEPS, Recording
from maskc.lab.traces.source import InputPlan
from maskc.lab.traces.stimuli import Stimuli
from maskc.translation import translate
from maskc.verify.machine import Image
from support.compiling import function, needs_arm
from support.language import load

pytestmark = needs_arm

SOURCE = function(
    "(k: secret u32[6], x: secret u32[6]) -> secret u32[6]",
    "[" + ", ".join(f"(k[{i}] & x[{(i + 1) % 6}]) ^ k[{(i + 3) % 6}] ^ x[{5 - i}]" for i in range(6)) + "]",
)


@dataclass(frozen=True)
class Timed(Options):
    timing: Timing = M4_TIMING

    @property
    def chip(self):
        return replace(super().chip, timing=self.timing)


def compiled(folder, **options):
    return translate(load(folder, SOURCE), ["f"], Timed(**options), "toy")


def on_chip(translation, timing):
    """The same code, on a chip with this timing."""
    return Api(replace(translation, options=replace(translation.options, timing=timing)))


def price(translation, timing):
    api = on_chip(translation, timing)
    return measure(api, api.exports["f"]).cycles


@pytest.mark.parametrize(
    "options", [{"effort": 0}, {"effort": 1, "harden": "none"}], ids=["allocator alone", "annealer"]
)
def test_a_changed_cost_moves_the_price_and_the_search(tmp_path, options):
    slow = replace(M4_TIMING, load=6)
    usual, adapted = compiled(tmp_path, **options), compiled(tmp_path, timing=slow, **options)
    assert price(usual, M4_TIMING) < price(usual, slow)
    assert price(adapted, slow) < price(usual, slow)


def test_the_recording_counts_the_cycles_of_its_chip(tmp_path):
    translation = compiled(tmp_path, effort=0)
    image = Image.load(MPS2_AN386.link_harness(api := Api(translation), api.exports["f"], tmp_path))

    def cycles(timing):
        target = export_target(on_chip(translation, timing), "f", image, translation.options.leakage)
        recording = Recording(target, Stimuli(target, InputPlan(), "uniform", 0))
        recording.advance(MOST_STEPS)
        return recording.end_cycle, sum(each.name == "ldr" for each in recording.instructions)

    (usual, loads), (slow, _) = cycles(M4_TIMING), cycles(replace(M4_TIMING, load=3))
    assert slow - usual == loads > 0
