"""For each key of a mode's `[psa]` table, the exports that the driver calls at each of its steps."""

from typing import NamedTuple

from maskc.capi.declarations import Api
from maskc.capi.entries import CEntry
from maskc.capi.functions import CArgument
from maskc.core.support.errors import MaskcError
from maskc.modes.definition import Definition

_TEXT = "(output, input, size)"
_TAG_SIZE = {"FIX_TAG_SIZE": "set_tag_size(tag_size)"}
_BLOCKS = {
    "START_FORWARD": "start(iv)",
    "START_BACK": "start(iv)",
    "FORWARD": f"encrypt_update{_TEXT}",
    "BACK": f"decrypt_update{_TEXT}",
}


def _aead(start: str) -> dict[str, str]:
    return _TAG_SIZE | {
        "START_FORWARD": f"start({start})",
        "START_BACK": f"decrypt_unverified_start({start})",
        "ABSORB": "aad(aad, aad_size)",
        "FORWARD": f"update{_TEXT}",
        "BACK": f"decrypt_unverified_update{_TEXT}",
        "MAKE_TAG": "finish(output, tag_size)",
        "CHECK_TAG": "decrypt_unverified_finish(tag, tag_size)",
        "CHECK_THEN_DECRYPT": "decrypt(output, tag, tag_size, iv, iv_size, aad, aad_size, input, size)",
    }


class Kind(NamedTuple):
    family: str
    steps: dict[str, str]  # the arguments are members of `request`, in runtime/psa/steps.c.j2


KINDS = {
    "stream": Kind("cipher", _BLOCKS | dict.fromkeys(("FORWARD", "BACK"), f"update{_TEXT}")),
    "blocks": Kind("cipher", _BLOCKS),
    "padded_blocks": Kind("cipher", _BLOCKS),
    "aead": Kind("aead", _aead("iv, iv_size")),
    "sized_aead": Kind("aead", _aead("tag_size, aad_size, size, iv, iv_size")),
    "mac": Kind(
        "mac",
        _TAG_SIZE
        | {
            "START_FORWARD": "start()",
            "ABSORB": "update(aad, aad_size)",
            "MAKE_TAG": "finish(output, tag_size)",
            "CHECK_TAG": "finish_verify(tag, tag_size)",
        },
    ),
}
_IV_BYTES = 16


class StepCall(NamedTuple):
    function: str  # in C
    arguments: list[str]  # between the context and the source
    takes_rng: bool


def bind_steps(api: Api, mode: Definition, prefix: str, kind: str) -> dict[str, StepCall]:
    """Raises MaskcError unless the mode has those exports, with those arguments."""
    calls = {}
    for step, text in KINDS[kind].steps.items():
        name, _, listed = text.removesuffix(")").partition("(")
        arguments = listed.replace(",", "").split()
        entry = api.entries.get(prefix + name)
        if not (entry and entry.context and _takes(entry, arguments)):
            raise MaskcError(
                f"[psa] of {mode.table.name} has `{kind}`, for which {mode.path.name} must export "
                f"what C calls as {name}({', '.join(['context', *arguments])}), on public bytes"
            )
        calls[step] = StepCall(entry.name, arguments, entry.takes_rng)
    return calls


def _takes(entry: CEntry, names: list[str]) -> bool:
    def fits(argument: CArgument, name: str) -> bool:
        if argument.is_number or name.endswith("size"):
            return argument.is_number and name.endswith("size")
        if argument.type or (argument in entry.results) != (name == "output"):
            return False
        if name == "iv" and "iv_size" not in names:
            return not argument.is_sequence and argument.size == _IV_BYTES
        return argument.is_sequence and argument.size == 1

    return len(entry.arguments) == len(names) and all(map(fits, entry.arguments, names))
