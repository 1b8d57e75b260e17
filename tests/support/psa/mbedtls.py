"""Real Mbed TLS, from where `make test-full` puts it."""

import json
import shutil
import sys

import pytest

from maskc.capi import c_sources
from maskc.core.support.toolchain import HOST_CC, execute
from support import ROOT
from support.psa.calls import CALLER, HERE, Program

BUILT, SOURCE = ROOT / "build/mbedtls/built", ROOT / "build/mbedtls/source"
needs_build = pytest.mark.skipif(
    not (BUILT / "include/psa").is_dir(),
    reason="no build of Mbed TLS 3.6: `make test-full` gets conda-forge's, where there is micromamba",
)
needs_source = pytest.mark.skipif(
    not SOURCE.is_dir(), reason="no source of Mbed TLS 3.6: `make test-full` gets Debian's, on Debian"
)
SMALL_CONFIG = (f"-I{HERE}", '-DMBEDTLS_CONFIG_FILE="small_config.h"')


def _link(folder, name, *arguments):
    support = c_sources.test_support() | c_sources.runtime_files("host/maskc_stdio.c") | {"caller.c": CALLER}
    for file, text in support.items():
        (folder / file).write_text(text)
    sources = [file for file in support if file.endswith(".c")]
    execute([HOST_CC.find(), *sources, *arguments, "-o", name], folder)
    return Program([folder / name])


def library_alone(folder):
    """conda-forge's build, with its own AES."""
    return _link(folder, "alone", f"-I{BUILT}/include", BUILT / "lib/libmbedcrypto.a", "-pthread")


def wire_drivers(folder, drivers):
    """The steps of docs/reference/psa.md, on a copy of the source. `drivers` are their JSON files."""
    tree = folder / "mbedtls"
    shutil.copytree(
        SOURCE, tree, ignore=shutil.ignore_patterns("suites", "docs", "history", "*.crt", "*.der")
    )
    data = folder / "mbedtls/scripts/data_files"
    listed = data / "driver_jsons/driverlist.json"
    listed.write_text(json.dumps(json.loads(listed.read_text()) + [path.name for path in drivers]))
    for path in drivers:
        shutil.copy(path, listed.parent)
        with (data / "driver_templates/psa_crypto_driver_wrappers.h.jinja").open("a") as template:
            template.write(f'#include "{path.stem}_mbedtls.h"\n')
    execute([sys.executable, data.parent / "generate_driver_wrappers.py"], tree)
    return tree


def library_with(folder, drivers, flags=()):
    """Debian's source with the drivers in it: a program whose keys are local, and one whose are opaque."""
    tree = wire_drivers(folder, drivers)
    places = [f"-I{tree}/include", *(f"-I{path.parent}" for path in drivers), *flags]
    sources = [*tree.glob("library/*.c"), *(file for path in drivers for file in path.parent.glob("*.c"))]
    execute([HOST_CC.find(), "-std=c99", "-Wall", "-Wextra", "-Werror", *places, "-c", *sources], folder)
    objects = [f"{path.stem}.o" for path in sources]
    (folder / "no_masks.c").write_text(
        "void *d_psa_take_masks(void) { return 0; }\nvoid d_psa_release_masks(void) {}\n"
    )
    return (
        _link(folder, "local", *places, *objects, "no_masks.c"),
        _link(folder, "opaque", "-DDRIVER", *places, *objects),
    )
