"""Gadgets whose lanes are sound one by one, but which lack the form that lets those proofs add up to CNI."""

import pytest

from maskc.core.algebra.scalars import GF2
from maskc.core.netlist import Property
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check
from support.coded_gadgets import Coded


def three_lanes(flaw, shares):
    g = Coded(GF2)
    x = [g.port(shares) for _ in range(3)]
    r = [[g.random() for _ in range(shares - 1)] for _ in range(2)]
    r.append(r[0] if flaw == "lanes share their randoms" else [g.random() for _ in r[0]])
    y = [list(map(g.add, lane, [*masks, g.add(*masks)])) for lane, masks in zip(x, r, strict=True)]
    outputs = [[g.add(*column) for column in zip(*y, strict=True)]]
    if flaw == "a wire joins indices":
        g.add(*y[0])
    if flaw == "a wire joins the randoms of lanes":
        g.add(*(masks[0] for masks in r))
    if flaw == "outputs leave their columns":
        x[0][0], x[2][-1] = x[2][-1], x[0][0]
        outputs = x
    return g.done(outputs)


@pytest.mark.parametrize(
    ("flaw", "order", "probes"),
    [
        ("lanes share their randoms", 2, 2),
        ("a wire joins indices", 2, 1),
        ("a wire joins the randoms of lanes", 2, 2),
        ("outputs leave their columns", 5, 6),
    ],
)
def test_a_flaw_between_lanes_is_found(flaw, order, probes):
    assert check(three_lanes(None, order + 1), Property.CNI, order, run=Run(jobs=1)).verdict is Verdict.SECURE
    assert len(check(three_lanes(flaw, order + 1), Property.CNI, order, run=Run(jobs=1)).witness) == probes
