"""The interface that every masking scheme implements."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from maskc.compiler.stages import Stage
from maskc.core.algebra.chains import AdditionChain, shortest_chain
from maskc.core.algebra.codes.metrics import systematic
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.scalars import U32, Field, Scalar
from maskc.core.builder import Builder, Value
from maskc.core.gadget import Claim, Gadget
from maskc.core.rewrites import RewriteLog
from maskc.core.sharing import Sharing
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.core.task import Task, TaskKind

if TYPE_CHECKING:
    from maskc.core.graph import GadgetGraph
    from maskc.verify.composition import CompositionRule, Finding

_NUMBER = re.compile(r"[0-9]{1,39}|0[xX][0-9a-fA-F]{1,32}")  # enough for an element of GF(2^128)

DEFAULT_RNG_CYCLES = 26  # a word from `--rng chacha8`

Shares = list[Value]
Passes = Sequence[ModulePass]


def numbers_in(key: str, text: str) -> tuple[int, ...]:
    """The value of a key that takes a number, or a list such as `1/0x1b/196`."""
    parts = [part.strip() for part in text.split("/")]
    if not all(map(_NUMBER.fullmatch, parts)):
        raise MaskcError(f"the scheme's key `{key}` takes numbers, with / between several, not `{text}`")
    return tuple(int(part, 16 if "x" in part.lower() else 10) for part in parts)


@dataclass
class Scheme(ABC):
    """A scheme at one order, with its options. To add one, subclass this and list it in registry.py."""

    name: ClassVar[str]
    orders: ClassVar[range]
    choices: ClassVar[Mapping[str, Sequence[str]]] = {}  # keys with a few values, the default first
    numeric_keys: ClassVar[Sequence[str]] = ()  # keys that take numbers; in `options` only if given
    level_key: ClassVar[str] = ""  # if it has a bound in the random-probing model, the key that tightens it
    takes_arrays: ClassVar[bool] = True  # not if its own passes need each value of a long buffer listed
    takes_several_results: ClassVar[bool] = True
    native_tasks: ClassVar[frozenset[TaskKind]] = frozenset(TaskKind) - {
        TaskKind.POW
    }  # the rest are rewritten to these
    precomputes: ClassVar[bool] = False  # whether each call has a phase that runs ahead
    has_code_metrics: ClassVar[bool] = False  # whether `maskc codes` can measure its code
    chooses_code: ClassVar[bool] = False  # whether its keys can name any code, as `keys_of` spells it

    order: int
    options: dict[str, str] = field(default_factory=dict)
    rng_cycles: float = field(default=DEFAULT_RNG_CYCLES, kw_only=True)  # what a random word costs
    _gadgets: dict[Task, Gadget] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.order not in self.orders:
            least, most = self.orders[0], self.orders[-1]
            orders = f"orders {least} to {most}" if least < most else f"order {least}"
            raise MaskcError(f"`{self.name}` takes {orders}, not {self.order}")
        keys = [*self.numeric_keys, *self.choices]
        for key, value in self.options.items():
            if key not in keys:
                known = f"it has {', '.join(keys)}" if keys else "it takes none"
                raise MaskcError(f"`{self.name}` has no key `{key}`; {known}")
            if key in self.choices and value not in self.choices[key]:
                raise MaskcError(f"`{self.name}:{key}` is {' or '.join(self.choices[key])}, not `{value}`")
        given = {
            key: "/".join(map(str, self.numbers(key))) for key in self.numeric_keys if key in self.options
        }
        self.options = given | {key: self.options.get(key, values[0]) for key, values in self.choices.items()}

    def __str__(self) -> str:
        """As a user would write it, without the defaults."""
        defaults = {key: values[0] for key, values in self.choices.items()}
        settings = [f"{key}={value}" for key, value in self.options.items() if value != defaults.get(key)]
        return f"{self.name}:{','.join(settings)}" if settings else self.name

    def numbers(self, key: str) -> tuple[int, ...]:
        """None at all if the key is not given."""
        return numbers_in(key, self.options[key]) if key in self.options else ()

    def number(self, key: str, default: int, allowed: range) -> int:
        value, *more = self.numbers(key) or [default]
        if more or value not in allowed:
            given = self.options.get(key, value)
            raise MaskcError(f"`{self.name}:{key}` is from {allowed[0]} to {allowed[-1]} here, not {given}")
        return value

    @classmethod
    def implied_order(cls, options: Mapping[str, str]) -> int:
        """The order when the user states none."""
        return 1

    @property
    @abstractmethod
    def shares(self) -> int:
        """The length of a codeword in a caller's buffer."""

    @property
    @abstractmethod
    def rule(self) -> CompositionRule: ...

    @property
    def has_domains(self) -> bool:
        """Whether all shares of one index together count as one probe, so that they may meet in a latch."""
        return True

    @property
    def suits_words(self) -> bool:
        """Whether to choose products of words for it, where a table or a mode leaves the choice."""
        return not self.objection(U32, TaskKind.MUL)

    @property
    def has_layers(self) -> bool:
        """Whether it has a gadget for a layer of products. Then it gives `layer_gain` too."""
        return False

    @property
    def pools_randoms(self) -> bool:
        """Whether its passes cut several randoms from one word, so that its gadgets overstate the draws."""
        return False

    @property
    def caveat(self) -> str:
        """A weaker model than the usual one, for the top of the report."""
        return ""

    @property
    def assumptions(self) -> Sequence[str]:
        """What a caller must do beyond the usual."""
        return ()

    def encoding(self, type: Scalar, lanes: int) -> Encoding | None:
        """None if the shares add up to one secret."""
        return None

    @cached_property
    def sharing(self) -> Sharing:
        """What `shares`, `encoding` and `has_domains` define."""
        return Sharing(self.shares, self.encoding, self.has_domains)

    def widest_code(self, field: Field) -> Encoding:
        """To be measured: the code of its fullest codeword, even if that is too weak for the order."""
        if self.shares == 1:
            return Encoding(field, ((1,),), ((1,),))
        return self.encoding(field, 1) or systematic(field, 1, ((1,),) * (self.shares - 1))

    def keys_of(self, code: Encoding) -> Mapping[str, Sequence[int]]:
        """The keys that choose a code."""
        return {}

    def check_parameters(self, secrets: Set[str]) -> None:
        """Raises MaskcError if its keys do not fit a program whose exports have these secret parameters."""
        return

    def objection(self, type: Scalar, task_kind: TaskKind | None) -> str | None:
        """Why the scheme cannot do a kind of task on secrets of a type, or with None cannot hold them."""
        return None

    def note(self, task: Task) -> str | None:
        """What a user should be told of the way that it does a task."""
        return None

    def chain(self, field: Field, exponent: int) -> AdditionChain:
        """How a power is made of products, unless powers are native."""
        return shortest_chain(field, exponent)

    def layer_gain(self, task: Task) -> float:
        """The cycles that a layer saves over its products, with each random word at `rng_cycles`."""
        return 0

    def passes(self, stage: Stage, usual: Passes, log: RewriteLog) -> Passes:
        """The passes of a stage, given the usual ones. One that changes what is computed logs it for proof.

        At the `scheme` stage the usual ones form layers and place the refreshes, and the rule judges what the
        last pass leaves. The `share` stage, whose log is not read, is judged by `findings_in_shares`
        and the proof of the machine code.
        """
        return usual

    def optional_passes(self, circuit: ModuleOp, log: RewriteLog) -> Passes:
        """Tried on a copy after the `circuit` stage, which is kept if they log a change and it costs less."""
        return ()

    def repairs(self, findings: Sequence[Finding]) -> Passes:
        """Passes that answer some of its rule's findings more cheaply than refreshes would."""
        return ()

    def phases(self, module: ModuleOp) -> list[ModuleOp]:
        """A kernel of the `share` stage as one for each phase of a call, in the order they run."""
        return [module]

    def findings_in_shares(self, expanded: Callable[[], list[ModuleOp]], run: Run) -> Iterable[Finding]:
        """For a report, if its rule cannot tell from the graph. `expanded` gives a kernel's `share` stage."""
        return ()

    def level_for(self, exports: Mapping[str, GadgetGraph], rate: float, bits: int, run: Run) -> int:
        """The least value of `level_key` that bounds failure by 2^-bits at a leak rate, or else the most."""
        raise NotImplementedError(f"`{self.name}` has a `level_key`, so it must pick a level")

    @abstractmethod
    def define(self, task: Task) -> Gadget:
        """The gadget for a task of one of `native_tasks`; `trace` does the paperwork."""

    def gadget(self, task: Task) -> Gadget:
        if task not in self._gadgets:
            self._gadgets[task] = self.define(task)
        return self._gadgets[task]

    def sage_gadget(self, task: Task) -> Gadget | None:
        """What stands for a task in a .sage file, if the scheme's gadgets can be written in that format."""
        return None

    def trace(self, name: str, task: Task, body: Callable[..., Shares], *claims: Claim) -> Gadget:
        """Runs `body(builder, *operands)` once, for the shares of each result in turn.

        A plain operand or result is a list of one.
        """
        builder = Builder()
        operands = [
            builder.input(
                o.type, self.sharing.length(o.type, o.lanes), encoding=self.encoding(o.type, o.lanes)
            )
            if o.lanes
            else builder.input(o.type, public=True)
            for o in task.operands
        ]
        name, outputs = f"{self.name}.{name}", body(builder, *operands)
        encoding = self.encoding(task.operation.type, task.lanes) if task.lanes else None
        return Gadget(
            name, task, builder.finish(name, outputs, not task.lanes, task.results, encoding), claims
        )
