"""At order 2 and under every scheme, the proof by gadgets agrees with trying every pair of probes."""

import re
from collections import Counter
from dataclasses import replace
from functools import reduce

import pytest

from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra.operations import Kind
from maskc.core.netlist import Role
from maskc.core.task import TaskKind
from maskc.core.verdict import Verdict
from maskc.verify.binary.by_gadgets import gadget_proof
from maskc.verify.gadgets import check_function
from support.compiling import function, needs_arm
from support.gadgetwise import Compiled

pytestmark = needs_arm
full = pytest.mark.full
SECURE, INSECURE = Verdict.SECURE, Verdict.INSECURE


def product(field):
    return function(f"(a: secret {field}, b: secret {field}) -> secret {field}", "a * b")


TWO_PRODUCTS = function("(a: secret F16[2], b: secret F16[2]) -> secret F16[2]", "[a[0] * b[0], a[1] * b[1]]")
# Shamir's products have so much to spare that hardly one clear matters. A map of one sharing has less.
ONE_SHARING = function("(a: secret F16) -> secret F16", "3 * a")
PLAIN_CODE = "code:H=1/1/0/1/0/1"  # with no factor between its sums
PROGRAMS = {
    "isw": product("F4"),
    "isw:mul=pini": product("F4"),
    "ipm": product("F4"),
    "ipm:mul=dependent": function("(a: secret F4) -> secret F4", "a * (a + 1)"),
    "code": product("F4"),
    PLAIN_CODE: product("F4"),
    "code:k=2": TWO_PRODUCTS,
    "packed": TWO_PRODUCTS,
    "shamir": product("F16"),
    "shamir:mul=expand": product("F16"),
    "shamir:mul=open": product("F16"),
    "packed-shamir:width=2": TWO_PRODUCTS,
    "multiplicative": function("(a: secret F4) -> secret F4", "a ** 3"),
}
every_scheme = pytest.mark.parametrize("scheme", PROGRAMS)


def schemes(*left_out):
    kept = (scheme for scheme in PROGRAMS if scheme not in left_out)
    return pytest.mark.parametrize(
        "scheme", [pytest.param(s, marks=[full] * (s != PLAIN_CODE)) for s in kept]
    )


def compiled(folder, scheme):
    return Compiled(folder, PROGRAMS[scheme], scheme=scheme, effort=0)


@every_scheme
def test_compiled_code_is_proved(tmp_path, scheme):
    outcome = compiled(tmp_path, scheme).check()
    assert outcome.verdict is SECURE, outcome.reason


@full
@every_scheme
def test_enumeration_proves_it_too(tmp_path, scheme):
    outcome = compiled(tmp_path, scheme).enumerate()
    assert outcome.verdict is SECURE, outcome.reason


def clears_in_the_computation(kernel):
    """Without those around a draw, which lie before the first sum."""
    found, is_computing = [], False
    for number in range(kernel.where("")[0], kernel.where(".wipe:")[0]):
        line = kernel.lines[number]
        is_computing = bool(re.match(r"\s*eor", line)) or (is_computing and not re.match(r"\s*blx? ", line))
        found += [number] * (is_computing and "@ clear" in line)
    return found


@full
@every_scheme
def test_a_deleted_clear(tmp_path, monkeypatch, scheme):
    """Some are spare, and the others cost the proof. Enumeration must agree on the first, and find a leak."""
    monkeypatch.setattr(gadget_proof, "find_attack", lambda *suspects: None)  # slow where there is none
    source = ONE_SHARING if "shamir" in scheme else PROGRAMS[scheme]
    kernel, spare, refused = Compiled(tmp_path, source, scheme=scheme, effort=0), [], {}
    for number in clears_in_the_computation(kernel)[:40]:
        outcome = kernel.check({number: ""})
        if outcome.verdict is SECURE:
            spare.append(number)
        else:
            refused[number] = outcome.reason
    assert all(kernel.enumerate({number: ""}).verdict is SECURE for number in spare[-2:])
    likeliest = sorted(refused, key=lambda number: "do not compose" not in refused[number])
    assert likeliest
    # The XOR of two of Shamir's shares is one linear form of the masks, and leaks no more than a share.
    if "shamir" not in scheme:
        assert any(kernel.enumerate({number: ""}).verdict is INSECURE for number in likeliest)


def with_one_random(netlist):
    """Every uniform random is the first."""
    first, *others = (position for position, wire in enumerate(netlist.wires) if wire.role is Role.RANDOM)
    wires = (
        replace(w, operands=tuple(first if o in others else o for o in w.operands)) for w in netlist.wires
    )
    return replace(netlist, wires=tuple(wires))


def with_masks_last(netlist):
    """Each sum takes its terms in another order: first those that hold shares, and then the masks."""
    readers = Counter(operand for wire in netlist.wires for operand in wire.operands)
    readers.update(wire for port in netlist.outputs for wire in port.wires)
    has_share = []
    for wire in netlist.wires:
        has_share.append(wire.role is Role.INPUT or any(has_share[operand] for operand in wire.operands))

    def is_sum(position):
        return (operation := netlist.wires[position].operation) and operation.kind is Kind.XOR

    inner = {
        o
        for p, w in enumerate(netlist.wires)
        if is_sum(p)
        for o in w.operands
        if is_sum(o) and readers[o] == 1
    }

    def terms(position):
        return [t for o in netlist.wires[position].operands for t in (terms(o) if o in inner else [o])]

    wires, places = [], {}

    def add(wire, *operands):
        wires.append(replace(wire, operands=operands))
        return len(wires) - 1

    for position, wire in enumerate(netlist.wires):
        if not is_sum(position):
            places[position] = add(wire, *map(places.get, wire.operands))
        elif position not in inner:
            ordered = map(places.get, sorted(terms(position), key=lambda term: not has_share[term]))
            places[position] = reduce(lambda a, b, wire=wire: add(wire, a, b), ordered)
    inputs, outputs = (
        tuple(replace(port, wires=tuple(map(places.get, port.wires))) for port in side)
        for side in (netlist.inputs, netlist.outputs)
    )
    return replace(netlist, wires=tuple(wires), inputs=inputs, outputs=outputs)


@schemes(
    "isw:mul=pini", "ipm:mul=dependent", "code"
)  # each term of their sums has a mask of its own, so any order will do
def test_a_swapped_sum(tmp_path, monkeypatch, scheme):
    assert_caught(tmp_path, monkeypatch, scheme, with_masks_last)


@schemes()
def test_a_reused_random(tmp_path, monkeypatch, scheme):
    assert_caught(tmp_path, monkeypatch, scheme, with_one_random)


def assert_caught(tmp_path, monkeypatch, scheme, slip):
    """The code still computes its result, and is hardened. Neither graph may prove it."""
    sound, traced = compiled(tmp_path, scheme).graph, Scheme.trace

    def trace(self, name, task, *rest):
        gadget = traced(self, name, task, *rest)
        if task.kind in (TaskKind.MUL, TaskKind.POW, TaskKind.PACK):
            gadget = replace(gadget, netlist=slip(gadget.netlist))
            assert check_function(gadget.netlist, task.specification()).verdict is SECURE
        return gadget

    monkeypatch.setattr(Scheme, "trace", trace)
    broken = compiled(tmp_path, scheme)
    assert broken.enumerate().verdict is INSECURE
    assert SECURE not in (broken.check().verdict, broken.check(hint=sound).verdict)


def loop(folder, scheme, result, *lines):
    source = function(f"(a: secret F4[4], b: secret F4) -> {result}", *lines)
    kernel = Compiled(folder, source, scheme=scheme, effort=0)
    assert kernel.kernel.contracts.each()
    return kernel


def test_a_loop_that_draws_own_lots_is_proved_once(tmp_path):
    kernel = loop(tmp_path, "packed", "secret F4", "for i in 0..4 { b = b * b + a[i] * b }", "b")
    assert (outcome := kernel.by_contracts()).verdict is SECURE, outcome.reason
    assert kernel.by_contracts(dict.fromkeys(kernel.where("str r2, [r1, #"), "")).verdict is not SECURE


@full
def test_a_loop_that_unmasks_less_than_a_byte_is_proved_once(tmp_path):
    kernel = loop(tmp_path, "code", "public F4[4]", "for i in 0..4 { a[i] = a[i] + b + a[i] * b }", "a")
    assert (outcome := kernel.by_contracts()).verdict is SECURE, outcome.reason


@full
def test_pools_need_not_be_filled_in_the_order_of_their_use(tmp_path):
    """The packings' common lots are drawn at the start, and the own lots that part `a` are used first."""
    lines = "for i in 0..4 { a[i] = g(a[i], b) }", "a[0] = g(a[1], a[2])", "a"
    source = function("(a: secret F[4], b: secret F) -> public F[4]", *lines)
    source += "fn g(x: F, y: F) -> F { return x + y + x * y }"
    outcome = Compiled(tmp_path, source, scheme="packed", effort=0).check()
    assert outcome.verdict is SECURE, outcome.reason


@full
def test_an_element_of_16_bits_crosses_an_edge_as_no_codeword_of_words(tmp_path):
    source = function("(a: secret W[4]) -> secret W[4]", "for i in 0..4 { a[i] = a[i] ** 3 }", "a")
    source += "field W = GF(2^16, 0x1002b)"
    kernel = Compiled(tmp_path, source, scheme="code:check=1", effort=0, optimize="size")
    assert "the control path depends" in kernel.by_contracts().reason  # on a syndrome of unknown shares
