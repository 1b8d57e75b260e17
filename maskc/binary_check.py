"""Checks the machine code of an export: links it as `maskc build` does, and hands the ELF to the checkers."""

import math
from collections.abc import Sequence
from dataclasses import replace

from maskc import c_sources
from maskc.boards import MPS2_AN386
from maskc.c_api import Api
from maskc.compiler.algebra.operations import Kind
from maskc.compiler.interface import Kernel, Purpose
from maskc.compiler.netlist import Netlist
from maskc.compiler.rewrites import RewriteLog
from maskc.compiler.tables.expand import has_tables
from maskc.pipeline import Translation
from maskc.toolchain import scratch_folder
from maskc.verify.binary import Outcome, calls_of, check_binary
from maskc.verify.binary.checker import MOST_SETS
from maskc.verify.binary.gadgetwise import check_gadgetwise, covers
from maskc.verify.effort import Effort
from maskc.verify.machine import Image
from maskc.verify.verdict import Verdict


def check_export(api: Api, export: str, effort: Effort) -> Outcome:
    """For the Cortex-M4 target, `secure` also covers the kernels that share, recombine, refresh and copy.

    The count of events is the export's own.
    """
    translation, function = api.translation, api.exports[export]
    with scratch_folder() as folder:
        image = Image.load(MPS2_AN386.link_harness(api, function, folder))
        ahead = [k for k in translation.kernels if (k.purpose, k.name) == (Purpose.PRECOMPUTE, export)]
        outcome = _check_kernel(image, translation, function.kernel, effort, ahead)
    if outcome.verdict is not Verdict.SECURE or translation.options.target != "armv7m":
        return outcome

    types = [argument.type for argument in function.arguments if argument.type]
    helpers = list(dict.fromkeys(helper.kernel for type in types for helper in type.functions.values()))
    kept = [f"-Wl,--undefined={kernel.symbol}" for kernel in helpers]  # the harness does not call them all
    with scratch_folder() as folder:
        image = Image.load(
            MPS2_AN386.link(c_sources.harness(api, function), folder, function.stack_bytes, kept)
        )
        for kernel in helpers:
            other = _check_kernel(image, translation, kernel, effort)
            if other.verdict is not Verdict.SECURE:
                return replace(other, reason=f"in {kernel.symbol}, {other.reason}", events=outcome.events)
    return outcome


def _check_kernel(
    image: Image, translation: Translation, kernel: Kernel, effort: Effort, ahead: Sequence[Kernel] = ()
) -> Outcome:
    """The checker that suits the order goes first, and the other gets what that one leaves unproven.

    A precomputation that runs `ahead` is part of the same run, since its context depends on the secrets.
    """
    options = translation.options
    order, model = max(options.order, 1), options.leakage  # `none` takes order 0 too
    clean, progress = options.target == "armv7m", effort.step(f"machine code of {kernel.name}")
    graph = translation.masked[kernel.symbol].graph

    def by_events() -> Outcome:
        calls, arguments = calls_of([*ahead, kernel], graph.scheme)
        return check_binary(
            image,
            calls,
            arguments,
            order,
            model,
            require_clean=clean,
            timeout=effort.remaining,
            progress=progress,
        )

    def by_gadgets() -> Outcome:
        left = effort.remaining
        return check_gadgetwise(
            image, kernel, graph, order, model, require_clean=clean, timeout=left, progress=progress
        )

    if not covers(graph.scheme):
        wires = sum(len(use.gadget.netlist.wires) for use in graph.uses if use.gadget)
        if order > 1 and math.comb(wires, order) > MOST_SETS:
            reason = (
                f"above order 1, code under `{graph.scheme.name}` is proved by trying every set of probes, "
                f"and its {wires:,} wires make too many"
            )
            return Outcome(Verdict.UNPROVEN, reason)
        return by_events()
    # Along a chain of adders or tables, an event takes longer the deeper it lies. A gadget does not.
    rewrites = translation.masked[kernel.symbol].rewrites
    suits_events = order == 1 and not (_has_adder(rewrites) or has_tables(rewrites))
    # The kernel that shares has no secret for an event to show: only its gadget's property says anything.
    if kernel.purpose is Purpose.SHARE and order > 1 and kernel.buffers[0].shape.limb.bits <= 32:
        return by_gadgets()
    first, second = (by_events, by_gadgets) if suits_events else (by_gadgets, by_events)
    outcome = first()
    if outcome.verdict is Verdict.UNPROVEN and (other := second()).verdict is not Verdict.UNPROVEN:
        return other
    return outcome


def _has_adder(rewrites: RewriteLog) -> bool:
    def adds(netlist: Netlist) -> bool:
        return any(wire.operation and wire.operation.kind in (Kind.ADD, Kind.SUB) for wire in netlist.wires)

    return any(adds(rewrite.before) and not adds(rewrite.after) for rewrite in rewrites)
