"""Every stage prints, reads back, and is MLIR."""

import os
import subprocess
import sys

import pytest
from xdsl.utils.exceptions import VerifyException

from maskc.backends.c.writer import write_c
from maskc.backends.plan.planner import make_plan
from maskc.compiler import pipeline
from maskc.compiler.dialects.text import parse_module, print_module
from maskc.compiler.options import Options
from maskc.compiler.schemes.registry import make_scheme
from support.compiling import function
from support.language import load
from support.random_programs import random_program

SEEDS = [*range(3), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(3, 30))]
LOOP = function(
    "(k: secret u32[16], x: secret u32) -> public u32", "for i in 0..16 { x = x & rotl(x, 1) & k[i] }", "x"
)


def emit(folder, source, stage):
    return pipeline.emit(load(folder, source), ["f"], Options(), stage)


@pytest.mark.parametrize("stage", pipeline.STAGES)
@pytest.mark.parametrize("seed", SEEDS)
def test_round_trip(tmp_path, seed, stage):
    text = emit(tmp_path, random_program(seed, 40).source, stage)
    assert print_module(parse_module(text)) == text
    mlir = pytest.importorskip("circt.ir")
    with mlir.Context() as context:
        context.allow_unregistered_dialects = True
        assert mlir.Module.parse(text).operation.verify()


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_read_back_compiles_to_the_same_code(tmp_path, seed):
    source = random_program(seed, 40).source
    gadgets, shares = (parse_module(emit(tmp_path, source, stage)) for stage in ("gadget", "share"))
    direct = pipeline.expand(pipeline.mask(load(tmp_path, source), "f", Options()))[0]
    modules = [direct, shares, pipeline.expand(pipeline.bind(gadgets, make_scheme("isw", 1)))[0]]
    assert len({write_c("toy", {"f": make_plan(module)}, True).text for module in modules}) == 1


@pytest.mark.parametrize(
    ("stage", "checks"),
    [
        ("circuit", ['"circuit.loop"', '"circuit.rotl"{{.*}}amount = 1', '"circuit.and"', "trips = 16"]),
        ("gadget", ['"gadget.affine"{{.*}}"rotl"', '"gadget.mul"', '"gadget.refresh"', '"gadget.decode"']),
        ("scheme", ['"gadget.refresh"{{.*}}one sharing', '"gadget.mul"{{.*}}"isw.mul"', "trips = 16"]),
        ("share", ['"share.draw"', '"circuit.loop"', '"share.random"', '"share.and"', "trips = 16"]),
    ],
)
def test_filecheck(tmp_path, stage, checks):
    (tmp_path / "checks").write_text("".join(f"// CHECK: {line}\n" for line in checks))
    command = [sys.executable, "-m", "filecheck", tmp_path / "checks"]
    assert subprocess.run(command, input=emit(tmp_path, LOOP, stage), text=True).returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("trips = 16", "trips = 15", "must match its body"),
        ('"circuit.rotl"', '"circuit.xor"', "takes 2 operands"),
        ('"circuit.rotl"', '"circuit.constant"', "takes 0 operands"),
    ],
)
def test_a_damaged_module_is_rejected(tmp_path, old, new, complaint):
    with pytest.raises(VerifyException, match=complaint):
        parse_module(emit(tmp_path, LOOP, "circuit").replace(old, new))


@pytest.mark.parametrize(
    ("type", "complaint"), [("i32", "must be secret"), ("!circuit.secret<i8>", "scalar type")]
)
def test_a_wrong_result_type_is_rejected(type, complaint):
    secret = "!circuit.secret<i32>"
    with pytest.raises(VerifyException, match=complaint):
        parse_module(
            f'%a = "circuit.constant"() {{amount = 1}} : () -> {secret}\n'
            f'%b = "circuit.not"(%a) : ({secret}) -> {type}'
        )


@pytest.mark.full
def test_the_output_does_not_depend_on_hashing(tmp_path):
    (tmp_path / "main.mask").write_text(random_program(3, 100).source)
    script = "from maskc.translation import *; from maskc.compiler.frontend.library import load; "
    script += "print(translate(load('main.mask'), ['f'], Options(), 'toy').code)"
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1
