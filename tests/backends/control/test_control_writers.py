"""Both writers against the model of control programs."""

from collections import Counter
from itertools import product

import pytest

from maskc.core import control as c
from maskc.core.algebra.scalars import U8
from maskc.core.control import Home, Region, Status, Store
from maskc.core.control_layout import PRIVILEGE
from maskc.core.interface import Buffer, Direction, Shape
from maskc.verify.machine import Image
from support.control_comparison import compare
from support.control_machines import Host, Thumb
from support.control_model import Model, Trace, results
from support.control_programs import AT, SHAPES, linked, random_program
from support.thumb import link


def _sweep(machine, seeds, folder, calls=40):
    statuses = Counter()
    for seed in seeds:
        program, linkage = random_program(seed, is_large=seed % 10 == 3)
        (folder / str(seed)).mkdir()
        running = machine(folder / str(seed), program, linkage, for_size=seed % 2 == 0)
        statuses += compare(running, program, linkage, seed, calls)
    return statuses


@pytest.mark.parametrize(("machine", "seeds"), [(Thumb, range(2, 5)), (Host, range(1))])
def test_random_programs_do_what_the_model_does(machine, seeds, tmp_path):
    statuses = _sweep(machine, seeds, tmp_path, calls=150 // len(seeds))
    assert {0, 1, 3, PRIVILEGE, Status.ORDER, Status.RANGE} <= set(statuses)


@pytest.mark.full
@pytest.mark.parametrize(("machine", "seeds"), [(Thumb, range(5, 55)), (Host, range(1, 14))])
def test_many_random_programs(machine, seeds, tmp_path):
    assert set(_sweep(machine, seeds, tmp_path)) == {0, 1, 3, PRIVILEGE, *Status}


def _alone(*routines, buffers=None, context=None):
    entries = {routine.name: c.Entry(routine, {}, [], [], False) for routine in routines}
    program = c.ControlProgram(entries, list(routines), list(buffers or ()), [context] * bool(context), [])
    return program, linked(program, buffers)


def _computing(name, word, values):
    result = Store("result", Home.OUTPUT, 4)
    return c.Routine(name, AT, None, [result], values, [], [c.Set(Region(result, 0, 4), word)])


@pytest.mark.parametrize("machine", [Thumb, pytest.param(Host, marks=pytest.mark.full)])
def test_each_operator_at_its_edges_with_constants_on_either_side(machine, tmp_path):
    edges = (0, 1, 2, 31, 32, 255, 256, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)
    values = [Store(name, Home.VALUE, 4) for name in "ab"]
    a, b = (c.Load(Region(store, 0, 4)) for store in values)
    forms = [(a, b), *((a, edge) for edge in edges), *((edge, a) for edge in (0, 2, 0x80000000))]
    words = [c.Binary(operator, *form) for operator in c.Operator for form in forms]
    program, linkage = _alone(*(_computing(f"f{n}", word, values) for n, word in enumerate(words)))
    running, model = machine(tmp_path, program, linkage), Model(c.Context(""), linkage)
    for word, routine in zip(words, program.routines, strict=True):
        for pair in product(edges, edges if word.right is b else [0]):
            result = bytearray(4)
            passed = zip(
                (*routine.outputs, *values), (result, *(x.to_bytes(4, "little") for x in pair)), strict=True
            )
            status = model.call(routine, dict(passed), Trace())
            assert running.call(routine.name, 0, [running.memory, *pair], Trace()) == status, (word, pair)
            assert status or running.read(running.memory, 4) == result, (word, pair)


def test_only_a_true_swap_of_bytes_becomes_one_instruction(tmp_path):
    values = [Store(name, Home.VALUE, 4) for name in "ab"]
    a, b = (c.Load(Region(store, 0, 4)) for store in values)

    def swap(other, mask, join):
        parts = ((a, mask, 8), (other, 0xFF00FF00, 24))
        turned = (c.Binary(c.Operator.ROTATE_RIGHT, c.Binary(c.Operator.AND, x, m), n) for x, m, n in parts)
        return c.Binary(join, *turned)

    words = [
        swap(a, 0xFF00FF, c.Operator.OR),
        swap(b, 0xFF00FF, c.Operator.OR),
        swap(a, 0xFF01FF, c.Operator.XOR),
    ]
    running = Thumb(tmp_path, *_alone(*(_computing(f"f{n}", word, values) for n, word in enumerate(words))))
    assert (tmp_path / "t.S").read_text().count("rev ") == 1
    for name, expected in {"f0": "11223544", "f1": "55227744", "f2": "10223544"}.items():
        running.call(name, 0, [running.memory, 0x11223544, 0x55667788], Trace())
        assert running.read(running.memory, 4).hex() == expected


@pytest.mark.parametrize(("machine", "for_size"), [(Thumb, False), (Thumb, True), (Host, False)])
def test_a_move_is_right_for_every_overlap_and_touches_nothing_when_it_fails(machine, for_size, tmp_path):
    text, values = Store("text", Home.OUTPUT, None), [Store(name, Home.VALUE, 4) for name in "abn"]
    to, source, count = (c.Load(Region(store, 0, 4)) for store in values)
    move = c.Move(Region(text, to, count), Region(text, source, count))
    running = machine(tmp_path, *_alone(c.Routine("move", AT, None, [text], values, [], [move])), for_size)
    places = (0, 1, 4, 17, 40, 41, 0xFFFFFFFF)
    for to, source, count in product(places, places, (0, 1, 3, 4, 7, 16, 23, 36, 40, 41, 0xFFFFFFFF)):
        running.write(running.memory, expected := bytearray(range(48)))
        if fits := max(to, source) + count <= 40:
            expected[3 + to : 3 + to + count] = expected[3 + source : 3 + source + count]
        status = running.call("move", 0, [running.memory + 3, 40, to, source, count], Trace())
        assert (status, running.read(running.memory, 48)) == (0 if fits else Status.RANGE, expected)


@pytest.mark.parametrize("status", [0, Status.TAG])
def test_revealed_bytes_do_not_stay_on_the_stack(status, tmp_path):
    cell, result = c.Cell("x", Home.FRAME, SHAPES[2]), Store("result", Home.OUTPUT, 36)
    first, second = (Store(name, Home.FRAME, 36) for name in ("revealed", "passed on"))
    call = c.Call("reveal", (Region(first, 0, 36),), (cell,))
    body = [c.Zero(cell), call, c.Move(Region(result, 0, 36), Region(first, 0, 36))]
    inner = c.Routine("inner", AT, None, [result], [], [cell, first], body)
    body = [c.Run(inner, (Region(second, 0, 36),), ()), c.Require(int(not status), Status.TAG)]
    buffers = (Buffer("", Shape(U8, (36,)), 0, Direction.OUT), Buffer("", cell.shape, 2, Direction.IN))
    program, linkage = _alone(
        inner, c.Routine("outer", AT, frame=[second], body=body), buffers={"reveal": buffers}
    )
    running = Thumb(tmp_path, program, linkage)
    assert running.call("outer", 0, [], Trace()) == status
    (revealed,) = results(linkage.kernels["reveal"], [bytes(72)])
    assert not any(revealed[at : at + 4] in running.stack for at in range(0, 36, 4))
    assert running.deepest == running.code.entries["outer"].stack_bytes


def test_the_linker_drops_a_keys_kernels_with_the_entry_that_sets_it(tmp_path):
    key, state = c.Cell("key", Home.KEY, SHAPES[0]), c.Cell("state", Home.MESSAGE, SHAPES[0])
    context = c.Context("", [key, state], {"use": key})
    setting = c.Routine("set", AT, context, body=[c.Call("make", (key,), ())])
    using = c.Routine("run", AT, context, body=[c.Call("use", (state,), (key,))])
    out, read = (Buffer("", key.shape, 2, direction) for direction in (Direction.OUT, Direction.IN))
    program, linkage = _alone(setting, using, buffers={"make": (out,), "use": (out, read)}, context=context)
    Thumb(tmp_path, program, linkage)

    def kept(*entries):
        flags = ["-Wl,--gc-sections", *(f"-Wl,-u,t_{entry}_kernel" for entry in entries)]
        symbols = Image.load(link(tmp_path / "t.S", tmp_path / "less.elf", *flags)).symbols
        return sum(kernel.symbol in symbols for kernel in linkage.kernels.values())

    assert (kept("run"), kept("set", "run")) == (0, 3)
