"""A gadget of the hint must be well typed, and do its task on the scheme's codewords."""

from dataclasses import replace

import pytest

from maskc.compiler.schemes.boolean.isw import refresh
from maskc.compiler.schemes.linear.pending_maps import times
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import GF2, Field
from maskc.core.builder import Builder
from maskc.core.gadget import Gadget
from maskc.core.netlist import Role
from maskc.core.sharing import Sharing
from maskc.core.support.run import Run
from maskc.core.task import Task, TaskKind, TaskOperand
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.by_gadgets.tasks import CheckedGadgets
from maskc.verify.composition import Propagation

F4 = Field(2, 7)
INNER = Encoding(F4, ((1, 0), (2, 1)), ((1, 2),))


def product(on_b=2, on_random=3):
    """With L = (1, 2), whose inverses are (1, 3), the defaults are right."""
    builder = Builder()
    a, b = (builder.input(F4, 2, encoding=INNER) for _ in range(2))
    r, scaled = builder.random(F4), times(F4, on_b, b[1]).wire(F4)
    first = a[0] * b[0] ^ (a[0] * scaled ^ r)
    second = a[1] * scaled ^ (a[1] * b[0] ^ times(F4, on_random, r).wire(F4))
    return builder.finish("product", [first, second], encoding=INNER)


def checked(netlist, code=INNER):
    task = Task(TaskKind.MUL, Operation(Kind.MUL, F4), (TaskOperand(F4, 1),) * 2, 1)
    gadgets = CheckedGadgets(Sharing(2, lambda type, lanes: code), Propagation(), Run())
    return gadgets.of(Gadget("product", task, netlist, ()))


def test_the_right_product():
    netlist = product()
    (random,) = (position for position, wire in enumerate(netlist.wires) if wire.role is Role.RANDOM)
    assert checked(netlist).veil(random) == (random, 0b11)


@pytest.mark.parametrize("factors", [(1, 3), (3, 3), (2, 1), (2, 2)])
def test_a_wrong_factor(factors):
    with pytest.raises(Doubt, match="not shown to do its task"):
        checked(product(*factors))


def test_a_gadget_must_compute_its_result():
    builder = Builder()
    a, b = (builder.input(F4, 2) for _ in range(2))
    netlist = builder.finish("product", refresh(builder, [x * y for x, y in zip(a, b, strict=True)]))
    with pytest.raises(Doubt, match="not shown to do its task"):
        checked(netlist, None)


@pytest.mark.parametrize("code", [None, Encoding(F4, ((1, 0), (3, 1)), ((1, 3),))])
def test_another_code(code):
    with pytest.raises(Doubt, match="no gadget on the scheme's sharings"):
        checked(product(), code)


def test_a_narrow_random_masks_no_wider_value():
    netlist = product()
    wires = tuple(replace(wire, type=GF2) if wire.role is Role.RANDOM else wire for wire in netlist.wires)
    with pytest.raises(Doubt, match="no gadget on the scheme's sharings"):
        checked(replace(netlist, wires=wires))


def test_an_output_does_not_determine_a_random_that_it_holds_a_part_of():
    """Else a draw of that random would count as absorbed by the two indices."""
    builder = Builder()
    a, r = builder.input(F4, 2), builder.random(F4)
    mask = r ^ r * r * r  # 0 for both 0 and 1
    netlist = builder.finish("refresh", [mask ^ share for share in a])
    task = Task(TaskKind.REFRESH, Operation(Kind.CONVERT, F4), (TaskOperand(F4, 1),), 1)
    gadget = CheckedGadgets(Sharing(2), Propagation(), Run()).of(Gadget("refresh", task, netlist, ()))
    (random,) = (position for position, wire in enumerate(netlist.wires) if wire.role is Role.RANDOM)
    assert gadget.span(random) is None
