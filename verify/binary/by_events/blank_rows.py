"""Lets a proof at order 1 on uniform sharings hold for rows of which any are blank, with all shares 0.

In `(a0 ^ a1) ^ b0`, only the mask of b hides a. So each value may depend on one word of the rows at most, and
an event then on two. If both are of rows that are not blank, the proof covers it. Else it shows one share.
"""

from collections.abc import Sequence

from maskc.verify.binary.run.arguments import Argument, ArgumentKind
from maskc.verify.binary.run.execution import SOURCE, Execution
from maskc.verify.binary.run.terms import Op, Term, cone

BLANK_ROWS = "it was not shown secure where some of the rows that it reads are blank"


def reads_rows(arguments: Sequence[Argument]) -> bool:
    return any(each.row_size for each in arguments)


def holds_with_blank_rows(path: Execution) -> bool:
    events = [event for event in path.events if event.kind != SOURCE]
    shown = [term for event in events for term in event.terms]
    timed = [event.terms[0] for event in path.timings]  # these count as one probe all together
    words: dict[Term, frozenset[Term]] = {}
    for term in cone([*shown, *timed]):
        is_share = term.op is Op.VARIABLE and term.detail.kind is ArgumentKind.SECRET
        words[term] = frozenset([term] * is_share).union(*(words[operand] for operand in term.operands))
        if len(words[term]) > 1:
            return False
    return all(len(event.terms) <= 2 for event in events) and not any(words[term] for term in timed)
