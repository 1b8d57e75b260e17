"""Whose fault a wrong answer is. A broken compiler is played by a harness whose answers are changed."""

from functools import partial

import pytest

from maskc.firmware import runners
from maskc.firmware.script import Answer
from maskc.modes import vectors
from maskc.vectors.files import read_cases
from support import ascon, toy
from support.acvp import save
from support.mode_library import request_for


def flipped(data):
    return data[:-1] + bytes([data[-1] ^ 1])


@pytest.mark.parametrize(
    ("is_miswritten", "is_miscompiled", "blame", "words"),
    [
        (True, False, "program", "failed 1: the fault is the program's"),
        (False, True, "compiler", "failed 1: the fault is the compiler's"),
        pytest.param(True, True, "both", "are both at fault", marks=pytest.mark.full),
    ],
)
def test_an_export(cli, monkeypatch, is_miswritten, is_miscompiled, blame, words):
    save("toy.mask", toy.SOURCE.replace("1], 3", "1], 4") if is_miswritten else toy.SOURCE)
    save("v.rsp", toy.case(0, toy.KEY, toy.BLOCK))
    if is_miscompiled:
        run = runners.run_script
        monkeypatch.setattr(
            runners,
            "run_script",
            lambda *given: [each._replace(results=(*map(flipped, each.results),)) for each in run(*given)],
        )
    outcome = cli("test", "toy.mask", "--fn", "cipher", "--target", "c", "--vectors", "v.rsp", "--json")
    (failure,) = outcome.json["failures"]
    assert (outcome.status, failure["blame"]) == (1, blame) and words in outcome.err
    assert (failure["interpreted"] == failure["expected"]) != is_miswritten


def test_a_mode_that_lets_a_forgery_through_is_the_compilers_fault(cli):
    request, key = request_for("ascon", "ascon"), bytes(16)
    text, tag = ascon.seal(key, key, b"", b"x")
    case = "Count = 0\nKey = {0}\nNonce = {0}\nAD =\nCT = {1}\nFAIL\n"
    path = save("v.rsp", "".join(case.format(key.hex(), (text + each).hex()) for each in (flipped(tag), tag)))
    cases, _ = read_cases([path], "ascon", partial(vectors.runs_of, request))
    answers = [Answer(0, ()), Answer(0, ()), Answer(0, (b"x",))]
    assert [runs[0].failure(answers, request).blame for runs in cases] == ["compiler", "program"]
