"""`shamir` and `packed-shamir`: their points, their costs, the switches, and the unrepaired forms."""

from dataclasses import replace
from itertools import count

import galois
import pytest

import maskc
from maskc.compiler.schemes.linear import packed_shamir, shamir
from maskc.compiler.schemes.linear.whole_rule import Whole, gives_uniform_codeword
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.chains import addition_chain
from maskc.core.algebra.interpolation import closed_points, is_closed_under_squaring
from maskc.core.algebra.linear_maps import identity_map
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.netlist import Property
from maskc.core.support.errors import MaskcError, SourceError, UnprovenError
from maskc.core.support.run import Run
from maskc.core.task import MixTerm, Task, TaskKind, TaskOperand
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check
from maskc.verify.gadgets.notions.simulation import Probing, SetRuling
from support.compiling import function, jobs, mask
from support.tasks import GF16, GF256, is_proved, kinds, product_task, refresh_task, squaring_task


def verify(folder, source, *options, **more):
    (path := folder / "f.mask").write_text(source)
    return maskc.verify_program(path, options=maskc.Options(*options, **more), jobs=1)


def probing(gadget, order):
    return check(gadget.netlist, Property.PROBING, order, run=Run(jobs=1)).verdict


def unpack_task(field, lanes, lane):
    term = MixTerm(0, 0, lane, identity_map(field.bits))
    return Task(TaskKind.MIX, Operation(Kind.CONVERT, field), (TaskOperand(field, lanes),), 1, terms=(term,))


def test_points_are_closed_under_squaring_and_never_change():
    assert all(is_closed_under_squaring(GF256, closed_points(GF256, n)) for n in range(2, 22))
    assert closed_points(GF256, 3) == (0x01, 0xBC, 0xBD)
    assert closed_points(GF256, 5) == (0x01, 0x0C, 0x50, 0xB0, 0xED)
    assert closed_points(Field(3, 0xB), 2) is None


@pytest.mark.full
@pytest.mark.parametrize(("text", "lanes"), [("shamir", 1), ("shamir:mul=open", 1), ("packed-shamir", 3)])
def test_shares_lie_on_a_polynomial_through_the_secrets(text, lanes):
    scheme, field = make_scheme(text, 2), galois.GF(2**4, irreducible_poly=0x13, compile="python-calculate")
    shares = scheme.encoding(GF16, lanes).encode([5, 9, 14][:lanes], [7, 11])
    points, secrets = (scheme._by_lanes[lanes] if lanes > 1 else scheme).points(GF16)
    polynomial = galois.lagrange_poly(field(points[: len(shares)]), field(shares))
    assert polynomial.degree == 1 + lanes
    assert list(polynomial(field(secrets))) == [5, 9, 14][:lanes]


@pytest.mark.parametrize(
    ("text", "order", "message"),
    [
        ("shamir", 11, "orders 1 to 10"),
        ("shamir:mul=expand", 8, r"needs 17 non-zero points, but GF\(2\^4, 0x13\) has 15"),
        ("shamir:points=1/2/2", 1, "3 different non-zero"),
        ("shamir:points=0/1/2", 1, "3 different non-zero"),
        ("shamir:mul=open,points=1/2/3", 1, "2 different non-zero"),
        ("shamir:points=1/2/16", 1, "16, which is not in"),
    ],
)
def test_bad_points(text, order, message):
    with pytest.raises(MaskcError, match=message):
        make_scheme(text, order).encoding(GF16, 1)


def test_a_width_that_needs_more_points_than_the_field_has_is_refused(tmp_path):
    source = function("(x: secret F16[8], y: secret F16[8]) -> secret F16[8]", "x * y")
    with pytest.raises(SourceError, match="can be at most 4"):
        mask(tmp_path, source, scheme="packed-shamir:width=5", order=2)
    assert jobs(mask(tmp_path, source, scheme="packed-shamir:width=4", order=2))["mul"] == 2


@pytest.mark.parametrize("d", [1, 2, 5])
def test_costs_are_the_papers(d):
    def randoms(text, task):
        return make_scheme(text, d).gadget(task).netlist.random_count

    assert randoms("shamir", product_task()) == d * (2 * d + 1)
    assert randoms("shamir", refresh_task()) == d * (d + 1)
    assert randoms("shamir", squaring_task()) == 0
    assert randoms("shamir:mul=expand", product_task()) == d * (2 * d + 1) + 2 * d * (d + 1)
    t, n = 4, d + 4
    product = make_scheme("packed-shamir", d).gadget(product_task(t)).netlist
    assert (kinds(product)[Kind.MUL], product.random_count) == (
        2 * n - 1,
        n + 3 * n * (n - 1) + d + 2 * n - 1 - t,
    )
    pack = Task(TaskKind.PACK, Operation(Kind.CONVERT, GF256), (TaskOperand(GF256, 1),) * t, t)
    assert randoms("packed-shamir", pack) == t * (t - 1) * (d + 1)
    assert randoms("packed-shamir", unpack_task(GF256, t, 2)) == t * (d + 1) + d + n - 1


def test_the_inverse_takes_eleven_packed_products_between_two_switches(tmp_path):
    assert len(addition_chain(254)) == 11
    source = function("(x: secret F[8]) -> secret F[8]", "for i in 0..8 { x[i] = x[i] ** 254 }", "x")
    counts = jobs(mask(tmp_path, source, scheme="packed-shamir"))
    assert (counts["pack"], counts["mul"], counts["mix"], counts["refresh"]) == (2, 22, 8, 8)


@pytest.mark.parametrize("scheme", ["shamir", "shamir:mul=expand"])
def test_a_square_times_its_root_leaks_without_a_refresh(tmp_path, scheme):
    source = function("(x: secret F4) -> secret F4", "x * x ** 2")
    verdicts = [verify(tmp_path, source, scheme, refresh=refresh).verdict for refresh in ("none", "auto")]
    assert verdicts == [Verdict.INSECURE, Verdict.SECURE]


def test_expanding_is_probing_secure_but_not_ni():
    gadget = make_scheme("shamir:mul=expand", 1).gadget(product_task(field=GF16))
    assert probing(gadget, 1) is Verdict.SECURE
    assert check(gadget.netlist, Property.NI, 1, run=Run(jobs=1)).verdict is Verdict.INSECURE


def at_points(monkeypatch, points, secrets):
    def fixed(self, field):
        return points, secrets if self.lanes > 1 else (0,)

    monkeypatch.setattr(shamir.Shamir, "points", fixed)


def without_the_full_mask(monkeypatch, module, calls):
    """The calls of `random_zero` with these numbers give the zero polynomial."""
    real, numbers = shamir.random_zero, count()

    def maybe_zero(builder, field, points, roots):
        if next(numbers) in calls:
            return [builder.constant(field, 0) for _ in points]
        return real(builder, field, points, roots)

    monkeypatch.setattr(module, "random_zero", maybe_zero)


@pytest.mark.parametrize(("calls", "verdict"), [({0}, Verdict.INSECURE), (set(), Verdict.SECURE)])
def test_the_opened_product_needs_a_mask_of_full_degree(monkeypatch, calls, verdict):
    at_points(monkeypatch, (1, 6, 7, 2, 12, 14, 3), (9, 4))
    without_the_full_mask(monkeypatch, shamir, calls)
    gadget = make_scheme("packed-shamir", 2).gadget(product_task(2, GF16))
    assert is_proved(gadget)
    assert probing(gadget, 2) is verdict


@pytest.mark.parametrize(("calls", "verdict"), [({0}, Verdict.INSECURE), (set(), Verdict.SECURE)])
def test_unpacking_needs_a_mask_of_full_degree(monkeypatch, calls, verdict):
    at_points(monkeypatch, (14, 7, 4, 8, 5), (13, 3, 1, 11))
    without_the_full_mask(monkeypatch, packed_shamir, calls)
    gadget = make_scheme("packed-shamir", 1).gadget(unpack_task(GF16, 4, 2))
    assert is_proved(gadget)
    assert probing(gadget, 1) is verdict


def test_the_check_of_the_whole_catches_a_gadget_that_leaks(tmp_path, monkeypatch):
    source = function("(x: secret F16[4], y: secret F16[4]) -> secret F16[4]", "x * y")
    at_points(monkeypatch, (14, 7, 4, 8, 5, 2, 6, 9, 10), (13, 3, 1, 11))
    assert verify(tmp_path, source, "packed-shamir").verdict is Verdict.SECURE
    without_the_full_mask(monkeypatch, packed_shamir, range(0, 1000, 2))
    report = verify(tmp_path, source, "packed-shamir")
    assert report.verdict is Verdict.UNPROVEN
    assert "the check of the whole fails" in report.reason


def test_only_a_full_set_of_added_masks_makes_a_fresh_codeword():
    scheme = make_scheme("shamir:mul=open", 2)
    refresh = scheme.gadget(refresh_task())

    def one_mask(builder, x):
        mask, row = builder.random(GF256), scheme.encoding(GF256).generator[1]
        return [
            share ^ shamir.weighted_sum(GF256, [entry], [mask]) for share, entry in zip(x, row, strict=True)
        ]

    def multiplied_masks(builder, x):
        zero = shamir.random_zero(builder, GF256, scheme.points(GF256)[0][:3], [0])
        return [share ^ mask * x[0] for share, mask in zip(x, zero, strict=True)]

    weak = [
        replace(refresh, netlist=scheme.trace("weak", refresh.task, f).netlist)
        for f in (one_mask, multiplied_masks)
    ]
    gadgets = [refresh, scheme.gadget(product_task()), scheme.gadget(squaring_task()), *weak]
    assert list(map(gives_uniform_codeword, gadgets)) == [True, True, False, False, False]


def test_a_small_function_is_proved_whole_at_order_2(tmp_path):
    source = function("(x: secret F16, y: secret F16) -> secret F16", "x * y")
    assert verify(tmp_path, source, "shamir:mul=expand", 2).verdict is Verdict.SECURE


@pytest.mark.parametrize(
    ("text", "order", "is_said"),
    [
        ("shamir:mul=expand", 2, True),
        ("packed-shamir", 3, True),
        ("shamir:mul=open", 1, False),
        ("shamir", 2, False),
    ],
)
def test_a_check_of_the_whole_says_that_it_covers_one_call(text, order, is_said):
    assert any("for one call" in line for line in make_scheme(text, order).assumptions) is is_said


def test_the_check_of_the_whole_ends_at_the_first_set_that_it_cannot_decide(tmp_path, monkeypatch):
    judge, rulings = Probing.judge, []
    monkeypatch.setattr(Probing, "judge", lambda *a: rulings.append(judge(*a)) or rulings[-1])
    source = function("(x: secret F, y: secret F) -> secret F", "x * y * x")
    graph = mask(tmp_path, source, scheme="shamir:mul=expand", order=2).graph
    (finding,) = Whole().further_findings(graph, Run(jobs=1))
    assert "No rule settles" in finding.message
    assert rulings.count(SetRuling.UNDECIDED) == 1


def test_what_is_unproven_warns_and_stops_under_require_proof(tmp_path, caplog):
    (path := tmp_path / "f.mask").write_text(function("(x: secret F) -> secret F", "x ** 254"))
    options = maskc.Options("shamir:mul=open", 3, "c", model="value")
    with pytest.raises(UnprovenError, match="too many to check as a whole"):
        maskc.compile(path, tmp_path / "out", options=options, require_proof=True)
    assert not (tmp_path / "out").exists()
    assert maskc.compile(path, tmp_path / "out", options=options)
    assert "not proved secure" in caplog.text
    assert maskc.compile(path, tmp_path / "out", options=replace(options, order=1), require_proof=True)
