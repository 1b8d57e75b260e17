"""The proof of control code on the ELF: compiled code, mutants of it, and random control programs."""

import random
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from maskc.backends.control import thumb_calls
from maskc.compiler.frontend.library import load
from maskc.compiler.options import Options
from maskc.core.control_layout import Span
from maskc.core.support.run import Run
from maskc.translation import translate
from maskc.verify.control import entry_proof
from maskc.verify.control.entry_proof import EntryProof
from maskc.verify.control.functions import Functions
from maskc.verify.machine import Image
from support.control_machines import Thumb
from support.control_programs import random_program
from support.share_tracking import Breach, Tracker
from support.thumb import link


def compiled(**flags):
    program = load(Path(__file__).with_name("stream.mask"))
    return translate(program, list(program.exports), Options(effort=0, **flags), "stream")


@pytest.fixture(scope="module")
def stream():
    """All its blanking is by the helper, where a mutant can find it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(thumb_calls, "_LONGEST_UNROLLED", 0)
        return compiled()


def linked(folder, translation, function=None, pattern="", replacement=""):
    """With the first match in a function replaced. A `;` parts instructions."""
    text = translation.code
    if function:
        start = re.search(rf"^stream_(control_(\d+_)?)?{function}:", text, re.M).end()
        end = text.index(".fnend", start)
        body = "; ".join(
            " ".join(line.split("@")[0].split())
            for line in text[start:end].splitlines()
            if not line.strip().startswith(".loc")
        )
        body, count = re.subn(pattern, replacement, body, count=1)
        assert count, body
        text = f"{text[:start]}\n{body}\n{text[end:]}"
    (folder / "t.S").write_text(text)
    return Image.load(link(folder / "t.S", folder / "t.elf"))


def first_fault(image, code, exports=None):
    functions = Functions(image, code)
    outcomes = (EntryProof(code, functions, name, Run()).outcome() for name in exports or code.entries)
    return next((outcome.fault for outcome in outcomes if outcome.fault), "")


def breach(image, code, seed, calls):
    rng = random.Random(seed)
    tracker = Tracker(image, code, rng)
    try:
        for export in ["set_key", *rng.choices(list(code.entries), (1, 3, 3), k=calls)]:
            if tracker.call(export) is None:
                break
    except Breach as found:
        return str(found)
    return ""


@pytest.fixture(scope="module")
def image(stream, tmp_path_factory):
    return linked(tmp_path_factory.mktemp("stream"), stream)


def test_compiled_code_is_proved_with_the_kernels_that_it_calls(stream, image):
    code = stream.control
    functions = Functions(image, code)
    for name, entry in code.entries.items():
        outcome = EntryProof(code, functions, name, Run()).outcome()
        assert (outcome.fault, outcome.kernels) == ("", set(entry.kernels))
        assert 0 <= entry.stack_bytes - outcome.stack_bytes <= 8
    assert not breach(image, code, 0, 30)


_BLANKING = r"(bl stream_control_blank)"
_AFTER_LEAVE = r"(bl stream_control_leave;)"
MUTANTS = {
    "no check of an index": ("absorb", r"bhs\S* \w+_range", "nop", "beyond `text`"),
    "a check that is off by one": ("absorb", r"bhs(\S* \w+_range)", r"bhi\1", "beyond `text`"),
    "a signed check": ("absorb", r"bhs(\S* \w+_range)", r"bge\1", "beyond `text`"),
    "no check of a row": ("finish", r"bhs\S* \w+_range", "nop", "beyond `words`"),
    "half a row": ("finish", r"(lsls r\d, r\d), #3", r"\1, #2", "no whole sharing"),
    "beyond a table": ("update", r"(ands r\d, r\d), #3", r"\1, #7", "beyond `constant"),
    "a longer move": ("update", r"(bl \w+_move)", r"adds r2, #1; \1", "may reach beyond"),
    "a move into an input": ("update", r"(bl \w+_move)", r"mov r0, r1; \1", "may only read"),
    "a load of a share": ("absorb", _BLANKING, r"ldr r5, [r0]; \1", "takes shares of `sum`"),
    "a move of shares": (
        "absorb",
        _BLANKING,
        r"mov r2, r1; mov r1, r0; bl stream_control_move",
        "takes shares",
    ),
    "a store into a share": ("absorb", _BLANKING, r"str r1, [r0]; \1", "other than zero"),
    "a byte of a share": ("absorb", _BLANKING, r"movs r2, #0; strb r2, [r0]; \1", "less than a word"),
    "no blanking of a result": ("absorb", _BLANKING, "nop", "`sum` may be written while"),
    "half a blanking": ("absorb", _BLANKING, r"movs r1, #4; \1", "`sum` may be written while"),
    "an unaligned blanking": ("set_key", _BLANKING, r"adds r0, #2; subs r1, #4; \1", "unaligned"),
    "a frame that keeps its shares": (
        "finish",
        r"(.*)bl stream_control_blank",
        r"\1nop",
        "left on the stack",
    ),
    "an error that keeps them": ("fail", _BLANKING, "nop", "left on the stack"),
    "no protocol": ("absorb", r"bl \w+_read_context", "nop", "`sum` may be read while"),
    "no refresh": ("read_context", r"bne 2f", "nop", "may be read while"),
    "no refresh in a frame": ("read_frame", r"blx r4", "movs r0, #0", "may be read while"),
    "a reader that is not recorded": ("read_context", r"stmia r1!, \{r2, r5\}", "nop", "while"),
    "another's number": ("finish", r"movs r2, #4", "movs r2, #2", "while"),
    "the wrong half": ("absorb", r"cbz (r\d, \S+; adds)", r"cbnz \1", "`sum`|overlap"),
    "no flip": ("absorb", rf"{_AFTER_LEAVE}(.*?)cbnz", r"\1\2cbz", "`sum`"),
    "swapped operands": (
        "finish",
        r"(bl stream_finish_1_kernel)",
        r"mov r5, r1; mov r1, r2; mov r2, r5; \1",
        "never does|was read by",
    ),
    "one sharing twice": ("finish", r"(bl stream_finish_1_kernel)", r"mov r1, r2; \1", "may overlap"),
    "rows to a kernel": (
        "finish",
        r"bl stream_u32_kernel_copy",
        "mov r1, r2; ldr r0, [sp]; bl stream_u32_kernel_refresh",
        "changed in place|only to be read",
    ),
    "another shape": (
        "set_key",
        r"bl stream_u32x2_kernel_copy",
        "bl stream_u32_kernel_copy",
        "no whole sharing",
    ),
    "the middle of a kernel": (
        "set_key",
        r"(bl stream_u32x2_kernel_copy)",
        r"\1 + 4",
        "no kernel or control code",
    ),
    "a wrong link": ("set_key", r"(#:lower16:stream_absorb_1_kernel)", r"\1 + 4", "in place of the address"),
    "a link that is not tested": ("absorb", r"beq\S* \w+_order", "nop", "lacks the Thumb bit"),
    "a blank key that is fresh": (
        "set_key",
        r"bl stream_u32x2_kernel_copy",
        "movs r0, #0",
        "is blank, which its words",
    ),
    "a result that is not written": (
        "finish",
        r"(.*)bl stream_finish_\d_kernel",
        r"\1movs r0, #0",
        "the result",
    ),
    "interrupts on": ("set_key", r"bl stream_control_enter", "nop", "outside the gate"),
    "interrupts left off": ("set_key", r"bl stream_control_leave", "nop", "without leaving the gate"),
    "a refusal that is ignored": ("enter", r"cbz r0, 1f", "nop", "outside the gate"),
    "a failure that is ignored": ("leave", r"bne\S* \w+_fail", "nop", "has failed"),
    "an error that returns 0": ("fail", r"(mov sp, r6)", r"movs r0, #0; \1", "return 0"),
    "a register that is not kept": ("absorb", _BLANKING, r"mov r8, r0; \1", "r4 to r11"),
    "a lost return address": ("update", r"(pop \{pc\})", r"str r1, [sp]; \1", "where it goes is not known"),
    "the caller's stack": ("set_key", _BLANKING, r"str r0, [r6, #24]; \1", "its part of the stack"),
    "the dead stack": ("set_key", _BLANKING, r"ldr r2, [sp, #-4]; \1", "its part of the stack"),
    "a stack that grows": ("absorb", _AFTER_LEAVE, r"\1 push {r0, r1};", "bytes of stack|known"),
    "recursion": (
        "absorb",
        _AFTER_LEAVE,
        r"\1 bl stream_control_1_absorb;",
        "bytes of stack|known",
    ),
    "blanking one word more": ("blank", r"adds r1, #32", "adds r1, #36", "beyond the bytes"),
    "blanking one word less": ("blank", r"bhs 3b", "bhi 3b", "before all is blank"),
    "blanking with ones": ("blank", r"movs r3, #0", "movs r3, #1", "other than zero"),
    "zeroing one byte more": ("zero", r"adds r1, #4", "adds r1, #5", "beyond the bytes"),
    "moving one byte more": ("move", r"adds r2, #4", "adds r2, #5", "beyond the bytes"),
}
_REACHED_BY = {
    "set_key": ["set_key"],
    "absorb": ["update"],
    "update": ["update"],
    "zero": ["update"],
    "move": ["update"],
}


_QUICK = {
    *("no check of an index", "a load of a share", "no refresh", "the wrong half", "swapped operands"),
    *("no blanking of a result", "another's number", "the middle of a kernel", "blanking one word less"),
}


def quick_or_full(names):
    return [name if name in _QUICK else pytest.param(name, marks=pytest.mark.full) for name in names]


@pytest.mark.parametrize("name", quick_or_full(MUTANTS))
def test_a_mutant_is_not_proved(stream, tmp_path, monkeypatch, name):
    function, pattern, replacement, message = MUTANTS[name]
    monkeypatch.setattr(entry_proof, "MOST_STEPS", 10_000)
    image = linked(tmp_path, stream, function, pattern, replacement)
    assert re.search(
        message, first_fault(image, stream.control, _REACHED_BY.get(function, ["finish", "update"]))
    )


def test_a_fault_names_its_instruction_and_its_caller(stream, tmp_path):
    fault = first_fault(linked(tmp_path, stream, "read_frame", "blx r4", "ldr r0, [r0]"), stream.control)
    assert re.match(
        r"at 0x\w+ \(\w+_read_frame\+0x\w+\) `ldr r0, \[r0\]`, called at 0x\w+ \(\w+_finish\+", fault
    )


@pytest.mark.full
def test_wrong_hints_cost_the_proof(stream, image):
    code = stream.control
    ((context, layout),) = code.contexts.items()
    key, total = sorted(layout.cells, key=lambda cell: cell.name)

    def fault(**changes):
        return first_fault(image, replace(code, contexts={context: replace(layout, **changes)}))

    def placed(cell, **changes):
        return {**layout.cells, cell: replace(layout.cells[cell], **changes)}

    assert "no whole sharing" in fault(cells={total: layout.cells[total]})
    assert "overlap" in fault(cells=placed(key, reader=layout.cells[total].reader))
    assert "may be read while" in fault(cells=placed(key, reader=layout.cells[key].reader + 4))
    assert "beyond" in fault(size=layout.size - 4)
    assert "only some of `sum`" in fault(message=Span(layout.message.offset, layout.message.size - 8))
    assert "which its words do not say" in fault(message=Span(0, 0))
    entries = {name: replace(each, stack_bytes=each.stack_bytes - 16) for name, each in code.entries.items()}
    assert "bytes of stack" in first_fault(image, replace(code, entries=entries))
    setter = replace(code.program.entries["set_key"], sets_key=False)
    program = replace(code.program, entries={**code.program.entries, "set_key": setter})
    assert "`secret_key` holds old" in first_fault(image, replace(code, program=program))


def test_a_stripped_elf_is_unproven(stream, image):
    symbols = {name: each for name, each in image.symbols.items() if "_control_" not in name}
    assert "local symbols" in first_fault(replace(image, symbols=symbols), stream.control)


def flipped(image, rng):
    """One bit of one halfword of the control code, or all of it for a NOP."""
    symbols = [each for name, each in image.symbols.items() if "_control_" in name and each.is_function]
    (symbol,) = rng.choices(symbols, [each.size for each in symbols])
    address = symbol.address + 2 * rng.randrange(symbol.size // 2)
    old = int.from_bytes(image.content(address, 2), "little")
    new = 0xBF00 if rng.random() < 0.2 else old ^ 1 << rng.randrange(16)
    (segment,) = (each for each in image.segments if each.address <= address < each.end)
    at = address - segment.address
    patched = replace(segment, data=segment.data[:at] + new.to_bytes(2, "little") + segment.data[at + 2 :])
    return replace(image, segments=tuple(patched if each is segment else each for each in image.segments))


@pytest.mark.full
@pytest.mark.parametrize("optimize", ["speed", "size"])
def test_no_mutant_that_is_proved_breaks_a_rule_when_run(tmp_path, monkeypatch, optimize):
    image = linked(tmp_path, stream := compiled(optimize=optimize))
    assert not first_fault(image, stream.control)
    monkeypatch.setattr(entry_proof, "MOST_STEPS", 10_000)
    outcomes = Counter()
    for seed in range(150):
        mutant = flipped(image, random.Random(seed))
        if first_fault(mutant, stream.control):
            outcomes["unproven"] += 1
        else:
            outcomes["proved"] += 1
            assert not breach(mutant, stream.control, seed, 25), seed
    assert outcomes["proved"] and outcomes["unproven"] > outcomes["proved"]


@pytest.mark.parametrize(
    "name",
    quick_or_full(
        [
            "no check of a row",
            "a load of a share",
            "half a blanking",
            "an error that keeps them",
            "no refresh",
            "no flip",
        ]
    ),
)
def test_the_concrete_runs_can_find_a_breach(stream, tmp_path, name):
    function, pattern, replacement, _ = MUTANTS[name]
    if name == "no check of a row":  # its loop keeps within the rows, so start that behind them
        function, pattern, replacement = "finish", r"bge \S+; (.*?)bhs\S* \w+_range", r"\1nop"
    assert breach(linked(tmp_path, stream, function, pattern, replacement), stream.control, 0, 60)


@pytest.mark.full
@pytest.mark.parametrize("seed, for_size", [(2, False), (2, True), (4, False), (5, True)])
def test_the_code_of_a_random_program_is_proved(tmp_path, seed, for_size):
    program, linkage = random_program(seed)
    for entry in program.entries.values():
        entry.sets_key = True
    machine = Thumb(tmp_path, program, linkage, for_size=for_size)
    assert not first_fault(machine.image, machine.code)
