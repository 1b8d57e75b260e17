"""What each target promises. No field has a default: a new target must say which checks it gets."""

from dataclasses import dataclass

from maskc.core.support.toolchain import ARM_CC, HOST_CC, QEMU, Tool


@dataclass(frozen=True)
class Target:
    suffix: str  # of the file with the kernels
    # Whether maskc picks every instruction. Only then can it reserve a register, tell a cycle's source line,
    # and compare linked code byte for byte.
    is_assembly: bool
    inlines: bool  # whether --optimize speed inlines and peels
    hardens: bool  # whether the code is built to avoid transitions
    leaves_clean: bool  # a kernel returns with no share in a register or latch, and the proof demands it
    checks_helpers: bool  # the proof takes in the kernels that share, recombine, refresh and copy
    runs_on_host: bool  # or else on an emulated board
    tools: tuple[Tool, ...]  # needed to run it
    caveat: str  # for the report


TARGETS = {
    "armv7m": Target(
        suffix=".S",
        is_assembly=True,
        inlines=True,
        hardens=True,
        leaves_clean=True,
        checks_helpers=True,
        runs_on_host=False,
        tools=(ARM_CC, QEMU),
        caveat="",
    ),
    "c": Target(
        suffix=".c",
        is_assembly=False,
        inlines=False,  # long functions are slow to compile, and the C compiler does the scheduling
        hardens=False,
        leaves_clean=False,
        checks_helpers=False,
        runs_on_host=True,
        tools=(HOST_CC,),
        caveat="The C target promises value probes only, and your C compiler makes its machine code.",
    ),
}
