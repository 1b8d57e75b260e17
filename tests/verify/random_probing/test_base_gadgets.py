"""The gadgets of `rpc`, against the paper's coefficients and a separate enumeration's."""

import math

import numpy as np
import pytest

from maskc.compiler.schemes.rpc.base_gadgets import base_gadgets, submult
from maskc.core.algebra.scalars import GF2
from maskc.verify.random_probing import RandomProbingNotion, count_failures
from support import gadget_zoo as zoo
from support.leaky_wires import LeakyWires

# For sizes 2, 3 and 4.
KNOWN = {
    "add_fo": {"f1": [4, 153, 3019], "f2": [12, 404, 6939], "f12": [0, 2, 108]},
    "lin_fo": {"f": [12, 303, 2037]},
    "lin": {"f": [20, 421, 2387]},
    "add": {"f1": [4, 171, 3607], "f2": [4, 171, 3607], "f12": [0, 0, 80]},
    "copy": {"f": [43, 1457, 23501]},
    "mul": {"f1": [192, 23050, 1372665], "f2": [78, 9953, 631078], "f12": [0, 0, 16116]},
}


@pytest.mark.parametrize("name", KNOWN)
def test_exact_coefficients_hold_for_every_type(name):
    netlist = base_gadgets(GF2)[name]
    exact = count_failures(netlist, RandomProbingNotion.RPE, 1, 4)
    assert exact.is_exact and {event: exact.coefficients[event][2:] for event in KNOWN[name]} == KNOWN[name]
    assert count_failures(netlist, RandomProbingNotion.RPE, 1, 4, any_ring=True).bounding == exact.bounding
    assert exact.amplification_order == ((1.5, 1.5) if name == "add_fo" else (2, 2))


def test_submult_with_its_terms_public():
    failures = count_failures(submult(GF2), RandomProbingNotion.RPC, 1, 3)
    assert failures.is_exact and failures.coefficients["f"] == [0, 0, 6, 1474]


def test_sets_that_the_convention_misses_count_in_a_bound():
    """With two output shares to give, some sets leave the simulator a choice of which input to lose."""
    netlist = base_gadgets(GF2)["add"]
    literal, failures = LeakyWires(netlist), count_failures(netlist, RandomProbingNotion.RPE, 1, 3)
    pairs = [set(literal.outputs[0]) - {share} for share in literal.outputs[0]]
    unavoidable = literal.count(3, lambda leaking: all(literal.failing(leaking, pair, 1) for pair in pairs))
    assert failures.bounding["f"] == unavoidable and unavoidable[3] > failures.coefficients["f"][3]


@pytest.mark.parametrize("notion", RandomProbingNotion)
def test_truncation_only_widens_the_bounds(notion):
    netlist, rates = zoo.build(zoo.refresh, 3), np.array([-30, -8, -3, -1, -0.1])
    whole = count_failures(netlist, notion, 1, 15)
    counts = list(enumerate(whole.coefficients["f"]))
    true = [math.log2(sum(c * p**i * (1 - p) ** (15 - i) for i, c in counts)) for p in 2**rates]
    assert whole.at_most(rates) == pytest.approx(true)
    least, most = whole.tolerated_rate
    assert most / least < 1.01
    for size in range(1, 6):
        part = count_failures(netlist, notion, 1, size)
        assert (part.at_most(rates) >= np.array(true) - 1e-9).all()
        assert part.tolerated_rate[0] <= least and most <= part.tolerated_rate[1]
