"""Whether a check will be quick, told beforehand from the gadget alone and never from a clock."""

from math import comb

from maskc.core.algebra.scalars import GF2
from maskc.core.netlist import Netlist, Property
from maskc.core.support.run import Run
from maskc.verify.gadgets.algebra.coefficients import coefficient_field
from maskc.verify.gadgets.dependent_sets import DependentSets
from maskc.verify.gadgets.notions import lane_ni
from maskc.verify.gadgets.notions.nonzero_randoms import has_few_sets, has_nonzeros
from maskc.verify.gadgets.notions.public_output import NotLinear
from maskc.verify.gadgets.notions.unit_sets import Question
from maskc.verify.gadgets.security import notion_of, require_meaningful

# For each of the two searches: a limit of well under a second, and a patient one of about ten.
_MOST_SETS_OF_RANDOMS = 1000, 2_000_000
_MOST_SETS_OF_POINTS = 200_000, 5_000_000
_WIDE_FIELD_COST = 8


def is_enumerable(netlist: Netlist, property: Property, order: int, *, patient: bool) -> bool:
    """Of a check that exposes products and has no glitches."""
    require_meaningful(netlist, property, order)
    if order <= 2:
        return True
    if has_nonzeros(netlist):
        return has_few_sets(Question(netlist, property, order), patient=patient)
    if property is Property.CNI and (parts := lane_ni.separate_lanes(netlist)):
        return all(is_enumerable(part, Property.LANE_NI, order, patient=patient) for part in parts)
    if (field := coefficient_field(netlist)) != GF2:
        try:
            notion = notion_of(netlist, property, False, True, Run())
        except NotLinear:
            return True  # it is given up at once
        if masks := notion.masks([site for site in notion.sites() if notion.combines(site)]):
            steps = DependentSets(masks, notion.table.vectors, notion.run).steps(order)
            cost = _WIDE_FIELD_COST if field.bits > 8 else 1
            return steps * cost <= _MOST_SETS_OF_POINTS[patient]
    return comb(netlist.random_count, order) <= _MOST_SETS_OF_RANDOMS[patient]
