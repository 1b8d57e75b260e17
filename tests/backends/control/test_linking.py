"""A control program among real kernels."""

import pytest

import maskc
from maskc.compiler.options import Options
from maskc.core import control as c
from maskc.core.algebra.scalars import U32
from maskc.core.control import Home, Region, Store
from maskc.core.interface import Purpose, Shape
from maskc.core.support.errors import MaskcError
from maskc.translation import translate_staged
from support.control_programs import AT
from support.language import load

SOURCE = """
export fn start(key: secret u32[2]) -> secret u32 { return key[0] ^ key[1] }
export fn turn(x: secret u32, byte: public u8) -> secret u32 { return rotl(x ^ u32(byte), 3) }
"""


class TwoSchemes(Options):
    def scheme_of(self, export):
        return Options(scheme="isw:mul=pini" if export == "turn" else "isw").scheme_of(export)


def translated(folder, options, size=1):
    key, text = Store("key", Home.INPUT, 1, Shape(U32, (2,))), Store("text", Home.INPUT, None)
    x, result = c.Cell("x", Home.FRAME, Shape(U32), 2), Store("result", Home.FRAME, 4)
    body = [
        c.Call("start", (x,), (Region(key, 0, 1),)),
        c.Call("turn", (x,), (x, Region(text, 0, size))),
        c.Call(c.Helper(Purpose.RECOMBINE, x.shape), (Region(result, 0, 4),), (x,)),
    ]
    routine = c.Routine("f", AT, None, [], [key, text], [x, result], body)
    control = c.ControlProgram(
        {"f": c.Entry(routine, {}, [], [], False)}, [routine], ["start", "turn"], [], []
    )
    return translate_staged(load(folder, SOURCE), control.kernels, control, options, "t")


def test_only_the_helpers_of_a_callers_secrets_are_declared(tmp_path):
    translation = translated(tmp_path, Options(effort=0))
    declared = {
        kernel.name for kernel in translation.kernels if kernel.symbol not in translation.control.inner
    }
    assert declared == {f"{verb}.u32x2" for verb in ("share", "recombine", "refresh", "copy")}
    called = {"t_start_kernel", "t_turn_kernel", "t_u32_kernel_refresh", "t_u32_kernel_recombine"}
    assert translation.control.inner == set(translation.control.entries["f"].kernels) == called
    assert not translation.control.linkage.bridges
    assert translation.control.linkage.sharing_bytes == {Shape(U32): 8, Shape(U32, (2,)): 16}


def test_a_kernel_that_reads_another_schemes_result_is_a_bridge(tmp_path):
    assert translated(tmp_path, TwoSchemes(target="c")).control.linkage.bridges == {"turn"}


def test_a_call_must_fit_its_kernel(tmp_path):
    with pytest.raises(ValueError, match="`byte` of turn is not 2 plain bytes"):
        translated(tmp_path, Options(target="c"), size=2)
    with pytest.raises(MaskcError, match="`start` takes a u32 in other shares"):
        translated(tmp_path, TwoSchemes(target="c", order=2))


def test_a_scheme_that_precomputes_is_refused(tmp_path):
    with pytest.raises(MaskcError, match="`f` has run-time control, so it cannot use"):
        translated(tmp_path, Options(scheme="rpc"))


def test_emit_shows_the_kernels_of_an_export_with_control(tmp_path):
    loop = "for i in 0..len(text) { x = rotl(x ^ u32(text[i]), 3) }"
    source = tmp_path / "t.mask"
    source.write_text(f"export fn f(x: secret u32, text: public u8[]) -> secret u32 {{\n{loop}\nreturn x\n}}")
    assert "rot" in maskc.emit(source, "circuit")
