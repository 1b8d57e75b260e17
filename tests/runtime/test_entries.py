"""The header and the wrappers of exports with run-time control."""

import itertools
import random
import re
from pathlib import Path

import pytest

from maskc import MaskcError
from maskc.capi import c_sources
from maskc.capi.declarations import Api, Facade
from maskc.core.algebra.scalars import U32
from maskc.core.control import LARGEST_INT, Status
from maskc.core.interface import Shape
from maskc.core.support import toolchain
from maskc.core.support.toolchain import ARM_CC, compile_objects, execute
from maskc.firmware.boards import CORTEX_M4
from maskc.firmware.cost import Caller, own_bytes
from maskc.firmware.generators import files_for_a_project
from maskc.firmware.interpreted import interpret_calls
from maskc.firmware.runners import run_script
from maskc.firmware.script import Call
from maskc.verify.machine import Image
from support import packets
from support.c_programs import STRICT, link_firmware, run_program, translate
from support.mode_library import TOY_CIPHER, make_api

CONTRACT = {name: Path(__file__).with_name(name).read_text() for name in ("entries.c", "checks.h")}
HOOKS = """
    #include <stdint.h>
    uint32_t maskc_interrupts_off(void) { return 0; }
    void maskc_interrupts_restore(uint32_t before) { (void)before; }
    int main(void) { return 0; }
"""
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover"]
full = pytest.mark.full


def with_facade(target="armv7m"):
    facade = Facade("p", "Packets */", {"key32": Shape(U32)}, {"LONGEST_TAG": "(2 + 2)"})
    return Api(packets.translation(target, "p_core"), facade)


@pytest.mark.parametrize(
    ("code", "machine", "flags"),
    [
        ("c", "c", []),
        ("armv7m", "armv7m", []),
        pytest.param("c", "c", SANITIZED, marks=full),
        pytest.param("c", "armv7m", ["-O0"], marks=full),
    ],
)
def test_the_header_keeps_its_promises(tmp_path, code, machine, flags):
    run_program(tmp_path, c_sources.library(packets.api(code)) | CONTRACT, machine, flags)


@full
def test_so_it_does_at_order_2(tmp_path):
    run_program(tmp_path, c_sources.library(packets.api(order=2)) | CONTRACT, "armv7m")


@full
def test_a_facade_has_the_same_functions_in_five_files(tmp_path):
    files = c_sources.library(with_facade())
    assert list(files) == ["p.h", "p.c", "p_core.h", "p_core.c", "p_core-kernels.S"]
    assert "MASKC_INTERRUPT_HOOKS" in files["p_core.c"] and "MASKC_INTERRUPT_HOOKS" not in files["p.c"]
    more = """
        #include "p.h"
        #if P_LONGEST_TAG != 4 || P_CORE_SHARES != 2 || P_STACK_BYTES < P_SEAL_STACK_BYTES
        #error
        #endif
        int renew(p_key32_t *key) { return p_key32_refresh(key, 0); }
    """
    run_program(tmp_path, files | CONTRACT | {"more.c": more}, "armv7m")


@full
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("(function->refuses_sizes &&", "(0 &&"),
        ("size - 1 > ~start", "0"),
        ("words[0] = 0;", "(void)0;"),
        ("span->kinds = other->kinds = 0;", "span->kinds = 0;"),
        ("> MASKC_LONGEST / (size) ?", "> UINTPTR_MAX - 1 ?"),
    ],
)
def test_the_contract_catches_a_broken_wrapper(tmp_path, right, wrong):
    files = c_sources.library(packets.api("c")) | CONTRACT
    assert right in files["p.c"]
    with pytest.raises(MaskcError, match="harness failed"):
        run_program(tmp_path, files | {"p.c": files["p.c"].replace(right, wrong)}, "c", ["-w"])


def test_only_what_the_api_has_is_declared_and_a_comment_cannot_break_out():
    header = c_sources.library(packets.api())["p.h"]
    assert " * Adds the key to each byte.\n * This is no end: * / #error / * ? ?/\n" in header
    verbs = [f"{verb}_u32" for verb in ("share", "recombine", "refresh", "copy")]
    exports = ["set_key", "begin", "seal", "pick", "spread", "split"]
    assert re.findall(r"^\w+ p_(\w+)\(", header, re.M) == [*verbs, "wipe", "refresh_every", *exports]


@full
def test_cpp_includes_the_header(tmp_path):
    for name, text in c_sources.library(with_facade("c")).items():
        (tmp_path / name).write_text(text)
    (tmp_path / "main.cpp").write_text("""
        #include "p.h"
        int main() { p_context_t context{}; return p_begin(&context, 3) || !p_refresh_every(&context, 1); }
    """)
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    execute(["cc", *warnings, "-c", "p.c", "p_core.c", "p_core-kernels.c"], tmp_path)
    objects = ["p.o", "p_core.o", "p_core-kernels.o"]
    execute(["c++", "-std=c++11", *warnings, "main.cpp", *objects, "-o", "main"], tmp_path)
    assert execute([tmp_path / "main"], tmp_path) == ""


@full
def test_a_generator_for_order_1_is_refused_at_order_2(tmp_path):
    main = """
        #include "maskc_chacha8.h"
        #include "p.h"
        int main(void) {
            static p_pick_words_t words[2];
            const maskc_rng rng = {maskc_chacha8_fill_order1, 0};
            return p_pick(&words[1], 0, words, 1, &rng) != MASKC_ERROR_ARGUMENT;
        }
    """
    files = c_sources.library(packets.api("c", order=2)) | files_for_a_project(None, "chacha8")
    run_program(tmp_path, files | {"main.c": main}, "c")


class Keyed:
    """The library in the machine model, with a key in its context."""

    def __init__(self, folder, *flags):
        self.api = packets.api()
        files = c_sources.library(self.api) | {"main.c": HOOKS}
        self.caller = Caller(Image.load(link_firmware(folder, files, [*flags, "-Wl,--gc-keep-exported"])))
        self.machine, self.size = self.caller.machine, self.api.contexts[0].size
        self.start = self.machine.allocate(bytes(self.size + 96))
        self.context, self.key = self.start + 48, self.machine.allocate(bytes(64))
        self.caller.call_symbol("p_share_u32", self.key, self.machine.allocate(packets.KEY))
        self.caller.call_symbol("p_set_key", self.context, self.key)


def meet(a, b):
    return bool({*range(a[0], sum(a))} & {*range(b[0], sum(b))})


def test_any_pointers_and_sizes_are_judged_as_the_manual_says(tmp_path):
    library, pick = Keyed(tmp_path), random.Random(1).choice
    machine, start, seen = library.machine, library.start, set()
    library.caller.call_symbol("p_begin", library.context, 0)
    size, message = library.size, library.api.contexts[0].layout.message
    before = bytes(range(1, 49)) + machine.read(library.context, size) + bytes(range(101, 149))
    places = [
        0,
        *(start + at for at in (0, 0, 1, 4, 8, 16, 24, 24, 32, 44, 45, size + 47, size + 48, size + 60)),
    ]
    for _ in range(600):
        machine.write(start, before)
        context = pick([library.context] * 12 + [0, library.context + 2]), size
        length, tag_size = pick([0, 1, 4, 4, 5, 5, 8, 8, LARGEST_INT + 1]), pick([2, 3, 4, 4, 4, 5])
        output, tag, aad, text = ((pick(places), count) for count in (length, tag_size, pick([0, 4]), length))
        run, _ = library.caller.attempt("p_seal", context[0], output[0], *tag, *aad, *text)

        expected, status = bytearray(before), Status.LENGTH
        if length <= LARGEST_INT and tag_size <= 4:
            spans = {"context": context, "output": output, "tag": tag, "aad": aad, "text": text}
            pairs = [("output", "tag"), *itertools.product(["context"], list(spans)[1:])]
            pairs += [("output", "text")] * (output != text)
            pairs += [(out.name, read.name) for out, read in library.api.entries["seal"].entry.apart]
            refused = {name for a, b in pairs if meet(spans[a], spans[b]) for name in (a, b)}
            refused |= {name for name, (at, count) in spans.items() if count and not at}
            status = Status.ARGUMENT if refused or context[0] % 4 else 0
            given = (before[at - start : at - start + count] for at, count in (aad, text))
            results = (bytes(length), bytes(tag_size)) if status else packets.sealed(tag_size, *given)
            for name, result in zip(("output", "tag"), results, strict=True):
                if name not in refused and result:
                    expected[spans[name][0] - start : sum(spans[name]) - start] = result
        after = bytearray(machine.read(start, len(before)))
        if not status:
            after[48:-48] = expected[48:-48]  # it has refreshed the key
        elif context[0] == library.context:
            expected[48 + message.offset : 48 + sum(message)] = bytes(message.size)
        assert (run.result, after) == (status, expected), (context, output, tag, aad, text)
        seen.add((status, output == text and length > 0))
    assert len(seen) == 6


@pytest.mark.parametrize(
    "level", ["-O0", *(pytest.param(level, marks=full) for level in ("-O1", "-O2", "-O3", "-Os", "-Og"))]
)
@pytest.mark.parametrize("flags", [pytest.param([], marks=full), ["-DMASKC_INTERRUPT_HOOKS"]])
def test_no_call_passes_its_stack_bound(tmp_path, level, flags):
    library = Keyed(tmp_path, level, *flags)
    a, b, c = (library.machine.allocate(bytes([1]) * 32) for _ in range(3))
    calls = [
        ("seal", 0, library.context, a, b, 4, c, 3, c, 8),
        ("seal", Status.LENGTH, library.context, a, b, 9, 0, 3, c, 8),
        ("pick", 0, a, 0, library.key, 1),
        ("pick", Status.RANGE, a, 1, library.key, 1),
        ("spread", 0, a, b, 2, c),
        ("split", 0, a, b, c, library.key, b),
        ("begin", 0, library.context, 0),
        ("set_key", 0, library.context, library.key),
    ]
    for name, status, *arguments in calls:
        run, _ = library.caller.attempt(f"p_{name}", *arguments)
        assert run.result == status
        assert run.interrupts_off_cycles or flags or status or name in ("spread", "begin")
        assert run.stack_bytes <= library.api[name].macros[f"P_{name.upper()}_STACK_BYTES"]


@full
@pytest.mark.parametrize(
    ("flags", "status"),
    [([], 0), (["-DUNPRIVILEGED"], 8), (["-DUNPRIVILEGED", "-DMASKC_ALLOW_INTERRUPTS"], 0)],
)
def test_the_gate_needs_privilege_and_lets_interrupts_in_during_fill(tmp_path, flags, status):
    main = """
        #include "maskc_console.h"
        #include "maskc_insecure_test_rng.h"
        #include "p.h"
        static uint32_t primask(void) {
            uint32_t now;
            __asm__ volatile("mrs %0, primask" : "=r"(now));
            return now;
        }
        static uint32_t masked_in_fill;
        static int fill(void *context, uint32_t *words, size_t count) {
            masked_in_fill |= primask();
            return maskc_insecure_test_fill(context, words, count);
        }
        static void regain_privilege(void) { __asm__ volatile("msr control, %0" ::"r"(0) : "memory"); }
        static void (*const vectors[16])(void) __attribute__((aligned(512))) = {[11] = regain_privilege};
        int main(void) {
            static p_pick_words_t words[2];
            const maskc_rng rng = {fill, maskc_insecure_test_rng.context};
            int status;
            *(volatile uint32_t *)0xe000ed08u = (uint32_t)(uintptr_t)vectors;
        #ifdef UNPRIVILEGED
            __asm__ volatile("msr control, %0\\n\\tisb" ::"r"(1) : "memory");
        #endif
            status = p_pick(&words[1], 0, words, 1, &rng);
            __asm__ volatile("svc 0" ::: "memory");
            maskc_console_put((char)('0' + status));
            maskc_console_put('\\n');
            return (int)(masked_in_fill | primask());
        }
    """
    assert (
        run_program(tmp_path, c_sources.library(packets.api()) | {"main.c": main}, "armv7m", flags)
        == f"{status}\n"
    )


@full
def test_the_wrappers_of_gcm_take_little_flash(tmp_path):
    (tmp_path / "own.mask").write_text(TOY_CIPHER)
    api = make_api(tmp_path / "own.mask", "gcm")
    compile_objects(ARM_CC, CORTEX_M4, c_sources.library(api), tmp_path)
    entries = [api.entries[name] for name in ("set_key192", "encrypt", "decrypt")]
    with_them, without = (
        own_bytes(names, tmp_path)[0]
        for names in zip(*((e.name, e.code.symbol) for e in entries), strict=True)
    )
    assert with_them - without < 900


def many(count):
    parameters = ", ".join(f"p{number}: public u8[]" for number in range(count))
    return f"export fn f({parameters}) -> public u8[len(p{count - 1})] {{ return p{count - 1} }}"


@full
@pytest.mark.parametrize("target", ["armv7m", "c"])
@pytest.mark.parametrize(
    ("source", "arguments"),
    [
        ("context message n: public int\nexport fn f() { n += 1 }", []),
        ("export fn f(n: public int) { require(n < 3, ERROR_TAG) }", [3]),
        ("export fn f(rng: public u8[], result: public int) -> public u8 { return rng[result] }", [b"ab", 1]),
        (
            "export fn f(x: secret u32[][2]) -> (x0: secret u32[2], n: public u32) { return x[1], len(x) }",
            [bytes(range(16))],
        ),
        (
            "export fn f(x: public u32[17500], n: public int) -> public u32 { return x[n] }",
            [b"ab" * 35000, 17499],
        ),
        *((many(count), [b""] * (count - 1) + [b"last"]) for count in (6, 7, 15, 31, 61)),
    ],
    ids=itertools.count(),
)
def test_any_signature_builds_cleanly_and_runs(tmp_path, monkeypatch, source, arguments, target):
    (tmp_path / "f.mask").write_text(source)
    api, calls = (
        translate(tmp_path / "f.mask", target=target, effort=0),
        [Call("f", arguments, in_place=True)],
    )
    monkeypatch.setattr(toolchain, "C_FLAGS", (*toolchain.C_FLAGS, *STRICT))
    assert run_script(api, calls) == interpret_calls(api.translation.program, calls)


def test_too_many_parameters_are_refused(tmp_path):
    (tmp_path / "f.mask").write_text(many(62))
    with pytest.raises(MaskcError, match=r"f\.mask:1:.*at most 62 parameters and results"):
        translate(tmp_path / "f.mask", target="c")


def test_an_export_cannot_take_the_name_of_a_contexts_function(tmp_path):
    (tmp_path / "f.mask").write_text("context key n: public int\nexport fn wipe() { n += 1 }")
    with pytest.raises(MaskcError, match="would both be called toy_wipe"):
        translate(tmp_path / "f.mask", target="c")
