"""What `maskc leak` tests when it is told nothing, and what it says of that."""

import json

import pytest

from support import small_programs, thumb

QUICK = ("--effort", 0, "--jobs", 1)
PRODUCT = "export fn f(x: secret u32, y: secret u32) -> {} u32 {{ return x & y }}"
FLAWED_AT_THE_END = """export fn f(x: secret u32, k: secret u32) -> {} u32 {{
    let s = x
    for turn in 0..8 {{ s = rotl(s, 5) ^ (s & k) }}
    return s & (s ^ (k >> 8))
}}
"""
STREAM = """export fn f(s: secret u16[2], p: public u16[700]) -> public u16[700] {
    for i in 0..700 { s = [s[1] ^ (s[0] & rotl(s[0], 5)), s[0]]; p[i] ^= s[0] }
    return p
}
"""
FIELD = """field F = GF(2^8, 0x11b)
export fn f(key: secret F[2], block: public F[2]) -> public F[2] {
    return [(key[0] + block[0]) ** 3, key[1] + block[1]]
}
"""


@pytest.fixture
def leak(cli, tmp_path):
    return lambda program, *flags: cli("leak", small_programs.write(tmp_path, program), *QUICK, *flags)


@pytest.fixture
def leak_of_code(cli, tmp_path):
    def run(code, *flags):
        image = thumb.assemble(tmp_path, {"f": f"{code}; bx lr"})
        return cli("leak", image.path, "--fn", "f", "--model", "value", "--traces", 2000, "--jobs", 1, *flags)

    return run


def verdict(outcome):
    return outcome.out.splitlines()[-1]


def test_a_build_of_order_2_is_tested_at_order_2(leak):
    flags = PRODUCT.format("secret"), "--order", 2, "--harden", "none"
    outcome = leak(*flags, "--json")
    assert outcome.status == 1
    assert [(test["order"], test["above"] > 0) for test in outcome.json["tests"][::2]] == [
        (1, False),
        (2, True),
    ]

    outcome = leak(*flags, "--test-order", 1)
    assert outcome.status == 0
    assert "at order 1 over the whole call" in verdict(outcome) and "Not tested: order 2." in verdict(outcome)


def test_the_orders_that_are_left_out_are_named(leak):
    flags = PRODUCT.format("secret"), "--order", 5, "--traces", 1000
    assert "with all pairs. Not tested: triples, orders 4 and 5." in verdict(leak(*flags))
    covered = leak(*flags, "--univariate", "--json").json["coverage"]
    assert (covered["orders"], covered["untested_orders"], covered["pairs"]) == ([1, 2, 3], [4, 5], None)


def test_the_verdict_names_a_window_a_model_and_a_chip(leak):
    program = PRODUCT.format("secret")
    assert "over the window shares in the transition model of maps" in verdict(
        leak(program, "--window", "shares", "--chip", "maps")
    )
    assert "in the value model" in verdict(leak(program, "--model", "value"))


@pytest.mark.parametrize(("result", "flags"), [("secret", ()), ("public", ("--pairs", 60_000))])
def test_a_flaw_at_the_end_of_a_call_is_found(leak, result, flags):
    outcome = leak(FLAWED_AT_THE_END.format(result), "--order", 2, "--refresh", "none", *flags, "--json")
    assert outcome.status == 1
    assert outcome.json["coverage"]["pairs"]["all"] == (not flags)
    assert "program.mask:4" in [point["line"] for point in outcome.json["peak"]]


@pytest.mark.parametrize("flags", ["--order 2", "--order 3", "--order 2 --samples cycles --noise 0.5"])
def test_the_unmasking_of_a_public_result_raises_no_alarm(leak, flags):
    outcome = leak(PRODUCT.format("public"), *flags.split(), "--json")
    covered = outcome.json["coverage"]
    assert outcome.status == 0 and covered["pairs"]["all"]
    assert 0 < covered["unmasking"] < outcome.json["samples"] / 5


@pytest.mark.parametrize(
    ("flags", "status"), [((), 0), pytest.param(("--rng", "zero"), 1, marks=pytest.mark.full)]
)
def test_nor_does_it_in_a_window_on_a_loop_that_unmasks_as_it_goes(leak, flags, status):
    assert leak(STREAM, "--window", "cycles:0..400", "--traces", 200, "--univariate", *flags).status == status


@pytest.mark.full
@pytest.mark.parametrize(("flags", "status"), [("", 0), ("--rng zero", 1)])
def test_nor_does_it_in_all_of_that_loop(leak, flags, status):
    assert leak(STREAM, "--traces", 400, *flags.split()).status == status


@pytest.mark.full
@pytest.mark.parametrize(
    "scheme", ["ipm", "code", "packed", "multiplicative", "shamir:mul=bgw", "packed-shamir:width=2"]
)
def test_nor_does_it_in_other_schemes(leak, scheme):
    assert leak(FIELD, "--order", 2, "--scheme", scheme).status == 0


def test_secrets_that_lie_bare_leak_though_their_sum_is_the_result(leak_of_code):
    unmask = "ldr {0}, [{1}]; ldr r3, [{1}, #4]; eors {0}, r3; ldr r3, [{1}, #8]; eors {0}, r3; "
    code = unmask.format("r12", "r0") + unmask.format("r0", "r1") + "eors r0, r12; str r0, [r2]"
    flags = "--arg secret:4x3 --arg secret:4x3 --arg public-out:4 --json"
    first, _, pairs = leak_of_code(code, *flags.split()).json["tests"]
    assert first["above"] == 2 and pairs["above"]


def test_in_a_long_call_a_loaded_share_meets_a_far_sum_of_the_others(leak_of_code):
    filler = "ldr r3, [r1]; " + "add r3, r3, r3, ror #7; " * 800
    code = f"ldr r12, [r0]; ldr r2, [r0, #4]; ldr r0, [r0, #8]; {filler} eors r0, r2"
    outcome = leak_of_code(code, "--arg", "secret:4x3", "--arg", "random:4", "--pairs", 20_000)
    assert outcome.status == 1
    assert "loads and stores against all samples. Not tested: other pairs." in verdict(outcome)


def test_varied_public_inputs_are_paired_only_on_request(leak, caplog):
    program = "export fn f(k: secret u32, p: public u32) -> secret u32 { return k ^ p }"
    outcome = leak(program, "--order", 2, "--vary", "public")
    assert outcome.status == 0
    assert "orders 1 and 2" in verdict(outcome) and "Not tested: pairs." in verdict(outcome)
    assert leak(program, "--order", 2, "--vary", "public", "--test-order", 2).status == 1
    assert "--vary secret tells" in caplog.text


def test_saved_traces_are_tested_as_simulated_ones_are(cli, tmp_path):
    def saved(*flags):
        source = small_programs.write(tmp_path, PRODUCT.format("public"))
        flags = *QUICK, "--order", 2, "--vary", "secret", "--traces", 4000, *flags
        assert cli("traces", source, "-o", tmp_path / "run", *flags).status == 0
        return cli("leak", "--measured", tmp_path / "run", "--jobs", 1)

    assert saved("--harden", "none").status == 1
    outcome = saved()
    assert outcome.status == 0 and "orders 1 and 2 over the whole trace, with all pairs." in verdict(outcome)

    path = tmp_path / "run" / "manifest.json"
    manifest = json.loads(path.read_text())
    path.write_text(json.dumps({key: manifest[key] for key in manifest.keys() - {"order", "unmasking"}}))
    assert "Not tested: orders above 1." in verdict(cli("leak", "--measured", path.parent, "--jobs", 1))
    for key in ("order", "unmasking"):
        path.write_text(json.dumps(manifest | {key: "2"}))
        assert f'manifest.json: "{key}" is' in cli("leak", "--measured", path.parent).err
