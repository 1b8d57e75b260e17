"""Seeded mutants of a program that uses the whole language: each gives a result or an error with a place."""

import random

import pytest

from maskc.compiler.frontend.interpreter import interpret, run_text
from maskc.core.support import limits
from maskc.core.support.errors import SourceError
from support import mutants
from support.language import load, run


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 10))])
def test_mutants(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(limits, "UNROLLED_STEPS", 20_000)
    generator, accepted = random.Random(seed), 0
    for _ in range(300):
        text = mutants.of_program(generator)
        try:
            program = load(tmp_path, text)
        except SourceError as error:
            place = error.location
            assert 1 <= place.column <= len(text.split("\n")[place.line - 1]) + 1, text
            continue
        for name, signature in program.exports.items():
            arguments = {parameter.name: "01" * parameter.shape.size for parameter in signature.parameters}
            assert len(run(program, name, **arguments)) == 2 * signature.result.shape.size, text
            # The interpreter of exports with control must mean the same by a fixed one.
            data = {name: bytes.fromhex(value) for name, value in arguments.items()}
            assert run_text(program, name, data, watcher=lambda _: None) == [
                interpret(program, name, data)
            ], text
        accepted += 1
    assert accepted >= 10
