"""The generated header and wrappers, used from C and C++ as firmware would use them."""

import re
from pathlib import Path

import pytest

from maskc import MaskcError
from maskc.capi import c_sources
from maskc.core.support.toolchain import execute
from maskc.verify.machine import Image, Machine
from support import ROOT, toy
from support.c_programs import link_firmware, run_program, translate

CONTRACT = {name: Path(__file__).with_name(name).read_text() for name in ("contract.c", "checks.h")}
CIPHERTEXT = "-DEXPECTED_CIPHERTEXT=" + ",".join(map(str, toy.cipher(toy.KEY, toy.BLOCK)))
HARD_FLOAT = ["-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return toy.write(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="module")
def apis(source):
    return {target: translate(source, order=2, target=target) for target in ("armv7m", "c")}


@pytest.mark.parametrize(
    ("code", "machine", "flags"),
    [
        pytest.param("c", "c", [], id="C on the host"),
        pytest.param("c", "c", ["-fsanitize=undefined", "-fno-sanitize-recover"], id="C, sanitized"),
        pytest.param("c", "armv7m", [], id="C on QEMU"),
        pytest.param("armv7m", "armv7m", ["-mfloat-abi=soft"], id="soft float"),
        pytest.param("armv7m", "armv7m", HARD_FLOAT, id="hard float"),
    ],
)
def test_the_header_keeps_its_promises(apis, tmp_path, code, machine, flags):
    files = {**c_sources.library(apis[code]), **CONTRACT}
    assert run_program(tmp_path, files, machine, [CIPHERTEXT, *flags]) == ".\n"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("*byte++ = 0;", "byte++;"), ("(b_size) - 1u)", "(b_size) - 2u)"), ("*word++ = 0;", "word++;")],
    ids=["no wipe", "overlap off by one", "old shares stay"],
)
def test_the_contract_catches_a_broken_wrapper(apis, tmp_path, right, wrong):
    files = {**c_sources.library(apis["c"]), **CONTRACT}
    files["toy.c"] = files["toy.c"].replace(right, wrong)
    with pytest.raises(MaskcError, match=r"harness failed \(status 1\)"):
        run_program(tmp_path, files, "c", [CIPHERTEXT])


def check_stack_bounds(api, level, folder, *flags):
    main = """
        #include <stdint.h>
        uint32_t maskc_interrupts_off(void) { return 0; }
        void maskc_interrupts_restore(uint32_t before) { (void)before; }
        int main(void) { return 0; }
    """
    files = {**c_sources.library(api), "main.c": main}
    machine = Machine(Image.load(link_firmware(folder, files, [level, *flags, "-Wl,--gc-keep-exported"])))
    for function in api.functions:
        bound = int(re.search(rf"#define {function.name.upper()}_STACK_BYTES (\d+)", files["toy.h"])[1])
        buffers = [machine.allocate(bytes(argument.buffer.size)) for argument in function.arguments]
        in_place = list(buffers)
        for argument in function.plain_inputs[:1]:
            both = machine.allocate(bytes(max(argument.size, function.results[0].size)))
            in_place[0] = in_place[function.arguments.index(argument)] = both
        for status, pointers in (0, buffers), (1, buffers), (0, in_place), (1, in_place):
            fill = machine.host_function(lambda *_, status=status: status)
            run = machine.call(function.name, *pointers, machine.allocate(fill.to_bytes(8, "little")))
            assert run.result == status
            assert run.stack_bytes <= bound


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3", "-Os"])
@pytest.mark.parametrize("flags", [[], ["-DMASKC_INTERRUPT_HOOKS"]], ids=["plain", "hooks"])
def test_no_call_passes_its_stack_bound(apis, tmp_path, level, flags):
    check_stack_bounds(apis["armv7m"], level, tmp_path, *flags)


@pytest.mark.full
def test_the_stack_bound_holds_when_the_pointer_checks_spill(tmp_path):
    parameters = ", ".join(f"p{index}: secret u32[{index + 1}]" for index in range(40))
    source = tmp_path / "many.mask"
    source.write_text(f"export fn f({parameters}) -> secret u32 {{ return p0[0] & p39[0] }}")
    check_stack_bounds(translate(source), "-Os", tmp_path)


@pytest.mark.parametrize("target", ["armv7m", "c"])
def test_two_outputs_link_into_one_program(apis, source, tmp_path, target):
    main = """
        #include "maskc_console.h"
        #include "maskc_insecure_test_rng.h"
        #include "other.h"
        #include "toy.h"
        int main(void) {
            const maskc_rng *rng = &maskc_insecure_test_rng;
            const uint8_t plain[8] = {1, 2, 3, 4, 5, 6, 7, 8};
            uint8_t first[8], second[8];
            toy_cipher_key_t a;
            other_cipher_key_t b;
            if (toy_cipher_key_share(&a, plain, rng) || toy_cipher(first, &a, plain, rng)) return 1;
            if (other_cipher_key_share(&b, plain, rng) || other_cipher(second, &b, plain, rng)) return 1;
            for (int i = 0; i < 8; i++) maskc_console_put(first[i] == second[i] ? '=' : '!');
            maskc_console_put('0' + TOY_SHARES);
            maskc_console_put('0' + OTHER_SHARES);
            maskc_console_put('\\n');
            return 0;
        }
    """
    other = translate(source, "other", order=1, target=target)
    files = {**c_sources.library(apis[target]), **c_sources.library(other), "main.c": main}
    assert run_program(tmp_path, files, target) == "========32\n"


@pytest.mark.parametrize("target", ["armv7m", "c"])
@pytest.mark.parametrize("scheme", ["isw", "rpc"])
def test_a_kernel_that_writes_as_it_reads_works_in_place(tmp_path, scheme, target):
    (tmp_path / "toy.mask").write_text("""
        export fn f(key: secret u32, text: public u32[40]) -> public u32[40] {
            let result: u32[40]
            for i in 0..40 { result[i] = text[39 - i] ^ key }
            return result
        }
    """)
    main = """
        #include "maskc_insecure_test_rng.h"
        #include "toy.h"
        int main(void) {
            static const uint8_t plain[4] = {0x80, 0x80, 0x80, 0x80};
            static uint8_t text[160];
            static toy_f_key_t key;
            const maskc_rng *rng = &maskc_insecure_test_rng;
            for (int i = 0; i < 160; i++) text[i] = (uint8_t)(i / 4);
            if (toy_f_key_share(&key, plain, rng)) return 1;
        #ifdef TOY_CONTEXT_FORMAT
            static toy_f_context_t context;
            if (toy_f_precompute(&context, &key, rng) || toy_f_online(text, &context, text)) return 1;
        #else
            if (toy_f(text, &key, text, rng)) return 1;
        #endif
            for (int i = 0; i < 160; i++) if (text[i] != 0x80 + 39 - i / 4) return 2;
            return 0;
        }
    """
    api = translate(tmp_path / "toy.mask", scheme=scheme, target=target, effort=0)
    run_program(tmp_path, {**c_sources.library(api), "main.c": main}, target)


def test_cpp_calls_the_c_functions(apis, tmp_path):
    for name, text in c_sources.library(apis["c"]).items():
        (tmp_path / name).write_text(text)
    (tmp_path / "main.cpp").write_text("""
        #include "toy.h"
        int main() {
            maskc_rng broken{[](void *, uint32_t *, size_t) { return 1; }, nullptr};
            uint8_t plain[8] = {};
            toy_cipher_key_t key;
            return toy_cipher_key_share(&key, plain, &broken) != MASKC_ERROR_RANDOM;
        }
    """)
    execute(["cc", "-c", "toy.c", "toy-kernels.c"], tmp_path)
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    execute(["c++", "-std=c++11", *warnings, "main.cpp", "toy.o", "toy-kernels.o", "-o", "main"], tmp_path)
    assert execute([tmp_path / "main"], tmp_path) == ""


def test_the_example_in_the_manual_encrypts(tmp_path):
    example = re.search(r"```c\n(.*?)```", (ROOT / "docs/reference/c-api.md").read_text(), re.DOTALL)[1]
    main = """
        #include <stdio.h>
        #include "maskc_insecure_test_rng.h"
        int trng_fill(void *context, uint32_t *words, size_t count) {
            (void)context;
            return maskc_insecure_test_fill(maskc_insecure_test_rng.context, words, count);
        }
        int main(void) {
            uint8_t key[16], block[16], result[16];
            for (uint8_t i = 0; i < 16; i++) key[i] = i, block[i] = 0x11 * i;
            if (set_key(key) || encrypt_block(result, block)) return 1;
            for (int i = 0; i < 16; i++) printf("%02x", result[i]);
            return 0;
        }
    """
    api = translate("aes_bitsliced", "aes", ["expand_key", "encrypt"], target="c")
    files = {**c_sources.library(api), "main.c": example + main}
    assert run_program(tmp_path, files, "c") == "69c4e0d86a7b0430d8cdb78070b4c55a"
