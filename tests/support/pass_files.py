"""Runs one pass on the IR of an `.mlir` file, and holds the outcome against the file's CHECK lines.

    // RUN: group-lanes(lanes=2)

names the pass, with its options as Python's keywords. They may use the names of the pass's own module, and

    scheme("isw", 1)    a scheme, by its text and its order
    value("a")          the value that the file calls %a;  op("a") is the op that makes it
    site("z", 1)        operand 1 of the op that makes %z

A `log` is supplied. FileCheck sees the IR as `shown` prints it.
"""

import importlib
import pkgutil
import re
from dataclasses import fields
from functools import cache
from inspect import getmodule, isclass
from itertools import count
from pathlib import Path
from string import ascii_lowercase

from filecheck.finput import FInput
from filecheck.matcher import Matcher
from filecheck.options import Options
from filecheck.parser import Parser
from xdsl.passes import ModulePass

from maskc import backends, compiler
from maskc.backends.plan.bundles import insert_copies
from maskc.backends.wide.splitting import split_wide_values
from maskc.compiler.dialects.sites import Site
from maskc.compiler.dialects.text import make_context, parse_module, print_module
from maskc.compiler.schemes.registry import make_scheme
from maskc.compiler.schemes.rpc.phases import split_phases

TESTS = Path(__file__).parents[1]
_FUNCTIONS = (insert_copies, split_phases, split_wide_values)  # that transform a module, but are no pass


@cache
def passes():
    """Every pass of the product, by name."""
    found = {function.__name__.replace("_", "-"): function for function in _FUNCTIONS}
    for package in (compiler, backends):
        for _, name, _ in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            for each in vars(importlib.import_module(name)).values():
                if isclass(each) and issubclass(each, ModulePass) and each.__module__ == name:
                    assert found.setdefault(each.name, each) is each, f"two passes are called {each.name}"
    return found


def file_of(name):
    """In the folder that mirrors the pass's."""
    _, *folders, _ = passes()[name].__module__.split(".")
    return TESTS.joinpath(*folders, f"{name.replace('-', '_')}.mlir")


def run_line(text):
    """The name of the pass, and its options."""
    ((name, options),) = re.findall(r"^// RUN: ([\w-]+)\((.*)\)$", text, re.MULTILINE)
    return name, options


def before(text):
    return shown([parse_module(text)], text)


def after(text):
    """The module is verified before the pass and after it."""
    module, (name, options) = parse_module(text), run_line(text)
    step, values = passes()[name], {value.name_hint: value for value in _values(module)}
    helpers = {
        "scheme": make_scheme,
        "value": values.__getitem__,
        "op": lambda name: values[name].owner,
        "site": lambda name, index: Site(values[name].owner, index),
    }
    keywords = eval(f"dict({options})", vars(getmodule(step)) | helpers)
    if isclass(step):
        log = {"log": {}} if any(field.name == "log" for field in fields(step)) else {}
        given = step(**keywords, **log).apply(make_context(), module)
    else:
        given = step(module, **keywords)
    modules = given if isinstance(given, list) else [module]
    for each in modules:
        each.verify()
    return shown(modules, text)


def _values(module):
    for op in module.walk():
        yield from op.results
        yield from (value for region in op.regions for block in region.blocks for value in block.args)


def shown(modules, text):
    """The functions, with the file's aliases for types and without locations.

    Arguments are %a, %b and so on, and results are numbered, whatever the file called them. So no check can
    tell the IR after from the IR before by its names alone.
    """
    lines = []
    for module in modules:
        for function in module.ops:
            letters = (f"{letter}{lap or ''}" for lap in count() for letter in ascii_lowercase)
            for value in _values(function):
                value.name_hint = None if value.owner in list(function.walk()) else next(letters)
        lines += print_module(module).strip().splitlines()[1:-1]
    printed = re.sub(r" loc\([^)]*\)| : i64\b", "", "".join(f"{line[2:]}\n" for line in lines))
    for alias, meaning in re.findall(r"^([!#]\w+) = (.*)$", text, re.MULTILINE)[::-1]:
        printed = printed.replace(meaning, alias)
    return printed


def filecheck(path, printed):
    """0 if the checks of the file hold, 1 if one does not. It says why on standard error."""
    options = Options(str(path))
    return Matcher(options, FInput("the IR", printed), Parser.from_opts(options)).run()
