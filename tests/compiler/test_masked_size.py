import pytest

from maskc.compiler import pipeline
from maskc.compiler.frontend import library
from maskc.compiler.options import Options
from maskc.core.support import limits
from maskc.core.support.errors import SourceError
from maskc.translation import translate
from support.language import export, load


def test_large_buffers_are_refused_before_any_export_is_masked(tmp_path, monkeypatch):
    large = "export fn g(a: secret u32[65536]) -> secret u32[65536] { return a }"
    (tmp_path / "f.mask").write_text(export("return x", large))
    monkeypatch.delattr(pipeline, "mask")
    with pytest.raises(SourceError, match=r"f.mask:4:11: .* 131,072 secret values in 32 shares .* 4,000,000"):
        translate(library.load(tmp_path / "f.mask"), ["f", "g"], Options(order=31), "f")


def test_operations_count_and_a_loop_counts_once(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MASKED_VALUES", 200)
    turn = "x = rotl(x, 1) ^ (x & rotl(x, 3)) ^ (x >> 2)\n"
    straight = load(tmp_path, export(turn * 12 + "return x"))
    assert pipeline.mask(straight, "f", Options(order=1))
    with pytest.raises(SourceError, match="74 secret values in 3 shares"):
        pipeline.mask(straight, "f", Options(order=2))
    looped = load(tmp_path, export(f"for i in 0..100 {{ {turn} }}; return x"))
    assert pipeline.mask(looped, "f", Options(order=2))


def test_the_random_words_of_a_call_must_fit_32_bits(tmp_path):
    program = load(tmp_path, export("for i in 0..16000000 { x ^= rotl(x, 1) & x }; return x"))
    assert pipeline.mask(program, "f", Options(order=2))
    with pytest.raises(
        SourceError, match=r"main.mask:1:11: .* random words, past the limit of 4,294,967,295"
    ):
        pipeline.mask(program, "f", Options(order=31))
