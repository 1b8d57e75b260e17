"""`maskc mi`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import maskc
from maskc.commands.codes import FieldPolynomial, parse_polynomial
from maskc.commands.common import Json, note, show
from maskc.commands.long_work import Cluster, Jobs, shown_progress

if TYPE_CHECKING:
    from maskc.experiments.information import Curve


def command(
    scheme: Annotated[
        list[str] | None,
        typer.Option("--scheme", metavar="SCHEME", help="Once for each curve. By default isw."),
    ] = None,
    order: Annotated[
        list[int] | None,
        typer.Option(
            "--order", metavar="D", help="Once for each order. By default 1, or what L or H implies."
        ),
    ] = None,
    field: FieldPolynomial = "0x11b",
    noise: Annotated[
        str | None,
        typer.Option(metavar="SIGMA,...", help="Deviations of the noise. By default 11, from 0.1 to 31.6."),
    ] = None,
    model: Annotated[
        str,
        typer.Option(
            metavar="value|transition|distance",
            help="What leaks: each share, the default; also the XOR of each with the next; or that alone.",
        ),
    ] = "value",
    weights: Annotated[
        str | None, typer.Option(metavar="W0,W1,...", help="What each of 8 bits weighs, the lowest first.")
    ] = None,
    leakage: Annotated[
        str | None,
        typer.Option(metavar="random|FILE", help="A non-linear leakage function: a number for each byte."),
    ] = None,
    rng: Annotated[
        str, typer.Option(metavar="uniform|zero|biased", help="The generator of masks. zero turns them off.")
    ] = "uniform",
    joint: Annotated[
        bool, typer.Option("--joint", help="Of all the secrets in a codeword together, not of the first.")
    ] = False,
    effort: Annotated[int, typer.Option(metavar="N", help="Multiplies the work for each point.")] = 1,
    seed: Annotated[int, typer.Option(metavar="N", help="For the points that are sampled.")] = 0,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw the curves, as .svg, .png or .pdf.")
    ] = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Measure what an encoding's noisy leakage says of the secret."""
    with shown_progress() as progress:
        information = maskc.mutual_information(
            scheme or "isw",
            orders=order or (),
            field=parse_polynomial(field),
            noise=_numbers("--noise", noise) or (),
            model=model,
            weights=_numbers("--weights", weights),
            leakage=leakage,
            rng=rng,
            joint=joint,
            effort=effort,
            seed=seed,
            plot=plot,
            jobs=jobs,
            cluster=cluster,
            progress=progress,
        )
    show(as_json, asdict(information), "\n\n".join([information.setting, *map(_table, information.curves)]))
    note("note: this is of one stored codeword. A program leaks more, since it handles each share many times")
    if not joint and any(curve.lanes > 1 for curve in information.curves):
        note("note: of several secrets in a codeword only the first is measured; --joint takes all together")
    if plot:
        note(f"wrote {plot}")


def _numbers(flag: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(number) for number in text.split(",")]
    except ValueError:
        raise maskc.MaskcError(f"{flag} takes numbers with commas between them, not `{text}`") from None


def _table(curve: "Curve") -> str:
    from maskc.lab.information.curves import is_resolved

    shares = "1 share" if curve.shares == 1 else f"{curve.shares} shares"
    lines = [
        f"{curve.label}: a secret of {curve.secret_bits} bits in {shares}",
        f"{'noise':>9}{'variance':>10}{'bits':>12}{'error':>9}{'slope':>16}  method",
    ]
    for point in curve.points:
        bits = f"{point.bits:.3e}" if is_resolved(point) else "lost" if point.error else "0"
        slope = "" if point.slope is None else f"{point.slope:.2f} +- {point.slope_error:.2f}"
        noise = f"{point.noise:>9.3g}{point.variance:>10.4g}"
        lines.append(f"{noise}{bits:>12}{point.error:>9.0e}{slope:>16}  {point.method}")
    return "\n".join(lines)
