"""The sizes that an export refuses in its opening, held against the interpreter."""

import itertools

import pytest

from maskc.capi.opening import refusal
from maskc.compiler.control.staging import stage
from maskc.compiler.control.words import binary
from maskc.compiler.frontend.library import load
from maskc.core.control import Binary, Count, Load, Status
from maskc.firmware.interpreted import interpret_calls
from maskc.firmware.script import Call

HELPERS = """
context key fixed: public int
export fn fix(size: public int) { fixed = size }

fn is_allowed(size: int) -> u32 {
    if size == 1 { return 1 }
    if size < 3 { return 0 }
    return size != 5
}

fn check(size: int, bytes: u8[]) {
    require(is_allowed(size) != 0, ERROR_LENGTH)
    require(fixed != 1, ERROR_ORDER)
    require(len(bytes) >= fixed, ERROR_LENGTH)
}
"""


def value(word, values):
    match word:
        case Binary():
            return binary(word.operator, value(word.left, values), value(word.right, values))
        case Count():
            return len(values[word.store.name])
        case Load(region):
            given = values[region.store.name]
            return (
                given
                if isinstance(given, int)
                else int.from_bytes(given[region.start :][: region.count], "little")
            )
    return word


def outcomes(folder, body):
    """For each call, whether the opening refuses it and whether the interpreter does."""
    head = "export fn f(n: public int, word: public u8, x: public u8[]) -> public u8[n]"
    (folder / "f.mask").write_text(f"{HELPERS}\n{head} {{\n{body}\nlet out: u8[n]\nreturn out\n}}")
    program = load(folder / "f.mask")
    word = refusal(stage(program, ["fix", "f"]).control.entries["f"].routine)
    for fixed, n, byte, size in itertools.product(range(3), range(7), (b"\1", b"\xff"), range(4)):
        _, answer = interpret_calls(program, [Call("fix", [fixed]), Call("f", [n, byte, bytes(size)])])
        found = value(word, {"fixed": fixed, "n": n, "word": byte, "x": bytes(size)})
        yield found == 1, answer.status == Status.LENGTH


@pytest.mark.parametrize(
    "body",
    [
        "check(n, x)",
        "check(n + 1, x)\ncheck(len(x), x[0..len(x)])",
        "let most = 2\nif word + 1 == 0 { most = 2 * len(x) }\nrequire(n <= most, ERROR_LENGTH)",
        "require(n != 2, ERROR_TAG)\nrequire(n % 2 == 1, ERROR_LENGTH)",
    ],
)
def test_it_refuses_just_what_the_export_does(tmp_path, body):
    assert set(outcomes(tmp_path, body)) == {(False, False), (True, True)}


def test_it_says_nothing_of_what_follows_a_loop(tmp_path):
    body = "let sum = 0\nfor i in 0..len(x) { sum += i }\nrequire(n <= sum, ERROR_LENGTH)"
    assert set(outcomes(tmp_path, f"require(n != 0, ERROR_LENGTH)\n{body}")) == {
        (False, False),
        (False, True),
        (True, True),
    }
