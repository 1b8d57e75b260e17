"""Stages an export: its parameters, and how its results get to the caller's buffers."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial

from maskc.compiler.control import words
from maskc.compiler.control.expressions import Declared
from maskc.compiler.control.functions import Stager
from maskc.compiler.control.hints import Hint, Restart
from maskc.compiler.control.operands import (
    INT,
    Held,
    Operand,
    Scope,
    is_secret,
    units,
)
from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.signatures import Parameter, Signature
from maskc.compiler.frontend.values import Type
from maskc.core.control import Home, Routine, Step, Store, Word
from maskc.core.support.errors import Location, SourceError


@dataclass
class Opening:
    """An export's routine, before it is finished."""

    routine: Routine
    counts: dict[Store, Word]
    placed: dict[Store, Store]  # each array of run-time length that is a result, and that result
    secrets: dict[Store, Hashable]  # each secret parameter of a fixed shape, and its variable's key
    returns: dict[Step, set[Store]] = field(
        default_factory=dict
    )  # each, with those of `placed` that it gives


class EntryStager(Stager):
    def as_entry(self, function: syntax.Function, signature: Signature) -> Opening:
        routine, scope = self.builder.routine, Scope()
        opening = Opening(routine, {}, {}, {})
        for slot, each in zip(function.parameters, signature.parameters, strict=True):
            store, operand = self._parameter(each.name, _declared(each), each.shape if each.secret else None)
            routine.inputs.append(store)
            scope[slot.name] = self.declare(slot.name, operand, slot.at)
            if each.secret and not each.is_sequence:
                opening.secrets[store] = scope[slot.name].key
        homes = []
        for slot, each in zip(function.results, signature.results, strict=True):
            row = each.shape if each.secret else None
            store, home = self._parameter(each.name, _declared(each), row, is_written=True)
            assert isinstance(home, Held)
            routine.outputs.append(store)
            homes.append(home)
            if each.is_sequence:
                opening.counts[store] = words.scaled(self._stated_length(slot, scope), units(home.type, row))
        with self._entered(function, function.at):
            self._body(function, scope, partial(self._hand_over, opening, homes))
        return opening

    def _stated_length(self, slot: syntax.Slot, scope: Scope) -> Word:
        declared = self.declared(slot.type, scope)
        length = declared.length if declared.is_sequence else declared.type.dimensions[0]
        if length is None:
            raise SourceError(slot.type.at, "a result states its length, as in `u8[len(text)]`")
        length = words.expanded(length, self.library.definitions)
        if any(each.home not in (Home.INPUT, Home.VALUE) for each in words.read_by(length)):
            raise SourceError(
                slot.type.at, "a result's length takes only operators, on lengths and public parameters"
            )
        return length

    def _hand_over(self, opening: Opening, homes: list[Held], values: list[Operand], at: Location) -> None:
        builder, places = self.builder, dict[Store, Store]()
        if any(is_secret(value) and not home.is_secret for home, value in zip(homes, values, strict=True)):
            for value in values:  # so that none is unmasked for a call that then fails
                builder.check(value)
        values = builder.settled_as(values, [home.is_secret for home in homes])
        for home, value in zip(homes, values, strict=True):
            store = value.region.store if isinstance(value, Held) and value.is_sequence else None
            origin = self.library.origins.get(store) if store else None
            if (
                store
                and origin
                and store not in places
                and isinstance(value, Held)
                and builder.is_whole(value.region)
            ):
                is_alike = value.is_secret == home.is_secret
                # One that is also a public result stays plain, and is shared from there.
                if not is_alike and not self.has_hint(Hint.UNMASK, origin.variable.key):
                    raise Restart(Hint.UNMASK if value.is_secret else Hint.SECRET, origin.variable.key)
                if (
                    is_alike
                    and home.is_sequence
                    and opening.placed.setdefault(store, home.region.store) is home.region.store
                ):
                    places[store] = home.region.store
                    continue
            if is_secret(value) and not home.is_secret:
                self.unmask(home, value, at)
            else:
                builder.write(home, builder.settled(value), at)
        opening.returns[self._go_on_behind()] = set(places)


def _declared(parameter: Parameter) -> Declared:
    type = INT if parameter.is_integer else Type(parameter.shape.scalar, parameter.shape.dimensions)
    return Declared(type, parameter.is_sequence)
