"""Whose fault a wrong answer is. A broken compiler is played by a harness whose answers are changed."""

import random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import maskc
from maskc.compiler.frontend.library import load
from maskc.firmware import runners
from maskc.modes import vectors
from maskc.modes.library import ModeRequest
from support import ascon, toy
from support.acvp import save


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


def plan_of(source, mode):
    plan = ModeRequest(load(source), maskc.Mode(mode), maskc.Options())
    plan.restrict([128])
    assert plan.kernels
    return plan


def seal(mode, key, iv, aad, text):
    if mode == "ctr":
        return Cipher(algorithms.AES(key), modes.CTR(iv)).encryptor().update(text)
    return AESGCM(key).encrypt(iv, text, aad) if mode == "gcm" else b"".join(ascon.seal(key, iv, aad, text))


@pytest.mark.full
@pytest.mark.parametrize(
    ("source", "mode", "ivs"),
    [
        ("aes_bitsliced", "gcm", [bytes(12), bytes(8), b"a long IV" * 4]),
        ("aes_bitsliced", "ctr", [bytes(16), bytes(12) + b"\xff" * 4, b"\xff" * 16]),
        ("ascon", "ascon", [b"sixteen bytes IV"] * 3),
    ],
)
def test_the_interpreter_runs_a_mode_both_ways(source, mode, ivs):
    plan, generator = plan_of(source, mode), random.Random(1)
    for iv, sizes in zip(ivs, [(0, 0), (16, 32), (19, 21)], strict=True):
        key, aad, text = map(generator.randbytes, (16, *sizes))
        sealed = seal(mode, key, iv, aad, text)
        assert plan.definition.reference(plan.program, key, iv, text, aad) == sealed
        opened = plan.definition.reference(plan.program, key, iv, sealed[: len(text)], aad, decrypts=True)
        assert opened == text + sealed[len(text) :]


def test_a_mode_that_lets_a_forgery_through_is_the_compilers_fault():
    plan, key, at = plan_of("ascon", "ascon"), bytes(16), vectors.Location("v.rsp", 1, 1)
    text, tag = ascon.seal(key, key, b"", b"x")
    forged = vectors._Run("d", (key, key, b"", text, flipped(tag)), 4, b"\0", at)
    mislabelled = vectors._Run("d", (key, key, b"", text, tag), 4, b"\0", at)
    assert [run.failure(b"\0x", plan).blame for run in (forged, mislabelled)] == ["compiler", "program"]
