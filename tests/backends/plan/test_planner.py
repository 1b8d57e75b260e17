"""Places that must outlive the straight-line code that wrote them."""

import random

from maskc.compiler.frontend.interpreter import interpret
from support import compiling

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
