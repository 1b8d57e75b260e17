"""Checks the machine code of exports: picks the checker for each kernel of an ELF."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from maskc.capi import c_sources
from maskc.capi.declarations import Api
from maskc.compiler.tables.expand import has_tables
from maskc.core.algebra.operations import Kind
from maskc.core.interface import Kernel, Purpose
from maskc.core.netlist import Netlist
from maskc.core.rewrites import RewriteLog
from maskc.core.support.run import Run
from maskc.core.support.toolchain import scratch_folder
from maskc.core.verdict import Verdict
from maskc.firmware.boards import MPS2_AN386, keeping_kernels
from maskc.translation import Translation
from maskc.verify.binary import BinaryOutcome, calls_of, check_binary
from maskc.verify.binary.by_events.event_proof import MOST_SETS
from maskc.verify.binary.by_gadgets import check_gadgetwise
from maskc.verify.machine import Image


@contextmanager
def linked(api: Api) -> Iterator[Image]:
    """With all the kernels. For one export, it is the ELF that `maskc build` writes."""
    sources = c_sources.harness(api, next(iter(api.exports.values())))
    with scratch_folder() as folder:
        yield Image.load(MPS2_AN386.link_any_size(sources, folder, keeping_kernels(api)))


class MachineCode:
    """The kernels of `api` as they lie in an image. One that was not linked needs no proof."""

    def __init__(self, api: Api, image: Image, effort: Run) -> None:
        self._api, self._image, self._effort = api, image, effort
        self._outcomes: dict[str, BinaryOutcome] = {}

    def has(self, export: str) -> bool:
        return self._api.exports[export].kernel.symbol in self._image.symbols

    def check(self, export: str) -> BinaryOutcome:
        """For the Cortex-M4 target, `secure` also covers the kernels that share, recombine, refresh and copy.

        The count of events is the export's own.
        """
        translation, function = self._api.translation, self._api.exports[export]
        ahead = [k for k in translation.kernels if (k.purpose, k.name) == (Purpose.PRECOMPUTE, export)]
        outcome = BinaryOutcome(Verdict.SECURE)
        if self.has(export):
            outcome = _check_kernel(self._image, translation, function.kernel, self._effort, ahead)
        if outcome.verdict is not Verdict.SECURE or not translation.options.promises.checks_helpers:
            return outcome
        types = [argument.type for argument in function.arguments if argument.type]
        for kernel in (helper.kernel for type in types for helper in type.functions.values()):
            if kernel.symbol in self._image.symbols:
                if kernel.symbol not in self._outcomes:
                    self._outcomes[kernel.symbol] = _check_kernel(
                        self._image, translation, kernel, self._effort
                    )
                other = self._outcomes[kernel.symbol]
                if other.verdict is not Verdict.SECURE:
                    return replace(other, reason=f"in {kernel.symbol}, {other.reason}", events=outcome.events)
                outcome = replace(outcome, argument=outcome.argument or other.argument)
        return outcome


def _check_kernel(
    image: Image, translation: Translation, kernel: Kernel, effort: Run, ahead: Sequence[Kernel] = ()
) -> BinaryOutcome:
    """The checker that suits the order goes first, and the other gets what that one leaves unproven.

    A precomputation that runs `ahead` is part of the same run, since its context depends on the secrets.
    """
    options = translation.options
    order, model = max(options.order, 1), options.leakage  # `none` takes order 0 too
    clean, progress = options.promises.leaves_clean, effort.step(f"machine code of {kernel.name}")
    graph = translation.masked[kernel.symbol].graph

    def by_events() -> BinaryOutcome:
        calls, arguments = calls_of([*ahead, kernel], graph.scheme.sharing)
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

    def by_gadgets() -> BinaryOutcome:
        left = effort.remaining
        return check_gadgetwise(
            image, kernel, graph.flat, order, model, require_clean=clean, timeout=left, progress=progress
        )

    if not graph.scheme.is_proved_by_gadgets:
        wires = sum(runs * len(use.gadget.netlist.wires) for use, runs in graph.runs().items() if use.gadget)
        if order > 1 and math.comb(wires, order) > MOST_SETS:
            reason = (
                f"above order 1, code under `{graph.scheme.name}` is proved by trying every set of probes, "
                f"and its {wires:,} wires make too many"
            )
            return BinaryOutcome(Verdict.UNPROVEN, reason)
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
