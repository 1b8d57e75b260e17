"""Broken control programs, and kernels that do not go together."""

from collections import Counter
from types import SimpleNamespace

import pytest

from maskc.compiler.schemes.registry import make_bridge, make_scheme
from maskc.core import control as c
from maskc.core.algebra.scalars import U8, U32, Field
from maskc.core.control import Cell, Helper, Home, Region, Store
from maskc.core.interface import Buffer, Direction, Purpose, Shape
from maskc.core.support.errors import Location
from maskc.core.task import TaskKind
from maskc.verify.control.composition import Callee, composition_findings
from maskc.verify.control.program import program_findings

AT, WORD = Location("p.mask", 1, 1), Shape(U32)
COPY = Helper(Purpose.COPY, WORD)
_OUT, _IN = (Buffer("", WORD, 2, direction) for direction in (Direction.OUT, Direction.IN))
BUFFERS = {
    COPY: (_OUT, _IN),
    "one": (_OUT, _IN),
    "other": (_OUT, _IN),
    "bridge": (_OUT, _IN),
    "two": (_OUT, _IN, _IN),
    "plain": tuple(Buffer("", Shape(U8, (4,)), 0, direction) for direction in (Direction.OUT, Direction.IN)),
}


def members():
    made = [
        *(
            Store("key", Home.INPUT, 1, WORD),
            Store("rows", Home.INPUT, None, WORD),
            Store("text", Home.INPUT, None),
        ),
        *(Store("result", Home.OUTPUT, 1, WORD), Store("out", Home.OUTPUT, 8), Store("bytes", Home.FRAME, 8)),
        *(
            Cell("x", Home.FRAME, WORD),
            Cell("y", Home.FRAME, WORD, 2),
            Cell("wide", Home.FRAME, Shape(U32, (2,))),
        ),
        *(Cell("kept", Home.KEY, WORD), Store("sum", Home.MESSAGE, 4), Store("given", Home.INPUT, None)),
    ]
    return SimpleNamespace(**{each.name: each for each in made})


def call(kernel, *operands):
    output, *inputs = (Region(each, 0, 1) if isinstance(each, Store) else each for each in operands)
    return c.Call(kernel, (output,), tuple(inputs), AT)


def findings(steps):
    """`steps(m)` come between a kernel that reads the key into x, and one that writes the result."""
    m = members()
    context = c.Context("", [m.kept, m.sum])
    m.inner = c.Routine(
        "inner", AT, context, [], [m.given], [], [call("plain", Region(m.sum, 0, 4), Region(m.given, 0, 4))]
    )
    m.entry = c.Routine(
        "f", AT, context, [m.result, m.out], [m.key, m.rows, m.text], [m.bytes, m.x, m.y, m.wide]
    )
    m.block = c.Block([])
    m.block.body = [*steps(m), call("other", m.result, m.x)]
    m.entry.body = [call("one", m.x, m.key), m.block]
    program = c.ControlProgram(
        {"f": c.Entry(m.entry, {}, [], [], False)}, [m.inner, m.entry], [], [context], []
    )
    return " ".join(each.message for each in program_findings(program, BUFFERS, {"bridge"}))


def test_a_program_that_keeps_the_rules_has_no_finding():
    def steps(m):
        turn = [call(COPY, m.y, Region(m.rows, c.Count(m.text), 1)), call("two", m.y, m.y, m.kept)]
        return [
            c.While(c.Load(Region(m.text, 0, 1)), turn),
            call("one", m.x, m.key),
            call(COPY, m.x, m.key),
            call("plain", Region(m.bytes, 0, 4), Region(m.bytes, 4, 4)),
            c.Run(m.inner, (), (Region(m.text, 0, 4),)),
            c.If(c.Count(m.text), [c.Zero(m.y)], [c.Require(0, c.Status.TAG)]),
            call("bridge", m.x, m.y),
        ]

    assert findings(steps) == ""


BROKEN = [
    ("taken for plain", lambda m: [c.Require(c.Load(Region(m.key, 0, 4)), c.Status.TAG)]),
    ("taken for plain", lambda m: [c.Move(Region(m.bytes, 0, 1), Region(m.rows, 0, 1))]),
    ("taken for plain", lambda m: [c.Set(Region(m.result, 0, 1), 0)]),
    (
        "taken for plain",
        lambda m: [c.Zero(Region(m.bytes, c.Binary(c.Operator.AND, 1, c.Load(Region(m.rows, 0, 1))), 1))],
    ),
    ("only to be read", lambda m: [c.Set(Region(m.text, 0, 1), 0)]),
    ("only to be read", lambda m: [call(COPY, m.key, m.x)]),
    ("two counts", lambda m: [c.Move(Region(m.bytes, 0, 2), Region(m.text, 0, 1))]),
    ("1, 2 or 4", lambda m: [c.Set(Region(m.bytes, 0, 3), 0)]),
    ("not this routine's", lambda m: [c.Set(Region(m.bytes, 0, 1), c.Load(Region(m.given, 0, 1)))]),
    ("no count", lambda m: [c.Set(Region(m.bytes, 0, 1), c.Count(m.bytes))]),
    ("not given its results", lambda m: [call("two", m.y, m.x)]),
    ("not what its kernel takes", lambda m: [call("one", m.wide, m.x)]),
    ("not what its kernel takes", lambda m: [call("plain", Region(m.bytes, 0, 4), m.x)]),
    ("not what its kernel takes", lambda m: [call("plain", Region(m.bytes, 0, 4), Region(m.text, 0, 3))]),
    ("not what its kernel takes", lambda m: [call(COPY, m.y, Region(m.rows, 0, 2))]),
    ("writes `out` itself", lambda m: [call("plain", Region(m.out, 0, 4), Region(m.text, 0, 4))]),
    ("only to copies", lambda m: [call("one", m.y, m.rows)]),
    ("only to copies", lambda m: [call(COPY, m.result, m.x), call("one", m.y, m.result)]),
    ("two kernels or positions", lambda m: [call("other", m.y, m.key)]),
    ("with no refresh", lambda m: [call("bridge", m.y, m.key)]),
    ("`x` twice", lambda m: [call("two", m.y, m.x, m.x)]),
    ("`x` twice", lambda m: [call("one", m.x, m.x)]),
    ("`bytes` twice", lambda m: [call("plain", Region(m.bytes, 0, 4), Region(m.bytes, 3, 4))]),
    ("`bytes` twice", lambda m: [call("plain", Region(m.bytes, 0, 4), Region(m.bytes, c.Count(m.text), 4))]),
    ("`sum` twice", lambda m: [c.Run(m.inner, (), (Region(m.sum, 0, 4),))]),
    ("before it is written", lambda m: [c.If(c.Count(m.text), [c.Zero(m.y)]), call("one", m.x, m.y)]),
    ("before it is written", lambda m: [c.While(c.Count(m.text), [c.Zero(m.y)]), call("one", m.x, m.y)]),
    ("no fresh sharing", lambda m: [c.If(c.Count(m.text), [c.Leave(m.block)])]),
    ("no fresh sharing", lambda m: [call("bridge", m.result, m.x), c.Leave(m.block)]),
    (
        "no fresh sharing",
        lambda m: [
            call(COPY, m.result, m.x),
            c.While(1, [c.If(c.Count(m.text), [c.Leave(m.block)]), c.Zero(Region(m.result, 0, 1))]),
        ],
    ),
    ("from outside", lambda m: [c.Leave(c.Block([]))]),
    ("may recurse", lambda m: [c.Run(m.entry, (), ())]),
    ("not given its results", lambda m: [c.Run(m.inner, (), (Region(m.rows, 0, 1),))]),
    ("not given its results", lambda m: [c.Run(m.inner, (), (3,))]),
    ("half written", lambda m: [call(COPY, m.kept, m.x)]),
]


@pytest.mark.parametrize("message, steps", BROKEN)
def test_a_broken_program_is_found(message, steps):
    assert message in findings(steps)


def composed(
    writer, reader, refresh, order=2, bridges=(), refreshes_by=TaskKind.REFRESH, is_strong=True, before=None
):
    """One kernel reads what another has written. Each is given by its scheme."""
    shape = Shape(Field(8, 0x11B))
    cell = Cell("x", Home.FRAME, shape)
    routine = c.Routine("f", AT, body=[c.Call("writer", (cell,), ()), c.Call("reader", (), (cell,))])
    callees = {}
    for key, text in {"writer": writer, "reader": reader, Helper(Purpose.REFRESH, shape): refresh}.items():
        scheme = make_scheme(text, order) if isinstance(text, str) else text
        uses = [SimpleNamespace(task_kind=refreshes_by, gadget=SimpleNamespace(has=lambda *_: is_strong))]
        uses[0].shared_operands = [SimpleNamespace(task_kind=before)]
        graph = SimpleNamespace(sharing=scheme.sharing, order=order, runs=uses.copy)
        callees[key] = Callee(str(text), [Buffer("", shape, 1, Direction.IN)], graph, scheme.rule)
    program = c.ControlProgram({}, [routine], [], [], [])
    return " ".join(each.message for each in composition_findings(program, callees, bridges))


@pytest.mark.parametrize("scheme", ["isw", "isw:rule=sni", "isw:mul=pini", "ipm", "packed", "shamir"])
def test_kernels_of_one_scheme_go_together(scheme):
    assert composed(scheme, scheme, scheme) == ""


def test_a_sharing_crosses_to_the_tight_rule_only_by_a_refresh_of_that_rule():
    assert composed("isw", "packed", "isw") == ""
    assert "asks more" in composed("packed", "isw", "isw")
    assert composed("packed", "isw", "isw", order=1) == ""
    assert composed("packed", "isw", "isw", bridges={"reader"}) == ""
    assert composed("packed", "isw", "isw", bridges={"writer"}) == ""
    assert "asks more" in composed("isw", "isw", "isw:rule=sni", bridges={"reader"})


@pytest.mark.parametrize("order", [1, 2])
def test_what_a_pini_kernel_writes_crosses_only_by_a_strong_refresh(order):
    pini, strong = "isw:mul=pini", "isw:rule=sni"
    assert composed("isw", pini, "isw", order) == ""
    assert "asks more" in composed(pini, "isw", "isw", order)
    assert "asks more" in composed(pini, strong, pini, order)
    assert composed(pini, "isw", "isw", order, {"reader"}) == ""
    assert composed(pini, strong, pini, order, {"reader"}) == ""
    assert "asks more" in composed(pini, "isw", pini, order, {"reader"})
    assert "not SNI" in composed(pini, strong, pini, order, {"reader"}, is_strong=False)
    assert "does not go with" in composed("packed", pini, pini, order, {"reader"})


def test_boolean_shares_are_the_code_that_sums_them():
    holders = {Field(8, 0x11B): make_scheme("isw", 1)}
    assert composed(make_bridge(holders, 1), "isw", "isw", order=1) == ""


def test_kernels_that_no_argument_joins_are_found():
    assert "other shares" in composed("isw", "ipm", "isw", order=1)
    assert "no argument" in composed("rpc", "rpc", "rpc", order=1)
    assert "more than refresh" in composed("isw", "isw", "isw", refreshes_by=TaskKind.AFFINE)


@pytest.mark.parametrize(
    ("scheme", "before", "is_strong", "is_found"),
    [
        ("isw:rule=sni", TaskKind.REFRESH, True, False),
        ("isw:rule=sni", None, True, True),
        ("isw:rule=sni", TaskKind.REFRESH, False, True),
        ("isw", TaskKind.REFRESH, True, True),
    ],
)
def test_a_refresh_may_go_on_to_zero_spare_lanes(scheme, before, is_strong, is_found):
    found = composed(scheme, scheme, scheme, refreshes_by=TaskKind.MIX, is_strong=is_strong, before=before)
    assert ("more than refresh" in found) == is_found


@pytest.mark.parametrize(
    ("other", "order", "bridges", "is_found"),
    [("isw", 2, (), False), ("packed", 1, (), False), ("packed", 2, (), True), ("isw", 1, {"reader"}, True)],
)
def test_a_parameter_crosses_to_no_other_scheme(other, order, bridges, is_found):
    shape, callees = Shape(Field(8, 0x11B)), {}
    given = Region(Store("x", Home.INPUT, 1, shape), 0, 1)
    for key, text in {"reader": "isw", "other": other}.items():
        scheme = make_scheme(text, order)
        graph = SimpleNamespace(sharing=scheme.sharing, order=order)
        callees[key] = Callee(key, [Buffer("", shape, 1, Direction.IN)], graph, scheme.rule)
    program = c.ControlProgram({}, [c.Routine("f", AT, body=[c.Call("reader", (), (given,))])], [], [], [])
    found = [each.message for each in composition_findings(program, callees, bridges)]
    assert any("reads a parameter" in each for each in found) == is_found


@pytest.mark.parametrize(("read", "is_found"), [(range(8), False), ((0, 9), False), ((1, 9), True)])
def test_masks_that_repeat_go_to_no_kernel_that_takes_them_for_independent(read, is_found):
    shape, callees = Shape(U32, (12,)), {}
    for key, text in {"reader": "isw", Helper(Purpose.REFRESH, shape): "fixed-masks"}.items():
        scheme = make_scheme(text, 1)
        graph = SimpleNamespace(
            sharing=scheme.sharing, order=1, runs=list, buffers={"x": range(12)}, readers=Counter(read)
        )
        callees[key] = Callee(text, [Buffer("x", shape, 2, Direction.IN)], graph, scheme.rule)
    body = [c.Call("reader", (), (Cell("x", Home.MESSAGE, shape),))]
    program = c.ControlProgram({}, [c.Routine("f", AT, body=body)], [], [], [])
    found = [each.message for each in composition_findings(program, callees, {"reader"})]
    assert any("repeats" in each for each in found) == is_found
