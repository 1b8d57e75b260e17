"""A finished comparison: its rows from the cheapest on within each order, and its Pareto front."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property

from maskc.comparison.rows import LeftOut, Row
from maskc.core.verdict import Verdict
from maskc.firmware.cost import MODEL
from maskc.verify.report import wording

FORMAT = 1


@dataclass(frozen=True)
class Comparison:
    source: str
    function: str
    rng_cycles: float
    binary: bool
    leakage_model: str  # the one that the verdicts hold in
    measured: tuple[Row, ...]
    left_out: tuple[LeftOut, ...]

    @cached_property
    def rows(self) -> list[Row]:
        return sorted(self.measured, key=lambda row: (row.order, self.cycles(row)))

    @cached_property
    def front(self) -> list[Row]:
        """The proved rows that no other proved row beats."""
        return [row for row in self.rows if row.verdict is Verdict.SECURE and not self.beaten_by(row)]

    def cycles(self, row: Row) -> int:
        return row.priced_cycles(self.rng_cycles)

    def beaten_by(self, row: Row) -> Row | None:
        """The first proved row that is better in some way, and worse in none."""
        own = self._drawbacks(row)
        for other in self.rows:
            theirs = self._drawbacks(other)
            is_no_worse = all(a <= b for a, b in zip(theirs, own, strict=True))
            if other.verdict is Verdict.SECURE and is_no_worse and theirs != own:
                return other
        return None

    def _drawbacks(self, row: Row) -> tuple[int, ...]:
        cost, cycles = row.cost, self.cycles(row)
        waiting = cycles if cost.online_cycles is None else cost.online_cycles
        costs = cycles, waiting, cost.random_bytes, cost.code_bytes, row.total_ram_bytes
        return -row.order, bool(row.caveat), *costs

    @property
    def reach(self) -> str:
        return f"with verdicts {wording.reach(self.leakage_model, self.binary)}"

    @property
    def notes(self) -> list[str]:
        price = (
            f"with {self.rng_cycles:g} for each random word"
            if self.rng_cycles
            else "without making the randomness; --rng-cycles prices that"
        )
        reach = "the linked machine code" if self.binary else "the gadgets and their composition"
        return [
            f"Cycles are of one call on a {MODEL}, {price}.",
            "Sizes are in bytes. RAM is the stack, the arguments and any context.",
            f"Verdicts cover {reach}, in the {self.leakage_model} model.",
            "A proved row is on the Pareto front unless another is as good in order and in every cost."
            " That does not weigh what a scheme gains in noise, against faults or in random probing.",
        ]

    @property
    def omissions(self) -> list[tuple[str, str]]:
        """What was left out and why, with the orders that share a reason taken together."""
        orders: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for each in self.left_out:
            orders[each.scheme, each.reason].append(str(each.order))
        return [
            (f"{scheme} at order{'s' * (len(numbers) > 1)} {', '.join(numbers)}", reason)
            for (scheme, reason), numbers in orders.items()
        ]

    def facts(self) -> dict[str, object]:
        """What `--json` prints."""
        return {
            "format": FORMAT,
            "source": self.source,
            "function": self.function,
            "model": MODEL,
            "leakage_model": self.leakage_model,
            "binary": self.binary,
            "rng_cycles": self.rng_cycles,
            "rows": [
                row.facts() | {"priced_cycles": self.cycles(row), "pareto": row in self.front}
                for row in self.rows
            ],
            "left_out": [asdict(each) for each in self.left_out],
        }
