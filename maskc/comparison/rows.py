"""One row of a comparison: a scheme at an order, priced on the model and verified."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from maskc.capi.declarations import Api
from maskc.compiler.frontend.library import load
from maskc.compiler.frontend.program import Program
from maskc.compiler.options import Options
from maskc.core.support.errors import MaskcError, SourceError
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.firmware.cost import Cost, measure
from maskc.proof import verification
from maskc.proof.failure_target import with_level
from maskc.translation import translate
from maskc.verify.report.places import printable

_WORD_BYTES = 4


@dataclass(frozen=True)
class Row:
    scheme: str
    order: int  # 0 for the unmasked baseline
    shares: int
    cost: Cost
    verdict: Verdict
    reason: str
    caveat: str  # what the scheme assumes that is weaker than the usual model

    @property
    def label(self) -> str:
        return f"{self.scheme} at order {self.order}"

    @property
    def total_ram_bytes(self) -> int:
        cost = self.cost
        return cost.ram_bytes + (cost.context_bytes or 0) + cost.input_bytes + cost.output_bytes

    def priced_cycles(self, rng_cycles: float) -> int:
        return self.cost.cycles + round(rng_cycles * self.cost.random_bytes / _WORD_BYTES)

    def facts(self) -> dict[str, object]:
        cost = {key: value for key, value in asdict(self.cost).items() if key not in ("function", "model")}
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
class Measurement:
    """The work of a comparison, a row to a chunk."""

    source: Path
    function: str
    choices: Sequence[Options]
    binary: bool
    timeout: float | None

    @cached_property
    def _program(self) -> Program:
        return load(self.source)

    def __call__(self, index: int) -> Row | LeftOut:
        program, functions, options = self._program, [self.function], self.choices[index]
        try:
            options = with_level(program, functions, options, Run(jobs=1))
            api = Api(translate(program, functions, options, "masked"))
            cost = measure(api, api.exports[self.function])
        except SourceError as error:
            at = error.location
            reason = f"{printable(Path(at.file).name)}:{at.line}: {error.message}"
            return LeftOut(options.scheme, options.order, reason)
        except MaskcError as error:
            return LeftOut(options.scheme, options.order, str(error))
        run = Run(self.timeout, jobs=1)
        report = verification.verify(program, functions, options, run, api=api, binary=self.binary)
        return Row(
            report.scheme, options.order, report.shares, cost, report.verdict, report.reason, report.caveat
        )
