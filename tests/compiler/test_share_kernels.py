"""A value that the attacker knows, once shared, is as good an operand as any uniform sharing."""

from dataclasses import replace
from functools import reduce
from operator import xor
from random import Random

import pytest

from maskc.compiler import pipeline
from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.options import Options
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.scalars import U8, U32, U64, Field
from maskc.core.control import Helper
from maskc.core.interface import Purpose, Shape
from maskc.core.netlist import Property
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.core.task import TaskKind
from maskc.core.verdict import Basis, Verdict
from maskc.proof.machine_code import check_kernel
from maskc.translation import _translate
from maskc.verify.composition.flattening import flatten
from maskc.verify.gadgets import check_cached
from maskc.verify.gadgets.claims import prove_gadget
from support.compiling import function, mask, needs_arm
from support.kernels import BareKernels
from support.language import load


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


def copies(folder, row, count, **options):
    """The kernels that gather and scatter, after those of the row's shape and the whole's."""
    options = Options(effort=0, **options)
    scheme, shape = make_scheme(options.scheme, options.order), Shape(row.scalar, (count, *row.dimensions))
    units = [pipeline.helper_kernel(Helper(Purpose.COPY, shape, row, way), scheme) for way in (False, True)]
    units += [
        pipeline.helper_kernel(Helper(purpose, each), scheme)
        for each in (row, shape)
        for purpose in (Purpose.SHARE, Purpose.RECOMBINE)
    ]
    translation = _translate(
        load(folder, function("(x: secret u8) -> secret u8", "x")), units, options, "toy", are_several=False
    )
    return translation, BareKernels(folder, translation)


BYTE = Field(8, 0x11B)
ROWS = [("isw", 1, Shape(U8), 5), ("isw", 2, Shape(U64), 3), ("fixed-masks", 1, Shape(U32, (12,)), 2)]
MORE_ROWS = [
    ("isw", 1, Shape(U8), 168),
    ("isw", 1, Shape(U32, (4,)), 100),
    ("isw", 1, Shape(U32, (100,)), 3),
    ("isw", 2, Shape(U8), 168),
    ("fixed-masks", 1, Shape(U8), 168),
    ("fixed-masks", 1, Shape(U32, (3,)), 400),
    ("ipm", 1, Shape(Field(128, 1 << 128 | 0x87)), 3),
    ("code:k=2", 1, Shape(BYTE, (4,)), 3),
    *((scheme, 1, Shape(BYTE, (2,)), 5) for scheme in ("isw:mul=pini", "shamir", "packed", "multiplicative")),
]


@needs_arm
@pytest.mark.parametrize(
    ("scheme", "order", "row", "count"),
    [*ROWS, *(pytest.param(*each, marks=pytest.mark.full) for each in MORE_ROWS)],
    ids=str,
)
def test_rows_are_gathered_and_scattered_by_proved_code(tmp_path, scheme, order, row, count):
    translation, kernels = copies(tmp_path, row, count, scheme=scheme, order=order)
    gather, scatter = translation.kernels[:2]
    shape = gather.buffers[0].shape
    values = [Random(number).randbytes(row.size) for number in range(count)]
    rows = [kernels.helper(Purpose.SHARE, row, value) for value in values]
    values[1], rows[1] = bytes(row.size), bytes(len(rows[1]))  # a blank one
    (whole,) = kernels.call(gather, b"".join(rows))
    assert kernels.helper(Purpose.RECOMBINE, shape, whole) == b"".join(values)
    (again,), size = kernels.call(scatter, whole), len(rows[0])
    parts = [again[start : start + size] for start in range(0, len(again), size)]
    assert [kernels.helper(Purpose.RECOMBINE, row, part) for part in parts] == values
    for kernel in gather, scatter:
        outcome = check_kernel(kernels.image, translation, kernel, Run(), under_control=True)
        assert outcome.verdict is Verdict.SECURE, outcome.reason
        assert count != 168 or order > 1 or kernels.image.symbol(kernel.symbol).size < 400


def test_a_row_that_ends_within_a_codeword_is_refused():
    helper = Helper(Purpose.COPY, Shape(BYTE, (4, 3)), Shape(BYTE, (3,)))
    with pytest.raises(MaskcError, match="`code:k=2` keeps 2 secrets in each codeword"):
        pipeline.helper_kernel(helper, make_scheme("code:k=2", 1))
