"""Names that mean something to C's library, to the preprocessor or to the assembler."""

from pathlib import Path

import pytest

SOURCE = """
field register = GF(2^8, 0x11b)
fn lr(sp: register) -> register {{ return sp * sp * sp }}
export fn {}(errno: secret register, __asm__: public register, _: secret register) -> secret register {{
    return lr(errno) + __asm__ + _
}}
"""


@pytest.mark.parametrize(
    ("name", "export"), [("r0", "lsl"), ("APSR", "nzcv"), ("main", "main"), ("linux", "_")]
)
def test_registers_and_assembler_words_build(cli, name, export):
    Path(f"{name}.mask").write_text(SOURCE.format(export))
    outcome = cli("build", f"{name}.mask", "-o", "x.elf", "--effort", 0)
    assert outcome.status == 0, outcome.err


@pytest.mark.parametrize(
    ("name", "export", "warning"),
    [
        ("EXIT", "SUCCESS", "EXIT_SUCCESS, which the C library may define"),
        ("aligned", "alloc", "aligned_alloc, which the C library may define"),
        ("string", "f", "string.h hides C's own"),
        ("exit", "early", None),
    ],
)
def test_names_of_the_c_library_get_a_warning(cli, caplog, name, export, warning):
    Path(f"{name}.mask").write_text(SOURCE.format(export))
    assert cli("compile", f"{name}.mask", "-o", "out", "--target", "c").status == 0
    assert [warning in message for message in caplog.messages] == [True] * bool(warning)
