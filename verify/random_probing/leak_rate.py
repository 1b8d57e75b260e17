"""The flags of the random-probing model: `--leak-rate` and `--security`."""

import math
import re

from maskc.core.support.errors import MaskcError

DEFAULT_RATE = 2**-16
DEFAULT_BITS = 40

_LEAST_RATE = 2**-200
_BITS = range(1, 257)
_POWER = re.compile(r"2\s*(?:\^|\*\*)\s*(?:(-[0-9.]+)|\((-[0-9.]+)\))")


def parse_rate(given: float | str) -> float:
    """A probability, as a number or as text such as 2^-16, 1e-5 or 0.0001."""
    text = str(given).strip().replace("\N{MINUS SIGN}", "-")
    try:
        rate = 2 ** float(match[1] or match[2]) if (match := _POWER.fullmatch(text)) else float(text)
    except ValueError:
        raise MaskcError(
            f"--leak-rate is a probability such as 2^-16, 1e-5 or 0.0001, not `{given}`"
        ) from None
    if not _LEAST_RATE <= rate < 1:
        raise MaskcError(f"--leak-rate is a probability from 2^-200 to below 1, not `{given}`")
    return rate


def power(probability: float) -> str:
    """As a user would type it, such as 2^-8.24."""
    return f"2^{round(math.log2(probability), 2):g}" if 0 < probability < 1 else f"{probability:g}"


def check_flags(rate: float | str | None, bits: int | None) -> None:
    if bits is not None and rate is None:
        raise MaskcError("--security needs --leak-rate, the rate at which it is to hold")
    if bits is not None and bits not in _BITS:
        raise MaskcError(f"--security is from {_BITS[0]} to {_BITS[-1]} bits, not {bits}")
