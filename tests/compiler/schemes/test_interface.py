"""Choosing a scheme, and adding one without touching the compiler."""

import pytest

from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.schemes.boolean.unmasked import NothingMasked
from maskc.compiler.schemes.registry import SCHEMES, make_scheme
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra.operations import Kind
from maskc.core.support.errors import MaskcError
from maskc.core.task import TaskKind
from support.compiling import function, jobs, needs_arm, run, translate
from support.language import load


@pytest.mark.parametrize(
    ("text", "order", "name", "shares"),
    [("isw", 31, "isw", 32), ("none", 5, "none", 1), (" isw: mul = pini, rule=best", 1, "isw:mul=pini", 2)],
)
def test_scheme_strings(text, order, name, shares):
    scheme = make_scheme(text, order)
    assert (str(scheme), scheme.shares) == (name, shares)


@pytest.mark.parametrize(
    ("text", "order", "message"),
    [
        ("isw", 0, "orders 1 to 31"),
        ("isw", 32, "orders 1 to 31"),
        ("iws", 1, "no scheme"),
        ("isw:pini", 1, "key=value"),
        ("isw:mul=dom", 1, "isw or pini"),
        ("isw:mul=isw,mul=pini", 1, "twice"),
        ("none:mul=isw", 1, "takes none"),
    ],
)
def test_bad_scheme_strings(text, order, message):
    with pytest.raises(MaskcError, match=message):
        make_scheme(text, order)


class Reversed(Scheme):
    """A toy with no security: x is (r, r + x with its bits reversed), and powers are taken whole."""

    name, orders, native_tasks = "reversed", range(1, 2), frozenset(TaskKind)
    shares, rule = 2, NothingMasked()

    def define(self, task):
        def body(builder, *operands):
            plain = [(s[0] ^ s[1]).apply(Kind.BITREV) if len(s) == 2 else s[0] for s in operands]
            result = builder.apply(task.operation, *plain)
            if not task.lanes:
                return [result]
            mask = builder.random(result.type)
            return [mask, mask ^ result.apply(Kind.BITREV)]

        return self.trace(task.kind.value, task, body)


@pytest.mark.parametrize("target", ["c", pytest.param("armv7m", marks=needs_arm)])
def test_a_new_scheme_goes_through_the_pipeline(tmp_path, monkeypatch, target):
    monkeypatch.setitem(SCHEMES, "reversed", Reversed)
    source = function("(x: secret F, y: secret F, p: public F) -> secret F[2]", "[x ** 254 * y + p, 3 * y]")
    translation = translate(tmp_path, source, scheme="reversed", target=target, harden="none")
    arguments = {"x": b"\x53", "y": b"\x1c", "p": b"\x07"}
    assert jobs(translation.masked["toy_f_kernel"])["pow"] == 1
    assert run(tmp_path, translation, [arguments]) == [interpret(load(tmp_path, source), "f", arguments)]
