"""Builds and runs C programs on generated code, with warnings as errors."""

from maskc.capi import c_sources
from maskc.capi.declarations import Api
from maskc.compiler.frontend.library import load
from maskc.compiler.options import Options
from maskc.core.support.toolchain import execute
from maskc.firmware import runners
from maskc.firmware.boards import MPS2_AN386
from maskc.translation import translate as translate_program

STRICT = ("-Werror", "-Wpedantic")


def translate(source, name="toy", functions=(), **options):
    program = load(source)
    functions = functions or list(program.exports)
    return Api(translate_program(program, functions, Options(**options), name))


def link_firmware(folder, files, flags=()):
    return MPS2_AN386.link({**c_sources.test_support(), **files}, folder, 1 << 16, [*STRICT, *flags])


def run_program(folder, files, target, flags=(), text="", timeout=30):
    """The output of a program that has its own main(). A status other than 0 raises MaskcError."""
    if target == "c":
        command = [runners.link_for_host({**c_sources.test_support(), **files}, folder, [*STRICT, *flags])]
    else:
        command = runners.qemu_command(MPS2_AN386, link_firmware(folder, files, flags))
    return execute(command, folder, text, timeout)
