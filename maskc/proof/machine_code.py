"""Checks the machine code of exports: picks the checker for each kernel of an ELF."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from maskc.capi import c_sources
from maskc.capi.declarations import Api
from maskc.compiler.gadget_graph import build_graph
from maskc.compiler.tables.expand import has_tables
from maskc.core.algebra.operations import Kind
from maskc.core.contract import Contracts
from maskc.core.graph import GadgetGraph
from maskc.core.interface import Buffer, Kernel, Purpose
from maskc.core.netlist import Netlist
from maskc.core.rewrites import RewriteLog
from maskc.core.sharing import Sharing
from maskc.core.support.run import Run
from maskc.core.support.toolchain import scratch_folder
from maskc.core.verdict import Verdict
from maskc.firmware.boards import MPS2_AN386, keeping_kernels
from maskc.translation import Translation
from maskc.verify.binary import BinaryOutcome, calls_of, check_binary
from maskc.verify.binary.by_events.by_contract import check_by_contract
from maskc.verify.binary.by_events.event_proof import MOST_SETS
from maskc.verify.binary.by_events.fixed_contracts import SHORTEST_RUN, check_fixed_by_contract
from maskc.verify.binary.by_gadgets import check_gadgetwise
from maskc.verify.binary.run.buffers import outputs_of, returned_sharings
from maskc.verify.binary.run.by_contract import LEAST_SAVING, savings
from maskc.verify.binary.run.symbolic import MOST_STEPS
from maskc.verify.machine import Image

_Attempt = Callable[[], BinaryOutcome]


@contextmanager
def linked(api: Api) -> Iterator[Image]:
    """With all the kernels. For one export, it is the ELF that `maskc build` writes."""
    first = None if api.entries else next(iter(api.exports.values()))
    sources = c_sources.harness(api, first) if first else c_sources.script_harness(api)
    with scratch_folder() as folder:
        yield Image.load(MPS2_AN386.link_any_size(sources, folder, keeping_kernels(api)))


class MachineCode:
    """The kernels of `api` as they lie in an image. One that was not linked needs no proof."""

    def __init__(self, api: Api, image: Image, run: Run) -> None:
        self._api, self._image, self._run = api, image, run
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
            outcome = check_kernel(self._image, translation, function.kernel, self._run, ahead)
        if outcome.verdict is not Verdict.SECURE or not translation.options.promises.checks_helpers:
            return outcome
        types = [argument.type for argument in function.arguments if argument.type]
        for kernel in (helper.kernel for type in types for helper in type.functions.values()):
            if kernel.symbol in self._image.symbols:
                if kernel.symbol not in self._outcomes:
                    self._outcomes[kernel.symbol] = check_kernel(self._image, translation, kernel, self._run)
                other = self._outcomes[kernel.symbol]
                if other.verdict is not Verdict.SECURE:
                    return replace(other, reason=f"in {kernel.symbol}, {other.reason}", events=outcome.events)
                outcome = replace(outcome, argument=outcome.argument or other.argument)
        return outcome


def check_kernel(
    image: Image,
    translation: Translation,
    kernel: Kernel,
    run: Run,
    ahead: Sequence[Kernel] = (),
    under_control: bool = False,
) -> BinaryOutcome:
    """Each checker gets what those before it leave unproven. The first to fail on the whole run says why.

    A kernel `under_control` is proved fit for a control program: it keeps the calling convention, and it
    gives all that the proof of any other such kernel assumes of its inputs.
    """
    checkers = _Checkers(image, translation, kernel, run, ahead, under_control)
    failures = []
    for attempts in checkers.by_contracts(), checkers.on_the_whole_run():
        outcomes = []
        for attempt in attempts:
            if (outcome := attempt()).verdict is not Verdict.UNPROVEN:
                return outcome
            outcomes.append(outcome)
        failures += outcomes[:1]
    return failures[-1] if failures else BinaryOutcome(Verdict.UNPROVEN, checkers.excuse)


class _Checkers:
    """A precomputation that runs `ahead` is part of the run, since its context depends on the secrets."""

    def __init__(
        self,
        image: Image,
        translation: Translation,
        kernel: Kernel,
        run: Run,
        ahead: Sequence[Kernel],
        under_control: bool = False,
    ) -> None:
        self._image, self._translation, self._kernel, self._run, self._ahead = (
            image,
            translation,
            kernel,
            run,
            ahead,
        )
        options, self._unit = translation.options, translation.masked[kernel.symbol]
        self._order, self._model = max(options.order, 1), options.leakage  # `none` takes order 0 too
        self._scheme = self._unit.scheme
        # Under control, the next kernel overwrites what this one leaves.
        self._clean = options.promises.leaves_clean or (under_control and self._model.has_transitions)
        self.excuse = ""  # for trying none
        self._under_control = under_control
        # The checkers that need no graph assume uniform inputs. Other kernels are shown to give such only if
        # their rules ask it, and with one mask to a secret, where the result of an SNI gadget is uniform.
        self._has_uniform_inputs = not under_control or (
            all(unit.scheme.rule.has_fresh_results for unit in translation.masked.values())
            and all(_has_one_mask(buffer, self._scheme.sharing) for buffer in kernel.buffers if buffer.shares)
            and self._order == 1
        )

    def by_contracts(self) -> list[_Attempt]:
        """A short kernel does without: the proof on its whole run rests on less."""
        contracts, attempts = self._kernel.contracts, list[_Attempt]()
        if contracts is None or self._ahead or sum(savings(contracts).values()) < LEAST_SAVING:
            return attempts
        subject = self._image, self._kernel, self._scheme.sharing, contracts, self._model
        has_fixed_masks = self._scheme.sharing.has_fixed_masks
        if self._scheme.rule.notions:
            hint = build_graph(self._translation.peeled[self._kernel.symbol], self._scheme)
            attempts.append(partial(self._by_gadgets, hint, contracts))
        is_short = has_fixed_masks and contracts.instructions < SHORTEST_RUN
        if self._order == 1 and self._has_uniform_inputs and not is_short:
            check = check_fixed_by_contract if has_fixed_masks else check_by_contract
            attempts.append(
                partial(
                    check,
                    *subject,
                    require_clean=self._clean,
                    under_control=self._under_control,
                    run=self._run,
                )
            )
        return attempts

    def on_the_whole_run(self) -> list[_Attempt]:
        graph, kernel, order = self._unit.graph, self._kernel, self._order
        if kernel.contracts and kernel.contracts.instructions > MOST_STEPS:
            self.excuse = (
                f"it runs about {kernel.contracts.instructions:,} instructions, "
                f"and at most {MOST_STEPS:,} can be followed one by one"
            )
            return []
        if not self._has_uniform_inputs:
            self.excuse = f"under `{self._scheme.name}` no proof says what one kernel hands to the next"
            return [partial(self._by_gadgets, graph, None)] if self._scheme.rule.notions else []
        if self._scheme.sharing.has_fixed_masks:
            return [self._by_events]
        wires = sum(runs * len(use.gadget.netlist.wires) for use, runs in graph.runs().items() if use.gadget)
        by_events = [] if order > 1 and math.comb(wires, order) > MOST_SETS else [self._by_events]
        if not self._scheme.rule.notions:
            self.excuse = (
                f"above order 1, code under `{self._scheme.name}` is proved by trying every set of probes, "
                f"and its {wires:,} wires make too many"
            )
            return [*by_events]
        by_gadgets = partial(self._by_gadgets, graph, None)
        # The kernel that shares has no secret for an event to show: only its gadget's property says anything.
        if kernel.purpose is Purpose.SHARE and order > 1:
            return [by_gadgets]
        # Along a chain of adders or tables, an event takes longer the deeper it lies. A gadget does not.
        is_deep = _has_adder(self._unit.rewrites) or has_tables(self._unit.rewrites)
        # Nor does it take the whole circuit to show that the secret of a shared result depends on no mask.
        is_deep |= self._under_control and kernel.purpose is Purpose.EXPORT and bool(graph.secret_results)
        if order == 1 and not is_deep:
            return [self._by_events, by_gadgets]
        return [by_gadgets, *by_events]

    def _by_events(self) -> BinaryOutcome:
        sharing = self._scheme.sharing
        calls, arguments = calls_of([*self._ahead, self._kernel], sharing)
        step = f"machine code of {self._kernel.name}"
        needs_fresh = sharing.has_fixed_masks or self._under_control
        return check_binary(
            self._image,
            calls,
            arguments,
            self._order,
            self._model,
            require_clean=self._clean,
            has_fixed_masks=sharing.has_fixed_masks,
            returned=returned_sharings(self._kernel, sharing) if needs_fresh else {},
            outputs=outputs_of(self._kernel) if self._under_control else None,
            run=self._run,
            step=step,
        )

    def _by_gadgets(self, hint: GadgetGraph, contracts: Contracts | None) -> BinaryOutcome:
        subject = self._image, self._kernel, hint, self._scheme.rule, self._order, self._model
        return check_gadgetwise(
            *subject,
            contracts=contracts,
            require_clean=self._clean,
            under_control=self._under_control,
            has_uniform_inputs=self._has_uniform_inputs,
            run=self._run,
        )


def _has_one_mask(buffer: Buffer, sharing: Sharing) -> bool:
    code = sharing.encoding(buffer.shape.limb, buffer.lanes)
    return (code.lanes, code.masks) == (1, 1) if code else buffer.shares == 2


def _has_adder(rewrites: RewriteLog) -> bool:
    def adds(netlist: Netlist) -> bool:
        return any(wire.operation and wire.operation.kind in (Kind.ADD, Kind.SUB) for wire in netlist.wires)

    return any(adds(rewrite.before) and not adds(rewrite.after) for rewrite in rewrites)
