"""`maskc faults` as a function: what a scheme's checks catch of single simulated faults."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from maskc.api import select_one
from maskc.compiler import pipeline
from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.frontend.library import load
from maskc.compiler.frontend.program import Program
from maskc.compiler.options import Options
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.interface import Purpose, Shape
from maskc.core.support.errors import MaskcError
from maskc.lab.faults import FaultSite, Outcomes, Subject, campaign

_DEFAULTS = Options()
_MOST_FAULTS = 10_000_000


@dataclass(frozen=True)
class FaultResults:
    function: str
    scheme: str
    order: int
    faults: int  # of each kind
    seed: int
    shares: Outcomes  # of a corrupted share, which is what `code:check=1` is to detect
    wires: Outcomes  # of a fault inside a gadget, of which it claims nothing


def simulate_faults(
    source: str | Path,
    *,
    function: str | None = None,
    options: Options = _DEFAULTS,
    faults: int = 10_000,
    seed: int = 0,
) -> FaultResults:
    """Runs one export `faults` times with a corrupted share, and as often with a fault inside a gadget."""
    program = load(source)
    return run_campaign(program, select_one(program, function).name, options, faults, seed)


def run_campaign(program: Program, function: str, options: Options, faults: int, seed: int) -> FaultResults:
    if not 1 <= faults <= _MOST_FAULTS:
        raise MaskcError(f"--faults is from 1 to {_MOST_FAULTS:,}, not {faults}")
    if seed < 0:
        raise MaskcError(f"--seed cannot be negative, as {seed} is")
    subject = subject_of(program, function, options)
    shares, wires = (campaign(subject, place, faults, np.random.default_rng(seed)) for place in FaultSite)
    if not shares.sites:
        raise MaskcError(f"`{function}` has no secret, so there is no share to corrupt")
    return FaultResults(function, str(subject.scheme), options.order, faults, seed, shares, wires)


def subject_of(program: Program, function: str, options: Options) -> Subject:
    scheme, export = make_scheme(options.scheme, options.order), pipeline.mask(program, function, options)
    helpers = [unit.module for unit in pipeline.share_kernels([export], scheme)]

    def by_shape(purpose: Purpose) -> dict[Shape, ModuleOp]:
        return {kernel_of(m).buffers[0].shape: m for m in helpers if kernel_of(m).kernel_purpose is purpose}

    return Subject(scheme, export.module, by_shape(Purpose.SHARE), by_shape(Purpose.RECOMBINE))
