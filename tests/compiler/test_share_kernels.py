"""A value that the attacker knows, once shared, is as good an operand as any uniform sharing."""

from dataclasses import replace
from functools import reduce
from operator import xor

import pytest

from maskc.compiler import pipeline
from maskc.compiler.dialects.circuit import kernel_of
from maskc.core.interface import Purpose
from maskc.core.netlist import Property
from maskc.core.support.run import Run
from maskc.core.task import TaskKind
from maskc.core.verdict import Basis, Verdict
from maskc.verify.composition.flattening import flatten
from maskc.verify.gadgets import check_cached
from maskc.verify.gadgets.claims import prove_gadget
from support.compiling import function, mask


def product_and_sharing(folder, field, **options):
    source = function(f"(k: secret {field}, c: secret {field}) -> secret {field}", "(k + c) * k")
    export = mask(folder, source, **options)
    helpers = pipeline.share_kernels([export], export.scheme)
    (sharing,) = (unit for unit in helpers if kernel_of(unit.module).kernel_purpose is Purpose.SHARE)
    return export.graph.flat, sharing


def verdict_together(export, uses):
    """With `c` public and shared by `uses`, and the probes spread over both functions."""
    c = export.arguments[1]
    for use in export.uses:
        use.operands = tuple(uses[-1] if operand is c else operand for operand in use.operands)
    netlist, _ = flatten([*uses, *(use for use in export.uses if use is not c)], export.sharing)
    return check_cached(netlist, Property.PROBING, export.order).verdict


@pytest.mark.parametrize("order", [2, 3])
def test_a_known_operand_keeps_the_order_where_the_rule_places_no_refresh(tmp_path, order):
    export, sharing = product_and_sharing(tmp_path, "F2", order=order)
    assert TaskKind.REFRESH not in {use.task_kind for use in export.uses}
    assert verdict_together(export, sharing.graph.flat.uses) is Verdict.SECURE


def test_adding_one_mask_after_another_would_not(tmp_path):
    def running_sum(builder, plain):
        masks = [builder.random(plain[0].type) for _ in range(3)]
        return [reduce(xor, masks, plain[0]), *masks]

    export, sharing = product_and_sharing(tmp_path, "F2", order=3)
    first = sharing.graph.flat.uses[0]
    weak = replace(first, gadget=sharing.scheme.trace("sum", first.gadget.task, running_sum))
    assert verdict_together(export, [weak]) is Verdict.INSECURE


@pytest.mark.parametrize(
    "scheme",
    ["isw", "isw:mul=pini", "ipm", "code", "code:k=2", "shamir:mul=open", "packed", "multiplicative"],
)
def test_the_masks_come_from_a_refresh_whose_properties_are_enumerated(tmp_path, scheme):
    _, sharing = product_and_sharing(tmp_path, "F16", scheme=scheme, order=2)
    (result,) = sharing.graph.flat.results
    assert not sharing.judgement.findings
    assert [use for use in sharing.graph.flat.uses if use.gadget.random_count] == [result]
    enumerated = {p.property for p in prove_gadget(result.gadget, Run()) if p.basis is Basis.ENUMERATION}
    assert result.task_kind is TaskKind.REFRESH and enumerated & {"sni", "long-sni"}
    assert enumerated & {"free-sni", "nio"}
