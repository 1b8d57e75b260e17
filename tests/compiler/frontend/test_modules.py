"""`use ... as`: a module has names of its own."""

import pytest

from maskc.compiler.frontend.syntax import ContextVariable
from maskc.core.algebra.scalars import U8
from maskc.core.interface import Shape
from maskc.core.support.errors import SourceError
from support.language import export, load, run


def value(folder, expression, declarations, **files):
    for name, text in files.items():
        (folder / f"{name}.mask").write_text(text)
    return int(run(load(folder, export(f"return u32({expression})", declarations)), x="00000000")[:2], 16)


def test_two_examples_with_the_same_names(tmp_path):
    text = """use "aes" as bytewise; use "aes_tower" as tower
    export fn f(x: secret u8[16]) -> secret u8[2] {
        let y = cast(x, bytewise.GF256[16])
        return [u8(bytewise.subbytes(y)[0]), u8(tower.subbytes(cast(x, tower.GF256[16]))[1])]
    }"""
    assert run(load(tmp_path, text), x="0053" + "00" * 14) == "63ed"


def test_variables_hide_declarations_only_in_their_scope(tmp_path):
    module = """const K = 1; field F = GF(2^4, 0x13)
    fn two(K: int) -> (int, int) { return K, K + 1 }
    fn g() -> int {
        let total = 0
        if K == 1 { let K = K + 1; total += K }
        for K in K..K + 1 { total += 4 * K }
        while total < 10 { let K, F = two(8 * K); let y: F = 1; total += K + F - int(cast(y, F)) }
        return total + 32 * K
    }"""
    assert value(tmp_path, "m.g() + K", 'use "m.mask" as m; const K = 64', m=module) == 2 + 4 + 16 + 32 + 64


@pytest.mark.parametrize(
    ("expression", "declarations", "message"),
    [
        ("m.g()", 'use "m.mask" as m; const K = 1', r"m.mask:1:\d+: error: `m.K` is not defined"),
        ("g()", 'use "m.mask" as m', "`g` is not defined"),
        ("0", 'use "m.mask" as m; use "aes" as m', "`m` already names m.mask"),
        ("0", 'use "main.mask" as m', "cycle"),
        ("0", "const m.K = 1", "`m.K` cannot be declared"),
    ],
)
def test_errors(tmp_path, expression, declarations, message):
    with pytest.raises(SourceError, match=message):
        value(tmp_path, expression, declarations, m="fn g() -> int { return K }")


def test_what_the_main_file_hides_stays_built_in_for_a_module(tmp_path):
    own = 'use "m.mask" as m; const ERROR_TAG = 16; fn select() -> u32 { return 32 }'
    module = "fn g() -> u32 { return select(1, ERROR_TAG, 0) }"
    assert value(tmp_path, "m.g() + select() + ERROR_TAG", own, m=module) == 4 + 32 + 16


def test_each_name_has_its_own_context(tmp_path):
    (tmp_path / "m.mask").write_text('use "n.mask"')
    (tmp_path / "n.mask").write_text("context key k: secret u8[UNDEFINED]")
    program = load(tmp_path, export("return x", 'use "m.mask" as a; use "m.mask" as b; use "n.mask"'))
    members = [each for each in program.declarations.values() if isinstance(each, ContextVariable)]
    assert {each.name: each.context for each in members} == {"a.k": "a", "b.k": "b", "k": ""}


@pytest.mark.parametrize(("name", "names"), [("", ["g", "f"]), ("mode", ["mode_g", "mode_f"])])
def test_a_module_added_to_a_program(tmp_path, name, names):
    (tmp_path / "part.mask").write_text("export fn g(x: secret Key) -> secret Key { return ~x }")
    (tmp_path / "mode.mask").write_text(
        'use "part.mask"\nexport fn f(x: secret Key) -> secret u32 { return cipher.f(cast(g(x), u32)) ^ N }'
    )
    program = load(tmp_path, export("return x >> 8")).as_module("cipher")
    assert program.add_module(tmp_path / "mode.mask", name, {"Key": Shape(U8, (4,)), "N": 1}) == names
    assert list(program.exports) == names
    assert run(program, names[1], x="00010203") == "fffdfc00"


def test_an_export_that_is_kept(tmp_path):
    program = load(tmp_path, export("return x ^ K", "const K = 1; context key k: secret u8"))
    kept = program.as_module("cipher", keeps=["f"])
    assert run(kept, x="00010203") == "01010203"
    assert kept.declarations["cipher.k"].context == ""


@pytest.mark.parametrize("name", ["", "mode"])
def test_a_module_that_stands_for_the_main_file(tmp_path, name):
    (tmp_path / "m.mask").write_text("const K = 2")
    (tmp_path / "mode.mask").write_text(export("return x ^ cipher.K"))
    main = load(tmp_path, export("return x", 'const K = 1; use "m.mask" as small'))
    program = main.as_module("cipher", others={"K": "small.K"})
    assert run(program, *program.add_module(tmp_path / "mode.mask", name, {}), x="00000000") == "02000000"
