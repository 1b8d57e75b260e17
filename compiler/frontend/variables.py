"""The variables of a function while it is evaluated."""

from dataclasses import dataclass

from maskc.compiler.frontend.indexing import ArrayView
from maskc.compiler.frontend.memory import TurnMemory
from maskc.compiler.frontend.values import Value


@dataclass(slots=True)
class Binding:
    value: Value
    assignable: bool = True
    private: bool = False  # nothing else sees this array, so an element can be set in place
    memory: TurnMemory | None = (
        None  # while a kept loop assigns it, this has the elements in place of `value`
    )

    def view(self) -> ArrayView:
        return ArrayView(self.memory.type, self.memory) if self.memory else ArrayView.of(self.value)


Scope = dict[str, Binding]  # a block has a copy, which shares the variables from outside it
