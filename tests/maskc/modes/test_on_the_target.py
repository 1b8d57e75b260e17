"""The modes on QEMU and on the machine model: known answers, proofs of the machine code, stack and speed."""

import random
import re
from itertools import product

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import maskc
from maskc.capi import c_sources
from maskc.compiler.frontend.library import load
from maskc.core.support.errors import MaskcError
from maskc.core.support.toolchain import ARM_CC, compile_objects, execute
from maskc.firmware.boards import CORTEX_M4
from maskc.firmware.cost import Caller, own_bytes
from maskc.modes.library import ModeRequest
from maskc.verify.machine import Image
from support import SHARED, needs_shared
from support.c_programs import STRICT
from support.mode_library import TOY_CIPHER, link_for_the_model, make_api

pytestmark = pytest.mark.full


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.mask").write_text(TOY_CIPHER)
    return tmp_path / "own.mask"


@needs_shared
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("scheme", ["isw", "packed"])
def test_nists_gcm_files(scheme, order):
    files = sorted((SHARED / "vectors/gcm").iterdir())
    options = maskc.Options(scheme=scheme, order=order, effort=0)
    results = maskc.run_vectors("aes_bitsliced", *files, mode="gcm", options=options)
    assert (results.passed, results.failed, results.skipped) == (1260, 0, 0)


@needs_shared
@pytest.mark.parametrize(
    ("example", "scheme", "hash_scheme", "order"),
    [
        *(("aes", scheme, None, order) for scheme in ("ipm", "code") for order in (1, 2)),
        ("aes_bitsliced", "code:k=2", None, 1),
        ("aes_bitsliced", "isw:mul=pini", "ipm", 2),
        ("aes", "ipm", "packed", 1),
        ("aes_bitsliced", "fixed-masks", None, 1),
        ("aes", "multiplicative", "code", 1),
    ],
)
def test_gcm_with_conversions(example, scheme, hash_scheme, order):
    files = sorted((SHARED / "vectors/gcm").iterdir())
    options, mode = maskc.Options(scheme, order, effort=0), maskc.Mode("gcm", hash_scheme, 128)
    results = maskc.run_vectors(example, *files, mode=mode, options=options)
    assert (results.passed, results.failed, results.skipped) == (1260, 0, 0)
    report = maskc.verify_program(example, mode=mode, options=options)
    assert report.verdict.value == "secure", report.reason


@pytest.mark.parametrize(("scheme", "order"), [*product(["ipm", "code"], [1, 2]), ("fixed-masks", 1)])
def test_ctr_under_other_schemes(tmp_path, scheme, order):
    """The first two blocks of SP 800-38A, F.5.1."""
    (tmp_path / "v.rsp").write_text(
        "COUNT = 0\nKEY = 2b7e151628aed2a6abf7158809cf4f3c\nIV = f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff\n"
        "PLAINTEXT = 6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e51\n"
        "CIPHERTEXT = 874d6191b620e3261bef6864990db6ce9806f66b7970fdff8617187bb9fffdff\n"
    )
    options, mode = maskc.Options(scheme, order, effort=0), maskc.Mode("ctr", key_bits=128)
    results = maskc.run_vectors("aes", tmp_path / "v.rsp", mode=mode, options=options)
    assert (results.passed, results.failed, results.skipped) == (1, 0, 0)
    assert maskc.verify_program("aes", mode=mode, options=options).verdict.value == "secure"


@pytest.mark.parametrize(("example", "mode"), [("aes", "gcm"), ("aes_bitsliced", "ctr")])
def test_long_keys_against_cryptography(tmp_path, example, mode):
    generator, lines = random.Random(0), []
    for count in range(20):
        key, iv, aad, text = map(generator.randbytes, (32, 8 + count, 5 * count, 13 * count))
        if mode == "gcm":
            sealed = AESGCM(key).encrypt(iv, text, aad)
            fields = {"Key": key, "IV": iv, "PT": text, "AAD": aad, "CT": sealed[:-16], "Tag": sealed[-16:]}
        else:
            iv = iv[: count % 4].ljust(16, b"\xff")
            ciphertext = Cipher(algorithms.AES(key), modes.CTR(iv)).encryptor().update(text)
            fields = {"KEY": key, "IV": iv, "PLAINTEXT": text, "CIPHERTEXT": ciphertext}
        lines += [f"Count = {count}", *(f"{name} = {value.hex()}" for name, value in fields.items())]
    (tmp_path / "v.rsp").write_text("\n".join(lines))
    results = maskc.run_vectors(example, tmp_path / "v.rsp", mode=mode, options=maskc.Options(effort=0))
    assert (results.passed, results.failed, results.skipped) == (20, 0, 0)


def test_the_machine_code_of_every_kernel_is_secure(own):
    report = maskc.verify_program(
        own, mode="gcm", binary=True, options=maskc.Options(scheme="packed", effort=0)
    )
    assert report.verdict.value == "secure", report.reason
    assert {each.name for each in report.functions} < {each.function for each in report.binary}
    assert {each.verdict.value for each in report.binary} == {"secure"}


@pytest.mark.parametrize(("example", "mode"), [(None, "gcm"), (None, "ctr"), ("ascon", "ascon")])
def test_the_machine_code_of_a_mode_under_fixed_masks_is_secure(own, example, mode):
    options = maskc.Options("fixed-masks", effort=0)
    report = maskc.verify_program(example or own, mode=mode, binary=True, options=options)
    assert report.verdict.value == "secure", report.reason


@needs_shared
def test_ascon_under_fixed_masks():
    files, options = sorted((SHARED / "vectors/ascon").glob("*AEAD*")), maskc.Options("fixed-masks", effort=0)
    results = maskc.run_vectors("ascon", *files, mode="ascon", options=options)
    assert (results.passed, results.failed, results.skipped) == (1089, 0, 0)


def test_the_machine_code_of_a_bridge_is_secure(own):
    mode = maskc.Mode("gcm", hash_scheme="ipm")
    report = maskc.verify_program(own, mode=mode, binary=True, options=maskc.Options(effort=0))
    assert report.verdict.value == "secure", report.reason
    assert {"bridge.mix", "ipm.mul", "isw.mul"} <= {gadget.name for gadget in report.gadgets}


@pytest.mark.parametrize(("scheme", "order"), [("ipm", 1), ("ipm", 2), ("code", 2)])
def test_the_machine_code_of_gcm_under_a_linear_code_is_secure(scheme, order):
    options = maskc.Options(scheme, order, effort=0)
    report = maskc.verify_program("aes", mode=maskc.Mode("gcm", key_bits=128), binary=True, options=options)
    assert report.verdict.value == "secure", report.reason


def test_ascon_is_secure_under_code_and_refused_under_ipm():
    report = maskc.verify_program("ascon", mode="ascon", options=maskc.Options("code", 2))
    assert report.verdict.value == "secure", report.reason
    with pytest.raises(MaskcError, match="`ipm` is Boolean masking"):
        maskc.verify_program("ascon", mode="ascon", options=maskc.Options("ipm"))


@needs_shared
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("scheme", ["isw", "code"])
def test_the_designers_file_of_ascon(scheme, order):
    files, options = (SHARED / "vectors/ascon").iterdir(), maskc.Options(scheme, order, effort=0)
    results = maskc.run_vectors("ascon", *files, mode="ascon", options=options)
    assert (results.passed, results.failed, results.skipped) == (1089, 0, 0)


@pytest.mark.parametrize("order", [1, 2])
def test_the_machine_code_of_ascon_is_secure(order):
    report = maskc.verify_program(
        "ascon", mode="ascon", binary=True, options=maskc.Options(order=order, effort=0)
    )
    assert report.verdict.value == "secure", report.reason


@pytest.mark.parametrize(("mode", "key_bits", "iv_size"), [("gcm", 192, 70), ("ascon", 128, 16)])
def test_the_stack_bound_holds_at_every_optimisation_level(own, tmp_path, mode, key_bits, iv_size):
    api = make_api(own if mode == "gcm" else "ascon", mode)
    for level in "0123s":
        image = link_for_the_model(api, tmp_path, [f"-O{level}"])
        caller, context = Caller(image), image.symbol("context").address
        data, output, tag = (caller.machine.allocate(bytes(200)) for _ in range(3))
        rest = (tag, 16, data, iv_size, data, 70, data, 200)
        runs = [
            caller.call_symbol(f"m_set_key{key_bits}", context, data),
            caller.call_symbol("m_encrypt", context, output, *rest),
            caller.call_symbol("m_decrypt", context, output, *rest[:-2], output, 200),
        ]
        assert max(run.stack_bytes for run, _ in runs) <= api.stack_bytes


@pytest.mark.parametrize("mode", ["gcm", "ctr", "ascon"])
def test_the_code_links_without_a_c_library(own, tmp_path, mode):
    files, flags = (
        c_sources.library(make_api("ascon" if mode == "ascon" else own, mode)),
        ["-mcpu=cortex-m4", "-mthumb", *STRICT],
    )
    for level in "0123s":
        objects = compile_objects(ARM_CC, [*flags, f"-O{level}"], files, tmp_path)
        execute([ARM_CC.find(), *flags, "-nostdlib", "-Wl,--entry=m_start", *objects], tmp_path)


def test_first_order_gcm_takes_at_most_600_cycles_a_byte():
    cost = maskc.bench_mode("aes_bitsliced", "gcm", options=maskc.Options(effort=0))
    assert (cost.key_bits, cost.message_bytes) == (128, 1024)
    assert cost.cycles_per_byte <= 600


def test_all_of_aes_128_gcm_fits_16_kb(tmp_path):
    options, mode = maskc.Options(optimize="size"), maskc.Mode("gcm", key_bits=128)
    api = ModeRequest(load("aes_bitsliced"), mode, options).api("m")
    objects = compile_objects(ARM_CC, [*CORTEX_M4, "-O2"], c_sources.library(api), tmp_path)
    execute(
        [ARM_CC.find(), *CORTEX_M4, "-nostdlib", "-Wl,--entry=m_start", *objects, "-o", "m.elf"], tmp_path
    )
    assert sum(len(each.data) for each in Image.load(tmp_path / "m.elf").segments) <= 16384


def test_the_linker_drops_a_key_size_that_is_never_set(tmp_path):
    own = tmp_path / "own.mask"
    other = (
        TOY_CIPHER.partition("= 3")[2].replace("192", "256").replace("u64[3]", "u64[4]").replace("[6]", "[8]")
    )
    own.write_text(TOY_CIPHER + other)
    api, sizes = make_api(own, "ctr"), []
    compile_objects(ARM_CC, [*CORTEX_M4, "-O2"], c_sources.library(api), tmp_path)
    for setters in ["m_set_key192"], ["m_set_key192", "m_set_key256"]:
        sizes.append(own_bytes(["m_crypt", *setters], tmp_path)[0])
        symbols = Image.load(tmp_path / "alone.elf").symbols
        assert any("u32x8_kernel_refresh" in name for name in symbols) == (len(setters) == 2)
        assert sum(bool(re.search(r"encrypt_batch_\d+_kernel$", name)) for name in symbols) == len(setters)
    assert sizes[0] < sizes[1]
