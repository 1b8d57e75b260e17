"""The outside programs that maskc starts, and the one way in which it starts them."""

import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from maskc.core.support.errors import MaskcError

C_FLAGS = ("-std=c99", "-O2", "-Wall", "-Wextra", "-ffunction-sections", "-fdata-sections")
_LONGEST_COMPLAINT = 2000


@dataclass(frozen=True)
class Tool:
    program: str
    package: str  # on Debian and Ubuntu

    def find(self) -> Path:
        found = shutil.which(self.program)
        if found is None:
            raise MaskcError(f"{self.program} is not on the PATH; install the package {self.package}")
        return Path(found).absolute()

    def version(self) -> str:
        return execute([self.find(), "--version"], Path(tempfile.gettempdir())).partition("\n")[0]


HOST_CC = Tool("cc", "gcc")
ARM_CC = Tool("arm-none-eabi-gcc", "gcc-arm-none-eabi")
QEMU = Tool("qemu-system-arm", "qemu-system-arm")


def execute(command: Sequence[str | Path], folder: Path, text: str = "", timeout: float | None = None) -> str:
    """Runs a program in `folder` with `text` as its input, and returns its output."""
    program = Path(command[0]).name
    try:
        done = subprocess.run(
            command, cwd=folder, input=text, capture_output=True, errors="replace", timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise MaskcError(f"{program} did not finish within {timeout:.0f} seconds and was stopped") from None
    except OSError as error:
        raise MaskcError(f"cannot start {program}: {error.strerror}") from None
    if done.returncode:
        cause = signal.strsignal(-done.returncode) if done.returncode < 0 else f"status {done.returncode}"
        complaint = done.stderr.strip()[:_LONGEST_COMPLAINT]
        raise MaskcError(f"{program} failed ({cause})" + (f": {complaint}" if complaint else ""))
    return done.stdout


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="maskc-") as folder:
        yield Path(folder)


def compile_objects(tool: Tool, flags: Sequence[str], files: Mapping[str, str], folder: Path) -> list[str]:
    """Writes `files` to `folder` and compiles the sources among them. Returns the objects' names.

    No temporary path reaches the binary: names are relative, and linking is a later step.
    """
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    sources = [name for name in files if name.endswith((".c", ".S"))]
    nameless = f"-fdebug-prefix-map={folder.resolve()}=."
    execute([tool.find(), *C_FLAGS, nameless, *flags, "-c", *sources], folder)
    return [f"{Path(source).stem}.o" for source in sources]
