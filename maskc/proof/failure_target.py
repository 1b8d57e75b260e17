"""Meets `--leak-rate` and `--security`: picks the level of `rpc`, and warns if its bound is too large."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

from maskc.compiler import pipeline
from maskc.compiler.frontend.program import Program
from maskc.compiler.options import Options
from maskc.compiler.schemes.registry import split_scheme
from maskc.compiler.schemes.rpc.bound_summary import shortfall, summarize_leaks
from maskc.compiler.schemes.rpc.program_bound import ProgramBound
from maskc.core.interface import Purpose
from maskc.core.support.run import Run
from maskc.translation import Translation


def with_level(program: Program, functions: Sequence[str], options: Options, effort: Run) -> Options:
    """With both flags and no level: the lowest that is enough, or else the highest. Raises OutOfTime."""
    name, keys = split_scheme(options.scheme)
    if options.leak_rate is None or options.security is None or "level" in keys:
        return options
    bound = ProgramBound({fn: pipeline.mask(program, fn, options).graph for fn in functions}, effort)
    level = bound.level_for(math.log2(options.leak_rate), options.security)
    logging.getLogger("maskc").warning("note: --leak-rate and --security pick level %d", level)
    settings = (f"{key}={value}" for key, value in {"level": level, **keys}.items())
    return replace(options, scheme=f"{name}:{','.join(settings)}")


def warn_if_missed(translation: Translation) -> None:
    """For the commands that run code and make no report."""
    options = translation.options
    if options.leak_rate is None:
        return
    exports = [kernel for kernel in translation.kernels if kernel.purpose is Purpose.EXPORT]
    bound = ProgramBound({kernel.name: translation.masked[kernel.symbol].graph for kernel in exports}, Run())
    if reason := shortfall(summarize_leaks(bound, options.leak_rate, options.security)):
        logging.getLogger("maskc").warning("warning: not proved secure: %s", reason)
