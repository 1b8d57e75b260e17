"""Each pass on a few lines of IR, with what must come out. support/pass_files.py has the form of a file."""

import pytest
from xdsl.utils.exceptions import VerifyException

from support.pass_files import TESTS, after, before, file_of, filecheck, passes, run_line

each_file = pytest.mark.parametrize("path", sorted(TESTS.rglob("*.mlir")), ids=lambda path: path.stem)


@each_file
def test_the_pass_gives_what_its_file_says(path):
    printed = after(path.read_text())
    assert filecheck(path, printed) == 0, f"after the pass:\n{printed}"


@each_file
def test_the_checks_fail_if_the_pass_does_nothing(path, capsys):
    assert filecheck(path, before(path.read_text())) == 1
    assert "Current position" in capsys.readouterr().err  # a check has failed, not the reading of one


@pytest.mark.parametrize("name", sorted(passes()))
def test_every_pass_has_a_file_that_its_docstring_points_to(name):
    path = file_of(name)
    assert run_line(path.read_text())[0] == name
    assert path.relative_to(TESTS.parent).as_posix() in passes()[name].__doc__


def test_a_pass_that_leaves_broken_ir_is_caught(monkeypatch):
    def drop_an_operand(self, context, module):
        op = next(op for op in module.walk() if op.name == "circuit.xor")
        op.operands = op.operands[:1]

    monkeypatch.setattr(passes()["simplify"], "apply", drop_an_operand)
    with pytest.raises(VerifyException, match="takes 2 operands"):
        after(file_of("simplify").read_text())
