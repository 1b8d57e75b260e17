"""Takes equal entries of a report together, for the page."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

from maskc.core.verdict import Basis, Proof
from maskc.verify.report.model import GadgetSummary

Item = TypeVar("Item")


class GadgetRow(NamedTuple):
    name: str
    types: list[str]
    uses: int
    randoms: int
    proofs: list[list[Proof]]  # those with the same grounds together


def alike(items: Iterable[Item], *attributes: str) -> list[list[Item]]:
    return _grouped(items, lambda item: tuple(getattr(item, name) for name in attributes))


def gadget_rows(gadgets: Iterable[GadgetSummary], share_wise: bool) -> list[GadgetRow]:
    chosen = (gadget for gadget in gadgets if _is_share_wise(gadget) == share_wise)
    return [
        GadgetRow(
            group[0].name,
            list(dict.fromkeys(gadget.type for gadget in group)),
            sum(gadget.uses for gadget in group),
            group[0].randoms,
            alike(dict.fromkeys(proof for gadget in group for proof in gadget.proofs), "basis", "detail"),
        )
        for group in _grouped(chosen, lambda g: (g.name, g.randoms, *(proof.basis for proof in g.proofs)))
    ]


def _is_share_wise(gadget: GadgetSummary) -> bool:
    return {proof.basis for proof in gadget.proofs} == {Basis.ALGEBRA, Basis.SHARE_WISE}


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
