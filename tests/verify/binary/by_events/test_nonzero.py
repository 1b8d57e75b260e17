"""Machine code with non-zero masks."""

import random
from dataclasses import replace

import numpy as np
import pytest

from maskc.compiler.schemes.multiplicative import dirac, multiplicative
from maskc.core.algebra import word_maps
from maskc.core.algebra.word_forms import add, mapped
from maskc.core.chip.model_file import load_model
from maskc.core.verdict import Verdict
from maskc.verify.binary import arguments_of, check_binary
from maskc.verify.binary.algebra.forms import Atom, AtomRole, Forms, constant, value_of, whole
from maskc.verify.binary.algebra.nonzero_factoring import is_never_zero
from maskc.verify.binary.run.evaluation import operate
from maskc.verify.binary.run.terms import Op
from maskc.verify.machine import Image
from support.compiling import function, translate
from support.thumb import link

# The second power lies on the first, and the result is unmasked.
CHAIN = function("(x: secret F, y: secret F16) -> public u8", "u8((x ** 254 + 3) ** 7) ^ u8(y ** 3)")
INVERSE = function("(x: secret F16) -> secret F16", "x ** 14")


def check(folder, source, spoil=lambda rng: rng):
    translation = translate(folder, source, scheme="multiplicative", effort=0)
    (folder / "kernels.S").write_text(translation.code)
    image, kernel = Image.load(link(folder / "kernels.S", folder / "kernels.elf")), translation.kernels[0]
    *buffers, rng = arguments_of(kernel, translation.masked[kernel.symbol].graph.sharing)
    model = load_model("transition")
    return check_binary(image, kernel.symbol, [*buffers, spoil(rng)], 1, model, require_clean=True)


@pytest.mark.parametrize("source", [INVERSE, CHAIN], ids=["inverse", "chain"])
def test_powers_are_proved(tmp_path, source):
    outcome = check(tmp_path, source)
    assert outcome.verdict is Verdict.SECURE, outcome


def test_without_the_dirac_function_they_leak(tmp_path, monkeypatch):
    monkeypatch.setattr(multiplicative.Multiplicative, "passes", lambda self, stage, usual, log: usual)
    assert check(tmp_path, INVERSE).verdict is Verdict.INSECURE


def test_a_dirac_function_of_the_wrong_value_leaks(tmp_path, monkeypatch):
    whole_function = dirac._slice_and_compare
    monkeypatch.setattr(dirac, "_sliced_dirac", dirac._sliced_dirac.__wrapped__)
    monkeypatch.setattr(
        dirac,
        "_slice_and_compare",
        lambda bases, field: whole_function([x ^ x.builder.constant(field, 8) for x in bases], field),
    )
    assert check(tmp_path, INVERSE).verdict is Verdict.INSECURE


def test_a_mask_that_comes_off_too_early_leaks(tmp_path, monkeypatch):
    convert = multiplicative.to_additive
    monkeypatch.setattr(
        multiplicative, "to_additive", lambda b, y, factors: convert(b, y * factors[0], factors)
    )
    assert check(tmp_path, INVERSE).verdict is Verdict.INSECURE


def test_a_source_that_is_not_described_is_not_followed(tmp_path):
    assert check(tmp_path, INVERSE, lambda rng: replace(rng, nonzero_bits=())).verdict is Verdict.UNPROVEN


def test_never_zero_against_brute_force():
    def value(atom):
        operands = [value_of(operand.form, value) for operand in atom.operands]
        return operate(atom.operation, operands) if operands else np.arange(8)

    proved = zeros = 0
    for seed in range(1500):
        rng, forms = random.Random(seed), Forms([])
        pool = [whole(Atom(AtomRole.SECRET, 7))]

        def some_form(rng=rng, pool=pool):
            matrix = sum(word_maps.column(rng.randrange(8)) << bit for bit in range(3))
            return add(mapped(matrix, rng.choice(pool)), constant(rng.randrange(8)))

        for _ in range(rng.randrange(1, 4)):
            pool.append(forms.product(Op.AND, forms.operand(some_form()), forms.operand(some_form())))
        form = add(pool[0], mapped(word_maps.masking(rng.randrange(8)), pool[-1]))
        has_zero = not value_of(form, value).all()
        assert not (has_zero and is_never_zero(form)), seed
        proved, zeros = proved + is_never_zero(form), zeros + has_zero
    assert min(proved, zeros) > 50
