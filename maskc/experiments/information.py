"""`maskc mi` as a function: what the noisy leakage of a scheme's encoding says of the secret."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from maskc.compiler.schemes.registry import make_scheme
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra.scalars import Field
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Progress, Run
from maskc.experiments.code_analysis import small_field
from maskc.experiments.trace_options import TraceOptions
from maskc.lab.information.curves import CurvePoint, draw_curves, measure_curves
from maskc.lab.information.estimate import cheapest_form
from maskc.lab.information.observation import Observation, observe
from maskc.lab.plot_file import write_plot
from maskc.lab.plots import new_figure, plot_format
from maskc.lab.traces.generators import possible_bytes
from maskc.lab.traces.signal import Leakage

_NOISES = tuple(10 ** (quarters / 4) for quarters in range(-4, 7))  # variances from 0.01 to 1,000
_NOISE_OVER_SIGNAL = (1e-6, 1e4)
_EFFORTS = range(1, 65)
_MOST_CURVES, _MOST_NOISES = 16, 100


@dataclass(frozen=True)
class Curve:
    """The names are JSON keys, here and below."""

    scheme: str
    order: int
    shares: int
    lanes: int  # the secrets in a codeword
    secret_bits: int  # the most that can leak
    slope: float | None  # at the highest noise
    slope_error: float | None
    points: tuple[CurvePoint, ...]

    @property
    def label(self) -> str:
        return self.scheme + (f" at order {self.order}" if self.order > 1 else "")


@dataclass(frozen=True)
class Information:
    field: str
    model: str
    leakage: str
    rng: str
    curves: tuple[Curve, ...]

    @property
    def setting(self) -> str:
        return f"{self.field}, {self.model} model, {self.leakage} leakage, {self.rng} masks"


def mutual_information(
    schemes: str | Sequence[str] = "isw",
    *,
    orders: Sequence[int] = (),
    field: int = 0x11B,
    noise: Sequence[float] = (),
    model: str = "value",
    weights: Sequence[float] | None = None,
    leakage: str | Path | Sequence[float] | None = None,
    rng: str = "uniform",
    joint: bool = False,
    effort: int = 1,
    seed: int = 0,
    plot: str | Path | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Information:
    """A curve for each scheme at each order. `noise` lists standard deviations."""
    TraceOptions(weights=weights, leakage=leakage, rng=rng, seed=seed)  # checks them as the simulator does
    if effort not in _EFFORTS:
        raise MaskcError(f"--effort is from 1 to {_EFFORTS[-1]} here, not {effort}")
    run, scalar = Run(jobs=jobs, progress=progress, cluster=cluster), small_field(field)
    if plot is not None:
        plot_format(Path(plot))
    levels = tuple(Leakage.of(weights, leakage).of_bytes()[0, : scalar.mask + 1].tolist())
    noises, odds = _noises(noise, float(np.std(levels))), _mask_odds(rng, scalar)

    chosen = _schemes([schemes] if isinstance(schemes, str) else schemes, orders)
    encodings = [scheme.widest_code(scalar) for scheme in chosen]
    observations = [observe(encoding, model, joint, levels, odds) for encoding in encodings]
    for scheme, observation in zip(chosen, observations, strict=True):
        _require_in_reach(scheme, observation)
    measured = measure_curves(observations, noises, effort, seed, run)

    curves = tuple(
        Curve(
            str(scheme), scheme.order, code.length, code.lanes, observation.secrets * scalar.bits,
            points[-1].slope, points[-1].slope_error, points,
        )
        for scheme, code, observation, points in zip(chosen, encodings, observations, measured, strict=True)
    )  # fmt: skip
    function = "non-linear" if leakage is not None else "Hamming-weight" if weights is None else "weighted"
    information = Information(str(scalar), model, function, rng, curves)
    if plot is not None:
        figure = new_figure(7, 5)
        axes = figure.subplots()
        draw_curves(axes, {curve.label: curve.points for curve in curves})
        axes.set_title(information.setting, fontsize="medium")
        write_plot(Path(plot), figure)
    return information


def _noises(given: Sequence[float], signal: float) -> list[float]:
    if not signal:
        raise MaskcError("with these numbers, all elements of this field would leak alike")
    if len(given) > _MOST_NOISES:
        raise MaskcError(f"--noise lists at most {_MOST_NOISES} numbers, not {len(given)}")
    least, most = (signal * factor for factor in _NOISE_OVER_SIGNAL)
    for noise in given:
        if not least <= noise <= most:
            raise MaskcError(f"--noise is from {least:.2g} to {most:.2g} for this leakage, not {noise:g}")
    # Weights may be in any unit, so the default follows their size.
    unit = 10.0 ** round(math.log10(signal / math.sqrt(2)))
    return sorted(set(map(float, given))) or [unit * noise for noise in _NOISES]


def _mask_odds(rng: str, field: Field) -> tuple[float, ...]:
    if rng == "counter":
        raise MaskcError(
            "--rng counter ties together the masks of many encodings, and `mi` measures one; "
            "`leak` and `attack` take it"
        )
    return tuple(np.bincount(possible_bytes(rng) & field.mask, minlength=field.mask + 1).tolist())


def _schemes(texts: Sequence[str], orders: Sequence[int]) -> list[Scheme]:
    wanted: Sequence[int | None] = orders or [None]
    if not 1 <= (count := len(texts) * len(wanted)) <= _MOST_CURVES:
        raise MaskcError(f"the schemes times the orders make 1 to {_MOST_CURVES} curves, not {count}")
    schemes = (make_scheme(text, order) for text in texts for order in wanted)
    return list({(str(scheme), scheme.order): scheme for scheme in schemes}.values())


def _require_in_reach(scheme: Scheme, observation: Observation) -> None:
    try:
        cheapest_form(observation)
    except MaskcError as error:
        raise MaskcError(f"cannot measure `{scheme}` at order {scheme.order}: {error}") from None
