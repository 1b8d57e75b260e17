"""Kernels with several results: each is right, and the secret ones are fresh and independent."""

import random
from functools import reduce
from itertools import combinations
from operator import xor

import pytest

from maskc.compiler.frontend.interpreter import interpret_all
from maskc.core.algebra.scalars import U8
from maskc.core.interface import Buffer, Direction, Purpose, Shape, locate_results
from maskc.core.support.errors import SourceError
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.proof.machine_code import check_kernel
from support.compiling import function, mask, needs_arm, translate
from support.kernels import BareKernels

pytestmark = needs_arm

ON_WORDS = {
    "mixed": function(
        "(x: secret u32, y: secret u8[3], p: public u16) -> "
        "(public u8[3], secret u32, secret u64, public u16)",
        "let z = x & rotl(x, 1)",
        "[y[0], y[2] ^ u8(z), 3], z, u64(z ^ x), p ^ 1",
    ),
    "alike": function(
        "(x: secret u32, y: secret u32, p: public u32) -> "
        "(secret u32, secret u32, secret u32, secret u32, secret u32, public u32)",
        "let z = x & y",
        "z, z, x, 5, p, z",
    ),
    "no parameter": function("() -> (secret u8[2], public u32)", "[1, 2], 7"),
    "split loop": function(
        "(x: secret u32[16], y: secret u32[16]) -> (secret u32[6], public u32[6], secret u32[4])",
        "let z = x",
        "for i in 0..16 { z[i] = x[i] & y[i] }",
        "z[0..6], z[6..12], z[12..16]",
    ),
    "long": function(
        "(x: secret u32[300]) -> "
        "(secret u8, secret u32[300], public u32[300], secret u32[300], secret u32[40])",
        "let z = x",
        "for i in 0..300 { z[i] = x[i] ^ rotl(x[i], 3) }",
        "u8(z[7]), z, z, x, z[100..140]",
    ),
}
ON_FIELDS = {
    "alike": function(
        "(x: secret F[3], y: secret F[3], p: public F) -> "
        "(secret F[3], public F[3], secret F[3], secret F, secret F[3])",
        "let z = x * y",
        "z, z + x, z, p, x",
    ),
    "halves": function(
        "(x: secret F[4], y: secret F[4]) -> (secret F[2], secret F[2])", "let z = x * y", "z[0..2], z[2..4]"
    ),
}
FIELD_SCHEMES = ["ipm", "code:k=2", "code:check=1", "shamir", "packed-shamir", "packed", "multiplicative"]


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


CASES = [
    *((scheme, ON_WORDS[name], 1) for scheme in ("isw", "fixed-masks") for name in ("mixed", "alike")),
    ("isw:mul=pini", ON_WORDS["alike"], 1),
    ("isw", ON_WORDS["no parameter"], 1),
    ("isw", ON_WORDS["split loop"], 1),
    full("isw", ON_WORDS["long"], 1),
    *(full(scheme, each, 1) for scheme in ("isw:rule=sni", "fixed-masks") for each in ON_WORDS.values()),
    *(full(scheme, each, 2) for scheme in ("isw", "isw:mul=pini") for each in ON_WORDS.values()),
    *(full(scheme, each, 1) for scheme in FIELD_SCHEMES for each in ON_FIELDS.values()),
]
NAMES = {source: name for name, source in (*ON_WORDS.items(), *ON_FIELDS.items())}


@pytest.mark.parametrize(("scheme", "source", "order"), CASES, ids=NAMES.get)
def test_the_results_are_right_and_the_machine_code_is_proved(tmp_path, scheme, source, order):
    translation = translate(tmp_path, source, scheme=scheme, order=order, effort=0)
    kernels, export, rng = BareKernels(tmp_path, translation), translation.kernels[0], random.Random(1)
    signature = translation.program.signature("f")
    names = [each.name for each in (*signature.results, *signature.parameters)]
    assert [buffer.name for buffer in export.buffers] == names
    arguments = {each.name: rng.randbytes(each.shape.size) for each in signature.parameters}
    results = kernels.on_plain_values(export, *arguments.values())
    assert results == interpret_all(translation.program, "f", arguments)
    outcome = check_kernel(kernels.image, translation, export, Run(), under_control=True)
    assert outcome.verdict is Verdict.SECURE, outcome.reason


@pytest.mark.parametrize("scheme", ["isw", "isw:mul=pini", "fixed-masks"])
def test_no_two_results_have_a_mask_in_common_with_each_other_or_with_an_input(tmp_path, scheme):
    translation = translate(tmp_path, ON_WORDS["alike"], scheme=scheme, effort=0)
    kernels, export = BareKernels(tmp_path, translation), translation.kernels[0]
    shape = export.buffers[0].shape
    x, y = (kernels.helper(Purpose.SHARE, shape, value) for value in (b"abcd", b"wxyz"))
    runs = [kernels.call(export, x, y, bytes(4))[:5] for _ in range(2)]
    changes = [int.from_bytes(a[:4]) ^ int.from_bytes(b[:4]) for a, b in zip(*runs, strict=True)]
    for count in range(1, 6):
        assert all(reduce(xor, chosen) for chosen in combinations(changes, count))


def test_rpc_refuses_them_at_the_export(tmp_path):
    with pytest.raises(SourceError, match=r"(?s)main.mask:1:.*one result, not 2; the schemes that.*isw"):
        mask(tmp_path, function("(x: secret u8) -> (secret u8, public u8)", "x, x"), scheme="rpc")


def test_a_layout_counts_the_written_buffers_one_after_another():
    a, x, b = (
        Buffer(name, Shape(U8, (3,)), 2, way)
        for name, way in (("a", Direction.OUT), ("x", Direction.IN), ("b", Direction.OUT))
    )
    assert locate_results([a, x, b], [range(5, 2, -1), range(3)]) == [(b, range(2, -1, -1)), (a, range(3))]
    with pytest.raises(ValueError, match="keep to one buffer"):
        locate_results([a, x, b], [range(0, 6, 2), range(1, 6, 2)])
