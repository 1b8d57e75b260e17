"""The example in docs/reference/language.md is a working program."""

from support import ROOT
from support.language import load, run


def test_the_example_runs(tmp_path):
    program = load(
        tmp_path, (ROOT / "docs/reference/language.md").read_text(encoding="utf-8").split("```")[1]
    )
    assert run(program, "divide", x="c1", y="83") == "57"
    # Round 0 leaves 0x1b; round 1 gives 0x1b ^ 0x6c ^ 0x36.
    assert run(program, "scramble", key="00" * 8, block="00" * 4) == "41000000"


def test_the_example_of_a_module(tmp_path):
    program = load(
        tmp_path, (ROOT / "docs/reference/language.md").read_text(encoding="utf-8").split("```")[3]
    )
    key, block = bytes(range(16)).hex(), "00112233445566778899aabbccddeeff"  # FIPS 197, appendix C.1
    for answer, expected in (("69c4e0d86a7b0430d8cdb78070b4c55a", "01"), (block, "00")):
        assert run(program, "is_known", key=key, block=block, answer=answer) == expected
