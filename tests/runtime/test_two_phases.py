"""The C API of a call in two phases."""

from pathlib import Path

import pytest

from maskc import MaskcError
from maskc.capi import c_sources
from maskc.compiler.frontend.interpreter import interpret
from maskc.core.support.toolchain import execute
from support.c_programs import run_program, translate
from support.compiling import function, needs_arm

CONTRACT = Path(__file__).with_name("two_phases.c").read_text()
SOURCE = function(
    "(key: secret u32[2], block: public u32) -> public u32",
    "for i in 0..4 { block = ((block ^ key[0]) & rotl(block ^ key[1], 7)) ^ rotl(block, 1) }",
    "block",
)
OTHER = SOURCE.replace("key[1], 7", "key[1], 9")


def build(folder, name, source, **options):
    (folder / f"{name}.mask").write_text(source)
    return translate(folder / f"{name}.mask", name, **{"scheme": "rpc", "effort": 0} | options)


def run_contract(folder, target, right="", wrong=""):
    api, other = (
        build(folder, "toy", SOURCE, target=target),
        build(folder, "other", OTHER, target=target),
    )
    arguments = {"key": bytes(range(1, 9)), "block": bytes.fromhex("9abcdef0")}
    expected = ",".join(map(str, interpret(api.translation.program, "f", arguments)))
    files = {**c_sources.library(api), **c_sources.library(other), "main.c": CONTRACT}
    assert right in files["toy.c"]
    files["toy.c"] = files["toy.c"].replace(right, wrong)
    run_program(folder, files, target, [f"-DEXPECTED={expected}"])


@pytest.mark.parametrize("target", ["c", pytest.param("armv7m", marks=needs_arm)])
def test_the_header_keeps_its_promises(tmp_path, target):
    run_contract(tmp_path, target)


@pytest.mark.full
@pytest.mark.parametrize(
    ("right", "wrong"),
    [("MASKC_MARK(context, 0, 0);", ""), ("word[31] = 0;", ""), ("|| context->tag !=", "|| !")],
    ids=["never spent", "not all wiped", "any tag"],
)
def test_the_contract_catches_a_broken_wrapper(tmp_path, right, wrong):
    with pytest.raises(MaskcError, match=r"harness failed \(status"):
        run_contract(tmp_path, "c", right, wrong)


def test_the_tag_follows_the_code_and_not_only_its_name(tmp_path):
    sources = SOURCE, SOURCE, OTHER
    first, again, changed = (build(tmp_path, "toy", s, target="c").exports["f"].context.tag for s in sources)
    assert first == again != changed


def test_a_parameter_may_be_called_context(tmp_path):
    source = function("(context: secret u8, rng: public u8) -> secret u8", "context & rng")
    files = c_sources.library(build(tmp_path, "toy", source, target="c"))
    assert "toy_f_precompute(toy_f_context_t *context, toy_f_in_context_t *in_context," in files["toy.h"]
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    execute(["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-c", "toy.c"], tmp_path)


def test_names_that_the_phases_would_share_are_refused(tmp_path):
    source = "export fn f(x_context: secret u8) -> secret u8 { return x_context }\n"
    source += "export fn f_x(y: secret u8) -> secret u8 { return y }\n"
    with pytest.raises(MaskcError, match="would both be called toy_f_x_context_t"):
        build(tmp_path, "toy", source, target="c")
