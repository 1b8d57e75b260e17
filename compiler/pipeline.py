"""The compiler's stages in order, from a source file to kernels. See docs/reference/architecture.md.

Each kernel goes through alone, so its code does not depend on what else is compiled with it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.dialects.text import make_context, print_module
from maskc.compiler.frontend.emitter import emit_circuit
from maskc.compiler.frontend.program import Program
from maskc.compiler.gadget_graph import build_graph
from maskc.compiler.masked_size import check_masked_size
from maskc.compiler.options import Options
from maskc.compiler.passes.circuit.inline import InlineCalls
from maskc.compiler.passes.circuit.lower import LowerToGadgets
from maskc.compiler.passes.circuit.regroup_bits import RegroupBits
from maskc.compiler.passes.circuit.simplify import Simplify
from maskc.compiler.passes.circuit.word_packing.pack_words import PackWords, has_narrow_products, is_better
from maskc.compiler.passes.gadget.bind import BindGadgets, PlaceRefreshes
from maskc.compiler.passes.gadget.expand import ExpandGadgets
from maskc.compiler.passes.gadget.peel import PeelFunctions
from maskc.compiler.passes.gadget.powers import ExpandPowers
from maskc.compiler.passes.gadget.refresh_placement import plan_refreshes
from maskc.compiler.passes.share.draws import PlaceDraws, StreamCounts
from maskc.compiler.schemes.packed.pool_randoms import PoolRandoms
from maskc.compiler.schemes.refusals import find_refusal
from maskc.compiler.schemes.registry import make_scheme
from maskc.compiler.schemes.rpc.fold_words import FoldWords
from maskc.compiler.schemes.rpc.nests import ExpandNests
from maskc.compiler.schemes.rpc.phases import split_phases
from maskc.compiler.schemes.rpc.precomputing import PrecomputingScheme
from maskc.compiler.schemes.scheme import Scheme
from maskc.compiler.share_kernels import share_kernel
from maskc.compiler.tables.expand import has_tables
from maskc.core.algebra.scalars import U32
from maskc.core.graph import GadgetGraph
from maskc.core.interface import Purpose
from maskc.core.netlist import Netlist
from maskc.core.rewrites import RewriteLog
from maskc.core.support.errors import Location, MaskcError, SourceError
from maskc.core.task import Job
from maskc.verify.composition import Judgement

STAGES = ("circuit", "gadget", "scheme", "share")
# With --optimize speed: the operations that a kernel may grow to by inlining functions, and gadgets,
# and may grow by through peeling.
_FUNCTION_BUDGET, _GADGET_BUDGET, _PEELING_BUDGET = 5000, 12_000, 10_000


_DEFAULTS = Options()


@dataclass(frozen=True)
class Masked:
    """A kernel with its gadgets chosen, and what the composition rule says of it."""

    module: ModuleOp  # at the `scheme` stage
    graph: GadgetGraph
    judgement: Judgement
    rewrites: RewriteLog
    is_packed: bool = False  # narrow values lie several to a word


def _apply(module: ModuleOp, *passes: ModulePass) -> ModuleOp:
    context = make_context()
    for step in passes:
        step.apply(context, module)
    return module


def _circuit(program: Program, function: str, scheme: Scheme, log: RewriteLog) -> ModuleOp:
    check_masked_size(program.signature(function), scheme)
    circuit = _apply(emit_circuit(program, function, scheme, log), InlineCalls(), Simplify(log))
    if has_tables(log) and not scheme.objection(U32, Job.MUL):
        _apply(circuit, RegroupBits(log), Simplify(log))
    check_masked_size(program.signature(function), scheme, circuit)
    return circuit


def bind(module: ModuleOp, scheme: Scheme, refresh: str = "auto") -> Masked:
    """From the `gadget` stage to the `scheme` stage. The rule judges the result afresh."""
    log: RewriteLog = {}
    if Job.POW not in scheme.native_jobs:
        _apply(module, ExpandPowers(log, scheme.chain))
    graph = build_graph(_apply(module, *scheme.rewriting_passes(log), *scheme.grouping_passes()), scheme)
    judgement = scheme.rule.judge(graph)
    while refresh == "auto" and (repairs := scheme.repairs(judgement.findings)):
        graph = build_graph(_apply(module, *repairs), scheme)
        judgement = scheme.rule.judge(graph)
    changes = list(scheme.finishing_passes())
    if judgement.findings and refresh == "auto":
        changes.insert(0, PlaceRefreshes(plan_refreshes(graph, judgement.findings)))
    if changes:
        graph = build_graph(_apply(module, *changes), scheme)
        judgement = scheme.rule.judge(graph)
    return Masked(_apply(module, BindGadgets(scheme)), graph, judgement, log)


def mask(program: Program, function: str, options: Options) -> Masked:
    log: RewriteLog = {}
    scheme = make_scheme(options.scheme_of(function), options.order)
    circuit = _circuit(program, function, scheme, log)
    # Packing may need refreshes, and it makes a loop's body longer.
    packed = _packed(circuit, scheme) if (options.refresh, options.optimize) == ("auto", "speed") else None
    module = _apply(circuit, LowerToGadgets(log))
    if refusal := find_refusal(module, scheme):
        raise SourceError(program.quote(refusal.at or program.exports[function].at), refusal.message)
    if isinstance(scheme, PrecomputingScheme):
        _require_secret_parameters(program, scheme.online_secrets)
        _apply(module, FoldWords(log))  # its products are stored, so narrower ones take less room
    masked = bind(module, scheme, options.refresh)
    if packed and is_better(_netlists(packed), _netlists(masked)):
        masked = replace(packed, is_packed=True)
    return replace(masked, rewrites=log | masked.rewrites)


def _require_secret_parameters(program: Program, names: frozenset[str]) -> None:
    secrets = {each.name for export in program.exports.values() for each in export.parameters if each.secret}
    if unknown := sorted(names - secrets):
        raise MaskcError(
            f"`online` names `{unknown[0]}`, which is no secret parameter of an export "
            f"({', '.join(sorted(secrets)) or 'there is none'}); public ones always arrive online"
        )


def _packed(circuit: ModuleOp, scheme: Scheme) -> Masked | None:
    """With narrow values several to a word, if any can be."""
    if not scheme.packs_words or not has_narrow_products(circuit):
        return None
    log: RewriteLog = {}
    module = _apply(circuit.clone(), PackWords(scheme.shares, log))
    if not log:
        return None
    masked = bind(_apply(module, LowerToGadgets(log)), scheme)
    return None if masked.judgement.findings else replace(masked, rewrites=log | masked.rewrites)


def _netlists(masked: Masked) -> list[Netlist]:
    return [use.gadget.netlist for use in masked.graph.runs().elements() if use.gadget]


def share_kernels(exports: Iterable[Masked], scheme: Scheme) -> list[Masked]:
    """The kernels that share, recombine, refresh and copy each secret shape of the exports."""
    buffers = (buffer for unit in exports for buffer in kernel_of(unit.module).buffers)
    return [
        bind(share_kernel(purpose, shape), scheme)
        for shape in dict.fromkeys(buffer.shape for buffer in buffers if buffer.shares)
        for purpose in (Purpose.SHARE, Purpose.RECOMBINE, Purpose.REFRESH, Purpose.COPY)
    ]


def peeled(masked: Masked, options: Options) -> ModuleOp:
    """A copy of the `scheme` stage whose functions and loops take and give what those of the code will."""
    module = masked.module.clone()
    return _apply(module, PeelFunctions(masked.graph.scheme, _PEELING_BUDGET)) if options.inlines else module


def expand(masked: Masked, options: Options = _DEFAULTS) -> ModuleOp:
    """From the `scheme` stage to the `share` stage."""
    scheme = masked.graph.scheme
    return _apply(
        peeled(masked, options),
        ExpandGadgets(scheme, _GADGET_BUDGET if options.inlines else 0, options.draws_in_lots),
        *[PoolRandoms()] * scheme.shares_words,
        PlaceDraws(),
    )


def random_words(masked: Masked, options: Options) -> int:
    """What one call draws."""
    if not masked.graph.scheme.shares_words:
        runs = masked.graph.runs()
        return sum(count * use.gadget.random_words for use, count in runs.items() if use.gadget)
    module = expand(masked, options)
    return StreamCounts(module).of_block(kernel_of(module).body).total()


def expand_phases(masked: Masked, options: Options = _DEFAULTS) -> list[ModuleOp]:
    """As `expand`, for any scheme. An export that is precomputed gives two kernels, the online one last."""
    scheme = masked.graph.scheme
    if not isinstance(scheme, PrecomputingScheme):
        return [expand(masked, options)]
    phases = split_phases(_apply(masked.module.clone(), ExpandNests(scheme)))
    return [_apply(module, PlaceDraws()) for module in phases]


def inline(module: ModuleOp, options: Options) -> ModuleOp:
    return _apply(module, InlineCalls(_FUNCTION_BUDGET if options.inlines else 0))


def objections(program: Program, masked: Masked, options: Options) -> list[str]:
    """What the rule has not accepted is an error, unless the user has switched the refreshes off."""
    warnings = []
    for finding in masked.judgement.findings:
        at = program.quote(finding.at or Location(str(program.path), 1, 1))
        if options.refresh != "none":
            raise SourceError(at, finding.message)
        warnings.append(f"{at}: not proved secure without a refresh: {finding.message}")
    return list(dict.fromkeys(warnings))


def emit(program: Program, functions: Sequence[str], options: Options, stage: str) -> str:
    def modules_of(function: str) -> list[ModuleOp]:
        if stage in ("circuit", "gadget"):
            scheme = make_scheme(options.scheme, options.order)
            circuit = _circuit(program, function, scheme, {})
            may_pack = scheme.packs_words and has_narrow_products(circuit)
            if may_pack and mask(program, function, options).is_packed:
                _apply(circuit, PackWords(scheme.shares, {}))
            return [circuit if stage == "circuit" else _apply(circuit, LowerToGadgets())]
        masked = mask(program, function, options)
        objections(program, masked, options)
        return [masked.module] if stage == "scheme" else expand_phases(masked, options)

    modules = [module for function in functions for module in modules_of(function)]
    return print_module(
        ModuleOp([module.body.block.detach_op(op) for module in modules for op in list(module.ops)])
    )
