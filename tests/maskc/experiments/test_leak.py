import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import maskc
from support import small_programs, thumb
from support.chunks import local_cluster

QUICK = ("--effort", 0, "--jobs", 1)
ROUND = """export fn f(key: secret u32[2], block: public u32[2]) -> public u32[2] {
    let a = key[0] ^ block[0]
    let b = key[1] ^ block[1]
    return [a & b ^ rotl(a, 3), b ^ rotl(a, 7)]
}
"""
FIELD = """field F = GF(2^8, 0x11b)
export fn f(key: secret F[2], block: public F[2]) -> secret F[2] {
    return [(key[0] + block[0]) ** 7, (key[1] + block[1]) ** 7]
}
"""


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


@pytest.fixture
def leak(cli, tmp_path):
    def run(*flags, program=ROUND):
        outcome = cli("leak", small_programs.write(tmp_path, program), *QUICK, *flags, "--json")
        facts = strict(outcome.out)
        assert outcome.status == facts["leaks"] == (facts["max_t"] > facts["threshold"])
        return facts

    return run


@pytest.fixture
def capture(tmp_path):
    """Floats, as from an oscilloscope. Column 30 leaks, and so do 10 and 20 together."""
    rng = np.random.default_rng(0)
    groups, mask, secret = rng.integers(0, 2, (3, 2000))
    traces = rng.normal(0, 0.01, (2000, 50))
    traces[:, [10, 20, 30]] += 0.03 * np.array([mask, mask ^ secret & groups, secret & groups]).T
    folder = tmp_path / "capture"
    folder.mkdir()
    np.save(folder / "traces.npy", traces)
    np.save(folder / "group.npy", groups)
    return folder


def test_hardened_code_shows_no_leak_and_is_not_called_secure(cli, tmp_path):
    outcome = cli("leak", small_programs.write(tmp_path, ROUND), *QUICK, "--traces", 50_000)
    assert outcome.status == 0
    assert "No leak found in 50,000 simulated traces" in outcome.out
    assert "secure" not in outcome.out


@pytest.mark.parametrize("flags", [("--rng", "zero"), ("--harden", "none"), ("--scheme", "none")])
def test_the_controls_leak(leak, flags):
    facts = leak(*flags)
    assert facts["leaks"]
    [peak] = facts["peak"]
    assert peak["line"].startswith("program.mask:")
    assert peak["instruction"]


def test_unhardened_code_leaks_through_transitions_alone(leak):
    assert leak("--harden", "none")["peak"][0]["event"] != "value"
    assert not leak("--harden", "none", "--model", "value")["leaks"]


def test_the_second_order_test_breaks_order_1_but_not_order_2(leak):
    first, _, pairs = leak("--test-order", 2)["tests"]
    assert not first["above"]
    assert pairs["bivariate"] and pairs["above"] and len(pairs["peak"]) == 2
    assert not leak("--test-order", 2, "--order", 2, "--traces", 50_000)["leaks"]
    assert [test["order"] for test in leak("--test-order", 3, "--univariate")["tests"]] == [1, 2, 3]


def test_the_fixed_key_test(leak):
    assert leak("--vary", "public", "--rng", "zero")["leaks"]
    assert not leak("--vary", "public", program=FIELD)["leaks"]
    assert leak("--vary", "public", "--test-order", 2, program=FIELD)["tests"][-1]["above"]


def test_the_fixed_value_is_the_users(leak):
    """Half the bits of a random word are set too."""
    copy = "export fn f(x: secret u32) -> secret u32 { return x }"
    flags = "--scheme", "none", "--model", "value"
    assert leak(*flags, program=copy)["leaks"]
    assert not leak(*flags, "--input", "x=0f0f0f0f", program=copy)["leaks"]


@pytest.mark.full
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(
    "scheme",
    [
        *("isw", "ipm", "ipm:mul=dependent", "code", "code:k=2", "packed", "multiplicative"),
        *("shamir:mul=bgw", "shamir:mul=expand", "shamir:mul=open", "packed-shamir:width=2"),
    ],
)
def test_every_scheme_passes_at_its_order_and_leaks_without_masks(leak, scheme, order):
    flags = "--scheme", scheme, "--order", order
    assert not leak(*flags, "--test-order", order, program=FIELD)["leaks"]
    assert leak(*flags, "--rng", "zero", "--traces", 500, program=FIELD)["leaks"]


@pytest.mark.full
def test_so_does_precomputation(leak):
    assert not leak("--scheme", "rpc:level=1")["leaks"]
    assert leak("--scheme", "rpc:level=1", "--rng", "zero")["leaks"]


@pytest.mark.full
@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--traces 30000", 0),
        ("--traces 1000 --rng zero", 1),
        ("--traces 1000 --harden none", 1),
        ("--traces 1000 --test-order 2", 1),
        ("--traces 1000 --order 2 --harden none", 1),
        ("--traces 10000 --order 2", 0),
    ],
)
def test_aes(cli, flags, status):
    assert cli("leak", "aes_bitsliced", "--fn", "encrypt2", *QUICK, *flags.split()).status == status


def test_a_peak_in_an_elf_is_the_instruction_that_unmasks(cli, tmp_path):
    image = thumb.assemble(tmp_path, {"f": "ldr r1, [r0]; ldr r2, [r0, #4]; eors r1, r2; bx lr"})
    outcome = cli("leak", image.path, "--fn", "f", "--arg", "secret:4x2", "--model", "value", "--jobs", 1)
    assert outcome.status == 1
    assert f"{image.symbol('f').address + 4:#x} `eors r1, r2`: value, in f" in outcome.out


def test_traces_of_a_dead_probe_are_refused(cli, capture):
    np.save(capture / "traces.npy", np.tile(np.arange(50), (2000, 1)))
    outcome = cli("leak", "--measured", capture)
    assert outcome.status == 2 and "all traces are the same" in outcome.err


def test_measured_traces(cli, capture):
    outcome = cli("leak", "--measured", capture, "--jobs", 1)
    assert outcome.status == 1
    assert "sample 30" in outcome.out and "A leak found in 2,000 measured traces" in outcome.out

    files = "--measured", capture / "traces.npy", "--data", f"group={capture / 'group.npy'}"
    flags = *files, "--window", "samples:5..25", "--jobs", 1
    assert cli("leak", *flags).status == 0
    assert cli("leak", *flags, "--test-order", 2, "--json").json["peak"] == [{"sample": 10}, {"sample": 20}]


def test_an_infinite_t_is_valid_json_and_can_be_drawn(cli, capture):
    np.save(capture / "traces.npy", np.outer(np.load(capture / "group.npy"), [0, 5]))
    flags = "leak", "--measured", capture, "--test-order", 3, "--jobs", 1
    assert strict(cli(*flags, "--json").out)["max_t"] == 1e6
    assert "infinite" in cli(*flags, "--plot", "t.png").out


def test_a_note_says_when_a_group_is_thinned(cli, capture, caplog):
    np.save(capture / "group.npy", np.arange(2000) % 10 > 0)
    assert cli("leak", "--measured", capture, "--json").json["groups"] == [200, 250]
    assert "1,550 traces of the larger group are left out" in caplog.text


def test_the_plot_names_the_peak(leak):
    facts = leak("--test-order", 2, "--plot", "plots/t.svg")
    words = "".join(ElementTree.parse("plots/t.svg").getroot().itertext())
    assert "A leak found in 10,000 simulated traces" in words
    assert all(point["instruction"] in words for point in facts["peak"])


@pytest.mark.full
def test_the_result_does_not_depend_on_the_workers(tmp_path):
    def t(**where):
        result = maskc.leak(source, options=options, tracing=tracing, traces=20_000, test_order=3, **where)
        return [test.t.tobytes() for test in result.tests]

    source = small_programs.write(tmp_path, ROUND)
    options, tracing = maskc.Options(effort=0), maskc.TraceOptions(noise=1)
    with local_cluster() as cluster:
        assert t(jobs=1) == t(jobs=3) == t(cluster=cluster.scheduler_address)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "give either a program"),
        ("program.mask --measured capture", "give either a program"),
        ("capture/traces.npy", "given with --measured"),
        ("program.mask --test-order 4", "--test-order is 1, 2 or 3"),
        ("program.mask --pairs 0", "--pairs is at least 1"),
        ("program.mask --pairs 5", "--pairs needs a test of pairs"),
        ("program.mask --allow-saturation", "goes with --measured"),
        ("--measured capture --data grup=capture/group.npy", "`grup`, which is none of: result, group"),
        ("program.mask --vary key", "--vary is secret or public"),
        ("program.mask --vary public", "no public input"),
        ("program.mask --traces 99", "needs 50 traces in each"),
        ("program.mask --traces 0", "--traces is from 1"),
        ("program.mask --plot t.gif", ".svg, .png or .pdf"),
        ("program.mask --input z=00", "no input 'z'"),
        ("--measured capture --noise 1", "do not go with --measured"),
        ("--measured capture --vary secret", "do not go with --measured"),
        ("--measured capture --traces 1", "one has 0"),
        ("--measured capture/traces.npy", "--data group=FILE"),
    ],
)
def test_bad_input(cli, capture, flags, message):
    small_programs.write(Path(), small_programs.PRODUCT)
    outcome = cli("leak", *flags.split())
    assert outcome.status == 2
    assert message in outcome.err


def test_without_scalib_the_error_names_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "scalib.config", None)
    outcome = cli("leak", "toy.mask")
    assert outcome.status == 2
    assert "extra `lab`" in outcome.err
