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
