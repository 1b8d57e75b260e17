"""The result of an attack, as facts for JSON, as text and as a plot."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np

from maskc.lab.attack.experiments import Guess, RankStep
from maskc.lab.plots import new_figure
from maskc.lab.traces.source import SamplePlace
from maskc.lab.ttest.false_alarms import RATE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RELIABLE = 0.9  # the success rate that counts as a recovery


@dataclass(frozen=True)
class PointOfInterest:
    sample: int  # in the window of a simulation, or the column of a file
    place: SamplePlace | None


@dataclass(frozen=True)
class Attack:
    """docs/reference/lab/attack.md explains the fields."""

    function: str
    intermediate: str
    depends_on: str
    secret_bits: tuple[tuple[str, int], ...]
    method: str
    attack_order: int
    simulated: bool
    samples: int
    traces: int
    experiments: int
    profile_traces: int
    recovered: bool | None
    narrowed: bool | None
    traces_needed: int | None
    secret: int | None
    curve: tuple[RankStep, ...]
    best: tuple[Guess, ...]
    points: tuple[PointOfInterest, ...]

    @property
    def title(self) -> str:
        method = "CPA" if self.method == "cpa" else "templates"
        order = "First" if self.attack_order == 1 else "Second"
        return f"{order}-order {method} on {self.intermediate} of {self.function}"

    @property
    def origin(self) -> str:
        kind = "simulated" if self.simulated else "measured"
        repeats = f"{self.experiments:,} experiment{'s' * (self.experiments > 1)}"
        return f"{repeats} of {self.traces:,} {kind} traces"

    def hex(self, guess: int) -> str:
        return f"0x{guess:0{-(-len(self.secret_bits) // 4)}x}"


def traces_needed(curve: tuple[RankStep, ...]) -> int | None:
    """The count from which the success rate stays reliable."""
    needed = None
    for step in reversed(curve):
        if step.success_rate is None or round(step.success_rate, 9) < RELIABLE:
            break
        needed = step.traces
    return needed


def beats_chance(rank: float, guesses: int, experiments: int) -> bool:
    """Whether a mean rank is too low for blind guessing, by Chernoff's bound for uniform ranks."""
    slopes = np.geomspace(1e-2 / guesses, 30, 200)
    # The logarithm of the mean of exp(-slope * (rank - 1)), over all ranks.
    moments = np.log(np.expm1(-slopes * guesses) / np.expm1(-slopes) / guesses)
    return bool(experiments * (moments + slopes * (rank - 1)).min() < np.log(RATE))


def facts(attack: Attack) -> dict[str, object]:
    return asdict(attack)


def text(attack: Attack) -> str:
    profiled = f"; {attack.profile_traces:,} more for profiling" if attack.profile_traces else ""
    lines = [
        attack.title,
        f"{1 << len(attack.secret_bits):,} guesses of {attack.depends_on}",
        f"{attack.origin}, {attack.samples:,} samples each{profiled}",
        "",
        *_curve(attack),
        "",
        *_ranking(attack),
    ]
    if attack.points:
        lines += ["", "Points of interest:" if attack.profile_traces else "The best guess correlates at:"]
        lines += [f"  sample {point.sample}{_where(point.place)}" for point in attack.points]
    return "\n".join([*lines, "", _verdict(attack)])


def _curve(attack: Attack) -> list[str]:
    if attack.secret is None:
        return [
            f"{'Traces':>10}  Best guess",
            *(f"{s.traces:>10,}  {attack.hex(s.leader):>10}" for s in attack.curve),
        ]
    rows = (f"{s.traces:>10,}  {s.success_rate:>12.0%}  {s.guessing_entropy:>16,.1f}" for s in attack.curve)
    return [f"{'Traces':>10}  Success rate  Guessing entropy", *rows]


def _ranking(attack: Attack) -> list[str]:
    score = "Correlation" if attack.method == "cpa" else "Log-likelihood"
    rows = (
        f"{attack.hex(guess.value):>10}  {guess.score:>14,.4f}"
        + "  the secret" * (guess.value == attack.secret)
        for guess in attack.best
    )
    return [f"{'Guess':>10}  {score:>14}" + "  in the first experiment" * (attack.experiments > 1), *rows]


def _where(place: SamplePlace | None) -> str:
    if place is None:
        return ""
    return f": cycle {place.cycle}, {place.event}, `{place.instruction}`" + (
        f", {place.line}" if place.line else ""
    )


def _verdict(attack: Attack) -> str:
    if attack.secret is None:
        return "The secret is not among the data, so no guess is confirmed: some guess always comes first."
    if attack.recovered:
        return (
            f"Recovered: from {attack.traces_needed:,} traces on, the success rate is {RELIABLE:.0%} or more."
        )
    failed = f"Not recovered reliably with {attack.traces:,} traces, at order {attack.attack_order}."
    if attack.narrowed:
        rank, guesses = attack.curve[-1].guessing_entropy, 1 << len(attack.secret_bits)
        return (
            f"{failed} But the traces leak: the right guess ranks {rank:,.1f} of {guesses:,}, beyond chance."
        )
    return f"{failed} Another attack may do better."


def draw(attack: Attack) -> "Figure":
    figure = new_figure(9, 4)
    figure.suptitle(f"{attack.title}\n{attack.origin}")
    if attack.secret is None:
        axes = figure.subplots()
        axes.bar([attack.hex(guess.value) for guess in attack.best], [guess.score for guess in attack.best])
        score = "correlation" if attack.method == "cpa" else "log-likelihood against the best"
        axes.set(xlabel=f"best guesses of {attack.depends_on}", ylabel=score)
        return figure
    left, right = figure.subplots(1, 2)
    traces, guesses = [step.traces for step in attack.curve], 1 << len(attack.secret_bits)
    left.plot(traces, [step.success_rate for step in attack.curve], marker="o")
    left.axhline(RELIABLE, color="grey", linestyle="--", linewidth=1, label="recovered")
    left.set(ylabel="success rate", ylim=(-0.03, 1.03))
    right.plot(traces, [step.guessing_entropy for step in attack.curve], marker="o")
    right.axhline((guesses + 1) / 2, color="grey", linestyle="--", linewidth=1, label="blind guessing")
    right.set(ylabel="guessing entropy (mean rank)", yscale="log", ylim=(0.9, guesses * 1.1))
    for axes in (left, right):
        axes.set(xlabel="traces", xscale="log")
        axes.grid(alpha=0.3)
        axes.legend()
    return figure
