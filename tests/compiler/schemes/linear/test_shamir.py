"""`shamir` and `packed-shamir`: their points, their costs, the switches, and the unrepaired forms."""

from dataclasses import replace
from functools import reduce
from itertools import count
from operator import xor

import galois
import pytest

import maskc
from maskc.compiler.schemes.linear import packed_shamir, shamir
from maskc.compiler.schemes.linear.pending_maps import times
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.chains import addition_chain
from maskc.core.algebra.interpolation import closed_points, is_closed_under_squaring, lagrange
from maskc.core.algebra.linear_maps import identity_map
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.netlist import Property
from maskc.core.support.errors import MaskcError, SourceError, UnprovenError
from maskc.core.support.run import Run
from maskc.core.task import MixTerm, Task, TaskKind, TaskOperand
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, check_function
from maskc.verify.gadgets.extended import ExtendedProbe, Sight, with_probes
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
    assert randoms("packed-shamir", pack) == d * (d + 1)  # Algorithm 3 has t (t - 1) (d + 1)
    assert randoms("packed-shamir", unpack_task(GF256, t, 2)) == t * (d + 1) + d + n - 1


def test_the_inverse_takes_eleven_packed_products_between_two_switches(tmp_path):
    assert len(addition_chain(254)) == 11
    source = function("(x: secret F[8]) -> secret F[8]", "for i in 0..8 { x[i] = x[i] ** 254 }", "x")
    counts = jobs(mask(tmp_path, source, scheme="packed-shamir"))
    assert (counts["pack"], counts["mul"], counts["mix"], counts["refresh"]) == (2, 22, 8, 0)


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
    assert check_function(gadget.netlist, gadget.task.specification()).verdict is Verdict.SECURE
    assert is_proved(gadget) is (verdict is Verdict.SECURE)
    assert probing(gadget, 2) is verdict


@pytest.mark.parametrize(("calls", "verdict"), [({0}, Verdict.INSECURE), (set(), Verdict.SECURE)])
def test_unpacking_needs_a_mask_of_full_degree(monkeypatch, calls, verdict):
    at_points(monkeypatch, (14, 7, 4, 8, 5), (13, 3, 1, 11))
    without_the_full_mask(monkeypatch, packed_shamir, calls)
    gadget = make_scheme("packed-shamir", 1).gadget(unpack_task(GF16, 4, 2))
    assert check_function(gadget.netlist, gadget.task.specification()).verdict is Verdict.SECURE
    assert is_proved(gadget) is (verdict is Verdict.SECURE)
    assert probing(gadget, 1) is verdict


def test_a_report_catches_a_gadget_that_leaks(tmp_path, monkeypatch):
    source = function("(x: secret F16[4], y: secret F16[4]) -> secret F16[4]", "x * y")
    at_points(monkeypatch, (14, 7, 4, 8, 5, 2, 6, 9, 10), (13, 3, 1, 11))
    assert verify(tmp_path, source, "packed-shamir").verdict is Verdict.SECURE
    without_the_full_mask(monkeypatch, packed_shamir, range(0, 1000, 2))
    report = verify(tmp_path, source, "packed-shamir")
    assert report.verdict is Verdict.UNPROVEN
    assert "long-sni claim of `packed-shamir.unpack` is not established" in report.reason


def printed_pack(scheme, builder, *singles):
    """Algorithm 3, with its indices corrected."""
    field = singles[0][0].type
    points, secrets = scheme._by_lanes[len(singles)].points(field)
    points, parts = points[: scheme.order + len(singles)], []
    for lane, y in enumerate(singles):
        moved = printed_expand(builder, packed_shamir._moved(field, y, points, 0, secrets[lane]), points)
        factors = (lagrange(field, secrets, x)[lane] for x in points)
        parts.append([times(field, f, share).wire(field) for f, share in zip(factors, moved, strict=True)])
    return [reduce(xor, terms) for terms in zip(*parts, strict=True)]


def test_the_printed_pack_leaks_a_sharing_that_is_packed_in_two_lanes(monkeypatch):
    """Each input is read once by each packing, so the rule would ask for no refresh."""
    task = Task(TaskKind.PACK, Operation(Kind.CONVERT, GF16), (TaskOperand(GF16, 1),) * 2, 2)

    def both_ways(scheme):
        def body(builder, x, y):
            return scheme.pack(builder, x, y) + scheme.pack(builder, y, x)

        return scheme.trace("both", replace(task, results=2), body)

    assert probing(both_ways(make_scheme("packed-shamir", 2)), 2) is Verdict.SECURE
    monkeypatch.setattr(packed_shamir.PackedShamir, "pack", printed_pack)
    scheme = make_scheme("packed-shamir", 2)
    assert probing(scheme.gadget(task), 2) is Verdict.SECURE
    assert probing(both_ways(scheme), 2) is Verdict.INSECURE
    assert not is_proved(scheme.gadget(task))


def printed_expand(builder, y, points):
    """Algorithm 1, with its indices corrected."""
    field, expanded = y[0].type, list(y)
    for point in points[len(y) :]:
        masks = [builder.random(field) for _ in y]
        terms = zip(lagrange(field, points[: len(y)], point), y, masks, strict=True)
        masked = [times(field, factor, share).wire(field) ^ mask for factor, share, mask in terms]
        expanded.append(reduce(xor, masked + masks))
    return expanded


@pytest.mark.parametrize(("lanes", "has_draws"), [(1, True), pytest.param(4, False, marks=pytest.mark.full)])
def test_the_printed_expansion_shows_three_probes_too_long_a_sum(monkeypatch, lanes, has_draws):
    def is_shown():
        netlist = make_scheme("packed-shamir", 3).gadget(product_task(lanes)).netlist
        randoms = [position for position, wire in enumerate(netlist.wires) if wire.role.is_drawn]
        probed = with_probes(netlist, [ExtendedProbe(Sight.DRAW, (each,)) for each in randoms] * has_draws)
        outcome = check(probed, Property.LONG_SNI, 3, expose_products=True, proof_only=True, run=Run(jobs=1))
        return outcome.verdict is Verdict.SECURE

    assert is_shown()
    monkeypatch.setattr(shamir, "expand", printed_expand)
    assert not is_shown()


def test_what_is_unproven_warns_and_stops_under_require_proof(tmp_path, caplog):
    (path := tmp_path / "f.mask").write_text(function("(x: secret F, y: secret F) -> secret F", "x * y"))
    options = maskc.Options("shamir:mul=open", 5, "c", model="value")
    with pytest.raises(UnprovenError, match="too large to enumerate"):
        maskc.compile(path, tmp_path / "out", options=options, require_proof=True)
    assert not (tmp_path / "out").exists()
    assert maskc.compile(path, tmp_path / "out", options=options)
    assert "not proved secure" in caplog.text
    assert maskc.compile(path, tmp_path / "out", options=replace(options, order=1), require_proof=True)
