"""A finished comparison: its rows from the cheapest on within each order, and its Pareto front."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property

from maskc.comparison.rows import LeftOut, Row
from maskc.firmware.cost import MODEL
from maskc.modes.cost import MessageCost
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
    mode: str | None = None
    flash_budget: int | None = None

    @property
    def subject(self) -> str:
        return f"one {self.mode} message" if self.mode else self.function

    @cached_property
    def rows(self) -> list[Row]:
        return sorted(self.measured, key=lambda row: (row.order, self.cycles(row)))

    @cached_property
    def front(self) -> list[Row]:
        """The usable rows that no other usable row beats."""
        return [row for row in self.rows if row.is_usable and not self.beaten_by(row)]

    def cycles(self, row: Row) -> int:
        return row.priced_cycles(self.rng_cycles)

    def beaten_by(self, row: Row) -> Row | None:
        """The first usable row that is better in some way, and worse in none."""
        own = self._drawbacks(row)
        for other in self.rows:
            theirs = self._drawbacks(other)
            is_no_worse = all(a <= b for a, b in zip(theirs, own, strict=True))
            if other.is_usable and is_no_worse and theirs != own:
                return other
        return None

    def _drawbacks(self, row: Row) -> tuple[int, ...]:
        cost, cycles = row.cost, self.cycles(row)
        waiting = cycles if row.online_cycles is None else row.online_cycles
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
        work, sizes = "one call", "RAM is the stack, the arguments and any context."
        if isinstance(cost := self.measured[0].cost, MessageCost):
            work = f"one message of {cost.message_bytes:,} bytes"
            sizes = (
                f"RAM is the stack and the context. Flash and the verdict are of `{self.function}` and the "
                "calls that set it up; the mode's other calls take more."
            )
        budget = (
            f"The budget is {self.flash_budget or 0:,} bytes of flash. A row past it is tried with "
            "--optimize size, and shows the smaller of the two. Only rows that fit can be on the front."
        )
        return [
            f"Cycles are of {work} on a {MODEL}, {price}.",
            f"Sizes are in bytes. {sizes}",
            *[budget] * bool(self.flash_budget),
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
            "mode": self.mode,
            "flash_budget": self.flash_budget,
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
