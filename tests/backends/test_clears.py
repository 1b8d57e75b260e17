"""The cheap clears: two registers by one UMULL, and a store in the shadow of a load."""

from maskc.backends.armv7m.clearing import Clear, with_clears
from maskc.backends.armv7m.double_clears import Wait, group_waits
from maskc.backends.armv7m.instructions import Form, Instruction, Value
from maskc.backends.armv7m.stays import Move
from maskc.backends.exposure import Exposure
from maskc.compiler.leakage_model import load_model


def groups(waits, barred=()):
    found = group_waits([Wait(*wait) for wait in waits], [line not in barred for line in range(20)])
    return {line: [wait.register for wait in group] for line, group in found.items()}


def test_a_register_that_is_still_read_is_not_cleared_with_the_others():
    waits = [("r0", 0, 5), ("r1", 6, 7), ("r2", 2, 8), ("r3", 5, 9)]
    assert groups(waits) == {5: ["r0", "r2", "r3"]}
    assert groups(waits, barred={5, 7}) == {6: ["r1", "r2", "r3"]}


def test_only_an_odd_number_from_three_on_is_grouped():
    waits = [(f"r{number}", 0, 3 + number) for number in range(4)]
    assert groups(waits) == {3: ["r0", "r1", "r2"]}
    assert groups(waits[:2]) == {}


def clears(*instructions):
    moves = [Move(instruction, {}, None, True, False) for instruction in instructions]
    code = with_clears(moves, load_model("transition"))
    return [item if isinstance(item, Clear) else item.instruction.form for item in code[: len(moves) + 1]]


def test_the_store_bus_is_cleared_right_after_a_load_if_there_is_one():
    first, second = (Value(Exposure.of_share(1 << index)) for index in (0, 1))
    load = Instruction(Form.LOAD, result=Value())
    alu = Instruction(Form.ALU, "mvn", Value(), b=Value())
    before, after = (Instruction(Form.STORE, b=value) for value in (first, second))
    assert clears(before, load, alu, after) == [Form.STORE, Form.LOAD, Clear.STORE, Form.ALU, Form.STORE]
    # A gap that comes before the first store cannot part the two.
    assert clears(load, alu, before, after) == [Form.LOAD, Form.ALU, Form.STORE, Clear.STORE, Form.STORE]
