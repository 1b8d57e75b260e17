"""C that somebody else might have written, as GCC compiles it."""

from pathlib import Path

import pytest

from maskc.core.chip.model_file import load_model
from maskc.verify.binary import check_binary, parse_argument
from maskc.verify.machine import Image
from support.thumb import link

SOURCE = Path(__file__).with_name("gadgets.c")
TWO_SHARES, CUBE = "out:8 secret:4x2 secret:4x2 random:4", "out:8 secret:4x2 random:8"


@pytest.fixture(scope="module", params=["-O0", "-O1", "-O2", "-O3", "-Os"])
def check(request, tmp_path_factory):
    image = Image.load(link(SOURCE, tmp_path_factory.mktemp("c") / "gadgets.elf", request.param, "-g"))

    def check(function, arguments, order=1, model="value"):
        return check_binary(
            image, function, list(map(parse_argument, arguments.split())), order, load_model(model)
        )

    return check


@pytest.mark.parametrize(
    ("function", "arguments", "order", "verdict"),
    [
        ("isw2", TWO_SHARES, 1, "secure"),
        ("isw2_swapped", TWO_SHARES, 1, "insecure"),
        ("isw3", "out:12 secret:4x3 secret:4x3 rng", 2, "secure"),
        ("cube_refreshed", CUBE, 1, "secure"),
        ("cube_unrefreshed", CUBE, 1, "insecure"),
    ],
)
def test_values(check, function, arguments, order, verdict):
    outcome = check(function, arguments, order)
    assert outcome.verdict.value == verdict, outcome


def test_c_promises_nothing_about_transitions(check):
    outcome = check("isw2", TWO_SHARES, model="transition")
    assert outcome.verdict.value == "insecure"
    file, _, line = outcome.witness[0].source.rpartition(":")
    assert Path(file).name == SOURCE.name
    assert "[" in SOURCE.read_text().splitlines()[int(line) - 1]
