"""`ipm` and `code` on values of over 8 bits: their codes, their gadgets, and conversions."""

import random
from dataclasses import replace

import pytest

import maskc
from maskc.compiler.schemes.linear import shamir
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra import word_maps
from maskc.core.algebra.codes.defaults import default_masks
from maskc.core.algebra.codes.mds import singular_minor
from maskc.core.algebra.codes.metrics import metrics, systematic
from maskc.core.algebra.codes.order import word_probing_order
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U16, U32, Field
from maskc.core.domains import find_domains
from maskc.core.netlist import Property, Role
from maskc.core.support.errors import MaskcError, SourceError
from maskc.core.support.run import Run
from maskc.core.task import MixTerm, Task, TaskKind, TaskOperand
from maskc.core.verdict import Verdict
from maskc.verify.binary.algebra.sharings import parts_of
from maskc.verify.binary.run.arguments import Argument, ArgumentKind
from maskc.verify.binary.run.terms import Variable
from maskc.verify.gadgets import check, check_function
from maskc.verify.rewrites.equivalence import check_rewrite
from support.compiling import function, jobs, mask, needs_arm
from support.tasks import GF256, is_proved, product_task, refresh_task, squaring_task
from support.wide_fields import GCM, declared, field_of

GF512 = Field(9, 0x211)
SHAPES = [(1, 1, 2), (1, 2, 3), (1, 3, 4), (2, 1, 3), (2, 2, 4)]
CAST = function("(x: secret F[16]) -> secret W", "cast(x, W)") + declared(GCM)


def conversion(source, target, count):
    """Of so many values, laid end to end."""
    moved = [[1 << source.bits * i + bit & target.mask for bit in range(source.bits)] for i in range(count)]
    terms = tuple(MixTerm(0, i, 0, tuple(columns)) for i, columns in enumerate(moved))
    return Task(
        TaskKind.MIX, Operation(Kind.CONVERT, target), (TaskOperand(source, 1),) * count, 1, terms=terms
    )


def test_stored_codewords_keep_their_meaning():
    assert make_scheme("ipm", 2).encoding(GCM).decoder == ((1, 27, 196),)
    assert make_scheme("code:k=2").encoding(GCM).generator == ((1, 0, 0), (0, 1, 0), (51, 54, 1))
    fields = [make_scheme("ipm").encoding(word).field for word in (U16, U32)]
    assert fields == [Field(16, 0x1002B), Field(32, 0x10000008D)]
    assert all(field.is_irreducible() for field in fields)


@pytest.mark.parametrize(
    "field", [GF512, Field(16, 0x1002B), pytest.param(GCM, marks=pytest.mark.full)], ids=str
)
@pytest.mark.parametrize("shape", SHAPES)
def test_short_constants_lose_at_most_one_order_against_probes_on_bits(shape, field):
    def order(field):
        try:
            return metrics(systematic(field, shape[0], default_masks(field, *shape))).bit_probing_order
        except MaskcError as error:
            return error.order_at_least

    assert order(field) >= order(GF256) - 1


def test_a_default_code_has_its_order_where_the_short_constants_do_not():
    kept = []
    for shape in (4, 4, 8), (8, 4, 12), (16, 3, 19), (16, 8, 32):
        block = default_masks(GF512, *shape)
        kept.append(block == default_masks(GF256, *shape))
        assert shape[1] == 8 or not singular_minor(GF512, block)
        make_scheme("code:k={},m={},n={}".format(*shape)).encoding(GF512)
    assert set(kept[:-1]) == {False, True}


def test_keys_spell_whole_elements():
    long = GCM.mask - 4
    for text in f"ipm:L=1/{long}", f"ipm:L=1/{long:#x}":
        scheme = make_scheme(text)
        assert scheme.encoding(GCM).decoder == ((1, long),)
        assert scheme.encoding(U32) == make_scheme("ipm").encoding(U32)
        with pytest.raises(MaskcError, match="which is not in"):
            scheme.encoding(field_of(127, dense=False))
    assert make_scheme("ipm:L=1/0x1234").encoding(U32).decoder == ((1, 0x1234),)
    assert make_scheme(f"code:H={long}/3/5/1").encoding(GCM).generator[1] == (long, 3, 5, 1)
    with pytest.raises(MaskcError, match="takes numbers"):
        make_scheme(f"ipm:L=1/{1 << 128:#x}")


def test_h_is_checked_in_each_field():
    """Its determinant is the polynomial of GF(2^9), and so 0 there alone."""
    scheme = make_scheme("code:k=2,H=0x10/1/1/0/1/0x21/0/1", 2)
    assert word_probing_order(scheme.encoding(GCM)) == 2
    with pytest.raises(MaskcError, match="true order of its codewords is 1"):
        scheme.encoding(GF512)


@pytest.mark.parametrize(
    ("text", "order", "lanes"),
    [
        ("ipm", 2, 1),
        pytest.param("code:k=2", 1, 2, marks=pytest.mark.full),
        pytest.param("ipm:mul=dependent", 2, 1, marks=pytest.mark.full),
        pytest.param("code", 3, 1, marks=pytest.mark.full),
    ],
)
def test_gadgets_have_what_they_claim(text, order, lanes):
    scheme = make_scheme(text, order)
    tasks = [make(lanes, GCM) for make in (product_task, refresh_task, squaring_task)]
    assert all(is_proved(scheme.gadget(task)) for task in [*tasks, product_task(lanes, GCM, related=True)])


@pytest.mark.parametrize("text", ["ipm", "code"])
@pytest.mark.parametrize("types", [(GF256, GCM, 3), (GCM, GF256, 1), (GF512, field_of(40, dense=True), 2)])
def test_a_conversion_is_proved_and_a_wrong_constant_is_refuted(text, types):
    gadget = make_scheme(text, 2).gadget(task := conversion(*types))
    assert is_proved(gadget)
    wires = gadget.netlist.wires
    maps = [at for at, wire in enumerate(wires) if wire.operation and wire.operation.kind is Kind.LINEAR]
    for at in random.Random(1).sample(maps, 2):
        table = wires[at].operation.table
        wrong = replace(wires[at], operation=replace(wires[at].operation, table=(table[0] ^ 2, *table[1:])))
        broken = replace(gadget.netlist, wires=(*wires[:at], wrong, *wires[at + 1 :]))
        assert check_function(broken, task.specification()).verdict is Verdict.INSECURE


def test_a_conversion_without_its_masks_is_refuted():
    netlist = make_scheme("code").gadget(conversion(GF256, GF512, 1)).netlist
    zero = Operation(Kind.CONSTANT, GF512)
    wires = [replace(w, role=Role.COMPUTED, operation=zero) if w.role.is_drawn else w for w in netlist.wires]
    assert (
        check(replace(netlist, wires=tuple(wires)), Property.NI, 1, run=Run(jobs=1)).verdict
        is Verdict.INSECURE
    )


@pytest.mark.parametrize("scheme", ["ipm", pytest.param("code", marks=pytest.mark.full)])
def test_a_cast_is_one_gadget_and_its_rewrite_is_proved(tmp_path, scheme):
    masked = mask(tmp_path, CAST, scheme=scheme)
    assert (jobs(masked)["mix"], jobs(masked)["affine"]) == (1, 0)
    (rewrite,) = (each for each in masked.rewrites if each.before.name == "conversion")
    assert check_rewrite(rewrite).verdict is Verdict.SECURE


def test_the_product_of_ipm_has_only_short_constants():
    wires = make_scheme("ipm", 3).gadget(product_task(field=GCM)).netlist.wires
    factors = {wire.operation.table[0] for wire in wires if wire.operation and wire.operation.table}
    assert factors == {61, 105, 160}


def test_ipm_on_words_is_refused_as_boolean_masking(tmp_path):
    with pytest.raises(SourceError, match="`ipm` is Boolean masking"):
        mask(tmp_path, function("(x: secret u32) -> secret u32", "x & rotl(x, 1)"), scheme="ipm")


def test_shamir_says_what_it_takes(tmp_path):
    with pytest.raises(SourceError, match=r"at most 8 bits, not GF\(2\^128.* are isw, .*ipm, code"):
        mask(tmp_path, CAST, scheme="shamir")


@pytest.mark.parametrize("scheme", ["shamir:mul=expand", "packed-shamir", "packed-shamir:width=2"])
def test_a_wide_product_is_refused_before_the_field_is_searched_for_points(monkeypatch, scheme):
    monkeypatch.setattr(shamir, "closed_points", lambda field, count: pytest.fail(f"{field} is searched"))
    assert "at most 8 bits" in make_scheme(scheme, 1).objection(GCM, TaskKind.MUL)


def test_the_binary_checker_reads_a_wide_share_as_the_code_makes_it():
    field, rng = field_of(70, dense=True), random.Random(70)
    code = make_scheme("code:k=2,n=5", 2).encoding(field)
    argument = Argument(ArgumentKind.SECRET, 2 * 12, 5, 70, code, spare_lanes=1)
    secrets, masks = ([rng.getrandbits(70) for _ in range(count)] for count in (3, 4))

    def word(part):
        element, low = divmod(part.index, 3)
        whole = secrets[element] if part.share < 0 else masks[2 * element + part.share]
        assert part.bits == argument.bits_of(low)
        return whole >> 32 * low & word_maps.WORD

    for index in range(6):
        codeword = code.encode([*secrets, 0][index // 3 * 2 :][:2], masks[index // 3 * 2 :][:2])
        for share, value in enumerate(codeword):
            value = value >> 32 * (index % 3) & word_maps.WORD
            variable = Variable(ArgumentKind.SECRET, "x", 0, index, share, argument.bits_of(index))
            for part, matrix in parts_of(variable, [argument]):
                value ^= word_maps.apply(matrix, word(part))
            assert value == 0


def test_the_multiples_of_a_wide_mask_stay_in_its_domain():
    netlist = make_scheme("code", 2).gadget(squaring_task(field=GF512)).netlist
    indices = find_domains(netlist).indices
    pairs = [
        (indices[at], indices[wire.operands[0]])
        for at, wire in enumerate(netlist.wires)
        if len(wire.operands) == 1 and netlist.wires[wire.operands[0]].role is Role.RANDOM
    ]
    assert len(pairs) == 6 and all(multiple == mask != 0 for multiple, mask in pairs)


@needs_arm
@pytest.mark.full
@pytest.mark.parametrize("scheme", ["ipm", "code", "code:k=2"])
def test_the_machine_code_of_ghash_is_secure_at_order_2(scheme):
    report = maskc.verify_program("ghash", options=maskc.Options(scheme, 2, effort=0), binary=True)
    assert report.verdict is Verdict.SECURE, report.reason


@pytest.mark.full
@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("scheme", ["ipm", "code", "code:k=2"])
def test_ghash_is_secure(scheme, order):
    assert maskc.verify_program("ghash", options=maskc.Options(scheme, order)).verdict is Verdict.SECURE
