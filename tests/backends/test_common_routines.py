"""The exports of one library have their like routines in common."""

import random
import re
from functools import cache

import pytest
from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile

from maskc import Options
from maskc.api import load as load_example
from maskc.backends.code import COMMON_EXIT
from maskc.capi import c_sources
from maskc.capi.declarations import Api
from maskc.compiler.dialects.circuit import functions_of
from maskc.compiler.frontend.interpreter import interpret
from maskc.core.chip.leakage import SOURCE_STACK_BYTES
from maskc.core.interface import FAULT
from maskc.core.support.run import Run
from maskc.core.support.toolchain import execute
from maskc.core.verdict import Verdict
from maskc.firmware.boards import MPS2_AN386
from maskc.firmware.cost import measure
from maskc.firmware.runners import qemu_command
from maskc.proof.linked_kernels import first_difference
from maskc.proof.machine_code import MachineCode, linked
from maskc.translation import translate
from maskc.verify.machine import Image, Machine
from support import compiling
from support.c_programs import backtrace_program
from support.compiling import needs_arm
from support.kernels import link_kernels
from support.language import load

# `stir` has a loop and draws for itself. The frames of `f` and `g` differ, and `h` calls nothing.
WORDS = """
fn stir(x: u32, y: u32) -> u32 {
    for i in 0..70 { x = (rotl(x, 1) & y) ^ rotl(x, 5) }
    for i in 1..14 { x = rotl(x, i) ^ rotl(y, 2 * i) }
    return x
}
export fn f(a: secret u32, b: secret u32) -> secret u32 { return stir(stir(a, b), b) }
export fn g(k: secret u32[24], b: secret u32) -> secret u32 {
    let s = stir(k[0], b)
    for i in 0..24 { s = rotl(s, 1) & k[i] }
    return stir(s, b)
}
export fn h(a: secret u32, b: secret u32) -> secret u32 { return a & b }
"""
WIDE = """
field W = GF(2^40, 0x10000000039)
export fn f(a: secret W, b: secret W) -> secret W { return a * b }
export fn g(a: secret W[2], p: public W) -> secret W { return a[0] * p + a[1] }
"""
BYTES = """
field F = GF(2^8, 0x11b)
fn stir(x: F, y: F) -> F {
    for i in 1..22 { x = (x + y) * F(i + 1) }
    return x ** 254 * y ** 254
}
export fn f(a: secret F, b: secret F) -> secret F { return stir(stir(a, b), b) }
export fn g(a: secret F[3], b: secret F) -> secret F { return stir(stir(a[0] + a[1], b) + a[2], b) }
"""


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    @cache
    def library(source, **options):
        program = load(tmp_path_factory.mktemp("library"), source)
        options = Options(**{"effort": 0, "optimize": "size", **options})
        return Api(translate(program, list(program.exports), options, "toy"))

    return library


def common_symbols(api):
    symbols = re.findall(r"toy_kernels_\d+_\w+(?=:|\(const)", api.translation.code)
    return {symbol for symbol in symbols if not symbol.endswith(COMMON_EXIT)}


def assert_all_run_right(folder, api):
    program = api.translation.program
    for name in api.exports:
        parameters = program.signature(name).parameters
        case = {each.name: random.Random(each.name).randbytes(each.shape.size) for each in parameters}
        assert compiling.run(folder, api.translation, [case], name=name) == [interpret(program, name, case)]


@needs_arm
@pytest.mark.parametrize(
    ("source", "options"),
    [
        (WORDS, {}),
        (WORDS, {"target": "c"}),
        full(WIDE, {}),
        full(WIDE, {"target": "c"}),
        full(WORDS, {"order": 3, "reserve": "r9"}),
        full(WORDS, {"order": 2, "model": "strict", "effort": 1}),
        *(full(BYTES, {"scheme": s}) for s in ("shamir", "multiplicative", "code:check=1", "rpc:level=1")),
        full(BYTES, {"scheme": "multiplicative", "target": "c"}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_every_export_runs_right(tmp_path, library, source, options):
    api = library(source, **options)
    assert common_symbols(api)
    assert_all_run_right(tmp_path, api)


@pytest.mark.parametrize("target", ["armv7m", "c"])
def test_a_routine_is_written_once_and_only_if_two_exports_call_it(library, target):
    api = library(WORDS) if target == "armv7m" else library(WORDS, target="c")
    assert set(re.findall(r"\w+_stir\b", api.translation.code)) == {"toy_kernels_0_stir"}
    alone = translate(api.translation.program, ["f", "h"], api.translation.options, "toy")
    assert set(re.findall(r"\w+_stir\b", alone.code)) == {"toy_f_kernel_0_stir"}


def test_each_kernel_has_the_contract_under_its_own_name(library):
    translation = library(WORDS).translation
    f, g = ([each for each in k.contracts.inner if each.name] for k in translation.kernels[:2])
    for kernel, calls in zip(translation.kernels, (f, g), strict=False):
        assert len(calls) == 2 and calls[0].name in functions_of(translation.peeled[kernel.symbol])
    assert (f[0].entry, f[0].inputs, f[0].outputs) == (g[0].entry, g[0].inputs, g[0].outputs)


@needs_arm
@pytest.mark.parametrize(("order", "names"), [(1, "g"), full(1, "fh"), full(2, "fgh")])
def test_every_export_is_secure(library, order, names):
    api = library(WORDS) if order == 1 else library(WORDS, order=order)
    with linked(api) as image:
        code = MachineCode(api, image, Run())
        assert [code.check(name).verdict for name in names] == [Verdict.SECURE] * len(names)


def call(machine, kernel, fill):
    rng = machine.allocate(machine.host_function(fill).to_bytes(8, "little"))
    machine.registers[4:12] = kept = [0x1111 * number for number in range(4, 12)]
    run = machine.call(kernel.symbol, *(machine.allocate(bytes(each.size)) for each in kernel.buffers), rng)
    assert list(machine.registers[4:12]) == kept
    return run


@needs_arm
@pytest.mark.parametrize("export", ["f", "g"])
def test_a_failed_draw_leaves_by_the_exit_of_the_kernel_that_called(tmp_path, library, export):
    api = library(WORDS)
    image, kernel = link_kernels(tmp_path, api.translation), api.exports[export].kernel
    machine, routine, failures = Machine(image), image.symbol("toy_kernels_0_stir"), []

    def fill(machine, context, words, count, unused):
        machine.write(words, b"\xa5" * 4 * count)
        failures.append(0 <= machine.registers[14] - routine.address < routine.size)
        return int(failures[-1])

    run = call(machine, kernel, fill)
    assert (run.result, failures[-1], sum(failures)) == (1, True, 1)
    assert run.stack_bytes + SOURCE_STACK_BYTES == kernel.stack_bytes
    assert api.exports["f"].kernel.stack_bytes < api.exports["g"].kernel.stack_bytes
    assert b"\xa5" * 4 not in machine.read(run.stack_top - run.stack_bytes, run.stack_bytes)


@needs_arm
@pytest.mark.full
def test_so_does_a_failed_check(tmp_path, library):
    api = library(BYTES, scheme="code:check=1")
    image = link_kernels(tmp_path, api.translation)
    for kernel in (export.kernel for export in api.exports.values()):
        (stir,) = {each for each in kernel.contracts.inner if each.name.endswith("stir")}

        def fault(machine, *_, stir=stir):
            routine = image.symbol(stir.entry)
            if 0 <= machine.registers[14] - routine.address < routine.size:
                machine.write(machine.registers[13] + stir.inputs[-1].location.offset, b"\1")
            return 0

        assert stir.entry in common_symbols(api)
        assert call(Machine(image), kernel, lambda *_: 0).result == 0
        assert call(Machine(image), kernel, fault).result == FAULT


@needs_arm
def test_a_debugger_finds_the_kernel_and_its_caller(tmp_path, library):
    api = library(WORDS)
    image = link_kernels(tmp_path, api.translation)
    with image.path.open("rb") as file:
        entries = [each for each in ELFFile(file).get_dwarf_info().CFI_entries() if isinstance(each, FDE)]
        rows = [(e.header.initial_location, e.header.address_range, e.get_decoded().table) for e in entries]
    traces = set()

    def fill(machine, context, words, count, unused):
        pc, sp, starts = machine.registers[14] & ~1, machine.registers[13], []
        while found := next((row for row in rows if 0 < pc - row[0] <= row[1]), None):
            row = [each for each in found[2] if each["pc"] < pc][-1]
            sp += row["cfa"].offset
            pc = int.from_bytes(machine.read(sp + row[14].arg, 4), "little") & ~1
            starts.append(found[0])
        traces.add((*starts, sp))
        return 0

    for name in ("f", "g"):
        kernel = api.exports[name].kernel
        run = call(Machine(image), kernel, fill)
        assert (
            *(image.symbol(s).address for s in ("toy_kernels_0_stir", kernel.symbol)),
            run.stack_top,
        ) in traces


BACKTRACE = backtrace_program(
    "static toy_g_k_t k; static toy_g_b_t b; static toy_g_result_t y; return toy_g(&y, &k, &b, &rng) != 0;"
)


@needs_arm
def test_firmware_can_unwind_through_a_common_routine(tmp_path, library):
    files = c_sources.library(library(WORDS)) | c_sources.test_support() | {"main.c": BACKTRACE}
    elf = MPS2_AN386.link(files, tmp_path, 0, ["-funwind-tables"])
    printed = execute(qemu_command(MPS2_AN386, elf), tmp_path, timeout=60)
    assert len(printed) >= 4 and printed == "!\n" * (len(printed) // 2)


@needs_arm
def test_the_linker_drops_it_with_its_callers_and_a_change_to_it_is_found(tmp_path, library):
    api = library(WORDS)
    assert (
        "toy_kernels_0_stir"
        not in Image.load(MPS2_AN386.link_harness(api, api.exports["h"], tmp_path)).symbols
    )
    image = Image.load(elf := MPS2_AN386.link_harness(api, api.exports["g"], tmp_path))
    assert "toy_f_kernel" not in image.symbols and first_difference(api, image) is None
    kernel, routine = image.symbol("toy_g_kernel"), image.symbol("toy_kernels_0_stir")
    sets_exit = kernel.address + image.content(kernel.address, kernel.size).index(b"\xc0\xf2")  # its movt
    for address in (routine.address + 8, routine.address + routine.size, sets_exit - 2):
        with elf.open("rb") as file:
            (offset,) = ELFFile(file).address_offsets(address)
        content = bytearray(elf.read_bytes())
        content[offset] ^= 2
        (tmp_path / "changed.elf").write_bytes(content)
        assert first_difference(api, Image.load(tmp_path / "changed.elf"))


@needs_arm
def test_the_profile_gives_its_cycles_to_its_lines(library):
    api = library(WORDS)
    cost = measure(api, api.exports["g"], profile=True)
    assert "0..70" in cost.profile.lines[0].text
    assert cost.profile.kinds["wrapper"] < cost.cycles // 10


@needs_arm
@pytest.mark.full
@pytest.mark.parametrize("options", [{"optimize": "size"}, {"order": 2}], ids=str)
def test_bitsliced_aes_has_one_sbox_and_stays_secure(tmp_path, options):
    """At order 1, `--optimize speed` inlines it."""
    program = load_example("aes_bitsliced")
    exports = ["subbytes", "expand_key", "encrypt2", "encrypt", "aes128", "aes256", "aes128_decrypt"]
    api = Api(translate(program, exports, Options(effort=0, **options), "toy"))
    assert len(re.findall(r"(?m)^\w+_sbox_without_constant\w*:", api.translation.code)) == 1
    assert_all_run_right(tmp_path, api)
    with linked(api) as image:
        code = MachineCode(api, image, Run())
        assert {code.check(name).verdict for name in api.exports} == {Verdict.SECURE}


def test_a_leaf_with_one_call_in_each_of_two_exports_is_common(library):
    assert common_symbols(library(WIDE)) == {"toy_kernels_0_gf40_product"}
