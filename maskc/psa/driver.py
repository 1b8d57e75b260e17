"""The driver of a library of modes, as data and as files."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from maskc.capi import c_sources
from maskc.capi.declarations import Api
from maskc.capi.entries import CContext, CEntry
from maskc.capi.functions import CSharedType
from maskc.compiler.frontend.program import Program
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.interface import SHARE_FORMAT
from maskc.core.support.errors import MaskcError, SourceError
from maskc.core.support.output import BANNER
from maskc.modes.cipher import KEY_SIZES
from maskc.modes.definition import Definition
from maskc.modes.library import ModeRequest
from maskc.psa.calls import KINDS, StepCall, bind_steps
from maskc.psa.entry_points import ENTRY_POINTS

_KEY_TYPE = "PSA_KEY_TYPE"  # a constant of the cipher's file
_VENDOR_LOCATION = 0x800000
_LINE = 116


@dataclass(frozen=True)
class KeyForm:
    """How a key of one type and size lies in a key buffer."""

    psa_type: str
    bits: int  # 0 for any number of bytes, each shared alone
    type: CSharedType
    mark: int  # tells it from the stored keys of a build whose shares mean something else


@dataclass(frozen=True)
class Algorithm:
    name: str  # in C
    kind: str
    mode: Definition
    context: CContext
    steps: dict[str, StepCall]
    setters: dict[int, CEntry]  # by the index of a key's form
    limits: list[str]  # of the associated data and of the text

    @property
    def family(self) -> str:
        return KINDS[self.kind].family


class Driver:
    """Made before the library is, so that what it must refuse costs no compile."""

    def __init__(self, cipher: Program, request: ModeRequest) -> None:
        self._request = request
        self._modes = [mode for mode in request.modes if mode.psa_algorithms]
        if not self._modes:
            names = " or ".join(mode.name for mode in request.modes)
            raise MaskcError(
                f"--psa: no PSA algorithm is known for {names}; a mode's table names its own in [psa]"
            )
        served: dict[str, str] = {}
        for mode in self._modes:
            for name in mode.psa_algorithms.values():
                if name in served:
                    raise MaskcError(f"--psa: both {served[name]} and {mode.name} serve {name}")
                served[name] = mode.name
        self._key_types = {mode.name: mode.psa_key_type or _key_type(cipher) for mode in self._modes}

    def files(self, api: Api) -> dict[str, str]:
        prefix = f"{api.prefix}_psa"
        for name, export in api.all_exports.items():
            if export.name.startswith(f"{prefix}_"):
                raise MaskcError(f"--psa needs the names that begin with {prefix}_, and `{name}` has one")
        forms: list[KeyForm] = []
        algorithms = [each for mode in self._modes for each in self._algorithms(api, mode, forms)]
        location = f"{_VENDOR_LOCATION | zlib.crc32(prefix.encode()) % _VENDOR_LOCATION:#x}"
        values = {
            "api": api,
            "p": prefix,
            "location": location,
            "forms": forms,
            "algorithms": algorithms,
            "contexts": list(dict.fromkeys(each.context for each in algorithms)),
            "entry_points": ENTRY_POINTS.values(),
            "head": lambda name: _head(prefix, name),
            "folded": _folded,
        }
        templates = {".h": "driver.h", ".c": "driver.c", "_mbedtls.h": "mbedtls.h"}
        files = {
            prefix + suffix: c_sources.banner(api) + c_sources.render(f"psa/{template}.j2", **values)
            for suffix, template in templates.items()
        }
        return files | {f"{prefix}.json": _description(prefix, location, algorithms)}

    def _algorithms(self, api: Api, mode: Definition, forms: list[KeyForm]) -> Iterator[Algorithm]:
        """Adds to `forms`."""
        prefix, setters = self._request.prefix(mode), {}
        for bits in (0, *KEY_SIZES):
            if setter := api.entries.get(f"{prefix}set_key{bits or ''}"):
                shared = _shared_key(mode, setter, bits)
                form = KeyForm(self._key_types[mode.name], bits, shared, _mark(api, shared))
                forms += [form] * (form not in forms)
                setters[forms.index(form)] = setter
        if not (context := next((each.context for each in setters.values()), None)):
            raise MaskcError(
                f"--psa: {mode.path.name} exports neither `set_key` nor `set_key128`, 192 or 256"
            )
        limits = [
            f"{api.prefix}_{prefix}{macro}".upper() if macro in mode.macros else "UINT64_MAX"
            for macro in ("MAX_AAD_BYTES", "MAX_TEXT_BYTES")
        ]
        for kind, name in mode.psa_algorithms.items():
            yield Algorithm(name, kind, mode, context, bind_steps(api, mode, prefix, kind), setters, limits)


def _shared_key(mode: Definition, setter: CEntry, bits: int) -> CSharedType:
    key = setter.inputs[0] if len(setter.inputs) == 1 and not setter.results else None
    if key and key.type and (key.is_sequence, key.type.shape.size) == (not bits, bits // 8 or 1):
        return key.type
    wanted = f"of {bits} bits" if bits else "u8[]"
    raise MaskcError(f"--psa: `set_key{bits or ''}` of {mode.path.name} must take one secret {wanted}")


def _mark(api: Api, shared: CSharedType) -> int:
    """Stored keys hold it, so its text may change only with their meaning."""
    options = api.translation.options
    scheme = make_scheme(options.scheme, options.order)
    return zlib.crc32(f"{SHARE_FORMAT} {scheme} {scheme.order} {shared.shape}".encode())


def _key_type(cipher: Program) -> str:
    if not (at := cipher.declared_at(_KEY_TYPE)):
        raise MaskcError(
            f"--psa must know what PSA calls the cipher: declare `const {_KEY_TYPE}` in {cipher.path.name}, "
            "such as 0x2400 for AES, or 0xa400 for a cipher that PSA does not know"
        )
    if not 0 < (value := cipher.integer(_KEY_TYPE)) < 1 << 16 or value & 0x7700 != 0x2400:
        raise SourceError(at, f"{value:#x} is no PSA type of a key for a cipher with 128-bit blocks")
    return f"{value:#x}"


def _folded(text: str) -> str:
    """Breaks a line of C after commas."""
    first, *others = text.split(", ")
    lines = [first]
    for part in others:
        lines[-1] += ","
        lines += [f"{lines.pop()} {part}" if len(lines[-1]) + len(part) < _LINE else f"    {part}"]
    return "\n".join(lines)


def _head(prefix: str, name: str) -> str:
    entry = ENTRY_POINTS[name]
    operation = [f"{prefix}_{entry.family}_operation_t *operation"] * entry.has_operation
    return _folded(f"psa_status_t {prefix}_opaque_{name}({', '.join([*operation, *entry.parameters])})")


def _description(prefix: str, location: str, algorithms: list[Algorithm]) -> str:
    def capability(family: str) -> dict[str, object]:
        names = [name for name, entry in ENTRY_POINTS.items() if entry.family == family]
        served = [each.name for each in algorithms if each.family == family]
        return {
            "entry_points": names,
            **({"algorithms": served} if served else {}),
            "names": {name: f"{prefix}_opaque_{name}" for name in names},
        }

    description = {
        "_comment": f"{BANNER} */",
        "prefix": prefix,
        "type": "opaque",
        "location": location,
        "headers": [f"{prefix}.h"],
        "key_context": {"size_function": f"{prefix}_opaque_size_function"},
        "capabilities": list(map(capability, dict.fromkeys(["key", *(each.family for each in algorithms)]))),
    }
    return json.dumps(description, indent=2) + "\n"
