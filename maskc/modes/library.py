"""From a cipher and some modes to one program, and to its C API."""

import copy
import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from maskc.capi.c_names import output_name
from maskc.capi.declarations import Api, Facade
from maskc.compiler.control.staging import Staged, stage
from maskc.compiler.frontend.library import Exports, select_all
from maskc.compiler.frontend.program import Program, Signature
from maskc.compiler.options import Options
from maskc.core.support.errors import MaskcError
from maskc.firmware.script import Call
from maskc.modes.cipher import KEY_SIZES, Cipher
from maskc.modes.definition import Definition, read_definition
from maskc.modes.flags import Mode
from maskc.modes.schemes import ModeOptions, choose_schemes
from maskc.translation import translate_staged
from maskc.verify.report.model import Report


class ModeRequest:
    """Some modes on a cipher, and any exports of the cipher's own file. No code has been made yet."""

    def __init__(self, cipher: Program, mode: Mode, options: Options, function: Exports = None) -> None:
        self._cipher = Cipher(cipher, options.optimize == "size")
        self.modes = list(map(read_definition, mode.paths))
        names = [each.name for each in self.modes]
        for name in (name for name in names if names.count(name) > 1):
            raise MaskcError(f"two modes are named {name}")
        self._own = select_all(cipher, function) if function else []
        self._options = choose_schemes(self.modes, mode.hash_scheme, options)
        self._key_bits = mode.key_bits
        sizes = self._cipher.key_sizes
        if sizes and mode.key_bits is not None:
            sizes = [self._kept(sizes)]
        for each in self.modes:
            self._cipher.check_needs(each, sizes)
        self._read(sizes)
        if mode.key_bits is not None:
            self._kept(list(self._key_setters))

    def _kept(self, offered: Sequence[int]) -> int:
        if not offered:
            raise MaskcError(f"--key-bits does not apply to --mode {self.modes[0].name}")
        if self._key_bits is None or self._key_bits not in offered:
            choice = " or ".join(map(str, offered))
            raise MaskcError(f"--key-bits is {choice} for {self._cipher.path.name}, not {self._key_bits}")
        return self._key_bits

    def _read(self, sizes: Sequence[int]) -> None:
        """`sizes` are those of a block cipher's keys; any other cipher has none."""
        given = self._cipher.key_names(sizes) | {"FOR_SIZE": int(self._options.optimize == "size")}
        dropped = tuple(str(bits) for bits in KEY_SIZES if sizes and bits not in sizes)
        self._sizes = sizes
        self.program, self.functions = self._cipher.as_module(self._own), list(self._own)
        for mode in self.modes:
            exports = self.program.add_module(mode.path, self._alias(mode), given)
            if not exports:
                raise MaskcError(f"{mode.path} has no `export fn`")
            self.functions += [name for name in exports if not name.endswith(dropped)]

    def _alias(self, mode: Definition) -> str:
        return mode.name if len(self.modes) > 1 or self._own else ""

    def prefix(self, mode: Definition) -> str:
        return f"{self._alias(mode)}_".removeprefix("_")

    def only_mode(self, command: str) -> Definition:
        if len(self.modes) > 1:
            raise MaskcError(f"{command} takes one --mode; run it once for each")
        if self._own:
            raise MaskcError(f"--fn does not go with {command} --mode")
        return self.modes[0]

    def name(self, chosen: str | None) -> str:
        path, first = self._cipher.path, self.modes[0]
        return output_name(path if self._alias(first) else Path(f"{path.stem}_{first.name}.mask"), chosen)

    def calling(self, calls: Collection[Call]) -> "ModeRequest":
        """The same with only those exports, and only the key sizes that they name."""
        exports, request = {call.export for call in calls}, copy.copy(self)
        named = [bits for bits in self._sizes if any(name.endswith(str(bits)) for name in exports)]
        request._read(named or self._sizes)
        request.functions = [name for name in request.functions if name in exports]
        vars(request).pop("_staged", None)
        return request

    @property
    def _key_setters(self) -> dict[int, Signature]:
        """By the bits of the key, which is their one parameter."""
        names = {f"{self.prefix(mode)}set_key{bits}": bits for mode in self.modes for bits in KEY_SIZES}
        setters = {bits: self.program.exports[name] for name, bits in names.items() if name in self.functions}
        return {
            bits: setter
            for bits, setter in sorted(setters.items())
            if [each.secret and not each.is_sequence for each in setter.parameters] == [True]
        }

    def key_setter(self, bits: int) -> Signature:
        """Of a mode alone."""
        if "set_key" in self.functions:
            return self.program.exports["set_key"]
        if not (setters := self._key_setters):
            raise MaskcError(f"--mode {self.modes[0].name} has no key")
        if bits not in setters:
            raise MaskcError(f"the key has {bits} bits, not {' or '.join(map(str, setters))}")
        return setters[bits]

    @cached_property
    def _staged(self) -> Staged:
        return stage(self.program, self.functions)

    @property
    def options(self) -> ModeOptions:
        if not self._options.has_two_schemes:
            return self._options
        return self._options.sorting(self._staged.program.exports[name] for name in self._staged.kernels)

    def api(self, name: str) -> Api:
        """The modes' functions are `NAME_...`, and the kernels and types under them `NAME_core_...`."""
        translation = translate_staged(*self._staged, self.options, f"{name}_core")
        for warning in translation.warnings:
            logging.getLogger("maskc").warning("warning: %s", warning)
        facade = Facade(
            name,
            title=f"{', '.join(mode.title for mode in self.modes)}, masked.",
            types={f"key{bits}": setter.parameters[0].shape for bits, setter in self._key_setters.items()},
            macros={
                f"{self.prefix(mode).upper()}{macro}": text
                for mode in self.modes
                for macro, text in mode.macros.items()
            },
        )
        return Api(translation, facade)

    def complete(self, report: Report, name: str) -> Report:
        return replace(report, scheme=self.options.description, build=replace(report.build, name=name))
