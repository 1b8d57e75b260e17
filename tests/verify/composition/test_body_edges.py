"""The checks that see each body once, on sharings that cross the edge of a body."""

import pytest

from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U32
from maskc.core.graph import GadgetGraph, GraphArray, Public, Scope, Slice, Use, element_of
from maskc.core.task import Task, TaskKind, TaskOperand

PINI, RPC = make_scheme("isw:mul=pini"), make_scheme("rpc")


def given():
    return Use(U32, "x", None)


def use(scheme, task_kind, *operands):
    kind = Kind.AND if task_kind is TaskKind.MUL else Kind.CONVERT
    task = Task(
        task_kind,
        Operation(kind, U32),
        (TaskOperand(U32, 1),) * len(operands),
        int(task_kind is not TaskKind.DECODE),
    )
    return Use(U32, task_kind.value, None, scheme.gadget(task), operands)


def refreshing(scheme):
    """A body that refreshes its argument."""
    x = given()
    return GadgetGraph(
        scheme.sharing, scheme.order, [x], [x, fresh := use(scheme, TaskKind.REFRESH, x)], [fresh]
    )


def call(body, operand):
    return Scope("g", body, (operand,), (given(),))


def loop(body, operand, trips, streams=0):
    """Unless it is a stream, the operand is captured."""
    return Scope("", body, (operand,), (tuple(given() for _ in range(trips)),), trips, streams=streams)


def messages(scheme, graph):
    return [finding.message for finding in scheme.rule.judge(graph).findings]


@pytest.mark.parametrize("reader", [None, "call", "loop", "result"])
def test_what_is_unmasked_has_no_other_reader(reader):
    x = given()
    opened = use(PINI, TaskKind.DECODE, fresh := use(PINI, TaskKind.REFRESH, x))
    scopes = {"call": [call(refreshing(PINI), fresh)], "loop": [loop(refreshing(PINI), fresh, 2)]}
    results = [Public(U32, operands=(opened,)), *([fresh] if reader == "result" else [])]
    body = GadgetGraph(PINI.sharing, PINI.order, [x], [x, fresh, opened, *scopes.get(reader, [])], results)
    y = given()
    kernel = GadgetGraph(
        PINI.sharing, PINI.order, [y], [y, Scope("f", body, (y,), (Public(U32), given())[: len(results)])], []
    )
    assert ["unmasked" in message for message in messages(PINI, kernel)] == ([True] if reader else [])


def test_a_loop_may_not_unmask_one_refresh_in_every_turn():
    x, captured = given(), given()
    opened = use(PINI, TaskKind.DECODE, captured)
    body = GadgetGraph(PINI.sharing, PINI.order, [captured], [captured, opened], [])
    fresh = use(PINI, TaskKind.REFRESH, x)
    assert messages(
        PINI, GadgetGraph(PINI.sharing, PINI.order, [x], [x, fresh, Scope("", body, (fresh,), (), 2)], [])
    )


def test_a_gadget_deep_inside_must_claim_what_the_rule_needs():
    def kernel(scheme):
        x, y, z = given(), given(), given()
        inner = GadgetGraph(
            PINI.sharing, PINI.order, [x], [x, product := use(scheme, TaskKind.MUL, x, x)], [product]
        )
        outer = GadgetGraph(PINI.sharing, PINI.order, [y], [y, scope := call(inner, y)], list(scope.results))
        return GadgetGraph(
            PINI.sharing, PINI.order, [z], [z, Scope("", outer, (z,), (given(),), 10**9, carries=1)], []
        )

    assert not messages(PINI, kernel(PINI))  # and no unrolling of this many turns would end
    (message,) = messages(PINI, kernel(make_scheme("isw")))
    assert "does not cover `mul`" in message


@pytest.mark.parametrize(("trips", "is_accepted"), [(1, True), (2, False)])
def test_expansion_counts_a_captured_sharing_once_a_turn(trips, is_accepted):
    x = given()
    assert (
        not messages(RPC, GadgetGraph(RPC.sharing, RPC.order, [x], [x, loop(refreshing(RPC), x, trips)], []))
    ) == is_accepted


@pytest.mark.parametrize("readers", [1, 2])
def test_expansion_counts_the_readers_of_what_a_call_returns(readers):
    x = given()
    scope = call(refreshing(RPC), x)
    uses = [use(RPC, TaskKind.REFRESH, *scope.results) for _ in range(readers)]
    assert (
        len(messages(RPC, GadgetGraph(RPC.sharing, RPC.order, [x], [x, scope, *uses], uses))) == readers - 1
    )


@pytest.mark.parametrize(("index", "is_accepted"), [(3, True), (2, False)])
def test_expansion_counts_the_readers_of_each_element_of_an_array(index, is_accepted):
    array = GraphArray(U32, "x", 4, is_secret=True)
    element = element_of(array, index, None)
    steps = [loop(refreshing(RPC), Slice(array, range(3)), 3, streams=1), element]
    graph = GadgetGraph(
        RPC.sharing, RPC.order, [Slice(array, range(4))], [*steps, use(RPC, TaskKind.REFRESH, element)], []
    )
    assert (not messages(RPC, graph)) == is_accepted


def test_an_unmasked_array_is_exposed_only_if_it_is_read():
    scheme, array = make_scheme("none"), GraphArray(U32, "x", 4, is_secret=True)
    whole, scope = Slice(array, range(4)), loop(refreshing(scheme), Slice(array, range(1, 4)), 3, streams=1)
    assert scheme.rule.exposed_secret(GadgetGraph(scheme.sharing, scheme.order, [whole], [], [])) is None
    assert (
        scheme.rule.exposed_secret(GadgetGraph(scheme.sharing, scheme.order, [whole], [scope], [])).name
        == "x[1]"
    )
