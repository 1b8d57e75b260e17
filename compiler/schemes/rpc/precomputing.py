"""What a scheme adds to the interface if its gadgets are nested and its calls have two phases.

In a kernel of such a scheme a secret is a precomputed sharing plus one public share, which may depend on
what arrives online. In a caller's buffer it is the sharing alone.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from maskc.compiler.schemes.scheme import Scheme
from maskc.core.gadget import Gadget
from maskc.core.nesting import Nest, Part
from maskc.core.netlist import Netlist
from maskc.core.task import Task


@dataclass(frozen=True, kw_only=True)
class NestedGadget(Gadget):
    """The code comes from `nest`. `netlist` is the same gadget at its smallest size, with the public share
    last in each port."""

    nest: Nest
    bases: Mapping[Part, Gadget] = field(compare=False)  # the gadget that each innermost part is, or begins
    meanings: Mapping[Part, Netlist] = field(compare=False)  # what each inner gadget does to the secrets

    @property
    def random_count(self) -> int:
        return self.nest.random_count

    @property
    def random_words(self) -> int:
        return self.nest.random_words


class PrecomputingScheme(Scheme):
    precomputes = True

    @abstractmethod
    def define(self, task: Task) -> NestedGadget: ...

    def nest(self, task: Task) -> Nest:
        gadget = self.gadget(task)
        assert isinstance(gadget, NestedGadget)
        return gadget.nest
