"""Decides whether some bits follow from others, by z3 in linear arithmetic on integers."""

from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from operator import attrgetter

import z3

from maskc.verify.control.words import Atom, Op, Word

_MOST_WORK = 2_000_000  # for one question, in z3's own count of steps, which is the same on every machine


class Prover:
    def __init__(self) -> None:
        self._atoms: dict[Word, frozenset[Atom]] = {}

    def follows(self, facts: Collection[Word], goals: Iterable[Word]) -> bool:
        """Whether all goals are 1 wherever all facts are. False if it cannot tell."""
        doubted = [goal for goal in goals if goal.low == 0 and goal not in facts]
        if not doubted:
            return True
        # A check mostly speaks of just what the access does, and z3 is far quicker without the rest.
        atoms = frozenset[Atom]().union(*map(self._atoms_of, doubted))
        near = {fact for fact in facts if self._atoms_of(fact) <= atoms}
        if self._refutes(near, doubted):
            return True
        related = self._related(facts, atoms)
        return related != near and self._refutes(related, doubted)

    def contradict(self, facts: Collection[Word]) -> bool:
        return bool(facts) and self._refutes(facts, [])

    def _refutes(self, facts: Iterable[Word], goals: list[Word]) -> bool:
        script = _Script()
        if goals:
            script.lines.append(f"(assert (or {' '.join(f'(= 0 {script.of(goal)})' for goal in goals)}))")
        for fact in sorted(facts, key=attrgetter("number")):
            script.lines.append(f"(assert (= 1 {script.of(fact)}))")
        return _is_unsatisfiable("".join(script.lines))

    def _related(self, facts: Collection[Word], atoms: frozenset[Atom]) -> set[Word]:
        related = set[Word]()
        while more := [f for f in facts if f not in related and not atoms.isdisjoint(self._atoms_of(f))]:
            related.update(more)
            atoms = atoms.union(*map(self._atoms_of, more))
        return related

    def _atoms_of(self, word: Word) -> frozenset[Atom]:
        """Those that z3 takes for unknowns."""
        if word not in self._atoms:
            self._atoms[word] = frozenset[Atom]().union(
                *(
                    frozenset[Atom]().union(*map(self._atoms_of, atom.operands))
                    if atom.op in _MEANINGS
                    else {atom}
                    for atom, _ in word.parts
                )
            )
        return self._atoms[word]


@cache
def _context() -> z3.Context:
    return z3.Context()


@lru_cache(maxsize=1 << 12)
def _is_unsatisfiable(script: str) -> bool:
    question = f"(push){script}(set-option :rlimit {_MOST_WORK})(check-sat)(set-option :rlimit 0)(pop)"
    return bool(z3.Z3_eval_smtlib2_string(_context().ref(), question).strip() == "unsat")


class _Script:
    """Names go by the order of use, so that a question reads the same wherever it comes up."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names: dict[Atom | Word, str] = {}

    def of(self, word: Word) -> str:
        if not word.parts:
            return str(word.constant)
        if not word.constant and len(word.parts) == 1 and word.parts[0][1] == 1:
            return self._of_atom(word.parts[0][0])
        if word not in self._names:
            terms = [f"(* {_numeral(factor)} {self._of_atom(atom)})" for atom, factor in word.parts]
            if word.wraps is None:
                terms.append(f"(* {_numeral(-1 << 32)} {self._declare()})")
            constant = word.constant - ((word.wraps or 0) << 32)
            name = self._names[word] = self._within(word.low, word.high)
            self.lines.append(f"(assert (= {name} (+ {_numeral(constant)} {' '.join(terms)})))")
        return self._names[word]

    def _of_atom(self, atom: Atom) -> str:
        if atom not in self._names:
            name = self._names[atom] = self._within(atom.low, atom.high)
            if atom.op in _MEANINGS:
                a, b = map(self.of, atom.operands)
                self.lines.append(f"(assert {_MEANINGS[atom.op].format(x=name, a=a, b=b)})")
                if atom.op in _ON_BITS and all(each.high <= 1 for each in atom.operands):
                    self.lines.append(f"(assert {_ON_BITS[atom.op].format(x=name, a=a, b=b)})")
        return self._names[atom]

    def _declare(self) -> str:
        name = f"x{len(self.lines)}"
        self.lines.append(f"(declare-const {name} Int)")
        return name

    def _within(self, low: int, high: int) -> str:
        name = self._declare()
        self.lines.append(f"(assert (<= {low} {name} {high}))")
        return name


# What is true of x = op(a, b). Of the last three it is not all.
_MEANINGS = {
    Op.BELOW: "(= (= {x} 1) (< {a} {b}))",
    Op.QUOTIENT: "(= {x} (div {a} {b}))",
    Op.REMAINDER: "(= {x} (mod {a} {b}))",
    Op.AND: "(and (<= {x} {a}) (<= {x} {b}))",
    Op.OR: "(and (<= {a} {x}) (<= {b} {x}) (<= {x} (+ {a} {b})))",
    Op.XOR: "(and (<= {x} (+ {a} {b})) (= (= {x} 0) (= {a} {b})))",
}
_ON_BITS = {Op.AND: "(<= (+ {a} {b}) (+ {x} 1))"}


def _numeral(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"
