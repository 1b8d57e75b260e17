"""A gadget on inner products is taken for a Boolean one only where it is one, wire by wire."""

import pytest

from maskc.compiler.schemes.linear.pending_maps import times
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.scalars import Field
from maskc.core.builder import Builder
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.by_gadgets.linear_gadget import LinearGadget
from maskc.verify.binary.by_gadgets.scales import factors_of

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


def test_the_right_product():
    netlist = product()
    gadget = LinearGadget(netlist)
    assert [gadget.scales[wire] for wire in netlist.outputs[0].wires] == [1, 3]
    assert list(gadget.cells.values()) == [0b11]


@pytest.mark.parametrize("factors", [(1, 3), (3, 3), (2, 1), (2, 2)])
def test_a_wrong_factor(factors):
    with pytest.raises(Doubt):
        LinearGadget(product(*factors))


@pytest.mark.parametrize(
    ("generator", "decoder"),
    [
        (((1, 0), (0, 1)), ((1, 0),)),  # one share is the secret
        (((1, 0), (3, 1)), ((1, 2),)),  # the mask does not decode to 0
        (((1, 0, 0), (2, 1, 0)), ((1, 2, 1),)),  # one share is always 0
        (((1, 0, 0), (2, 1, 0), (2, 1, 0)), ((1, 2, 1),)),
        (((1, 0, 0), (0, 1, 0), (2, 3, 1)), ((1, 0, 2), (0, 1, 3))),
    ],
)
def test_other_codes(generator, decoder):
    with pytest.raises(Doubt, match="no inner product"):
        factors_of(Encoding(F4, generator, decoder))
