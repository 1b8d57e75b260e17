"""Verdicts and reports on exports with run-time control."""

import json
from dataclasses import replace

import pytest

import maskc
from maskc.capi import c_sources
from maskc.capi.declarations import Api
from maskc.compiler.frontend.library import load
from maskc.core.support.run import Run
from maskc.core.verdict import Basis, Verdict
from maskc.firmware.boards import MPS2_AN386
from maskc.proof.verification import verify
from maskc.translation import translate
from maskc.verify.machine import Image
from maskc.verify.report.terminal import print_report

CHECKED_SUM = """\
export fn f(key: secret u8, text: public u8[]) -> secret u8 {
    let x = key
    for i in 0..len(text) { x = rotl(x, 1) & (x ^ text[i]) }
    require(reveal(x & 1) == 0, ERROR_TAG)
    return x
}
"""
FIELD = """\
use "lib/gf256.mask"
context key k: secret GF256
export fn set_key(key: secret GF256) { k = key }
export fn f(words: secret GF256[]) -> public GF256 {
    let x = k
    for i in 0..len(words) { x = x * k + words[i] }
    return x
}
"""


def written(tmp_path, text=CHECKED_SUM):
    (tmp_path / "p.mask").write_text(text)
    return tmp_path / "p.mask"


def report_on(tmp_path, text=CHECKED_SUM, binary=False, **flags):
    return maskc.verify_program(
        written(tmp_path, text), options=maskc.Options(effort=0, **flags), binary=binary, jobs=1
    )


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    program = load(written(tmp_path_factory.mktemp("control")))
    return Api(translate(program, ["f"], maskc.Options(effort=0), "p"))


def proved(api, firmware=None):
    translation = api.translation
    return verify(
        translation.program, ["f"], translation.options, Run(jobs=1), api=api, binary=True, firmware=firmware
    )


def with_code(api, old, new):
    assert old in api.translation.code
    return Api(replace(api.translation, code=api.translation.code.replace(old, new, 1)))


def test_without_code_the_program_is_checked_and_each_reveal_is_listed(tmp_path, capsys):
    report = report_on(tmp_path)
    assert report.verdict is Verdict.SECURE and "what is revealed" in report.reason
    (export,) = json.loads(report.to_json())["control"]
    assert (export["name"], export["basis"], export["instructions"]) == ("f", "argument", None)
    assert [(each["at"]["line"], each["type"]) for each in export["reveals"]] == [(4, "u8")]
    assert [each["at"]["line"] for each in export["unmaskings"]] == [4]
    assert {each.name for each in report.functions if each.inner} < set(export["kernels"])
    assert "but not the code that is made of it" in report.coverage[0]
    assert any("A context is all zero" in each for each in report.assumptions)
    assert "<b>Reveals</b> a u8 at <code>p.mask:4:" in report.to_html()
    print_report(report)
    assert "Revealed at p.mask:4:" in capsys.readouterr().out


def test_a_result_that_is_not_fresh_is_a_finding_in_an_inner_kernel(tmp_path):
    text = CHECKED_SUM.replace("rotl(x, 1) & (x ^ text[i])", "x ^ text[i]")
    assert report_on(tmp_path, text, refresh="none").verdict is Verdict.UNPROVEN


@pytest.mark.parametrize(
    "text",
    [
        "context key k: secret u32\nexport fn set_key(key: secret u32) { k = key }\n",
        "export fn pick(rows: secret u8[], i: public int) -> secret u8 { return rows[i] }\n",
    ],
)
def test_an_unmasked_export_that_only_copies_is_insecure(tmp_path, text):
    report = report_on(tmp_path, text, scheme="none")
    assert report.verdict is Verdict.INSECURE and "is read unmasked" in report.reason


def test_on_the_elf_the_export_rests_on_its_control_code_and_its_kernels(api):
    report = proved(api)
    assert report.verdict is Verdict.SECURE and report.control[0].instructions > 100
    assert {each.function for each in report.binary if each.inner} >= {
        *report.control[0].kernels,
        "refresh.u8",
    }
    assert [(each.function, each.basis) for each in report.binary if not each.inner] == [
        ("f", Basis.ARGUMENT)
    ]


@pytest.mark.full
def test_a_fault_in_the_control_code_or_in_a_helper_costs_the_verdict(api):
    report = proved(with_code(api, "bl p_control_enter", "nop"))
    assert report.verdict is Verdict.UNPROVEN and "the control code is not proved: at 0x" in report.reason
    assert report.control[0].instructions is None
    report = proved(with_code(api, "p_u8_kernel_refresh:\n", "p_u8_kernel_refresh:\nmovs r0, #0\nbx lr\n"))
    assert [each.function for each in report.findings] == ["refresh.u8"]
    assert [each.verdict for each in report.binary if not each.inner] == [Verdict.UNPROVEN]


@pytest.mark.full
def test_firmware_must_have_our_control_code(api, tmp_path):
    def firmware(of):
        return Image.load(MPS2_AN386.link_any_size(c_sources.script_harness(of), tmp_path, []))

    assert proved(api, firmware(api)).verdict is Verdict.SECURE
    assert (
        "is not what this source"
        in proved(api, firmware(with_code(api, "movs r0, #4", "movs r0, #5"))).reason
    )


@pytest.mark.full
def test_control_code_in_c_is_said_not_to_be_followed(tmp_path):
    report = report_on(tmp_path, binary=True, target="c", model="value")
    assert report.verdict is Verdict.SECURE and report.control[0].instructions is None
    assert "but not the code that is made of it" in report.coverage[0]


@pytest.mark.full
@pytest.mark.parametrize("model, verdict", [("value", Verdict.SECURE), ("transition", Verdict.INSECURE)])
def test_in_c_the_helpers_that_do_an_exports_work_are_proved(tmp_path, model, verdict):
    text = "context key k: secret u32\nexport fn set_key(key: secret u32) { k = key }\n"
    report = report_on(tmp_path, text, binary=True, target="c", model=model)
    assert report.verdict is verdict
    assert [each.function for each in report.binary if each.inner] == ["copy.u32"]


@pytest.mark.full
def test_firmware_in_c_must_have_our_inner_kernels(tmp_path):
    def built(text):
        options = maskc.Options(effort=0, target="c", model="value")
        api = Api(translate(load(written(tmp_path, text)), ["f"], options, "p"))
        return api, Image.load(MPS2_AN386.link_any_size(c_sources.script_harness(api), tmp_path, []))

    ours, firmware = built(CHECKED_SUM)
    assert proved(ours, firmware).verdict is Verdict.SECURE
    _, firmware = built(CHECKED_SUM.replace("reveal(x & 1)", "reveal(x & 127)"))
    assert "is not what this source" in proved(ours, firmware).reason


@pytest.mark.full
@pytest.mark.parametrize(
    "scheme, order",
    [
        *(
            (scheme, 1)
            for scheme in ("isw:mul=pini", "fixed-masks", "ipm", "code", "code:check=1", "shamir", "packed")
        ),
        *((scheme, 2) for scheme in ("isw", "isw:mul=pini", "ipm", "shamir", "packed", "multiplicative")),
    ],
)
def test_each_scheme_is_proved_with_control(tmp_path, scheme, order):
    report = report_on(tmp_path, FIELD, binary=True, scheme=scheme, order=order)
    assert report.verdict is Verdict.SECURE, report.reason


def test_a_scheme_that_precomputes_is_refused(tmp_path):
    with pytest.raises(maskc.MaskcError, match="must precompute"):
        report_on(tmp_path, FIELD, scheme="rpc")
