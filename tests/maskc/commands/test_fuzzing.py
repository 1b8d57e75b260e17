"""Seeded mutants of every kind of input: each gives a result or an error for the user, and nothing else.

A target sets up what it needs, and returns a function that tries one mutant.
"""

import json
import random
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import maskc
from maskc.commands import compare, trace_flags
from maskc.commands.arguments import read_arguments
from maskc.commands.codes import parse_polynomial
from maskc.compiler import pipeline
from maskc.compiler.frontend.library import load
from maskc.core.chip.model_file import BUNDLED, load_model
from maskc.core.support import limits
from maskc.core.support.errors import MaskcError, SourceError
from maskc.experiments.device import open_device
from maskc.experiments.trace_options import TraceOptions
from maskc.lab.attack.intermediate import find_intermediate
from maskc.lab.traces import source
from maskc.lab.traces.measured import open_measured
from maskc.lab.traces.signal import Leakage
from maskc.modes import vectors
from maskc.modes.library import ModeRequest
from maskc.vectors.files import read_cases
from maskc.vectors.known_answers import Suite
from maskc.vectors.plain_values import in_order
from support import acvp, mutants, toy
from support.thumb import link

FIELD_PROGRAM = "field F = GF(2^4, 0x13)\nexport fn f(x: secret F, y: secret F) -> secret F { return x * y }"
SCHEMES = [
    "isw:mul=pini,rule=sni",
    "ipm:L=1/7,mul=dependent",
    "code:k=2,m=1,n=4,check=1",
    "code:k=1,m=1,n=2,H=2",
    "packed:width=2,probe=element",
    "rpc:level=1,online=x/y",
    "shamir:mul=open,points=1/2/3",
    "packed-shamir:width=2",
    "multiplicative",
]
GADGET = """#ORDER 1
#SHARES 2
#IN a b
#RANDOMS r0
#OUT c
t = a0 * b1  # a cross product
t = t + r0
u = a1 * b0
t = t + u
u = a0 * b0
c0 = u + r0
u = a1 * b1
c1 = u + 1 t
"""
BLOCK = "00112233445566778899aabbccddeeff"
ECB = f"# cases\n[ENCRYPT]\n\nCOUNT = 0\nKEY = {BLOCK[:16]}\nPLAINTEXT = {BLOCK}\nCIPHERTEXT = {BLOCK}\n"
MODE_FILES = {
    ("aes", "ctr"): f"[ENCRYPT]\nCOUNT = 0\nKEY = {BLOCK}\nIV = {BLOCK}\nPLAINTEXT = 01\nCIPHERTEXT = 02\n",
    (
        "aes",
        "gcm",
    ): f"[Keylen = 128]\n[IVlen = 8]\n[Taglen = 128]\n\nCount = 0\nKey = {BLOCK}\n"
    f"IV = 01\nCT = 02\nAAD = \nTag = {BLOCK}\nFAIL\n",
    ("ascon", "ascon"): f"Count = 1\nKey = {BLOCK}\nNonce = {BLOCK}\nPT = 00\nAD = \nCT = 01{BLOCK}\n",
}
FUNCTION = """
static const unsigned char table[4] = {1, 2, 3, 4};
void f(unsigned *out, const unsigned *in, const unsigned *random) {
    for (int i = 0; i < 2; i++) out[i] = in[i] ^ random[0] ^ table[random[1] & 3];
}
"""
ARGUMENTS = ["out:8", "secret:4x2", "random:8"]


def saved(name, content):
    Path(name).write_bytes(
        content if isinstance(content, bytes) else content.encode(errors="surrogateescape")
    )
    return Path(name)


def through(cli, *arguments):
    outcome = cli(*arguments)
    assert outcome.status <= 3, outcome.err
    if outcome.status == 2:
        raise MaskcError(outcome.err)


def language(cli, generator):
    def attempt():
        text = mutants.of_program(generator)
        path = saved("f.mask", mutants.of_text(text, generator) if generator.random() < 0.2 else text)
        maskc.compile(path, "out", options=maskc.Options(effort=0, target=generator.choice(["c", "armv7m"])))

    return attempt


def gadget_file(cli, generator):
    def attempt():
        notion = generator.choice([("sni",), ("pini",), ("rp", "--max-size", 2), ("rpe", "--max-size", 2)])
        through(cli, "verify", saved("g.sage", mutants.of_text(GADGET, generator)), "--property", *notion)

    return attempt


def response_file(cli, generator):
    program = load("toy.mask")
    return lambda: Suite(program, "cipher", [saved("v.rsp", mutants.of_text(ECB, generator))]).calls


def acvp_file(cli, generator):
    program, text = load("toy.mask"), json.dumps(acvp.toy_set(), indent=1)
    return lambda: Suite(program, "cipher", [saved("v.json", mutants.of_text(text, generator))]).calls


def mode_file(cli, generator):
    plans = {
        text: ModeRequest(load(cipher), maskc.Mode(mode), maskc.Options())
        for (cipher, mode), text in MODE_FILES.items()
    }

    def attempt():
        text, plan = generator.choice(list(plans.items()))
        read_cases([saved("v.rsp", mutants.of_text(text, generator))], "", partial(vectors.runs_of, plan))

    return attempt


def model_file(cli, generator):
    text = "".join(
        line for line in BUNDLED["transition"].read_text().splitlines(keepends=True) if line[0] != "#"
    )
    return lambda: load_model(str(saved("m.toml", mutants.of_text(text, generator))))


def scheme(cli, generator):
    program = load(saved("f.mask", FIELD_PROGRAM))

    def attempt():
        text = mutants.of_text(generator.choice(SCHEMES), generator)
        if generator.random() < 0.3:
            return maskc.analyze_code(text, field=0x13)
        return pipeline.mask(program, "f", maskc.Options(text))

    return attempt


def polynomial(cli, generator):
    return lambda: maskc.analyze_code("ipm", field=parse_polynomial(mutants.of_text("0x13", generator)))


def assignments(cli, generator):
    signature = load("toy.mask").signature("cipher")
    text = f"key={toy.KEY.hex()};block={toy.BLOCK.hex()}"
    return lambda: in_order(signature, read_arguments(mutants.of_text(text, generator).split(";")))


def leak_rate(cli, generator):
    rates = ["2^-16", "2**(-8.5)", "1e-5", "0.001"]
    return lambda: maskc.Options("rpc", leak_rate=mutants.of_text(generator.choice(rates), generator))


def orders(cli, generator):
    return lambda: next(compare._parse_orders([mutants.of_text("1-3,8", generator)]))


def linked():
    return link(saved("f.c", FUNCTION), Path("f.elf"), "-O1", "-g", "-Wl,-z,max-page-size=4")


def verify_elf(cli, path, arguments):
    flags = [f"--arg={argument}" for argument in arguments]
    through(cli, "verify", path, "--fn", "f", "--timeout", 1, *flags)


def pointer_arguments(cli, generator):
    elf = linked()
    return lambda: verify_elf(cli, elf, mutants.of_text(";".join(ARGUMENTS), generator).split(";"))


def elf_file(cli, generator):
    content = linked().read_bytes()
    return lambda: verify_elf(cli, saved("g.elf", mutants.of_bytes(content, generator)), ARGUMENTS)


def weights(cli, generator):
    return lambda: Leakage.of(trace_flags._weights(mutants.of_text("1,1.5,2,0,1,1,-1,1e-3", generator)), None)


def leakage_file(cli, generator):
    text = "# a table\n" + "".join(f"{byte % 9}{', ' if byte % 8 else chr(10)}" for byte in range(1, 257))
    return lambda: Leakage.of(None, saved("table.txt", mutants.of_text(text, generator))).peak


def measured_traces(cli, generator):
    Path("m").mkdir()
    np.save("m/traces.npy", np.arange(12.0).reshape(4, 3))
    np.save("m/group.npy", np.array([0, 1, 1, 0]))
    np.save("m/in_key.npy", np.ones((4, 2), np.uint8))
    saved("m/manifest.json", '{"format": 1, "simulated": true}')
    files = {path: path.read_bytes() for path in sorted(Path("m").iterdir())}

    def attempt():
        for path, content in files.items():
            saved(path, content)
        path, window = generator.choice(list(files)), "samples:0..2"
        if (choice := generator.random()) < 0.2:
            window = mutants.of_text(window, generator)
        elif choice < 0.6 or path.suffix == ".json":
            saved(path, mutants.of_bytes(files[path], generator))
        else:  # the header of a .npy file is text
            header = mutants.of_text(files[path][10:128].decode().strip(), generator)
            padded = header.encode(errors="surrogateescape")[:117].ljust(117) + b"\n"
            saved(path, files[path][:10] + padded + files[path][128:])
        open_measured("m", window=window).chunk(0)

    return attempt


def window(cli, generator):
    device = open_device("toy.mask", "cipher", maskc.Options(effort=0), TraceOptions())
    windows = ["rounds", "schedule:1", "i:2-3", "cycles:10..50", "shares:key"]
    return lambda: simulate(device, window=mutants.of_text(generator.choice(windows), generator))


def intermediate(cli, generator):
    program = load("toy.mask")
    names = ["rounds.s:1[0] & 0xf", "toy.mask:9:1[0..1] & 0b11", "schedule[2] & 3 ^ rounds.s:1[1] & 3"]
    return lambda: find_intermediate(program, "cipher", mutants.of_text(generator.choice(names), generator))


def generator_of_masks(cli, generator):
    device = open_device(linked(), "f", maskc.Options(), TraceOptions(arguments=ARGUMENTS))
    return lambda: simulate(device, rng=mutants.of_text("biased:3", generator))


def simulated_elf(cli, generator):
    content, tracing = linked().read_bytes(), TraceOptions(arguments=ARGUMENTS)

    def attempt():
        elf = saved("g.elf", mutants.of_bytes(content, generator))
        simulate(open_device(elf, "f", maskc.Options(), tracing))

    return attempt


def simulate(device, **flags):
    return device.traces(source.InputPlan(), 4, TraceOptions(**flags)).chunk(0)


# With the number of mutants in a quick run.
TARGETS = {
    language: 25,
    gadget_file: 40,
    response_file: 200,
    acvp_file: 200,
    mode_file: 200,
    model_file: 200,
    scheme: 150,
    polynomial: 50,
    assignments: 200,
    leak_rate: 100,
    orders: 100,
    pointer_arguments: 25,
    elf_file: 25,
    weights: 200,
    leakage_file: 100,
    measured_traces: 100,
    window: 60,
    intermediate: 200,
    generator_of_masks: 60,
    simulated_elf: 40,
}


@pytest.mark.parametrize(("seed", "scale"), [(0, 1), pytest.param(1, 4, marks=pytest.mark.full)])
@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.__name__)
def test_mutants(cli, monkeypatch, target, seed, scale):
    monkeypatch.setattr(limits, "UNROLLED_STEPS", 100_000)
    attempt, count, refused = target(cli, random.Random(seed)), scale * TARGETS[target], 0
    for _ in range(count):
        try:
            attempt()
        except SourceError as error:
            at, refused = error.location, refused + 1
            assert 1 <= at.line <= len(Path(at.file).read_bytes().splitlines()) + 1, error
            assert at.column >= 1, error
        except MaskcError:
            refused += 1
    assert 0 < refused < count
