"""Picks the rows of a comparison, has them measured, and writes the page."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from maskc.comparison.ranking import Comparison
from maskc.comparison.rows import LeftOut, Measurement, Message, Row
from maskc.compiler import pipeline
from maskc.compiler.control.fixed_export import select_fixed
from maskc.compiler.frontend.library import load
from maskc.compiler.options import Options
from maskc.compiler.schemes.registry import BASELINE_SCHEME, SCHEMES, make_scheme, split_scheme
from maskc.core.support.campaign import in_order
from maskc.core.support.errors import MaskcError
from maskc.core.support.output import FileKind, destination, write_files
from maskc.core.support.run import Progress, Run
from maskc.core.support.toolchain import ARM_CC
from maskc.modes.flags import Modes, as_mode
from maskc.verify.report.places import printable

_DEFAULTS = Options()
_HIGHEST_ORDER = max(scheme.orders[-1] for scheme in SCHEMES.values())


def compare(
    source: str | Path,
    *,
    function: str | None = None,
    schemes: Sequence[str] = (),
    orders: Iterable[int] = (),
    options: Options = _DEFAULTS,
    rng_cycles: float = 0,
    binary: bool = False,
    html: str | Path | None = None,
    timeout: float | None = 60,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
    mode: Modes | None = None,
    message_bytes: int = 1024,
    flash: int | None = None,
) -> Comparison:
    """Prices and verifies one export, or one message of a mode, under each scheme at each order.

    The default is all schemes, each at its own order. A row that takes more than `flash` bytes is tried
    again for size.

    `options` gives all but the scheme, the order and the price of a random word, which both steers the
    compiler and ranks the rows. `timeout` is for the verdict of one row.
    """
    run = Run(jobs=jobs, progress=progress, cluster=cluster)
    Run(timeout)
    options = replace(options, rng_cycles=rng_cycles)
    if options.leak_rate is not None or options.security is not None:
        raise MaskcError("a comparison takes no leak rate; name each level, as in --scheme rpc:level=2")
    choices, left_out = _choices(schemes or list(SCHEMES), orders, options)
    if flash is not None and flash < 1:
        raise MaskcError(f"--flash is at least 1 byte, not {flash}")
    program = load(source, needs_export=mode is None)
    page = None if html is None else destination(html, FileKind.PAGE, program.sources)
    ARM_CC.find()
    # An error of the program's own is no scheme's refusal, so it must show here.
    subject: str | Message
    if mode is None:
        subject = export = select_fixed(program, function).name
        pipeline.mask(program, export, choices[0])
        mode_name = None
    elif function:
        raise MaskcError("--fn does not go with compare --mode")
    else:
        subject = Message(as_mode(mode), message_bytes)
        calls = subject.sample(program, choices[0])
        export, mode_name = calls.calls[-1].export, printable(calls.request.modes[0].name)

    work = Measurement(program.path.resolve(), subject, choices, binary, timeout, flash)
    results = list(in_order(work, range(len(choices)), run, "comparing"))
    rows = [each for each in results if isinstance(each, Row)]
    left_out += [each for each in results if isinstance(each, LeftOut)]
    if left_out and not any(row.order for row in rows):
        raise MaskcError(f"there is nothing to compare: {left_out[0].reason}")
    model = printable(options.leakage.name) if binary else "value"
    comparison = Comparison(
        printable(program.path.name),
        export,
        rng_cycles,
        binary,
        model,
        tuple(rows),
        tuple(left_out),
        mode_name,
        flash,
    )
    if page:
        from maskc.comparison.page import render_page

        write_files(page.parent, {page.name: render_page(comparison).encode()})
    return comparison


def _choices(
    schemes: Sequence[str], orders: Iterable[int], options: Options
) -> tuple[list[Options], list[LeftOut]]:
    """The unmasked baseline comes first."""
    asked = set()
    for order in orders:
        if not 1 <= order <= _HIGHEST_ORDER:
            raise MaskcError(f"an order is from 1 to {_HIGHEST_ORDER}, not {order}")
        asked.add(order)
    choices, left_out = {(BASELINE_SCHEME, 0): replace(options, scheme=BASELINE_SCHEME, order=0)}, []
    for text in schemes:
        if split_scheme(text)[0] == BASELINE_SCHEME:
            continue
        refused = []
        for order in sorted(asked) or [make_scheme(text).order]:
            try:
                name = str(make_scheme(text, order))
                choices[name, order] = replace(options, scheme=name, order=order)
            except MaskcError as error:
                refused.append(LeftOut(text, order, str(error)))
        if asked and len(refused) == len(asked):
            make_scheme(text)  # a key that is wrong at every order is the user's mistake
        left_out += refused
    return list(choices.values()), left_out
