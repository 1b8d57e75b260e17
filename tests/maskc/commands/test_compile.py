"""`maskc compile`: its files, their names, and what it leaves alone."""

import errno
from pathlib import Path

import pytest

import maskc
from maskc.capi.c_names import output_name
from maskc.compiler.pipeline import STAGES
from maskc.core.support.toolchain import ARM_CC, execute
from maskc.firmware.boards import CORTEX_M4
from support import toy

ONE = ("compile", "toy.mask", "--fn", "expand", "-o", "out")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_all_exports_or_one(cli):
    files = cli("compile", "toy.mask", "-o", "all/deep", "--json").json["files"]
    assert files[:3] == ["all/deep/toy.h", "all/deep/toy.c", "all/deep/toy-kernels.S"]
    assert {Path(file).name for file in files} == set(contents("all/deep"))
    assert cli(*ONE).status == 0
    everything, one = Path("all/deep/toy.h").read_text(), Path("out/toy.h").read_text()
    assert "int toy_expand(" in everything and "int toy_cipher(" in everything
    assert "int toy_expand(" in one and "int toy_cipher(" not in one
    assert not any(b"insecure_test" in content for content in contents("all/deep").values())


@pytest.mark.parametrize("target", ["armv7m", "c"])
def test_the_output_does_not_depend_on_where_it_is_made(tmp_path, target):
    outputs = []
    for place in (tmp_path / "here", tmp_path / "and there"):
        place.mkdir()
        maskc.compile(
            toy.write(place), place / "out", function="cipher", options=maskc.Options(target=target)
        )
        outputs.append(contents(place / "out"))
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("stage", STAGES)
def test_emit_prints_and_writes_nothing(cli, stage):
    outcome = cli(*ONE, "--emit", stage, "--json")
    assert outcome.json == {"stage": stage, "ir": maskc.emit("toy.mask", stage, function="expand")}
    assert "expand" in outcome.json["ir"]
    assert not Path("out").exists()


def test_a_failed_compile_leaves_earlier_output_whole(cli, monkeypatch):
    cli(*ONE)
    before = contents("out")
    write_bytes = Path.write_bytes

    def disk_fills_up(path, data):
        if path.suffix == ".S":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", disk_fills_up)
    assert "No space left" in cli(*ONE, "--order", "2").err
    Path("toy.mask").write_text(toy.SOURCE.replace("return schedule(key)", "return nothing"))
    assert cli(*ONE).status == 2
    assert contents("out") == before


def test_a_change_of_target_leaves_no_stale_kernels(cli):
    cli(*ONE)
    cli(*ONE, "--target", "c")
    assert [name for name in contents("out") if "kernels" in name] == ["toy-kernels.c"]


def test_someones_own_code_is_not_overwritten(cli):
    Path("out").mkdir()
    Path("out/toy.c").write_text("int mine;\n")
    assert "out/toy.c was not written by maskc" in cli(*ONE).err
    assert contents("out") == {"toy.c": b"int mine;\n"}


def test_the_folder_must_be_one(cli):
    Path("out").write_text("")
    assert "not a folder" in cli(*ONE).err


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("my-cipher 2.mask", "my_cipher_2"),
        ("3des.mask", "masked_3des"),
        ("_x_.mask", "x"),
        ("шифр.mask", "masked"),
        ("maskc.mask", "masked_maskc"),
        ("a" * 200 + ".mask", "a" * 64),
    ],
)
def test_any_file_name_gives_a_usable_name(file, name):
    assert output_name(Path(file), None) == name


@pytest.mark.parametrize("name", ["", "1a", "a-b", "../a", "_a", "maskc", "MASKC_x", "a\n", "é", "a" * 65])
def test_an_unusable_name_is_refused(cli, name):
    outcome = cli(*ONE, "--name", name)
    assert outcome.status == 2
    assert "cannot prefix C symbols" in outcome.err


@pytest.mark.parametrize(("target", "compiler"), [("c", ["cc"]), ("armv7m", [ARM_CC.program, *CORTEX_M4])])
def test_awkward_names_stay_out_of_the_way(cli, tmp_path, target, compiler):
    names = ["int", "class", "NULL", "result", "in_result", "rng", "linux", "uint8_t", "r0", "status"]
    parameters = ", ".join(f"{name}: secret u8" for name in names)
    source = Path('a"\n#error ??*é\\.mask')
    source.write_text(f"export fn while({parameters}) -> secret u8 {{ return {' ^ '.join(names)} }}")
    assert cli("compile", source, "-o", ".", "--name", "do", "--target", target).status == 0
    flags = ["-Wall", "-Wextra", "-Werror", "-c"]
    execute([*compiler, *flags, "do.c", *map(str, Path().glob("do-kernels.*"))], tmp_path)
    execute(["c++", "-x", "c++", *flags, "do.h"], tmp_path)
    arguments = [f"{name}={1 << index % 8:02x}" for index, name in enumerate(names)]
    assert cli("run", source, *arguments, "--target", target).out == "fc\n"


@pytest.mark.parametrize(
    ("exports", "name", "message"),
    [
        (["f", "F"], "x", "would both be called X_F_RANDOM_WORDS"),
        (["share_u32"], "x", "the function to share a u32 and the export 'share_u32'"),
        (["f", "f_x_share"], "x", "would both be called x_f_x_share"),
        (["assert"], "static", "static_assert, which C or C++ reserves"),
        (["t"], "uint32", "uint32_t, which C or C++ reserves"),
    ],
)
def test_colliding_function_names_are_refused(cli, exports, name, message):
    functions = [f"export fn {export}(x: secret u32) -> secret u32 {{ return ~x }}" for export in exports]
    Path("names.mask").write_text("\n".join(functions))
    outcome = cli("compile", "names.mask", "-o", "out", "--name", name)
    assert outcome.status == 2
    assert message in outcome.err
