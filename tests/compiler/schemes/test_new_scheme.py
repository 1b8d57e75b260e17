"""A scheme with a pass and a composition rule of its own, all in this module.

It is ISW with both operands of every product refreshed first.
"""

import json
from dataclasses import dataclass

import pytest
from xdsl.passes import ModulePass

import maskc
from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.dialects.leaves import is_secret
from maskc.compiler.dialects.sites import Site, result_sites
from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.frontend.library import load
from maskc.compiler.schemes.boolean.isw import Isw
from maskc.compiler.schemes.boolean.share_wise import BooleanScheme
from maskc.compiler.schemes.registry import SCHEMES
from maskc.compiler.stages import Stage
from maskc.core.graph import Use
from maskc.core.netlist import Property
from maskc.core.task import TaskKind
from maskc.core.verdict import Basis, Verdict
from maskc.verify.composition import CompositionRule, Finding
from support.compiling import function, jobs, mask, needs_arm, run, translate


@dataclass(frozen=True)
class RefreshOperands(ModulePass):
    name = "refresh-operands"
    sides: tuple[int, ...]

    def apply(self, ctx, op):
        products = [each for each in op.walk() if isinstance(each, gadget.MulOp)]
        sites = [Site(product, side) for product in products for side in self.sides]
        for site in dict.fromkeys([*sites, *result_sites(kernel_of(op))]):
            if is_secret(site.value):
                site.interpose(gadget.refresh(site.value, "out of caution", site.op.location))


class OwnRefreshes(CompositionRule):
    name = "own-refreshes"
    wording = "Each operand of a product comes from an SNI refresh that nothing else reads."

    def accepts(self, gadget, order):
        return gadget.has(Property.SNI, order)

    def findings(self, graph):
        for body in graph.bodies():
            needs = [
                (x, use.at) for use in body.uses if use.task_kind is TaskKind.MUL for x in use.shared_operands
            ]
            needs += [(x, x.at) for x in graph.results if body is graph and isinstance(x, Use)]
            for sharing, at in needs:
                if sharing.task_kind is not TaskKind.REFRESH or body.readers[sharing] > 1:
                    yield Finding("this takes a sharing that has no refresh of its own", at)


class Cautious(BooleanScheme):
    name, orders = "cautious", range(1, 4)
    choices = {"sides": ("both", "left")}  # noqa: RUF012
    rule = OwnRefreshes()

    @property
    def shares(self):
        return self.order + 1

    def passes(self, stage, usual, log):
        if stage is not Stage.SCHEME:
            return usual
        return [RefreshOperands((0, 1) if self.options["sides"] == "both" else (0,))]

    def define(self, task):
        return Isw(self.order).define(task)


SOURCE = function(
    "(x: secret u32, y: secret u32) -> secret u32", "for i in 0..8 { x = x & rotl(x, 1) ^ y }", "x"
)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(SCHEMES, Cautious.name, Cautious)


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "toy.mask").write_text(SOURCE)
    return path


def test_its_pass_takes_the_place_of_the_usual_refreshes(tmp_path):
    assert jobs(mask(tmp_path, SOURCE, scheme="cautious"))["refresh"] == 2 * 8 + 1


@pytest.mark.parametrize("target", ["c", pytest.param("armv7m", marks=needs_arm)])
def test_its_code_runs(tmp_path, source, target):
    translation = translate(tmp_path, SOURCE, scheme="cautious", order=2, target=target, effort=0)
    arguments = {"x": bytes.fromhex("f7ff3bfd"), "y": bytes.fromhex("5aa5c31e")}
    assert run(tmp_path, translation, [arguments]) == [interpret(load(source), "f", arguments)]


def test_the_report_has_its_rule_in_its_own_words(source):
    report = maskc.verify_program(source, options=maskc.Options("cautious", 2), jobs=1)
    assert report.verdict is Verdict.SECURE
    assert report.functions[0].basis is Basis.ARGUMENT  # nobody has published it
    assert json.loads(report.to_json())["functions"][0]["rule"] == "own-refreshes"
    assert OwnRefreshes.wording in report.to_html()


def test_its_rule_can_fail_it(tmp_path, source):
    options = maskc.Options("cautious:sides=left")
    report = maskc.verify_program(source, options=options, jobs=1)
    assert (report.verdict, report.functions[0].accepted) == (Verdict.UNPROVEN, False)
    assert (report.findings[0].at.line, report.findings[0].function) == (2, "f")
    with pytest.raises(maskc.SourceError, match="no refresh of its own"):
        maskc.compile(source, tmp_path / "out", options=options)


def test_a_pass_that_leaves_invalid_ir_is_named(tmp_path, monkeypatch):
    def drop_an_operand(self, ctx, op):
        product = next(each for each in op.walk() if isinstance(each, gadget.MulOp))
        product.operands = product.operands[:1]

    monkeypatch.setattr(RefreshOperands, "apply", drop_an_operand)
    with pytest.raises(AssertionError, match="invalid after `refresh-operands`"):
        mask(tmp_path, SOURCE, scheme="cautious")


def test_a_subclass_of_a_rule_does_not_inherit_the_proof_by_gadgets():
    rule = type(Isw(1).rule)
    assert rule.notions and not type("Variant", (rule,), {}).notions
