"""`packed`: its matrix, its gadgets and their broken forms, its two layouts, and its rule."""

import random
from functools import reduce

import pytest

import maskc
from maskc.compiler import pipeline
from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.dialects.leaves import Leaf
from maskc.compiler.dialects.share import RandomOp
from maskc.compiler.dialects.unrolling import run_kernel
from maskc.compiler.frontend.library import load
from maskc.compiler.schemes.packed import gadgets, packed
from maskc.compiler.schemes.packed.rows import Apart, Rows
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.codes.mds import is_cauchy, mds_matrix, most_columns, singular_minor
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.netlist import Property, Role
from maskc.core.support.errors import MaskcError, SourceError
from maskc.core.support.run import Run
from maskc.core.task import Task, TaskKind, TaskOperand
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check
from maskc.verify.gadgets.wiring import evaluate
from support.compiling import function, jobs, mask, translate
from support.flattening import flatten, tangled_program
from support.tasks import GF16, GF256, is_proved, kinds

GF4 = Field(2, 7)


def pack_task(field, lanes):
    return Task(TaskKind.PACK, Operation(Kind.CONVERT, field), (TaskOperand(field, 1),) * lanes, lanes)


def product_task(field, lanes):
    return Task(TaskKind.MUL, Operation(Kind.MUL, field), (TaskOperand(field, lanes),) * 2, 1, lanes)


def powers_matrix(rows, columns):
    """As in the code released with the paper."""
    return tuple(tuple(GF16.power(k, j) for k in range(1, columns + 1)) for j in range(1, rows + 1))


@pytest.mark.parametrize(("field", "rows"), [(GF4, 2), (GF4, 3), (GF16, 3), (GF16, 8)])
def test_the_widest_matrix_is_mds(field, rows):
    assert singular_minor(field, mds_matrix(field, rows, most_columns(field, rows))) is None


def test_a_cauchy_matrix_needs_no_search():
    rng, field, seen = random.Random(0), Field(3, 11), set()
    for _ in range(300):
        matrix = [list(row) for row in mds_matrix(field, rng.randint(1, 4), rng.randint(1, 5))]
        assert is_cauchy(field, matrix)
        rng.choice(matrix)[rng.randrange(len(matrix[0]))] = rng.randrange(8)
        seen.add((is_cauchy(field, matrix), singular_minor(field, matrix) is None))
    assert seen == {(True, True), (False, True), (False, False)}


def test_a_matrix_that_is_not_mds_is_refused(monkeypatch):
    monkeypatch.setattr(packed, "mds_matrix", lambda field, rows, columns: powers_matrix(rows, columns))
    with pytest.raises(MaskcError, match="not MDS"):
        packed._packing.__wrapped__(GF16, 4, 8)


def test_a_width_that_the_field_cannot_carry_is_refused_with_the_limit(tmp_path):
    source = function("(x: secret F16[12], y: secret F16[12]) -> secret F16[12]", "x * y")
    with pytest.raises(SourceError, match="at most 9, not 10"):
        mask(tmp_path, source, scheme="packed:width=10", order=8)
    assert jobs(mask(tmp_path, source, scheme="packed:width=12", order=5))["mul"] == 1


@pytest.mark.parametrize(("d", "lanes"), [(1, 2), (2, 8), (4, 8), (8, 8)])
def test_costs_are_the_papers(d, lanes):
    scheme = make_scheme("packed", d)
    pack, mul = (scheme.gadget(task(GF16, lanes)).netlist for task in (pack_task, product_task))
    assert (pack.random_count, mul.random_count) == (d * d, d * (d + 1) // 2)
    assert (kinds(pack)[Kind.MUL], kinds(mul)[Kind.MUL]) == (0, d * d + 2 * lanes * d + lanes)


@pytest.mark.parametrize(("field", "d", "lanes"), [(GF4, 2, 3), (GF16, 2, 8), (GF256, 1, 5)])
def test_gadgets_have_what_they_claim(field, d, lanes):
    scheme = make_scheme("packed", d)
    separate = Task(TaskKind.SEPARATE, Operation(Kind.CONVERT, field), (TaskOperand(field, 1),), 1)
    assert all(
        is_proved(scheme.gadget(t)) for t in (pack_task(field, lanes), product_task(field, lanes), separate)
    )


def test_the_sum_from_left_to_right_is_refuted():
    class FromTheLeft(Apart):
        """Turns (B + uY) + Xv into ((uY + the terms of B) + Xv), by putting each sum off."""

        combine = Rows.combine

        def spread(self, element, constants):
            return [super().spread(element, constants)]

        def times(self, element, row):
            return ["first", super().times(element, row)]

        def product(self, a, b):
            return [super().product(a, b)]

        def add(self, a, b):
            if b[0] == "first":
                return [*a, b[1]] if a[0] == "done" else ["done", b[1], *a]
            return [*a, *b]

        def scale(self, row, constants):
            return super().scale(self._summed(row) if row[0] == "done" else row, constants)

        def scatter(self, row):
            return self._summed(row) if isinstance(row[0], list) else row

        def _summed(self, terms):
            return reduce(super().add, [term for term in terms if term != "done"])

    scheme, task = make_scheme("packed", 2), product_task(GF4, 2)
    matrix = mds_matrix(GF4, 2, 2)
    gadget = scheme.trace("mul", task, lambda b, x, y: gadgets.multiply(FromTheLeft(b, GF4, 2), matrix, x, y))
    assert is_proved(gadget)  # it claims nothing, but computes the product
    assert check(gadget.netlist, Property.OCNI, 2, run=Run(jobs=1)).verdict is Verdict.INSECURE


@pytest.mark.parametrize(
    ("field", "d", "lanes"), [(GF16, 4, 8), (GF16, 8, 9), (GF256, 3, 6), (Field(3, 11), 2, 7)]
)
@pytest.mark.parametrize("task_of", [pack_task, product_task])
def test_the_word_layout_computes_the_same_shares(task_of, field, d, lanes):
    gadget = make_scheme("packed:probe=element", d).gadget(task_of(field, lanes))
    apart, together, rng = gadget.netlist, gadget.layout, random.Random(d)

    def positions(netlist, role):
        return [position for position, wire in enumerate(netlist.wires) if wire.role is role]

    def outputs(netlist):
        point = dict(
            zip(positions(netlist, Role.INPUT) + positions(netlist, Role.RANDOM), given, strict=True)
        )
        values = evaluate(netlist, point, range(len(netlist.wires)))
        return [values[wire] for port in netlist.outputs for wire in port.wires]

    given = [rng.getrandbits(field.bits) for wire in apart.wires if wire.role is not Role.COMPUTED]
    assert outputs(apart) == outputs(together)


@pytest.mark.parametrize("d", [1, 4, *(pytest.param(d, marks=pytest.mark.full) for d in (2, 3, 5, 6, 7, 8))])
def test_subbytes_takes_no_more_randomness_than_the_paper(d):
    options = maskc.Options("packed:probe=element", d)
    masked = pipeline.mask(load("aes_tower"), "subbytes", options)
    assert not masked.judgement.findings
    assert (jobs(masked)["pack"], jobs(masked)["mul"], jobs(masked)["refresh"]) == (14, 10, 0)
    needed = 4 * sum(use.gadget.netlist.random_count for use in masked.graph.flat.uses if use.gadget)
    assert needed <= 32 * pipeline.random_words(masked, options) <= 68 * d * d + 148 * d


def test_pooled_randoms_are_disjoint_bits(tmp_path):
    masked = mask(tmp_path, function(SIGNATURE, "x * y * z"), scheme="packed:probe=element", order=3)
    drawn = []

    def step(op, operands):
        if isinstance(op, RandomOp):
            drawn.append(op)
            return [[(op, bit) for bit in range(32)]]
        if not isinstance(op, Leaf) or not operands or not isinstance(operands[0], list):
            return [None] * len(op.results)
        if op.kind is Kind.CONVERT:
            used.extend(operands[0][:4])
            return [None]
        return [operands[0][op.operation.amount :]]

    used, module = [], pipeline.expand(masked)[0]
    run_kernel(module, [None] * len(kernel_of(module).body.args), step)
    assert len(set(used)) == len(used) == 4 * (4 * 9 + 2 * 6) == 32 * len(drawn)


def test_the_report_of_the_element_layout_says_so_first(tmp_path):
    (path := tmp_path / "f.mask").write_text(
        function("(x: secret F16[2], y: secret F16[2]) -> secret F16[2]", "x * y")
    )
    word, element = (
        maskc.verify_program(path, options=maskc.Options(f"packed:probe={p}")) for p in ("word", "element")
    )
    assert (word.verdict, word.caveat, element.verdict) == (Verdict.SECURE, "", Verdict.SECURE)
    assert "one field element" in element.to_html().partition("</header>")[0]


@pytest.mark.parametrize(("type", "product", "packs"), [("u32", "x & y", 0), ("F16", "x * y", 2)])
def test_products_of_words_go_by_isw_with_a_note(tmp_path, caplog, type, product, packs):
    source = function(f"(x: secret {type}[2], y: secret {type}[2]) -> secret {type}[2]", product)
    translation = translate(tmp_path, source, scheme="packed", target="c")
    masked = next(iter(translation.masked.values()))
    names = {use.gadget.name for use in masked.graph.flat.uses if use.task_kind is TaskKind.MUL}
    assert (jobs(masked)["pack"], names) == (packs, {"packed.mul" if packs else "isw.mul"})
    assert not masked.judgement.findings
    assert caplog.text.count("products of words by ISW") == (not packs)


SIGNATURE = "(x: secret F16[2], y: secret F16[2], z: secret F16[2]) -> secret F16[2]"


@pytest.mark.parametrize(
    ("lines", "packs", "separations", "refreshes"),
    [
        (["x * y"], 2, 0, 0),
        (["(x * y) * x"], 3, 0, 0),  # a packing stands between the two uses of x's
        (["x * y + (x * z) ** 2"], 4, 0, 0),  # one probe would reach x's packing twice
        (["let p = x * y", "[p[0] + p[1], p[1]]"], 2, 2, 0),
        (["[x[0] + x[1], x[1]] * y"], 2, 2, 0),  # the input may be the result of a packed product
        (["x * y + z"], 2, 0, 2),
        (["let p = x * y", "[p[0] * p[1], p[1]]"], 2, 0, 1),
    ],
)
def test_what_the_rule_asks_for(tmp_path, lines, packs, separations, refreshes):
    masked = mask(tmp_path, function(SIGNATURE, *lines), scheme="packed:width=2", order=3)
    assert not masked.judgement.findings
    assert [jobs(masked)[task_kind] for task_kind in ("pack", "separate", "refresh")] == [
        packs,
        separations,
        refreshes,
    ]


def test_lanes_that_are_mixed_unseparated_leak(tmp_path):
    source = function(
        "(x: secret F4[2], y: secret F4[2]) -> secret F4[2]", "let p = x * y", "[p[0] + p[1], p[1]]"
    )
    (path := tmp_path / "f.mask").write_text(source)
    reports = [
        maskc.verify_program(path, options=maskc.Options("packed", refresh=r)) for r in ("none", "auto")
    ]
    assert [report.verdict for report in reports] == [Verdict.INSECURE, Verdict.SECURE]


def test_the_rule_needs_no_handle_on_the_compiler(tmp_path):
    source = function(
        "(x: secret F4[2], y: secret F4[2]) -> secret F4[2]", "let p = x * y", "[p[0] + p[1], p[1]]"
    )
    masked = mask(tmp_path, source, scheme="packed", refresh="none")
    for use in masked.graph.uses:
        use.op = use.value = None
    findings = masked.scheme.rule.judge(masked.graph).findings
    assert any("share their masks" in finding.message for finding in findings)


@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 40), marks=pytest.mark.full)])
@pytest.mark.parametrize("scheme", ["packed", "ipm:mul=dependent", "code"])
def test_what_the_rules_accept_is_secure_as_one_circuit(tmp_path, scheme, seeds):
    proved = leaks = 0
    for seed in seeds:
        source = tangled_program(seed, "F4", 2 + seed % 2, 3, results=2)
        bare, mended = (
            mask(tmp_path, source, scheme=scheme, refresh=refresh) for refresh in ("none", "auto")
        )
        assert not mended.judgement.findings, source
        for masked in (bare, mended):
            verdict = check(flatten(masked.graph), Property.PROBING, 1, run=Run(jobs=1)).verdict
            is_accepted = all(finding.result is not None for finding in masked.judgement.findings)
            assert not (is_accepted and verdict is Verdict.INSECURE), source
            proved += is_accepted and verdict is Verdict.SECURE
            leaks += verdict is Verdict.INSECURE
    assert proved and leaks
