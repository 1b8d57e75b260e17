"""The text of the C files around the kernels: generated from templates, or taken as it is from runtime/."""

import json
from collections.abc import Sequence
from functools import cache
from importlib import resources
from textwrap import wrap
from typing import NamedTuple

import jinja2

from maskc.backends.control.c_words import WORD_FUNCTIONS
from maskc.capi.declarations import Api, CExport
from maskc.capi.doc_comments import doc_comment, in_comment
from maskc.capi.entry_words import Wrapper
from maskc.capi.functions import CFunction
from maskc.capi.job import Job
from maskc.capi.library_folder import kernels_file
from maskc.capi.operands import bind
from maskc.core.control_layout import REFRESH_EVERY
from maskc.core.support.output import BANNER

_RUNTIME = resources.files("maskc.runtime")
_TESTING = (
    "maskc_types.h",
    "testing/maskc_console.h",
    "testing/maskc_insecure_test_rng.h",
    "testing/maskc_insecure_test_rng.c",
)


def runtime_files(*paths: str) -> dict[str, str]:
    """Files of runtime/ by their bare names, since a build has them all in one folder."""
    return {path.rpartition("/")[2]: (_RUNTIME / path).read_text(encoding="utf-8") for path in paths}


def library(api: Api) -> dict[str, str]:
    """What a user adds to their firmware: the header, the wrappers and the kernels."""
    translation = api.translation
    templates = {f"{api.name}.h": "header.h", f"{api.name}.c": "wrappers.c"}
    if api.facade:
        templates = {f"{api.prefix}.h": "facade.h", f"{api.prefix}.c": "facade.c"} | templates
    wrappers = {entry: Wrapper.of(entry) for entry in api.entries.values()}
    values = {
        "api": api,
        "wrappers": wrappers,
        "refusals": list(dict.fromkeys(each.refusal for each in wrappers.values() if each.refusal)),
        "computes": any(each.computes for each in wrappers.values()),
        "word_functions": WORD_FUNCTIONS,
        "refresh_every": REFRESH_EVERY,
        "doc_comment": doc_comment,
        "in_comment": in_comment,
    }
    files = {name: render(f"templates/{template}.j2", **values) for name, template in templates.items()}
    files[kernels_file(api.name, translation.suffix)] = translation.code
    return {name: banner(api) + text for name, text in files.items()}


def banner(api: Api) -> str:
    options = api.translation.options
    schemes = " and ".join(dict.fromkeys(map(_quote, options.scheme_texts)))
    used = [unit.scheme for unit in api.translation.masked.values()]
    notes = dict.fromkeys(note for scheme in used for note in (scheme.caveat, *scheme.assumptions))
    notes |= dict.fromkeys(_memory_notes(api))
    if options.promises.hardens and options.harden == "none":
        notes["Built with --harden none: its transitions may leak."] = None
    lines = "".join(f"\n * {line}" for note in notes for line in wrap(note, 105))
    return (
        f"{BANNER} from {_quote(api.translation.program.path.name)}. Do not edit.\n"
        f" * Scheme {schemes}, order {options.order}, target {options.target}.{lines} */\n\n"
    )


def _memory_notes(api: Api) -> list[str]:
    translation = api.translation
    size, is_cached = translation.share_table_bytes, translation.options.tables == "flash"
    together = (
        "all shares, the stack and those tables" if size and not is_cached else "all shares and the stack"
    )
    in_ram = (
        f"The tables that shares index are initialised data, {size:,} bytes at most: a cache in front of "
        "flash would leak through time. Never write to them."
    )
    in_flash = (
        "Built with --tables flash: shares index tables that lie with the code. That is secure only on a "
        "part with no data cache in front of flash, or with that cache off. The STM32F4 has one."
    )
    return [
        *[in_flash if is_cached else in_ram] * bool(size),
        f"Link {together} into one block of RAM, such as SRAM1 of an STM32F405: each block has its own bus.",
    ]


def test_support() -> dict[str, str]:
    """What any test program may use: the seeded generator, and the declaration of the console."""
    return runtime_files(*_TESTING)


def target(api: Api, job: Job) -> dict[str, str]:
    """The library, and the steps in which any firmware does its job."""
    names = "maskc_target.h", "maskc_target.c"
    own = {name: render(f"firmware/{name}.j2", api=api, job=job) for name in names}
    return library(api) | runtime_files("maskc_types.h") | own


def harness(api: Api, job: Job | CFunction) -> dict[str, str]:
    """A whole program that does the job on each line that it reads, lacking only a console."""
    job = job if isinstance(job, Job) else Job([bind(job)], [job.kernel.name])
    return target(api, job) | test_support() | runtime_files("testing/maskc_harness.c")


class Callee(NamedTuple):
    """A C function, as a script calls it."""

    name: str
    are_numbers: Sequence[bool]  # for each parameter but the source. The others are pointers
    takes_rng: bool = False
    has_status: bool = True


def callees(api: Api) -> list[Callee]:
    def callee(function: CExport, *first: bool) -> Callee:
        return Callee(
            function.name, [*first, *(each.is_number for each in function.arguments)], function.takes_rng
        )

    return [
        *map(callee, api.functions),
        *(callee(entry, *[False] * bool(entry.context)) for entry in api.entries.values()),
        *(Callee(f"{each.prefix}_wipe", [False], has_status=False) for each in api.contexts),
        *(Callee(f"{each.prefix}_refresh_every", [False, True]) for each in api.contexts),
    ]


def script_harness(api: Api, functions: Sequence[Callee] = (), memory_bytes: int = 0) -> dict[str, str]:
    """A whole program that calls those functions, or all, as its input says. It lacks only a console."""
    invoke = render(
        "templates/invoke.c.j2", api=api, functions=functions or callees(api), memory_bytes=memory_bytes
    )
    own = runtime_files("testing/maskc_script.h", "testing/maskc_script.c")
    return library(api) | test_support() | own | {"maskc_invoke.c": invoke}


def _quote(text: str) -> str:
    """One line of ASCII that can neither end a C comment nor hold a trigraph."""
    return json.dumps(text).replace("*", r"\u002a").replace("?", r"\u003f")


def render(template: str, **values: object) -> str:
    """`template` is a path in runtime/."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda path: (_RUNTIME / path).read_text(encoding="utf-8")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
