"""Arrays in the IR: their text, their rules, and what they mean at each stage."""

import random
import struct
from collections import Counter

import pytest
from xdsl.utils.exceptions import VerifyException

from maskc.compiler.dialects.arrays import GetOp, origin_of
from maskc.compiler.dialects.circuit import LoopOp, kernel_of
from maskc.compiler.dialects.leaves import is_secret
from maskc.compiler.dialects.sites import result_sites
from maskc.compiler.dialects.text import make_context, parse_module, print_module
from maskc.compiler.dialects.unrolling import run_kernel
from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.passes.circuit.lower import LowerToGadgets
from maskc.compiler.passes.circuit.simplify import Simplify
from maskc.compiler.passes.circuit.word_packing.pack_words import PackWords
from maskc.compiler.passes.gadget.expand import ExpandGadgets
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import U8, U32
from support import array_kernels
from support.language import load


def after(*passes):
    module = array_kernels.module(U32, 5)
    for each in passes:
        each.apply(make_context(), module)
        module.verify()
    return module


def evaluate(op, operands):
    return [op.operation.evaluate(*operands)]


def test_each_stage_reads_back_and_computes_what_the_source_does(tmp_path):
    rng = random.Random(0)
    a, masks, p = ([rng.getrandbits(32) for _ in range(count)] for count in (5, 5, 10))
    program = load(tmp_path, array_kernels.source("u32", U32, 5))
    arguments = {"a": struct.pack("<5I", *a), "p": struct.pack("<10I", *p)}
    expected = list(struct.unpack("<11I", interpret(program, "f", arguments)))
    for module in (after(), after(Simplify()), after(LowerToGadgets())):
        assert run_kernel(parse_module(print_module(module)), a + p, evaluate) == expected
    module = parse_module(print_module(after(LowerToGadgets(), ExpandGadgets(make_scheme("isw", 1)))))
    shares = [share for value, mask in zip(a, masks, strict=True) for share in (value ^ mask, mask)]
    results = run_kernel(module, shares + p, evaluate)
    assert [x ^ y for x, y in zip(results[::2], results[1::2], strict=True)] == expected


def test_an_array_result_has_its_site_in_its_loop():
    kernel = kernel_of(after())
    owners = [site.op.parent_op() for site in result_sites(kernel)]
    first, second = (op for op in kernel.body.ops if isinstance(op, LoopOp))
    assert owners == [second, kernel, first]
    assert origin_of(first.streams[2][0]) == (kernel.body.args[1], range(1, 10, 2))


def test_simplify_reads_each_element_once_and_folds_those_of_tables():
    module = after()
    kernel = kernel_of(module)
    kernel.body.insert_op_before(again := GetOp.of(kernel.body.args[0], 1, None), kernel.terminator)
    kernel.terminator.operands[1] = again.result
    Simplify().apply(make_context(), module)
    assert [op.result for op in module.walk() if isinstance(op, GetOp)] == [kernel.terminator.operands[1]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("start = 4", "start = 3", "within its array"),
        ("step = -1", "step = 0", "have a step"),
        ("index = 2", "index = 5", "an element of its array"),
        ("trips = 5", "trips = 4", "must match its body"),
        ("9, -2, 5", "8, -2, 5", "each value of their buffer once"),
        ("10, 1, 1", "11, 1, 1", "each value of their buffer once"),
        ("9, -2, 5, 10, 1, 1", "10, 1, 1, 9, -2, 5", "must match its results"),
        ("9, -2, 5", "9, 0, 5", "a start, a step and a count"),
        ("layout =", "other =", "must match its results"),
        ('purpose = "export", ', "", "only a kernel's own"),
        ("array<i64: 10>", "array<i64: 9>", "a whole buffer"),
    ],
)
def test_a_broken_module_is_rejected(old, new, message):
    text = print_module(after())
    assert old in text
    with pytest.raises(VerifyException, match=message):
        parse_module(text.replace(old, new))


def test_a_loop_may_not_capture_an_array_nor_a_result_be_read():
    for is_captured, message in ((True, "only a kernel's own"), (False, "no other use")):
        module = after()
        kernel = kernel_of(module)
        loop = kernel.terminator.operands[0].owner
        end = loop.terminator if is_captured else kernel.terminator
        array = kernel.body.args[0] if is_captured else loop.results[0]
        end.parent.insert_op_before(GetOp.of(array, 0, None), end)
        with pytest.raises(VerifyException, match=message):
            module.verify()


@pytest.mark.parametrize("count", [8, 11, 39])
def test_loops_on_arrays_are_packed_into_words(count):
    plain, packed = (array_kernels.module(U8, count, kind=Kind.AND) for _ in range(2))
    PackWords(make_scheme("isw"), {}).apply(make_context(), packed)
    packed.verify()
    rng, products = random.Random(count), Counter()
    inputs = [rng.getrandbits(8) | rng.getrandbits(8) | rng.getrandbits(8) for _ in range(3 * count)]

    def run(module):
        def step(op, operands):
            products[module] += op.kind is Kind.AND and all(map(is_secret, op.operands))
            return evaluate(op, operands)

        return run_kernel(module, inputs, step)

    assert run(packed) == run(plain)
    assert products[packed] < products[plain]
