"""The sources of masks in runtime/random/, for firmware and for a user's own project."""

import logging

from maskc.capi import c_sources
from maskc.core.support.errors import MaskcError
from maskc.core.support.output import BANNER
from maskc.firmware.boards import REAL_BOARDS, find_board

DRIVER = ("random/maskc_stm32f4_rng.h", "random/maskc_stm32f4_rng.c", "random/maskc_clean_return.h")
FILES = {  # in the order of their numbers in the firmware
    "hardware": DRIVER,
    "chacha": ("random/maskc_chacha.h", "random/maskc_chacha.c", "random/maskc_clean_return.h"),
    "test": ("testing/maskc_insecure_test_rng.h", "testing/maskc_insecure_test_rng.c"),
}


def check_name(rng: str) -> None:
    if rng not in FILES:
        raise MaskcError(f"there is no generator {rng!r}; --rng is one of: {', '.join(FILES)}")


def warn_of_test_generator() -> None:
    logging.getLogger("maskc").warning(
        "warning: with --rng test anyone can predict the masks, so they hide nothing. Never ship this"
    )


def files_for_a_project(board: str | None, rng: str | None) -> dict[str, str]:
    """What `compile --board` and `--rng` add to a library."""
    if board is None and rng is None:
        return {}
    if rng is not None:
        check_name(rng)
    if board is not None and not find_board(board).is_real:
        raise MaskcError(f"{board} has no generator to drive; --board is {REAL_BOARDS}")
    if board is None and rng == "hardware":
        raise MaskcError(f"--rng hardware needs --board {REAL_BOARDS}")
    if rng == "test":
        warn_of_test_generator()
    paths = ["maskc_types.h", *(DRIVER if board else ()), *(FILES[rng] if rng else ())]
    files = c_sources.runtime_files(*paths)
    return {name: f"{BANNER}. Do not edit. */\n\n{text}" for name, text in files.items()}
