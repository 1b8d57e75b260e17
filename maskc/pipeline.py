"""The compiler's stages in order, from a source file to kernels. docs/architecture.md walks through them.

Each kernel goes through alone, so its code does not depend on what else is compiled with it.
"""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from maskc import dsl
from maskc.backends.armv7m.writer import write_assembly
from maskc.backends.c.writer import write_c
from maskc.backends.plan import Plan
from maskc.backends.planner import make_plan
from maskc.compiler.algebra.scalars import U32
from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.dialects.text import make_context, print_module
from maskc.compiler.errors import Location, MaskcError, SourceError
from maskc.compiler.frontend.emitter import emit_circuit
from maskc.compiler.frontend.interpreter import interpret as interpret
from maskc.compiler.frontend.program import Parameter as Parameter
from maskc.compiler.frontend.program import Program as Program
from maskc.compiler.frontend.program import Signature as Signature
from maskc.compiler.interface import Kernel, Purpose
from maskc.compiler.masked_size import check_masked_size
from maskc.compiler.netlist import Netlist
from maskc.compiler.passes.bind import BindGadgets, PlaceRefreshes
from maskc.compiler.passes.draws import PlaceDraws, RandomCounts
from maskc.compiler.passes.expand import ExpandGadgets
from maskc.compiler.passes.fold_words import FoldWords
from maskc.compiler.passes.inline import InlineCalls
from maskc.compiler.passes.lower import LowerToGadgets
from maskc.compiler.passes.nests import ExpandNests
from maskc.compiler.passes.pack_words import PackWords, has_narrow_products, is_better
from maskc.compiler.passes.peel import PeelFunctions
from maskc.compiler.passes.phases import split_phases
from maskc.compiler.passes.pool_randoms import PoolRandoms
from maskc.compiler.passes.powers import ExpandPowers
from maskc.compiler.passes.regroup_bits import RegroupBits
from maskc.compiler.passes.simplify import Simplify
from maskc.compiler.rewrites import RewriteLog
from maskc.compiler.schemes.precomputing import PrecomputingScheme
from maskc.compiler.schemes.refusals import find_refusal
from maskc.compiler.schemes.registry import make_scheme
from maskc.compiler.schemes.scheme import Job, Scheme
from maskc.compiler.share_kernels import share_kernel
from maskc.compiler.tables.expand import has_tables
from maskc.options import Options as Options
from maskc.verify.composition import GadgetGraph, Judgement, build_graph, judge, plan_mending, plan_refreshes

STAGES = ("circuit", "gadget", "scheme", "share")
LIBRARY = Path(dsl.__file__).parent
EXAMPLE = "example:"  # before a name that a file may have too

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


@dataclass(frozen=True)
class Translation:
    program: Program
    options: Options
    name: str
    shares: int
    kernels: tuple[Kernel, ...]
    masked: dict[str, Masked]  # by kernel symbol
    code: str
    suffix: str
    warnings: tuple[str, ...]
    share_table_bytes: int  # of the tables that shares index


def load(source: str | Path, needs_export: bool = True) -> Program:
    """`source` is a path, or the bare name of a bundled example."""
    return Program(_find(source), LIBRARY, needs_export)


def _find(source: str | Path) -> Path:
    examples = {path.stem: path for path in sorted((LIBRARY / "examples").glob("*.mask"))}
    text, listed = str(source), ", ".join(examples)
    if text.startswith(EXAMPLE):
        if (name := text.removeprefix(EXAMPLE)) not in examples:
            raise MaskcError(f"there is no bundled example {name}; the examples are: {listed}")
        return examples[name]
    # Path.is_file raises on a name that is too long.
    files = [each for each in (text, f"{text}.mask") if os.path.isfile(each)]  # noqa: PTH113
    if text in examples:
        if files:
            raise MaskcError(
                f"{text} is both a file here and a bundled example: write ./{files[-1]} or {EXAMPLE}{text}"
            )
        return examples[text]
    if text not in files and Path(text).name == text:
        stem = text.removesuffix(".mask")
        hint = (
            f"the bundled example is `{stem}`" if stem in examples else f"the bundled examples are {listed}"
        )
        raise MaskcError(f"there is no file {text}; " + (f"write {files[0]}" if files else hint))
    return Path(source)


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
    judgement = judge(graph)
    while refresh == "auto" and (mending := plan_mending(judgement.findings)):
        graph = build_graph(_apply(module, *mending), scheme)
        judgement = judge(graph)
    changes = list(scheme.finishing_passes())
    if judgement.findings and refresh == "auto":
        changes.insert(0, PlaceRefreshes(plan_refreshes(graph, judgement.findings)))
    if changes:
        graph = build_graph(_apply(module, *changes), scheme)
        judgement = judge(graph)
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
    return [use.gadget.netlist for use in masked.graph.uses if use.gadget]


def share_kernels(exports: Iterable[Masked], scheme: Scheme) -> list[Masked]:
    """The kernels that share, recombine, refresh and copy each secret shape of the exports."""
    buffers = (buffer for unit in exports for buffer in kernel_of(unit.module).buffers)
    return [
        bind(share_kernel(purpose, shape), scheme)
        for shape in dict.fromkeys(buffer.shape for buffer in buffers if buffer.shares)
        for purpose in (Purpose.SHARE, Purpose.RECOMBINE, Purpose.REFRESH, Purpose.COPY)
    ]


def expand(masked: Masked, options: Options = _DEFAULTS) -> ModuleOp:
    """From the `scheme` stage to the `share` stage."""
    scheme, module = masked.graph.scheme, masked.module.clone()
    if options.inlines:
        _apply(module, PeelFunctions(scheme, _PEELING_BUDGET))
    return _apply(
        module,
        ExpandGadgets(scheme, _GADGET_BUDGET if options.inlines else 0, options.draws_in_lots),
        *[PoolRandoms()] * scheme.shares_words,
        PlaceDraws(),
    )


def random_words(masked: Masked, options: Options) -> int:
    """What one call draws."""
    if not masked.graph.scheme.shares_words:
        gadgets = {id(use.gadget): use.gadget for use in masked.graph.uses if use.gadget}
        uses = Counter(id(use.gadget) for use in masked.graph.uses)
        return sum(uses[key] * gadget.random_words for key, gadget in gadgets.items())
    module = expand(masked, options)
    return RandomCounts(module).of_block(kernel_of(module).body)


def expand_phases(masked: Masked, options: Options = _DEFAULTS) -> list[ModuleOp]:
    """As `expand`, for any scheme. An export that is precomputed gives two kernels, the online one last."""
    scheme = masked.graph.scheme
    if not isinstance(scheme, PrecomputingScheme):
        return [expand(masked, options)]
    phases = split_phases(_apply(masked.module.clone(), ExpandNests(scheme)))
    return [_apply(module, PlaceDraws()) for module in phases]


def _plan(module: ModuleOp, options: Options) -> Plan:
    return make_plan(_apply(module, InlineCalls(_FUNCTION_BUDGET if options.inlines else 0)))


def _objections(program: Program, masked: Masked, options: Options) -> list[str]:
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
        _objections(program, masked, options)
        return [masked.module] if stage == "scheme" else expand_phases(masked, options)

    modules = [module for function in functions for module in modules_of(function)]
    return print_module(
        ModuleOp([module.body.block.detach_op(op) for module in modules for op in list(module.ops)])
    )


def translate(program: Program, functions: Sequence[str], options: Options, name: str) -> Translation:
    scheme = make_scheme(options.scheme, options.order)
    for export in functions:  # a fault in the last must not wait for the others to be masked
        check_masked_size(program.signature(export), scheme)
        program.trace(export)
    units = [mask(program, function, options) for function in functions]
    units += share_kernels(units, scheme)
    warnings = [warning for unit in units for warning in _objections(program, unit, options)]

    masked, plans, purposes = {}, {}, {}
    for unit in units:
        for module in expand_phases(unit, options):
            purpose = kernel_of(module).kernel_purpose
            symbol = _symbol(name, unit) + "_precompute" * (purpose is Purpose.PRECOMPUTE)
            masked[symbol], plans[symbol], purposes[symbol] = unit, _plan(module, options), purpose
    is_c = options.target == "c"
    in_ram = options.tables == "ram"
    if is_c:
        code = write_c(name, plans, in_ram)
    else:
        code = write_assembly(name, plans, options.hardening, options.effort, in_ram, options.reserve)
    kernels = []
    for symbol, plan in plans.items():
        function, stack = kernel_of(masked[symbol].module), code.stack_bytes[symbol]
        purpose, buffers = purposes[symbol], tuple(plan.buffers)
        largest, nonzero = (
            max((pool.words for pool in plan.pools), default=0),
            tuple(plan.nonzero_words.items()),
        )
        kernels.append(
            Kernel(function.symbol, symbol, purpose, buffers, plan.random_words, largest, stack, nonzero)
        )
    suffix = ".c" if is_c else ".S"
    return Translation(
        program,
        options,
        name,
        scheme.shares,
        tuple(kernels),
        masked,
        code.text,
        suffix,
        tuple(warnings),
        code.share_table_bytes,
    )


def _symbol(name: str, unit: Masked) -> str:
    """An export's ends in `_kernel` and no other does, so no name that a user picks can collide."""
    kernel = kernel_of(unit.module)
    purpose, _, shape = kernel.symbol.partition(".")
    return f"{name}_{shape}_kernel_{purpose}" if shape else f"{name}_{kernel.symbol}_kernel"
