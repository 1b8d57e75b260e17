"""Meets `--leak-rate` and `--security`: picks the scheme's level, and warns if its bound is too large."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from maskc.compiler import pipeline
from maskc.compiler.control.staging import stage
from maskc.compiler.frontend.program import Program
from maskc.compiler.options import Options
from maskc.compiler.schemes.registry import make_scheme, split_scheme
from maskc.core.interface import Purpose
from maskc.core.support.run import Run
from maskc.translation import Translation


def with_level(program: Program, functions: Sequence[str], options: Options, run: Run) -> Options:
    """With both flags and no level: the lowest that is enough, or else the highest. Raises OutOfTime."""
    name, keys = split_scheme(options.scheme)
    scheme = make_scheme(options.scheme, options.order)
    if options.leak_rate is None or options.security is None or scheme.level_key in keys:
        return options
    program, kernels, _ = stage(program, functions)
    graphs = {kernel: pipeline.mask(program, kernel, options).graph for kernel in kernels}
    level = scheme.level_for(graphs, options.leak_rate, options.security, run)
    logging.getLogger("maskc").warning("note: --leak-rate and --security pick level %d", level)
    settings = (f"{key}={value}" for key, value in {scheme.level_key: level, **keys}.items())
    return replace(options, scheme=f"{name}:{','.join(settings)}")


def warn_if_missed(translation: Translation) -> None:
    """For the commands that run code and make no report."""
    options = translation.options
    if options.leak_rate is None:
        return
    exports = [kernel for kernel in translation.kernels if kernel.purpose is Purpose.EXPORT]
    graphs = {kernel.name: translation.masked[kernel.symbol].graph for kernel in exports}
    rule = make_scheme(options.scheme, options.order).rule
    leaks = rule.failure_bound(graphs, options.leak_rate, options.security, Run())
    if leaks and leaks.shortfall:
        logging.getLogger("maskc").warning("warning: not proved secure: %s", leaks.shortfall)
