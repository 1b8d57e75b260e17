"""Programs under `rpc` give the right results through both phases, at the stated cost."""

import random

import pytest

import maskc
from maskc.capi.declarations import Api
from maskc.compiler.frontend.interpreter import interpret
from maskc.firmware import cost
from support import SHARED, needs_shared
from support.compiling import effort_for, function, needs_arm, run, translate
from support.language import load
from support.random_programs import random_program

TARGETS = ["c", pytest.param("armv7m", marks=needs_arm)]
FIPS_197 = {"key": bytes(range(16)), "block": bytes(range(0, 256, 17))}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(s, marks=pytest.mark.full) for s in range(2, 6))])
def test_random_programs(tmp_path, seed, target):
    source, cases = random_program(4000 + 2 * seed + (target == "c"), 30)
    secrets = [each.name for each in load(tmp_path, source).exports["f"].parameters if each.secret]
    online = f",online={secrets[0]}" if secrets and seed % 2 else ""
    scheme = f"rpc:level={[1, 1, 2, 1, 3][seed % 5]}{online}"
    translation = translate(tmp_path, source, scheme=scheme, target=target, effort=effort_for(seed + 2))
    assert run(tmp_path, translation, [case.arguments for case in cases]) == [c.expected for c in cases]


PROGRAMS = {
    "carries that change places": function(
        "(k: secret u32[2], p: public u32[3]) -> secret u32[3]",
        "let s = [k[0] ^ p[0], k[1] ^ p[1], k[0] ^ p[2]]",
        "for i in 0..24 { s = [s[1], s[2], (s[0] & k[0]) ^ (rotl(s[1], 3) | rotl(s[2], 5)) ^ u32(i * i)] }",
        "s",
    ),
    "nested loops, backwards and captured": function(
        "(k: secret u16[6][20], s: secret u16[20], p: public u16) -> public u16[20]",
        "for i in 0..6 {",
        "    let t = s",
        "    for j in 0..20 { s[j] = t[19 - j] ^ (t[j] | k[5 - i][j]) ^ (rotl(t[j], 3) & k[0][0]) ^ p }",
        "}",
        "s",
    ),
    "folded products": function(
        "(k: secret u32[3], p: public u32) -> public u32",
        "let x = ((k[0] ^ p) & ~k[1]) ^ (k[1] & rotl(k[2] ^ p, 1))",
        "x ^ ((x ^ (k[0] >> 1)) & 0xaaaaaaaa)",
    ),
    "results that are inputs or constants": function(
        "(k: secret u8, unused: secret u8, p: public u8) -> secret u8[5]", "[k, k, p, u8(7), k | p]"
    ),
    "wide fields": "field W = GF(2^50, 0x400000000001d)\n"
    + function("(k: secret W[2], p: public W) -> secret W", "((k[0] + p) * k[1]) ** 2 * p"),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.full] * (n % 2)) for n, name in enumerate(PROGRAMS)]
)
def test_shapes_that_the_generator_seldom_makes(tmp_path, name, target):
    program, rng = load(tmp_path, PROGRAMS[name]), random.Random(name)
    shapes = {each.name: each.shape for each in program.exports["f"].parameters}
    arguments = {
        name: b"".join(
            rng.getrandbits(s.scalar.bits).to_bytes(s.scalar.size, "little") for _ in range(s.count)
        )
        for name, s in shapes.items()
    }
    translation = translate(tmp_path, PROGRAMS[name], scheme="rpc", target=target, effort=0)
    assert run(tmp_path, translation, [arguments]) == [interpret(program, "f", arguments)]


@needs_arm
@pytest.mark.parametrize(
    ("level", "target"),
    [(1, "armv7m"), *(pytest.param(*case, marks=pytest.mark.full) for case in [(1, "c"), (2, "armv7m")])],
)
def test_skimming_prices_as_stepping_does(tmp_path, level, target):
    source = PROGRAMS["carries that change places"]
    api = Api(translate(tmp_path, source, scheme=f"rpc:level={level}", target=target, effort=0))
    stepped, skimmed = (cost.measure(api, api.exports["f"], target != "c", skim) for skim in (False, True))
    assert stepped == skimmed
    assert stepped.cycles == stepped.online_cycles + stepped.precompute_cycles
    assert target == "c" or stepped.cycles == sum(stepped.profile.kinds.values())


@needs_arm
@pytest.mark.full
@pytest.mark.parametrize(
    ("level", "online", "ahead"), [(1, 23_000, 1_200_000), (2, 58_000, 27_000_000), (3, 170_000, 590_000_000)]
)
def test_the_cost_of_aes(level, online, ahead):
    """`bench` gives no figure unless the ciphertext is right, which above level 1 QEMU decides."""
    priced = maskc.bench("aes_bitsliced", function="encrypt", options=maskc.Options(f"rpc:level={level}"))
    shares = 3**level
    assert priced.online_cycles <= online and priced.precompute_cycles <= ahead
    assert priced.context_bytes == 280 * 4 * shares * 2 + 16 * shares + 8
    assert priced.code_bytes <= 1024 << 10  # an STM32F405's flash, and its SRAM1
    assert priced.ram_bytes + priced.context_bytes + priced.input_bytes <= 112 << 10


@needs_arm
@pytest.mark.full
def test_aes_at_level_three_on_qemu():
    options = maskc.Options("rpc:level=3", effort=0)
    assert maskc.run("aes_bitsliced", FIPS_197, function="aes128", options=options).hex() == (
        "69c4e0d86a7b0430d8cdb78070b4c55a"
    )


@needs_arm
@needs_shared
@pytest.mark.full
@pytest.mark.parametrize(("example", "level"), [("aes_bitsliced", 1), ("aes_bitsliced", 2), ("aes", 1)])
def test_nist_vectors(example, level):
    options, vectors = maskc.Options(f"rpc:level={level}", effort=0), SHARED / "vectors/aes/ECBGFSbox128.rsp"
    results = maskc.run_vectors(example, vectors, function="aes128", options=options)
    assert results.passed >= 7 and not results.failed


@needs_arm
@pytest.mark.full
def test_many_draws_share_their_clearing_and_stay_secure(tmp_path):
    steps = "".join(f"x = rotl(x, {i}) & k[{i % 2}]\n" for i in range(1, 15))
    source = f"export fn f(k: secret u32[2]) -> secret u32 {{\nlet x = k[0]\n{steps}return x }}"
    translation = translate(tmp_path, source, scheme="rpc", effort=0, rng_cycles=0)
    assert "_scrub:" in translation.code
    report = maskc.verify_program(translation.program.path, options=translation.options, binary=True, jobs=1)
    assert report.verdict.value == "secure"
