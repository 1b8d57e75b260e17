"""What `--psa` refuses, and what it leaves in a folder."""

import json

import pytest

import maskc
from support.mode_library import TOY_CIPHER

OPTIONS = maskc.Options(target="c", effort=0)
TYPE = "const PSA_KEY_TYPE = 0xa400\n"
STREAM = '[psa]\nstream = "PSA_ALG_OFB"\n'
OWN_MODE = """
context key stored: secret u8[16]
context message last: public u8[16]
export fn set_key128(key: secret u8[16]) { stored = key }
export fn start(iv: public u8[16]) { last = iv ^ reveal(stored) }
export fn update(text: public u8[]) -> public u8[len(text)] {
    text[0] ^= last[0]
    return text
}
"""


def compile_own(folder, table=STREAM, text=OWN_MODE, cipher=TYPE, others=(), psa=True):
    for name, content in {"toy.mask": cipher, "own.mask": text, "own.toml": table}.items():
        (folder / name).write_text(content)
    modes = [folder / "own.mask", *others]
    return maskc.compile(folder / "toy.mask", folder / "out", mode=modes, name="d", options=OPTIONS, psa=psa)


@pytest.mark.parametrize(
    ("mode", "message"), [(None, "--psa needs a --mode"), ("ascon", "no PSA algorithm is known for ascon")]
)
def test_there_must_be_an_algorithm(tmp_path, mode, message):
    with pytest.raises(maskc.MaskcError, match=message):
        maskc.compile("ascon", tmp_path, mode=mode, psa=True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cipher": "const A = 1\n"}, "declare `const PSA_KEY_TYPE` in toy.mask"),
        ({"cipher": "const PSA_KEY_TYPE = 0x2301\n"}, r"toy.mask:1:7: .*0x2301 is no PSA type"),
        ({"table": '[psa]\nsponge = "PSA_ALG_X"\n'}, r"own.toml:2:1: .*`sponge` is no part of psa"),
        ({"table": '[psa]\nmac = "1; exit()"\n'}, r"own.toml:2:1: .*a constant of PSA's"),
        (
            {"table": STREAM.replace("OFB", "CTR"), "others": ["ctr"], "cipher": TOY_CIPHER},
            "both own and ctr",
        ),
        (
            {"table": STREAM.replace("stream", "mac")},
            r"must export what C calls as set_tag_size\(context, tag_size\)",
        ),
        (
            {
                "text": OWN_MODE.replace("iv: public u8[16]", "iv: secret u8[16]").replace(
                    "iv ^ reveal(", "reveal(iv ^ "
                )
            },
            r"start\(context, iv\)",
        ),
        ({"text": OWN_MODE.replace("set_key128", "set_key256")}, "must take one secret of 256 bits"),
        ({"text": OWN_MODE.replace("set_key128", "load")}, "exports neither `set_key`"),
        ({"text": OWN_MODE + "export fn psa_wipe() { forget_key() }"}, "names that begin with d_psa_"),
    ],
)
def test_what_cannot_be_served_is_refused(tmp_path, given, message):
    with pytest.raises(maskc.MaskcError, match=message):
        compile_own(tmp_path, **given)
    assert not (tmp_path / "out").exists()


def test_the_driver_is_part_of_its_library(tmp_path):
    driver = {"d_psa.h", "d_psa.c", "d_psa_mbedtls.h", "d_psa.json"}
    for _ in range(2):
        assert driver < {path.name for path in compile_own(tmp_path)}
    report = json.loads((tmp_path / "out/d_report.json").read_text())
    assert driver < set(report["outputs"])
    assert " --psa " in report["build"]["command"]
    compile_own(tmp_path, psa=False)
    assert not list((tmp_path / "out").glob("*psa*"))
    (tmp_path / "out/d_psa.json").write_text("{}")
    with pytest.raises(maskc.MaskcError, match="was not written by maskc"):
        compile_own(tmp_path)
