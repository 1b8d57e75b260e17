"""What a control program needs of a kernel, from each checker: fresh results, the convention, blank rows."""

from dataclasses import replace

import pytest

from maskc.compiler.pipeline import expand
from maskc.compiler.schemes.fixed_masks import assign
from maskc.compiler.schemes.fixed_masks.values import findings_in_values
from maskc.core.chip.model_file import load_model
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.proof import machine_code
from maskc.verify.binary import arguments_of, check_binary, parse_argument
from maskc.verify.binary.by_events.by_contract import check_by_contract
from maskc.verify.binary.by_events.fixed_contracts import check_fixed_by_contract
from maskc.verify.binary.run.buffers import outputs_of, returned_sharings
from support.compiling import function, needs_arm
from support.gadgetwise import Compiled

pytestmark = needs_arm
SECURE, INSECURE, UNPROVEN = Verdict.SECURE, Verdict.INSECURE, Verdict.UNPROVEN


def full(value):
    return pytest.param(value, marks=pytest.mark.full)


def source(results):
    """It has more than four pointers, and a loop that gets a contract."""
    return function(
        "(x: secret u32, k: secret u32[12], p: public u32) -> (secret u32, secret u32)",
        "let y = x",
        "for i in 0..12 { y = rotl(y ^ p, 3) & k[i] }",
        results,
    )


def outcomes(compiled, edits=None):
    """Of every checker that takes its scheme."""
    kernel, sharing, image = compiled.kernel, compiled.scheme.sharing, compiled.image(edits)
    model, is_fixed = load_model("transition"), sharing.has_fixed_masks
    yield check_binary(
        image,
        kernel.symbol,
        arguments_of(kernel, sharing),
        1,
        model,
        has_fixed_masks=is_fixed,
        returned=returned_sharings(kernel, sharing),
        outputs=outputs_of(kernel),
    )
    by_contract = check_fixed_by_contract if is_fixed else check_by_contract
    yield by_contract(image, kernel, sharing, kernel.contracts, model, under_control=True, least_saving=0)
    if not is_fixed:
        yield compiled.check(edits, under_control=True)
        yield compiled.check(edits, compiled.peeled_graph(), contracts=kernel.contracts, under_control=True)


def compile_it(folder, results, optimize="size", **options):
    return Compiled(folder, source(results), order=1, effort=0, optimize=optimize, **options)


@pytest.fixture(scope="module", params=["isw", full("fixed-masks")])
def sound(request, tmp_path_factory):
    """Code for speed has an exit of its own."""
    return compile_it(tmp_path_factory.mktemp("sound"), "y, y", "speed", scheme=request.param)


def test_a_sound_kernel_is_proved_by_all(sound):
    assert {(each.verdict, each.reason) for each in outcomes(sound)} == {(SECURE, "")}


@pytest.mark.parametrize("results", ["y, y", *map(full, ["y, x", "y, rotl(y, 1)", "y, 5", "y, p"])])
def test_results_that_are_not_fresh_are_proved_by_none(tmp_path, results):
    stale = compile_it(tmp_path, results, refresh="none")
    for outcome in outcomes(stale):
        assert outcome.verdict is UNPROVEN
        assert "fresh" in outcome.reason or "do not compose" in outcome.reason
    subject = stale.image(), stale.translation, stale.kernel, Run()
    assert machine_code.check_kernel(*subject).verdict is SECURE  # alone it leaks nothing
    assert machine_code.check_kernel(*subject, under_control=True).verdict is UNPROVEN


def test_nor_are_two_under_one_fixed_mask(tmp_path, monkeypatch):
    result, first = assign._Assignment._result, {}
    monkeypatch.setattr(
        assign._Assignment, "_result", lambda self, value: first.setdefault(value, result(self, value))
    )
    stale = compile_it(tmp_path, "y, y", scheme="fixed-masks")
    assert all(each.verdict is UNPROVEN and "fresh" in each.reason for each in outcomes(stale))
    (module,) = expand(stale.translation.masked[stale.kernel.symbol])
    (finding,) = findings_in_values(module, stale.scheme.sharing, Run())
    assert finding.message == "two secret results have one mask"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("mov r8, #1", "mov r8, #0", "may return 0 after a failure"),
        ("mov r8, #0", "mov r8, #2", "not shown to return 0"),
        ("pop {r4-r12, pc}", "pop {r4-r12}; movs r5, #0; pop {pc}", "does not restore r5"),
        ("pop {r4-r12, pc}", "pop {r4-r12, lr}; sub sp, #8; bx lr", "does not restore sp"),
        ("pop {r4-r12, pc}", "str r1, [sp, #44]; pop {r4-r12, pc}", "the stack of its caller"),
        ("pop {r4-r12, pc}", "ldr r2, [sp, #40]; str r1, [r2]; pop {r4-r12, pc}", "writes to a"),
    ],
)
def test_a_broken_convention_is_proved_by_none(sound, old, new, reason):
    for outcome in outcomes(sound, {sound.where(old)[-1]: new}):
        assert outcome.verdict is UNPROVEN
        assert reason in outcome.reason


def test_a_reserved_register_is_kept_only_if_no_turn_changes_it(tmp_path):
    compiled = compile_it(tmp_path, "y, y", reserve="r9")
    assert {each.verdict for each in outcomes(compiled)} == {SECURE}
    (line,) = compiled.where(f"{compiled.kernel.contracts.inner[0].closing}:")
    for outcome in outcomes(compiled, {line: f"mov r9, #0; {compiled.lines[line]}"}):
        assert outcome.reason == "it does not restore r9"


@pytest.mark.parametrize(("scheme", "secrecy"), [("isw:mul=pini", "public"), ("isw", "secret")])
def test_the_graph_proves_where_inputs_may_be_related_or_results_are_shared(tmp_path, scheme, secrecy):
    text = function(f"(x: secret u32, y: secret u32) -> {secrecy} u32", "x & y")
    compiled = Compiled(tmp_path, text, order=1, effort=0, scheme=scheme)
    subject = compiled.image(), compiled.translation, compiled.kernel, Run()
    assert "tied to a share index" not in machine_code.check_kernel(*subject).argument
    assert "tied to a share index" in machine_code.check_kernel(*subject, under_control=True).argument


TWO_WORDS = parse_argument("secret:8x2")
TWO_ROWS = replace(TWO_WORDS, row_size=4)


@pytest.mark.parametrize(("second", "whole", "in_rows"), [(4, SECURE, INSECURE), (8, INSECURE, SECURE)])
def test_the_shares_of_a_row_lie_side_by_side(check, second, whole, in_rows):
    body = f"ldr r1, [r0]; ldr r1, [r0, #{second}]"
    assert [check(body, [each]).verdict for each in (TWO_WORDS, TWO_ROWS)] == [whole, in_rows]


def test_the_mask_of_one_row_may_not_hide_another(check):
    body = "ldr r1, [r0]; ldr r2, [r0, #{}]; eor r1, r2; ldr r3, [r0, #{}]; eor r1, r3"
    assert check(body.format(4, 8), [TWO_WORDS], "value").verdict is SECURE
    outcome = check(body.format(8, 4), [TWO_ROWS], "value")
    assert outcome.verdict is UNPROVEN and "blank" in outcome.reason
