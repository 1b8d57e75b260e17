"""Places that must outlive the straight-line code that wrote them."""

import random
from dataclasses import replace

import pytest

from maskc.backends.plan.planner import make_plan
from maskc.compiler import pipeline
from maskc.compiler.dialects.text import make_context
from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.options import Options
from maskc.compiler.passes.circuit.lower import LowerToGadgets
from maskc.compiler.schemes.registry import make_scheme
from maskc.compiler.share_kernels import share_kernel
from maskc.core.algebra.scalars import U8, U32, Field
from maskc.core.interface import Purpose, Shape
from support import array_kernels, compiling

SUM_OF_PRODUCTS = """
use "lib/gf2_128.mask"

export fn f(y: secret GF2_128, x: secret GF2_128[4], weights: public u32[4][4]) -> secret GF2_128 {
    let sum = y * x[0]
    for i in 1..4 {
        sum += gf2_128_from_block(weights[i]) * x[i]
    }
    return sum
}
"""


def test_a_loop_reads_values_in_no_domain_that_were_saved_around_a_product(tmp_path):
    translation = compiling.translate(tmp_path, SUM_OF_PRODUCTS, scheme="packed", target="c")
    arguments = {
        name: random.Random(name).randbytes(size) for name, size in (("y", 16), ("x", 64), ("weights", 64))
    }
    expected = interpret(translation.program, "f", arguments)
    assert compiling.run(tmp_path, translation, [arguments]) == [expected]


@pytest.mark.parametrize(
    ("type", "scalar", "count", "result", "options"),
    [
        ("u32", U32, 5, "secret", {"target": "c", "order": 2}),
        ("G", Field(56, 1 << 56 | 0x95), 5, "public", {"target": "c"}),
        pytest.param("u8", U8, 6, "public", {}, marks=compiling.needs_arm),
        pytest.param("G", Field(56, 1 << 56 | 0x95), 5, "secret", {}, marks=compiling.needs_arm),
        pytest.param("u32", U32, 1100, "secret", {}, marks=[compiling.needs_arm, pytest.mark.full]),
    ],
)
def test_arrays_are_read_and_written_where_they_lie(
    tmp_path, monkeypatch, type, scalar, count, result, options
):
    module = array_kernels.module(scalar, count, result)
    LowerToGadgets().apply(make_context(), module)
    monkeypatch.setattr(
        "maskc.translation.mask", lambda *given: replace(pipeline.mask(*given), module=module)
    )
    source = array_kernels.source(type, scalar, count, result) + f"field G = GF(2^56, {1 << 56 | 0x95})"
    translation = compiling.translate(tmp_path, source, effort=0, **options)
    arguments = {"a": random.Random(1).randbytes(count * scalar.size)}
    arguments["p"] = random.Random(2).randbytes(2 * count * scalar.size)
    expected = interpret(translation.program, "f", arguments)
    assert compiling.run(tmp_path, translation, [arguments]) == [expected]


@pytest.mark.parametrize("purpose", [Purpose.SHARE, Purpose.RECOMBINE, Purpose.REFRESH, Purpose.COPY])
def test_the_plan_of_a_long_value_does_not_grow_with_it(purpose):
    def size(count):
        kernel = share_kernel(purpose, Shape(U32, (count,)), may_use_arrays=True)
        (module,) = pipeline.expand(pipeline.bind(kernel, make_scheme("isw", 2)), Options())
        values = sum(len(op.operands) + len(op.results) for op in module.walk())
        return values, len(list(make_plan(module).all_steps()))

    assert size(3000) == size(60000)
