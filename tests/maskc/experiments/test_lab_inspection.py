"""Measured traces in which nothing could be found get no verdict."""

import numpy as np
import pytest

from maskc.lab.attack.report import beats_chance
from support import small_programs

RUNS = 600
CIPHER = """field F = GF(2^8, 0x11b)
export fn f(key: secret F[2], text: public F[2]) -> secret F[2] {
    let mixed = key[0] + text[0]
    let first = mixed ** 254
    let second = (key[1] + text[1]) ** 254
    return [first, second]
}
"""


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@pytest.fixture
def folder(tmp_path, rng):
    folder = tmp_path / "capture"
    folder.mkdir()
    np.save(folder / "traces.npy", rng.normal(0, 1, (RUNS, 12)))
    np.save(folder / "group.npy", np.arange(RUNS) % 2)
    np.save(folder / "in_text.npy", rng.integers(0, 256, (RUNS, 2), dtype=np.uint8))
    return folder


@pytest.fixture
def attack(cli, tmp_path, folder):
    source = small_programs.write(tmp_path, CIPHER)
    return lambda name, *flags: cli(
        "attack", source, "--intermediate", name, "--measured", folder, "--jobs", 1, *flags
    )


def clip(folder, low=-128, high=127, dtype="i1", shift=1.0):
    """Samples 4 to 6 move by `shift` times the ADC's range."""
    traces = np.load(folder / "traces.npy") / 16 + 0.5
    traces[:, 4:7] += shift
    np.save(folder / "traces.npy", (low + traces.clip(0, 1) * (high - low)).astype(dtype))


@pytest.mark.parametrize("adc", [(-128, 127, "i1"), (0, 1023, "u2"), (0, 65535, "u2"), (-0.5, 0.499, "f4")])
@pytest.mark.parametrize("shift", [1, -1, 0.48])
def test_saturated_samples_give_no_verdict(cli, folder, adc, shift):
    clip(folder, *adc, shift)
    outcome = cli("leak", "--measured", folder, "--jobs", 1)
    assert outcome.status == 2 and not outcome.out
    assert "3 of 12 samples are saturated (4 to 6)" in outcome.err


def test_they_can_be_left_out_or_allowed(cli, folder):
    clip(folder)
    flags = "leak", "--measured", folder, "--jobs", 1
    assert cli(*flags, "--window", "samples:7..12").status == 0
    assert "2 of 2 samples are saturated (5 to 6)" in cli(*flags, "--window", "samples:5..7").err
    outcome = cli(*flags, "--allow-saturation")
    assert outcome.status == 0 and "what is clipped in 3 saturated samples" in outcome.out


def test_neither_a_stray_peak_nor_a_hamming_weight_is_saturation(cli, folder, rng):
    spiked = rng.normal(0, 20, (RUNS, 12)).clip(-100, 100).astype("i1")
    spiked[:4, 3] = 127
    for traces in spiked, np.bitwise_count(rng.integers(0, 4, (RUNS, 12))):
        np.save(folder / "traces.npy", traces)
        assert cli("leak", "--measured", folder, "--jobs", 1).status == 0


def test_an_attack_refuses_saturated_and_dead_traces(attack, folder):
    clip(folder)
    outcome = attack("first")
    assert outcome.status == 2 and "are saturated" in outcome.err
    assert attack("first", "--allow-saturation").status == 0
    np.save(folder / "traces.npy", np.ones((RUNS, 12)))
    assert "all traces are the same" in attack("first").err


def test_an_attacked_byte_must_vary(attack, folder):
    np.save(folder / "in_text.npy", np.column_stack([np.full(RUNS, 7), np.arange(RUNS) % 256]))
    outcome = attack("first")
    assert outcome.status == 2 and not outcome.out
    assert "in_text.npy: text byte 0 never varies in traces 0 to 599" in outcome.err
    assert attack("second").status == 0


def test_it_must_in_each_experiment(attack, folder):
    np.save(folder / "in_key.npy", np.zeros((RUNS, 2), np.uint8))
    np.save(folder / "in_text.npy", np.column_stack([np.arange(RUNS).clip(max=200)] * 2))
    assert "never varies in traces 200 to 299" in attack("first", "--traces", 100).err


def test_the_profiled_value_must_vary_too(attack, tmp_path, rng):
    other = tmp_path / "profile"
    other.mkdir()
    np.save(other / "traces.npy", rng.normal(0, 1, (RUNS, 12)))
    for name in ("key", "text"):
        np.save(other / f"in_{name}.npy", np.ones((RUNS, 2), np.uint8))
    outcome = attack("first", "--points", 3, "--profile", other)
    assert outcome.status == 2 and "profiling could learn nothing" in outcome.err


def test_a_misspelt_name_is_an_error(attack, folder):
    outcome = attack("first", "--data", f"kye={folder / 'in_text.npy'}")
    assert outcome.status == 2 and "`kye`, which is none of: key, text, result, group" in outcome.err


def test_an_attack_that_all_but_succeeds_says_so(attack, folder):
    """A guess of a sum ties with its complement, so it never comes first reliably."""
    np.save(folder / "in_key.npy", np.full((RUNS, 2), 0x5A, np.uint8))
    flags = "mixed", "--experiments", 6
    assert attack(*flags, "--json").json["narrowed"] is False
    np.save(folder / "traces.npy", np.bitwise_count(np.load(folder / "in_text.npy") ^ 0x5A))
    assert "But the traces leak: the right guess ranks 1.5 of 256" in attack(*flags).out


def test_blind_guessing_does_not_beat_chance(rng):
    means = rng.integers(1, 257, (500, 10)).mean(axis=1)
    assert not any(beats_chance(mean, 256, 10) for mean in means)
    assert not beats_chance(1, 256, 2) and not beats_chance(1, 2, 10)
    assert beats_chance(1, 256, 3) and beats_chance(20, 256, 10)
