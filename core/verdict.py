"""The three answers that every check can give."""

from enum import Enum


class Verdict(Enum):
    SECURE = "secure"  # only with a proof
    INSECURE = "insecure"  # only with a witness
    UNPROVEN = "unproven"  # always with the reason
