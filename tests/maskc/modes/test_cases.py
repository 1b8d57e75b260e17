"""From the fields of a file to a mode's values."""

from functools import partial

import pytest

from maskc.core.support.errors import MaskcError
from maskc.modes.cases import read_case
from maskc.modes.definition import find_mode, read_definition
from maskc.vectors.files import read_cases
from support.acvp import group, save, vector_set

CCM = "[Alen = 0, Plen = 2, Nlen = 7, Tlen = 4]\nKey = 00\nCount = 0\nNonce = 00112233445566\nAdata = 00\n"
CCM += "CT = aabb01020304\nResult = Fail\n"
SHAKE = "Len = 0\nMsg = 00\nOutput = 7f\n"


def case_of(mode, name, content):
    reader = partial(read_case, read_definition(find_mode(mode)))
    (case,), _ = read_cases([save(name, content)], mode, reader)
    return case


@pytest.mark.parametrize("is_acvp", [False, True])
def test_a_tag_is_cut_from_the_ciphertext_by_its_stated_length(cli, is_acvp):
    test = {"key": "00", "iv": "00112233445566", "aad": "", "ct": "aabb01020304", "tagLen": 32}
    content = vector_set("ACVP-AES-CCM", group(test | {"testPassed": False})) if is_acvp else CCM
    case = case_of("ccm", "v.json" if is_acvp else "v.rsp", content)
    assert case.forged_at
    assert [case.values[name].hex() for name in ("aad", "ciphertext", "tag")] == ["", "aabb", "01020304"]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("", "nothing says how much of CT is the tag"),
        ("Tlen = 8", "CT has 6 bytes, too few for a tag of 8"),
        ("Tlen = four", "TLEN is not a length"),
        ("Tlen = 5", "CCM allows no tag of 5 bytes"),
    ],
)
def test_a_tag_that_cannot_be_cut(cli, new, message):
    with pytest.raises(MaskcError, match=message):
        case_of("ccm", "v.rsp", CCM.replace("Tlen = 4", new))


@pytest.mark.parametrize(
    ("name", "heading", "function"),
    [
        ("v.rsp", '# "SHAKE256 ShortMsg"\n', "256"),
        ("SHAKE128.rsp", "", "128"),
        ("SHAKE128.rsp", "# SHAKE256\n", "256"),
    ],
)
def test_the_heading_or_else_the_name_says_which_function(cli, name, heading, function):
    assert case_of("shake", name, heading + SHAKE).function == function


def test_no_function_is_guessed(cli):
    with pytest.raises(MaskcError, match="whether it is for 128 or 256"):
        case_of("shake", "v.rsp", "# SHAKE128 and SHAKE256\n" + SHAKE)
