"""Shares a secret on the host, with the very kernel that a library has for it."""

import os
from dataclasses import dataclass, field, replace

from maskc.capi import c_sources
from maskc.capi.declarations import Api
from maskc.compiler.frontend.program import Program
from maskc.compiler.options import Options
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.interface import SHARE_FORMAT, Shape
from maskc.core.support.errors import MaskcError
from maskc.core.support.toolchain import execute, scratch_folder
from maskc.firmware.runners import link_for_host
from maskc.translation import translate_sharing


@dataclass(frozen=True)
class Shares:
    data: bytes = field(repr=False)  # the struct, as it lies in a Cortex-M4's memory
    type: str
    shares: int
    scheme: str
    order: int
    format: int = SHARE_FORMAT


def make_shares(program: Program, shape: Shape, value: bytes, options: Options, name: str) -> Shares:
    """The value and the masks reach the program through a pipe, so neither lies on disk.

    A sequence has several values of that shape, and gets a struct for each.
    """
    if not options.is_masked:
        raise MaskcError(f"`{options.scheme}` has no shares: the file would hold the plain value")
    api = Api(translate_sharing(program, shape, replace(options, target="c", reserve=None, effort=0), name))
    (type,), count = api.types, len(value) // shape.size
    files = {
        **c_sources.library(api),
        **c_sources.runtime_files("testing/maskc_console.h"),
        "maskc_share.c": c_sources.render("templates/share.c.j2", api=api, type=type, count=count),
    }
    words = count * sum(type.functions[verb].kernel.most_random_words for verb in ("share", "recombine"))
    with scratch_folder() as folder:
        answer = execute([link_for_host(files, folder)], folder, (value + os.urandom(4 * words)).hex())
    data, recombined = map(bytes.fromhex, answer.split())
    if recombined != value:
        raise MaskcError("the shares do not recombine to the value: maskc or the C compiler is at fault")
    scheme = make_scheme(options.scheme, options.order)
    described = str(shape) if count == 1 else f"sequence of {count} {shape}"
    return Shares(data, described, type.shares, str(scheme), scheme.order)
