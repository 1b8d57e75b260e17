"""What a caller passes to a mode of its own, whose hash has another scheme than the rest."""

import pytest

import maskc

_CROSSING = "(x: secret u32[12]) -> secret GF2_128 { return cast([x[1] ^ x[9], x[2], x[3], x[4]], GF2_128) }"
_FIXED = "(x: secret GF2_128) -> secret GF2_128 { return x * x }"
_CONTROL = "(x: secret GF2_128, n: public int) -> secret GF2_128 { require(n == 1, ERROR_TAG)\nreturn x * x }"


@pytest.mark.parametrize(
    ("export", "scheme", "hash_scheme", "finding"),
    [
        (_CROSSING, "fixed-masks", "isw", "crosses between two schemes"),
        (_FIXED, "isw:mul=pini", "isw", "reads a parameter"),
        (_CONTROL, "isw:mul=pini", "isw", "reads a parameter"),
        (_FIXED, "isw", "isw:mul=pini", None),
    ],
)
def test_no_parameter_crosses_unrefreshed(tmp_path, export, scheme, hash_scheme, finding):
    (tmp_path / "cipher.mask").write_text("const UNUSED = 1\n")
    (tmp_path / "own.toml").write_text("hash = true\n")
    (tmp_path / "own.mask").write_text(f'use "lib/gf2_128.mask"\nexport fn f{export}\n')
    report = maskc.verify_program(
        tmp_path / "cipher.mask",
        mode=maskc.Mode(str(tmp_path / "own.mask"), hash_scheme),
        options=maskc.Options(scheme, 1, effort=0),
        jobs=1,
    )
    assert report.verdict.value == ("unproven" if finding else "secure")
    assert not finding or finding in report.reason
