"""The back end's leaves are proved to compute their field's operations, and broken ones are not."""

import random
import re
from itertools import pairwise

import pytest

from maskc.backends.armv7m.instructions import REGISTERS
from maskc.backends.armv7m.wide_leaf import leaf_code
from maskc.backends.wide import arithmetic
from maskc.backends.wide.words import RESULT_WORDS
from maskc.core.algebra import word_maps
from maskc.core.algebra.scalars import Field
from maskc.verify.binary.by_gadgets.leaves import ProductWord, prove_leaf
from maskc.verify.binary.by_gadgets.wide import split
from support.thumb import assemble, straight_code
from support.wide_fields import GCM, field_of, times

STACK = 0x2000
RESULTS = range(STACK + 4, STACK + 4 + 4 * RESULT_WORDS, 4)


def lines_of(program):
    return leaf_code(program, REGISTERS).lines(4, None)


def proved(folder, leaves, field, elements=2):
    """For each leaf, what each word of its result was shown to be."""
    image = assemble(folder, {f"f{n}": "\n".join([*lines, "bx lr"]) for n, lines in enumerate(leaves)})
    operands = [RESULTS.stop + 4 * n for n in range(elements * field.words)]
    words = (prove_leaf(straight_code(image, f"f{n}"), STACK, operands, field) for n in range(len(leaves)))
    return [list(map(each.get, RESULTS[: field.words])) for each in words]


def whole_product(field):
    return list(map(ProductWord, range(field.words)))


def check_leaves(folder, field):
    assert proved(folder, [lines_of(arithmetic.product(field))], field) == [whole_product(field)]
    (words,) = proved(folder, [lines_of(arithmetic.frobenius(field, 1))], field, elements=1)
    x = random.Random(field.bits).getrandbits(field.bits)
    for word, expected in zip(words, split(times(field, x, x), field.words), strict=True):
        for matrix, part in zip(word.matrices, split(x, field.words), strict=True):
            expected ^= word_maps.image(matrix, part)
        assert expected == word.constant == 0


@pytest.mark.parametrize(("bits", "dense"), [(9, False), (45, True), (128, False)])
def test_products_and_squarings(tmp_path, bits, dense):
    check_leaves(tmp_path, field_of(bits, dense))


@pytest.mark.full
@pytest.mark.parametrize("dense", [False, True])
def test_in_fields_of_many_degrees(tmp_path, dense):
    for bits in (*range(10, 128, 5), 32, 33, 64, 96, 97, 128):
        check_leaves(tmp_path, field_of(bits, dense))


def test_a_product_in_another_field_is_none_in_this_one(tmp_path):
    other = Field(128, GCM.polynomial ^ 0x100)
    assert proved(tmp_path, [lines_of(arithmetic.product(other))], GCM) == [[None] * 4]


def test_each_cut_of_a_count_is_needed(tmp_path):
    """Without one a count can reach 16, on operands so rare that no test by samples would find them."""
    field = field_of(32, dense=False)
    lines = lines_of(arithmetic.product(field))
    following = pairwise(lines)
    cuts = [n for n, (line, after) in enumerate(following) if re.match("and", line) and "umlal" in after]
    uncut = [[*lines[:n], re.sub("#.*", "#0xffffffff", lines[n]), *lines[n + 1 :]] for n in cuts]
    assert len(cuts) > 2 and proved(tmp_path, uncut, field) == [[None]] * len(cuts)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("#0x22222222", "#0x22002200"),
        ("lsl #", "lsr #"),
        ("^eor", "orr"),
        ("^eor", "add"),
        ("umlal", "umull"),
    ],
)
def test_a_wrong_instruction_is_caught(tmp_path, old, new):
    field = field_of(32, dense=False)
    lines = lines_of(arithmetic.product(field))
    last = max(n for n, line in enumerate(lines) if re.search(old, line))
    lines[last] = re.sub(old, new, lines[last])
    assert proved(tmp_path, [lines], field) == [[None]]
