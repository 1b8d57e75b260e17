"""`ipm` and `code`: their keys, their costs against the papers' formulas, and forms to be refuted."""

from itertools import combinations

import pytest

import maskc
from maskc.compiler.schemes.linear.pending_maps import times
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.codes.redundancy import parity_checks
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import Field
from maskc.core.netlist import Property
from maskc.core.support.errors import MaskcError, SourceError
from maskc.core.support.run import Run
from maskc.core.task import TaskKind
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, check_function
from support.compiling import function, jobs, mask
from support.tasks import GF256, is_proved, kinds, product_task, refresh_task, squaring_task

GF4 = Field(2, 7)


@pytest.mark.parametrize(
    ("text", "order", "shares", "implied"),
    [
        ("ipm", None, 2, 1),
        ("ipm:L=1/0x1B/196", None, 3, 2),
        ("ipm", 8, 9, 8),
        ("code:k=4", 2, 6, 2),
        ("code:k=2,m=3", None, 5, 3),
        ("code:check=1", None, 3, 1),
        ("code:H=23/29/51/1", None, 4, 1),
        ("code:n=3,H=1/1/0/1/0/1", None, 3, 2),
    ],
)
def test_keys_set_the_shares_and_the_order(text, order, shares, implied):
    options = maskc.Options(text) if order is None else maskc.Options(text, order)
    scheme = make_scheme(text, options.order)
    assert (scheme.shares, scheme.order) == (shares, implied)
    assert make_scheme(str(scheme), implied) == scheme


@pytest.mark.parametrize(
    ("text", "order", "message"),
    [
        ("ipm", 9, "orders 1 to 8"),
        ("ipm:L=1/7", 2, "3 at order 2, not 2"),
        ("ipm:L=1/7/9", 1, "2 at order 1, not 3"),
        ("ipm:L=2/7", 1, "starts with 1"),
        ("ipm:L=1/0", 1, "no 0"),
        ("ipm:L=1/-7", 1, "takes numbers"),
        ("ipm:L=1/256", 1, "256, which is not in"),
        ("code:k=0", 1, "from 1 to 16"),
        ("code:k=2,n=2", 1, "from 3 to"),
        ("code:m=2", 1, "is the order"),
        ("code:n=2,check=1", 1, "needs a redundant share"),
        ("code:n=3,H=1/1", 1, "1 times 3 here, not 2"),
        ("code:H=1/0", 1, "last 1 columns"),
        ("code:H=0/1", 1, "true order of its codewords is 0"),
        ("code:k=2,H=1/1/1/0/1/1/0/1", 2, "true order of its codewords is 1"),
    ],
)
def test_bad_keys(text, order, message):
    with pytest.raises(MaskcError, match=message):
        make_scheme(text, order).encoding(GF256, 1)


def test_the_largest_code_is_validated_or_refused_without_a_search():
    encoding = make_scheme("code:k=16,m=8,n=32").encoding(GF256)
    entries = [entry for row in encoding.generator[16:] for entry in row]
    entries[0] ^= 1
    with pytest.raises(MaskcError, match="10,518,300 sets of 8 columns, and at most 500,000"):
        make_scheme(f"code:k=16,n=32,H={'/'.join(map(str, entries))}").encoding(GF256)


def test_any_basis_of_h_gives_one_code():
    def encoding(h):
        return make_scheme(f"code:H={h}", 2).encoding(GF256, 1)

    assert encoding("27/1/0/196/0/1") == encoding(f"{27 ^ 196}/1/1/{GF256.multiply(2, 196)}/0/2")


@pytest.mark.parametrize("scheme", ["ipm", "shamir"])
def test_word_operations_name_their_line_and_the_schemes_that_take_them(tmp_path, scheme):
    source = function("(x: secret u8, y: secret u8) -> secret u8", "let z = x ^ y", "z & x")
    with pytest.raises(SourceError, match=r"secret u8 words; the schemes that take .* isw") as caught:
        mask(tmp_path, source, scheme=scheme)
    assert caught.value.location.line == 3
    assert "ipm," not in caught.value.message


@pytest.mark.parametrize("n", range(2, 10))
def test_ipm_costs(n):
    scheme = make_scheme("ipm:mul=dependent", n - 1)
    mul, related = (scheme.gadget(product_task(related=flag)).netlist for flag in (False, True))
    refresh, square = (scheme.gadget(task).netlist for task in (refresh_task(), squaring_task()))
    assert (kinds(mul)[Kind.MUL], mul.random_count) == (n * n, n * (n - 1) // 2)
    assert kinds(mul)[Kind.LINEAR] <= 2 * n * n - n
    assert related.random_count == 3 * n * (n - 1) // 2
    assert refresh.random_count == n * (n - 1) >= kinds(refresh)[Kind.LINEAR]
    assert (kinds(square).total(), square.random_count) == (n, 0)


@pytest.mark.parametrize("redundancy", [0, 1, 2])
@pytest.mark.parametrize("m", [1, 2, 3])
@pytest.mark.parametrize("k", [1, 2, 4])
def test_code_costs(k, m, redundancy):
    n = k + m + redundancy
    scheme = make_scheme(f"code:k={k},n={n}", m)
    mul, linear = (scheme.gadget(task).netlist for task in (product_task(k), squaring_task(k)))
    assert kinds(mul)[Kind.MUL] + kinds(mul)[Kind.LINEAR] <= n * n * (k + 1) + 2 * n * m * (n - m)
    assert kinds(linear)[Kind.LINEAR] <= n * n * k + n * m * (n - m)
    assert (mul.random_count, linear.random_count) == (2 * (k + m) * m, (k + m) * m)
    assert kinds(mul)[Kind.MUL] == k * (2 * m + 1) + m * m  # the zeros of D cost nothing


@pytest.mark.parametrize(
    ("text", "order", "lanes"),
    [("ipm", 1, 1), ("ipm", 2, 1), ("code", 2, 1), ("code:k=2,n=5", 1, 2), ("code:k=2,check=1", 2, 2)],
)
def test_gadgets_have_what_they_claim(text, order, lanes):
    scheme = make_scheme(text, order)
    tasks = [
        product_task(lanes),
        product_task(lanes, related=True),
        refresh_task(lanes),
        squaring_task(lanes),
    ]
    assert all(is_proved(scheme.gadget(task)) for task in tasks)


def printed_ipmult2(scheme, builder, a, b):
    """One u for each j."""
    field, factors = GF4, scheme.encoding(GF4).decoder[0]
    u = [builder.random(field) for _ in a]
    r = {frozenset(pair): builder.random(field) for pair in combinations(range(len(a)), 2)}
    c = []
    for i, share in enumerate(a):
        total = times(field, factors[i], share * b[i]).wire(field)
        for j in set(range(len(a))) - {i}:
            term = times(field, factors[j], (share ^ u[j]) * b[j]).wire(field)
            mask = times(field, field.inverse(factors[i]), r[frozenset((i, j))]).wire(field)
            total ^= (term ^ mask) ^ times(field, factors[j], b[j] * u[j]).wire(field)
        c.append(total)
    return c


@pytest.mark.parametrize(("factors", "verdict"), [("1/2", Verdict.SECURE), ("1/2/3", Verdict.INSECURE)])
def test_the_printed_ipmult2_fails_at_three_shares(factors, verdict):
    scheme = make_scheme(f"ipm:L={factors}")

    def with_its_square(multiply):
        def body(builder, a):
            square = scheme.gadget(squaring_task(field=GF4)).netlist
            maps = [square.wires[w].operation for w in square.outputs[0].wires]
            return multiply(builder, a, list(map(builder.apply, maps, a)))

        return scheme.trace("cube", refresh_task(field=GF4), body).netlist

    printed = with_its_square(lambda builder, a, b: printed_ipmult2(scheme, builder, a, b))
    assert check(printed, Property.NI, scheme.order, run=Run(jobs=1)).verdict is verdict
    repaired = with_its_square(scheme.multiply_dependent)
    assert check(repaired, Property.SNI, scheme.order, run=Run(jobs=1)).verdict is Verdict.SECURE
    task = product_task(field=GF4)
    alone = scheme.trace("mul", task, lambda builder, a, b: printed_ipmult2(scheme, builder, a, b))
    assert check_function(alone.netlist, task.specification()).verdict is Verdict.SECURE


@pytest.mark.parametrize(("order", "is_sni"), [(2, True), (3, False)])
def test_one_round_of_the_refresh_is_ni_but_not_sni(order, is_sni):
    scheme = make_scheme("ipm", order)
    netlist = scheme.trace("weak", refresh_task(), scheme.add_zero).netlist
    assert check(netlist, Property.NI, order, run=Run(jobs=1)).verdict is Verdict.SECURE
    assert (check(netlist, Property.SNI, order, run=Run(jobs=1)).verdict is Verdict.SECURE) == is_sni


def test_dependent_products_take_the_place_of_refreshes(tmp_path):
    source = function("(x: secret F, y: secret F) -> secret F", "(x * x ** 2) * y")
    plain, dependent = (
        mask(tmp_path, source, scheme=f"ipm:mul={m}", order=2) for m in ("refresh", "dependent")
    )
    assert (jobs(plain)["refresh"], jobs(dependent)["refresh"]) == (1, 0)
    assert [use.name for use in dependent.graph.flat.uses if use.task_kind is TaskKind.MUL] == [
        "ipm.mul_dependent",
        "ipm.mul",
    ]


@pytest.mark.parametrize("scheme", ["ipm:L=1/2", "code:H=2/1"])
def test_a_missing_refresh_is_an_attack(tmp_path, scheme):
    (path := tmp_path / "f.mask").write_text(function("(x: secret F4) -> secret F4", "x * (2 * x)"))
    reports = [maskc.verify_program(path, options=maskc.Options(scheme, refresh=r)) for r in ("none", "auto")]
    assert [report.verdict for report in reports] == [Verdict.INSECURE, Verdict.SECURE]


@pytest.mark.parametrize(
    ("body", "products"),
    [
        (["for i in 0..16 { x[i] = cube(x[i]) }"], 4),
        (["for i in 0..14 { x[i] = cube(x[i]) }"], 4),
        (["x[0] = big(x[0]); x[1] = big(x[1]); x[2] = big(x[2]); x[3] = big(x[3])"], 30),
        (["for i in 0..8 { x[i] = long(x[i]) }"], 40),
        (["for i in 1..16 { x[i] = x[i] * x[i - 1] }"], 15),
    ],
)
def test_independent_products_share_codewords(tmp_path, body, products):
    helpers = "fn cube(x: F) -> F { return x ** 3 }\n"
    helpers += "fn long(x: F) -> F { for i in 0..20 { x = cube(x) + 1 }\n return x }\n"
    helpers += "fn big(x: F) -> F {\n" + "".join(f"x = x ** 3 + {n}\n" for n in range(30)) + "return x }\n"
    source = function("(x: secret F[16]) -> secret F[16]", *body, "x") + helpers
    assert jobs(mask(tmp_path, source, scheme="code:k=4"))["mul"] == products


@pytest.mark.parametrize(("keys", "order"), [("k=1", 1), ("k=4", 1), ("k=2,n=6", 2), ("k=3", 3)])
def test_the_checks_see_every_share(keys, order):
    encoding = make_scheme(f"code:{keys},check=1", order).encoding(GF256, 1)
    assert all(any(column) for column in zip(*parity_checks(encoding), strict=True))


def test_stored_codewords_keep_their_meaning():
    """Under the paper's G, and under the one that `check=1` takes."""
    plain, checked = (make_scheme(f"code:H=23/29/1,check={c}").encoding(GF256, 1) for c in "01")
    assert plain.generator == ((1, 0, 0), (23, 29, 1))
    assert checked.generator == ((1, 1, 0), (23, 29, 1))
    assert make_scheme("code:k=2,H=2/3/5/7/1,check=1").encoding(GF256, 1).generator[:2] == (
        (1, 0, 1, 2, 0),
        (0, 1, 1, 4, 0),
    )
