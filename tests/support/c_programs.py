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


_BACKTRACE = """
#include <unwind.h>
#include "toy.h"
#include "maskc_console.h"
int main(void), caller(void);
static _Unwind_Reason_Code step(struct _Unwind_Context *context, void *unused)
{
    (void)unused;
    if (_Unwind_GetRegionStart(context) == ((uintptr_t)caller & ~(uintptr_t)1))
        maskc_console_put('!');
    return _URC_NO_REASON;
}
static int fill(void *context, uint32_t *words, size_t count)
{
    _Unwind_Backtrace(step, context);
    while (count--)
        *words++ = 1;
    maskc_console_put('\\n');
    return 0;
}
__attribute__((noinline)) int caller(void)
{
    static const maskc_rng rng = {fill, 0};
    CALL
}
int main(void) { return caller(); }
void abort(void) { for (;;) continue; }
"""


def backtrace_program(call):
    """Its `fill` prints `!` for each frame of `caller` that it unwinds to. `call` is the body of that."""
    return _BACKTRACE.replace("CALL", call)
