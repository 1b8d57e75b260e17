import random
from pathlib import Path

import pytest

from maskc.compiler.frontend.library import load
from tests.support.staged import StagedRun, interpreted


def sections(name):
    parts = Path(__file__).with_name(name).read_text().split("== ", 1)[1].split("\n== ")
    return dict(part.split("\n", 1) for part in parts)


PROGRAMS = sections("programs.txt")


def program_of(tmp_path, text):
    (tmp_path / "p.mask").write_text(text)
    return load(tmp_path / "p.mask")


def arguments_for(signature, rng):
    def value(each):
        if each.is_integer:
            return rng.choice([0, 1, 2, 3, rng.randrange(12)]).to_bytes(4, "little")
        return rng.randbytes(each.shape.size * (rng.randrange(20) if each.is_sequence else 1))

    return {each.name: value(each) for each in signature.parameters}


def hold_against_the_interpreter(program, rng, calls):
    run, context, successes = StagedRun(program), {}, 0
    for _ in range(calls):
        export = rng.choice(list(program.exports))
        arguments = arguments_for(program.exports[export], rng)
        expected = interpreted(program, export, arguments, context)
        assert run.results(export, arguments, in_place=rng.random() < 0.5) == expected, (export, arguments)
        successes += isinstance(expected, list)
    return successes


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_staged_program_gives_what_the_interpreter_does(tmp_path, name):
    assert hold_against_the_interpreter(program_of(tmp_path, PROGRAMS[name]), random.Random(name), 30)
