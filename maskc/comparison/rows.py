"""One row of a comparison: a scheme at an order, priced on the model and verified."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from maskc.capi.declarations import Api
from maskc.compiler.frontend.library import load
from maskc.compiler.frontend.program import Program
from maskc.compiler.options import Options
from maskc.core.support.errors import MaskcError, SourceError
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.firmware.cost import Cost, measure
from maskc.modes.cost import MessageCost, Sample, sample
from maskc.modes.cost import measure as measure_message
from maskc.modes.flags import Mode
from maskc.modes.library import ModeRequest
from maskc.proof import verification
from maskc.proof.failure_target import with_level
from maskc.translation import translate
from maskc.verify.report.model import Report
from maskc.verify.report.places import printable

_WORD_BYTES = 4
_NOT_OF_A_ROW = ("function", "model", "mode", "scheme")
_NAME = "masked"


@dataclass(frozen=True)
class Row:
    scheme: str
    order: int  # 0 for the unmasked baseline
    shares: int
    cost: Cost | MessageCost
    verdict: Verdict
    reason: str
    caveat: str  # what the scheme assumes that is weaker than the usual model
    optimize: str = "speed"
    fits: bool | None = None  # if there is a budget of flash

    @property
    def label(self) -> str:
        return f"{self.scheme} at order {self.order}"

    @property
    def is_usable(self) -> bool:
        return self.verdict is Verdict.SECURE and self.fits is not False

    @property
    def fit(self) -> str:
        """Whether it fits the budget, or what it takes to."""
        return {None: "", False: "no", True: "for size" if self.optimize == "size" else "yes"}[self.fits]

    @property
    def total_ram_bytes(self) -> int:
        cost = self.cost
        if isinstance(cost, MessageCost):
            return cost.ram_bytes
        return cost.ram_bytes + (cost.context_bytes or 0) + cost.input_bytes + cost.output_bytes

    @property
    def online_cycles(self) -> int | None:
        return self.cost.online_cycles if isinstance(self.cost, Cost) else None

    def priced_cycles(self, rng_cycles: float) -> int:
        return self.cost.cycles + round(rng_cycles * self.cost.random_bytes / _WORD_BYTES)

    def facts(self) -> dict[str, object]:
        cost = {key: value for key, value in asdict(self.cost).items() if key not in _NOT_OF_A_ROW}
        cost |= {"optimize": self.optimize, "fits": self.fits}
        return {
            "scheme": self.scheme,
            "order": self.order,
            "shares": self.shares,
            "verdict": self.verdict.value,
            "reason": self.reason,
            "caveat": self.caveat,
            **{key: value for key, value in cost.items() if value is not None},
            "total_ram_bytes": self.total_ram_bytes,
        }


@dataclass(frozen=True)
class LeftOut:
    scheme: str
    order: int
    reason: str


@dataclass(frozen=True)
class Message:
    """What is priced of a mode."""

    mode: Mode
    size: int

    def sample(self, cipher: Program, options: Options) -> Sample:
        # The unmasked baseline has one scheme for all.
        mode = self.mode if options.order else replace(self.mode, hash_scheme=None)
        return sample(ModeRequest(cipher, mode, options), self.size, "compare")


class _Priced(NamedTuple):
    cost: Cost | MessageCost
    options: Options
    prove: Callable[[Run], Report]


@dataclass(frozen=True)
class Measurement:
    """The work of a comparison, a row to a chunk."""

    source: Path
    subject: str | Message  # an export's name, or else
    choices: Sequence[Options]
    binary: bool
    timeout: float | None
    flash: int | None = None

    @cached_property
    def _program(self) -> Program:
        return load(self.source, needs_export=isinstance(self.subject, str))

    def __call__(self, index: int) -> Row | LeftOut:
        options = self.choices[index]
        tries = [self._attempt(options)]
        if self.flash and not options.for_size and not self._fits(tries[0]):
            tries.append(self._attempt(replace(options, optimize="size")))
        if not (priced := [each for each in tries if isinstance(each, _Priced)]):
            return LeftOut(options.scheme, options.order, str(tries[-1]))
        best = min(priced, key=lambda each: each.cost.code_bytes)
        report, fits = best.prove(Run(self.timeout, jobs=1)), self._fits(best) if self.flash else None
        verdict = report.verdict, report.reason, report.caveat
        return Row(
            report.scheme, options.order, report.shares, best.cost, *verdict, best.options.optimize, fits
        )

    def _fits(self, attempt: _Priced | str) -> bool:
        return isinstance(attempt, _Priced) and attempt.cost.code_bytes <= (self.flash or 0)

    def _attempt(self, options: Options) -> _Priced | str:
        """Or else why there is no code. It may be too large for the model's own flash."""
        try:
            if isinstance(self.subject, Message):
                return self._of_message(self.subject, options)
            return self._of_export(self.subject, options)
        except SourceError as error:
            return f"{printable(Path(error.location.file).name)}:{error.location.line}: {error.message}"
        except MaskcError as error:
            return str(error)

    def _of_export(self, name: str, options: Options) -> _Priced:
        program = self._program
        options = with_level(program, [name], options, Run(jobs=1))
        api = Api(translate(program, [name], options, _NAME))
        prove = partial(verification.verify, program, [name], options, api=api, binary=self.binary)
        return _Priced(measure(api, api.exports[name]), options, prove)

    def _of_message(self, message: Message, options: Options) -> _Priced:
        calls = message.sample(self._program, options)
        request, api = calls.request, calls.request.api(_NAME)

        def prove(run: Run) -> Report:
            subject = request.program, request.functions, request.options
            return request.complete(verification.verify(*subject, run, api=api, binary=self.binary), _NAME)

        return _Priced(measure_message(calls, message.size, api), options, prove)
