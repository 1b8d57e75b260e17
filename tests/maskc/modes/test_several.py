"""Several modes, and a user's own exports, in one library."""

import json
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.keywrap import aes_key_wrap

import maskc
from maskc.compiler.control.staging import stage
from maskc.compiler.frontend.library import load
from maskc.modes.library import ModeRequest
from support import ROOT
from support.c_programs import run_program

KEK, KEY = bytes(range(16)), bytes(range(100, 116))


def test_they_have_the_ciphers_kernels_in_common_and_a_context_each():
    mode = maskc.Mode(["ctr", "cbc"], key_bits=128)
    request = ModeRequest(load("aes_bitsliced"), mode, maskc.Options(), "encrypt")
    staged = stage(request.program, request.functions)
    assert request.name(None) == "aes_bitsliced"
    assert {"encrypt", "ctr_crypt", "cbc_encrypt", "cbc_set_key128"} < set(request.functions)
    assert [context.name for context in staged.control.contexts] == ["ctr", "cbc"]
    for function in "mode_encrypt", "mode_expand_key":
        assert sum(function in kernel for kernel in staged.kernels) == 1


MAIN = """
#include "aes.h"
#include "maskc_console.h"
#include "maskc_insecure_test_rng.h"

int main(void)
{
    static const uint8_t kek[] = {%s}, wrapped[] = {%s}, iv[12] = {0};
    static aes_kw_context_t kw;
    static aes_gcm_context_t gcm;
    static aes_key128_t key;
    static uint8_t out[16 + 5];
    const maskc_rng *rng = &maskc_insecure_test_rng;
    if (aes_key128_share(&key, kek, rng) || aes_kw_set_key128(&kw, &key, rng))
        return 1;
    if (aes_kw_unwrap128(&kw, &key, wrapped, rng) || aes_gcm_set_key128(&gcm, &key, rng))
        return 2;
    if (aes_gcm_encrypt(&gcm, out, out + 5, 16, iv, 12, NULL, 0, kek, 5, rng))
        return 3;
    for (size_t i = 0; i < 2 * sizeof out; i++)
        maskc_console_put("0123456789abcdef"[out[i / 2] >> (i & 1 ? 0 : 4) & 15]);
    maskc_console_put('\\n');
    return 0;
}
"""


@pytest.mark.full
def test_an_unwrapped_key_reaches_gcm_in_shares(cli, tmp_path):
    modes = ("--mode", "kw", "--mode", "gcm", "--fn", "subbytes", "--key-bits", 128)
    assert cli("compile", "aes_bitsliced", *modes, "--effort", 0, "--name", "aes", "-o", "out").status == 0
    report = json.loads(Path("out/aes_report.json").read_text())
    assert report["verdict"] == "secure" and "--mode kw --mode gcm" in report["build"]["command"]
    files = {path.name: path.read_text() for path in Path("out").glob("*.[chS]")}
    assert "aes_subbytes(" in files["aes.h"] and "AES_GCM_MAX_TEXT_BYTES" in files["aes.h"]
    main = MAIN % tuple(", ".join(map(str, each)) for each in (KEK, aes_key_wrap(KEK, KEY)))
    answer = run_program(tmp_path, files | {"main.c": main}, "armv7m")
    assert bytes.fromhex(answer) == AESGCM(KEY).encrypt(bytes(12), KEK[:5], b"")


def test_for_size_a_mode_takes_from_the_first_file_what_the_compact_one_lacks(tmp_path):
    joined = (ROOT / "docs/reference/psa.md").read_text().partition("This one has both:")[2].split("```")[1]
    (tmp_path / "both.mask").write_text(joined)
    cipher = load(tmp_path / "both.mask", needs_export=False)
    request = ModeRequest(cipher, maskc.Mode(["ctr", "hmac"], key_bits=128), maskc.Options(optimize="size"))
    kernels = stage(request.program, ["ctr_crypt", "hmac_mac"]).kernels
    assert "cipher_for_size_mode_encrypt128_1" in kernels and any("compress" in each for each in kernels)
