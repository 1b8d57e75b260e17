"""`maskc faults` as a function: what a scheme's checks catch of single simulated faults."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from maskc.compiler import pipeline
from maskc.compiler.control.fixed_export import select_fixed
from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.frontend.library import load
from maskc.compiler.frontend.program import Program
from maskc.compiler.options import Options
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.interface import Purpose, Shape
from maskc.core.support.errors import MaskcError
from maskc.experiments.skips import skip_campaign
from maskc.lab.faults import FaultSite, Outcomes, Subject, campaign
from maskc.lab.skips import SkipOutcomes

_DEFAULTS = Options()
_MOST_FAULTS = 10_000_000


@dataclass(frozen=True)
class FaultResults:
    """`FaultSite` says where the faults of each kind fall."""

    function: str
    scheme: str
    order: int
    faults: int  # of each kind
    seed: int
    shares: Outcomes
    wires: Outcomes
    public: Outcomes
    reads: Outcomes
    held: Outcomes
    skips: SkipOutcomes | None = None  # on the machine code; `code:check=1` does not claim to catch them all

    @property
    def undetected(self) -> int:
        """Of the faults on values."""
        return sum(each.undetected for each in (self.shares, self.wires, self.public, self.reads, self.held))


def simulate_faults(
    source: str | Path,
    *,
    function: str | None = None,
    options: Options = _DEFAULTS,
    faults: int = 10_000,
    seed: int = 0,
    skips: int = 0,
) -> FaultResults:
    """Runs one export `faults` times for each kind of fault on a value, and `skips` times with one skip."""
    program = load(source)
    return run_campaign(program, select_fixed(program, function).name, options, faults, seed, skips)


def run_campaign(
    program: Program, function: str, options: Options, faults: int, seed: int, skips: int = 0
) -> FaultResults:
    if not 1 <= faults <= _MOST_FAULTS:
        raise MaskcError(f"--faults is from 1 to {_MOST_FAULTS:,}, not {faults}")
    if not 0 <= skips <= _MOST_FAULTS:
        raise MaskcError(f"--skips is from 0 to {_MOST_FAULTS:,}, not {skips}")
    if seed < 0:
        raise MaskcError(f"--seed cannot be negative, as {seed} is")
    subject = subject_of(program, function, options)
    skipped = skip_campaign(program, function, options, skips, seed) if skips else None
    shares, wires, public, reads, held = (
        campaign(subject, place, faults, np.random.default_rng(seed)) for place in FaultSite
    )
    if not shares.sites:
        raise MaskcError(f"`{function}` has no secret, so there is no share to corrupt")
    name = str(subject.scheme)
    return FaultResults(
        function, name, options.order, faults, seed, shares, wires, public, reads, held, skipped
    )


def subject_of(program: Program, function: str, options: Options) -> Subject:
    scheme, export = make_scheme(options.scheme, options.order), pipeline.mask(program, function, options)
    helpers = [unit.module for unit in pipeline.share_kernels([export], scheme)]

    def by_shape(purpose: Purpose) -> dict[Shape, ModuleOp]:
        return {kernel_of(m).buffers[0].shape: m for m in helpers if kernel_of(m).kernel_purpose is purpose}

    return Subject(scheme, export.module, by_shape(Purpose.SHARE), by_shape(Purpose.RECOMBINE))
