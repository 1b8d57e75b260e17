"""The example project, built by Make and by CMake in a folder of its own, and run on QEMU's STM32F405."""

import shutil
import subprocess

import pytest

from support import ROOT
from support.shell import run_shell


def by_make(folder, abi, rng):
    run_shell(f"make FLOAT={abi} RNG={rng}", folder)
    return folder / f"build/{abi}-{rng}/firmware.elf"


def by_cmake(folder, abi, rng):
    run_shell(
        f"cmake -B build --toolchain cortex-m4.cmake -DFLOAT={abi} -DRNG={rng}; cmake --build build", folder
    )
    return folder / "build/firmware.elf"


@pytest.mark.full
@pytest.mark.parametrize("abi", ["soft", "hard"])
@pytest.mark.parametrize("build", [by_make, by_cmake])
def test_it_encrypts_with_the_test_generator_and_stops_without_one(tmp_path, build, abi):
    folder = shutil.copytree(ROOT / "examples/firmware", tmp_path / "a project")
    for rng, status, text in [
        ("test", 0, "right ciphertext\n"),
        ("hardware", 1, "the random generator did not start\n"),
    ]:
        elf = build(folder, abi, rng)
        assert f"{abi}-float ABI" in run_shell(f"arm-none-eabi-readelf -h '{elf}'", folder)
        qemu = ["qemu-system-arm", "-M", "netduinoplus2", "-display", "none", "-semihosting", "-kernel", elf]
        done = subprocess.run(qemu, capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stdout + done.stderr) == (status, text)
