"""Bad programs. Each paragraph of the two text files is one, with its error under the offending line."""

import re
from pathlib import Path

import pytest

from maskc.core.support.errors import SourceError
from support.language import export, load

AROUND_A_BODY = """field F = GF(2^8, 0x11b)
const T: u32[4] = [1, 2, 3, 4]
fn id(v: u32) -> u32 { return v }
export fn f(x: secret u32, b: secret u8, a: secret u32[4], e: secret F, p: public u32) -> secret u32 {
%s
    return x
}
"""


def cases(file, around):
    paragraphs = Path(__file__).with_name(file).read_text(encoding="utf-8").split("\n\n")
    return [pytest.param(around % paragraph, id=paragraph.split("\n")[0].strip()) for paragraph in paragraphs]


@pytest.mark.parametrize(
    "text", [*cases("rejected_bodies.txt", AROUND_A_BODY), *cases("rejected_files.txt", "%s")]
)
def test_rejection(tmp_path, text):
    (marker,) = re.finditer(r"^(# *)\^ (.*)", text, re.MULTILINE)
    line, column = text.count("\n", 0, marker.start()), len(marker[1]) + 1
    with pytest.raises(SourceError) as caught:
        load(tmp_path, text)
    headline, excerpt, caret = str(caught.value).split("\n")
    assert headline.startswith(f"{tmp_path / 'main.mask'}:{line}:{column}: error: {marker[2]}")
    assert excerpt == "    " + text.split("\n")[line - 1]
    assert caret == "    " + "^".rjust(column)


def test_the_caret_follows_tabs(tmp_path):
    with pytest.raises(SourceError) as caught:
        load(tmp_path, export("\treturn\ty"))
    assert str(caught.value).endswith("\n    \treturn\ty\n    \t      \t^")


def test_a_long_line_is_cut_around_the_caret(tmp_path):
    with pytest.raises(SourceError) as caught:
        load(tmp_path, export("return " + "x ^ " * 500 + "y" + " ^ x" * 500))
    _, excerpt, caret = str(caught.value).split("\n")
    assert len(excerpt) < 130
    assert excerpt[caret.index("^")] == "y"
