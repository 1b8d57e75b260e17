import random
from itertools import product
from pathlib import Path

import pytest

from maskc.compiler.control.builder import Builder
from maskc.compiler.control.staging import needs_control, stage
from maskc.compiler.frontend.library import load
from maskc.compiler.frontend.trace import Node
from maskc.core.algebra.scalars import U8
from maskc.core.control import Call, Helper, Run, Status, within
from maskc.core.interface import Purpose
from maskc.core.support import limits
from maskc.core.support.errors import SourceError
from support.random_control import random_program
from support.staged import StagedRun, interpreted


def sections(name):
    parts = Path(__file__).with_name(name).read_text().split("== ", 1)[1].split("\n== ")
    return dict(part.split("\n", 1) for part in parts)


PROGRAMS, REJECTED = sections("programs.txt"), sections("rejected.txt")


def program_of(tmp_path, text):
    (tmp_path / "p.mask").write_text(text)
    return load(tmp_path / "p.mask")


def arguments_for(signature, rng):
    def value(each):
        if each.is_integer:
            return rng.choice([0, 1, 2, 3, rng.randrange(12)]).to_bytes(4, "little")
        return rng.randbytes(
            each.shape.size
            * (rng.choice([rng.randrange(20), rng.randrange(7, 12)]) if each.is_sequence else 1)
        )

    return {each.name: value(each) for each in signature.parameters}


def hold_against_the_interpreter(program, rng, calls):
    run, context, successes = StagedRun(program), {}, 0
    for _ in range(calls):
        export = rng.choice(list(program.exports))
        arguments = arguments_for(program.exports[export], rng)
        expected = interpreted(program, export, arguments, context)
        assert run.results(export, arguments, in_place=rng.random() < 0.5) == expected, (export, arguments)
        successes += isinstance(expected, list)
    return successes


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_staged_program_gives_what_the_interpreter_does(tmp_path, name):
    assert hold_against_the_interpreter(program_of(tmp_path, PROGRAMS[name]), random.Random(name), 30)


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 1000), marks=pytest.mark.full)], ids=str)
def test_so_does_a_random_one(tmp_path, seeds):
    successes = 0
    for seed in seeds:
        try:
            successes += hold_against_the_interpreter(
                program_of(tmp_path, random_program(seed)), random.Random(seed), 6
            )
        except SourceError as error:  # the generator does not know these two limits
            assert "needs a fixed length" in error.message or "no room to copy" in error.message, seed
    assert successes > 3 * len(seeds)


@pytest.mark.parametrize("name", REJECTED)
def test_what_cannot_be_staged_is_an_error_at_its_place(tmp_path, name):
    lines = REJECTED[name].split("\n")
    number, mark = next((n, line) for n, line in enumerate(lines) if line.startswith("#"))
    with pytest.raises(SourceError) as caught:
        program = program_of(tmp_path, REJECTED[name])
        stage(program, list(program.exports))
    assert mark.partition("^ ")[2] in caught.value.message
    assert (caught.value.location.line, caught.value.location.column) == (number, mark.index("^") + 1)


def staged(tmp_path, text):
    program = program_of(tmp_path, text)
    return stage(program, list(program.exports))


def calls_in(control):
    return [step for routine in control.routines for step in within(routine.body) if isinstance(step, Call)]


def test_no_kernel_has_an_empty_operand(tmp_path):
    program, kernels, _ = staged(tmp_path, PROGRAMS["slices that are always empty"])
    signatures = [program.exports[name] for name in kernels]
    assert signatures and all(p.shape.size for each in signatures for p in (*each.parameters, *each.results))


def test_a_fixed_export_is_left_alone(tmp_path):
    text = "fn last(a: u8[]) -> u8 { return a[len(a) - 1] }\n"
    text += "export fn f(a: secret u8[3]) -> public u8 { return last(a) == 7 }"
    program = program_of(tmp_path, text)
    assert not needs_control(program, "f")
    assert stage(program, ["f"]) == (program, ["f"], None)


def test_a_turn_is_one_kernel_that_goes_from_one_half_of_its_state_to_the_other(tmp_path):
    control = staged(tmp_path, PROGRAMS["a swap in a loop"]).control
    (loop,) = (step for step in control.entries["f"].routine.body if hasattr(step, "body"))
    (call,) = (step for step in within(loop.body) if isinstance(step, Call))
    assert [(cell in call.inputs, cell.halves) for cell in call.outputs] == [(True, 2)] * 2


def test_a_large_function_is_one_kernel_for_all_its_calls(tmp_path):
    control = staged(tmp_path, PROGRAMS["a fixed loop beside a run-time one"]).control
    assert [call.kernel for call in calls_in(control)].count("mix_1") == 2
    assert not any(name.startswith("mix") for name in set(control.kernels) - {"mix_1"})


def test_a_function_with_control_is_one_routine_for_all_its_calls(tmp_path):
    control = staged(tmp_path, PROGRAMS["a context"]).control
    runs = [step for routine in control.routines for step in within(routine.body) if isinstance(step, Run)]
    assert [run.routine.name for run in runs] == ["absorb"] * 3 and len({run.routine for run in runs}) == 1


def test_a_value_is_revealed_only_on_the_path_that_says_so(tmp_path):
    text = """export fn f(k: secret u8, n: public int) -> public u8 {
        let x = k & rotl(k, 1)
        if n == 1 { return reveal(x) }
        return 0
    }"""
    run = StagedRun(program_of(tmp_path, text))
    assert run.results("f", {"k": b"\3", "n": bytes(4)}) == [b"\0"]
    exports = run.staged.program.exports
    assert all(result.secret for name in run.kernels_run for result in exports[name].results)
    assert run.results("f", {"k": b"\3", "n": b"\1\0\0\0"}) == [b"\2"]
    assert run.kernels_run[-1].purpose is Purpose.RECOMBINE
    assert [(each.export, each.at.line) for each in run.staged.control.reveals] == [("f", 3)]


@pytest.mark.parametrize(
    "name", [name for name, text in PROGRAMS.items() if "reveal" not in text and "context" not in text]
)
def test_what_is_unmasked_follows_from_the_public_results(tmp_path, name):
    program, rng = program_of(tmp_path, PROGRAMS[name]), random.Random(name)
    run, signature = StagedRun(program), program.exports["f"]
    for _ in range(3):
        arguments, seen = arguments_for(signature, rng), {}
        secrets = [each.name for each in signature.parameters if each.secret]
        for values in product((b"\0", b"\3"), repeat=len(secrets)):
            arguments |= {each: v * len(arguments[each]) for each, v in zip(secrets, values, strict=True)}
            run.unmasked = []
            if isinstance(results := run.results("f", arguments), list):
                public = tuple(
                    v for v, each in zip(results, signature.results, strict=True) if not each.secret
                )
                assert seen.setdefault(public, run.unmasked) == run.unmasked


def test_no_result_is_unmasked_if_another_is_out_of_range(tmp_path):
    text = "export fn f(k: secret u8, t: public u8[]) -> (public u8, public u8) { return ~k, t[2] }"
    run = StagedRun(program_of(tmp_path, text))
    assert (run.results("f", {"k": b"\7", "t": b"ab"}), run.unmasked) == (Status.RANGE, [])
    assert (run.results("f", {"k": b"\7", "t": b"abc"}), run.unmasked) == ([b"\xf8", b"c"], [b"\xf8"])


def test_a_secret_parameter_has_one_reader_but_for_copies(tmp_path):
    control = staged(tmp_path, PROGRAMS["a loop over a message"]).control
    key = control.entries["f"].routine.inputs[0]
    readers = [
        call for call in calls_in(control) if any(getattr(e, "store", None) is key for e in call.inputs)
    ]
    assert len([call for call in readers if not isinstance(call.kernel, Helper)]) == 1


@pytest.mark.parametrize(
    ("name", "in_place", "apart"),
    [("blocks and a tail, unmasked as they are written", 1, 0), ("a stream cipher into a new array", 0, 1)],
)
def test_a_result_may_be_its_input_only_if_that_is_not_read_later(tmp_path, name, in_place, apart):
    entry = staged(tmp_path, PROGRAMS[name]).control.entries["f"]
    assert (len(entry.in_place), len(entry.apart)) == (in_place, apart)


@pytest.mark.parametrize(
    ("before", "after"), [("require(n < 9, ERROR_LENGTH)", ""), ("", "require(n < 9, ERROR_LENGTH)")]
)
def test_the_wrapper_is_told_if_a_length_is_refused_after_a_result_was_begun(tmp_path, before, after):
    text = f"""export fn f(t: public u8[], n: public int) -> public u8[len(t)] {{
        {before}; t[0] = 1; {after}; return t
    }}"""
    assert bool(staged(tmp_path, text).control.entries["f"].has_begun) == bool(after)


def test_an_index_is_checked_even_if_its_element_is_not_used(tmp_path):
    text = """export fn f(t: public u8[], k: secret u8) -> public u8 {
        let unused = k ^ t[4]; return select(1, k, t[5])
    }"""
    run = StagedRun(program_of(tmp_path, text))
    results = [run.results("f", {"t": bytes(length), "k": b"\7"}) for length in (4, 5, 6)]
    assert results == [Status.RANGE, Status.RANGE, [b"\7"]]


def test_too_much_control_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CONTROL_STEPS", 100)
    text = """export fn f(k: secret u32, n: public int) -> public u32 {
        for i in 0..99 { if n > i { k = rotl(k, i) } }; return k
    }"""
    with pytest.raises(SourceError, match="past the limit of 100 statements"):
        staged(tmp_path, text)


def test_a_kernel_may_not_unmask_what_staging_took_for_public(tmp_path, monkeypatch):
    text = "export fn f(k: secret u8, n: public int) -> public u8 { return (k & rotl(k, 1)) ^ n }"
    assert staged(tmp_path, text).control
    monkeypatch.setattr(Builder, "foresee", lambda *_: [Node(U8, False, 0xFF)])
    with pytest.raises(SourceError, match="would have to unmask"):
        staged(tmp_path, text)
