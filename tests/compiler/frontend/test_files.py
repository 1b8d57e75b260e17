"""How `use` finds files, and files as editors save them."""

import os

import pytest

from maskc.compiler.frontend.program import Program
from maskc.core.support.errors import MaskcError, SourceError
from support.language import export, load, run


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def value_of_k(folder, uses):
    return run(load(folder, export("return u32(K)", uses)), x="00000000")[:2]


def test_the_bundled_library(tmp_path):
    assert value_of_k(tmp_path, 'use "lib/gf256.mask"; const K = gf256_inverse(0x53)') == "ca"


def test_a_file_beside_comes_before_the_library(tmp_path):
    write(tmp_path, {"lib/gf256.mask": "const K = 1"})
    assert value_of_k(tmp_path, 'use "lib/gf256.mask"') == "01"


def test_beside_means_beside_the_file_that_says_use(tmp_path):
    write(tmp_path, {"sub/a.mask": 'use "b.mask"', "sub/b.mask": "const K = 2", "b.mask": "const K = 3"})
    assert value_of_k(tmp_path, 'use "sub/a.mask"') == "02"


def test_a_file_is_read_once_by_whatever_name(tmp_path):
    write(tmp_path, {"sub/a.mask": 'use "../b.mask"', "b.mask": "const K = 4"})
    (tmp_path / "link.mask").symlink_to("b.mask")
    assert value_of_k(tmp_path, 'use "sub/a.mask"; use "b.mask"; use "link.mask"') == "04"


def test_only_the_main_file_exports(tmp_path):
    assert list(load(tmp_path, export("return x", 'use "examples/aes.mask"')).exports) == ["f"]


def test_a_cycle_is_named(tmp_path):
    write(tmp_path, {"a.mask": 'use "b.mask"', "b.mask": '\nuse "a.mask"'})
    with pytest.raises(SourceError, match=r"b.mask:2:5: .* cycle: a.mask -> b.mask -> a.mask"):
        value_of_k(tmp_path, 'use "a.mask"')


def test_an_error_names_the_used_file(tmp_path):
    write(tmp_path, {"a.mask": "\nconst K: u8 = 256"})
    with pytest.raises(SourceError, match=r"a.mask:2:15: "):
        value_of_k(tmp_path, 'use "a.mask"')


@pytest.mark.parametrize(
    "path",
    ["", ".", "a\0b", "a" * 5000, "/dev/zero", "fifo"],
    ids=["empty", "folder", "null", "long", "device", "fifo"],
)
def test_a_path_that_is_no_file(tmp_path, path):
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(SourceError, match="no such file"):
        value_of_k(tmp_path, f'use "{path}"')


def test_a_missing_main_file(tmp_path):
    with pytest.raises(MaskcError, match=r"cannot read .*absent.mask"):
        Program(tmp_path / "absent.mask", library=tmp_path)


@pytest.mark.parametrize("text", ["", "# only a comment", "const A = 1"])
def test_nothing_exported(tmp_path, text):
    with pytest.raises(SourceError, match=r"main.mask:1:1: .* no `export fn`"):
        load(tmp_path, text)


CLEAN = "# Größe\n" + export("    let y = [x,\n        1]\n    return y[0] ^ 0xab")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("\n", " \n\n"),
        CLEAN.replace("0xab", "0XAB"),
        CLEAN.rstrip(),
        CLEAN + "# no last line end",
    ],
    ids=["crlf", "cr", "mark", "tabs", "no-break spaces", "blank lines", "upper case", "bare end", "comment"],
)
def test_files_as_saved(tmp_path, text):
    assert run(load(tmp_path, text), x="01020304") == "aa020304"


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_named(tmp_path, encoding):
    with pytest.raises(SourceError, match="save the file as UTF-8"):
        load(tmp_path, CLEAN.encode(encoding))
