"""The text of the C files around the kernels: generated from templates, or taken as it is from runtime/."""

import json
from functools import cache
from importlib import resources
from textwrap import wrap

import jinja2

from maskc.capi.declarations import Api, CFunction
from maskc.capi.library_folder import kernels_file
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
    files = {
        f"{api.name}.h": render("templates/header.h.j2", api=api),
        f"{api.name}.c": render("templates/wrappers.c.j2", api=api),
        kernels_file(api.name, translation.suffix): translation.code,
    }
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


def harness(api: Api, function: CFunction, *others: CFunction) -> dict[str, str]:
    """A whole program that runs `function` on the cases it reads, lacking only a console.

    With `others` of the same sizes, a case ends in one more byte: the number of its function, from 0.
    """
    input_size = sum(argument.buffer.shape.size for argument in function.arguments[1:]) + bool(others)
    return {
        **library(api),
        **test_support(),
        **runtime_files("testing/maskc_harness.h", "testing/maskc_harness.c"),
        "maskc_case.c": render(
            "templates/case.c.j2", api=api, functions=[function, *others], input_size=input_size
        ),
    }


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
