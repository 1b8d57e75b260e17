"""Seeded random gadget graphs with calls, loops and arrays, and exact rules for them when inlined."""

import random
from dataclasses import replace
from functools import cache, reduce
from itertools import count
from operator import xor

from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.gf2 import Span
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.gadget import Claim
from maskc.core.graph import GadgetGraph, GraphArray, Public, Scope, Slice, Use, element_of, listed
from maskc.core.netlist import Property
from maskc.core.task import Task, TaskKind, TaskOperand

F4 = Field(2, 7)
SCHEME = make_scheme("isw", 1)


@cache
def _gadget(task_kind, operation, lanes, is_weak):
    gadget = SCHEME.gadget(Task(task_kind, operation, tuple(TaskOperand(F4, each) for each in lanes), 1))
    return replace(gadget, claims=(Claim(Property.NI, 1),)) if is_weak else gadget


def apply(task_kind, kind, *operands, op=None, is_weak=False, table=()):
    lanes = tuple(int(isinstance(operand, Use)) for operand in operands)
    gadget = _gadget(task_kind, Operation(kind, F4, table=table), lanes, is_weak)
    return Use(F4, gadget.name, None, gadget, operands, op)


class RandomGraph:
    """One seed gives one graph, but for a refresh at each of `refreshed`: (op, operand), or (pair, 0).

    With `weak`, some products are only NI. `pairs` are keyed by their numbers, which no op has.
    """

    def __init__(self, seed, refreshed=(), weak=False):
        self._rng, self._refreshed, self._weak, self._numbers = random.Random(seed), refreshed, weak, count(1)
        self._functions, self._arrays, self._pairs = [], [], {}
        self._joins = self._rng.random() < 0.3
        for _ in range(self._rng.randrange(3)):
            self._functions.append(self._body(self._rng.randint(1, 3), self._rng.randint(1, 2), 1))
        if self._rng.random() < 0.5:
            self._arrays = [GraphArray(F4, name, 12, True) for name in "ab"]
        inputs, self._returned = [Slice(array, range(12)) for array in self._arrays], []
        graph = self._body(self._rng.randint(2, 4), self._rng.randint(1, 3), 2, is_kernel=True)
        results, layout = [*graph.results, *self._returned], []
        for result in results:
            start = layout[-1].stop if layout else 0
            layout.append(range(start, start + (len(result.indices) if isinstance(result, Slice) else 1)))
        sites = list(range(len(results)))
        self.graph = GadgetGraph(
            SCHEME.sharing, 1, [*graph.arguments, *inputs], graph.steps, results, layout, sites
        )
        run = {id(body.steps) for body in self.graph.bodies()}
        self.pairs = {number: pair for number, (steps, pair) in self._pairs.items() if id(steps) in run}

    def _body(self, arguments, results, depth, is_kernel=False):
        rng = self._rng
        given = [Use(F4, f"x{next(self._numbers)}", None) for _ in range(arguments)]
        steps, values, public, elements = list(given), list(given), Public(F4), {}

        def pick():
            return rng.choice(values[-4:] if rng.random() < 0.5 else values)

        def fresh(value):
            steps.append(apply(TaskKind.REFRESH, Kind.CONVERT, value))
            return steps[-1]

        def add(task_kind, kind, *operands, **options):
            op = next(self._numbers)
            read = [fresh(each) if (op, i) in self._refreshed else each for i, each in enumerate(operands)]
            steps.append(apply(task_kind, kind, *read, op=op, **options))
            values.append(steps[-1])

        for _ in range(rng.randint(2, 7)):
            choice = rng.random()
            if choice < 0.3:
                add(TaskKind.AFFINE, Kind.XOR, pick(), pick())
            elif choice < 0.38:
                add(TaskKind.AFFINE, Kind.LINEAR, pick(), table=(rng.randrange(4), rng.randrange(1, 4)))
            elif choice < 0.41:
                add(TaskKind.AFFINE, Kind.MUL, pick(), public)
            elif choice < 0.62:
                add(TaskKind.MUL, Kind.MUL, pick(), pick(), is_weak=rng.random() < 0.4 and self._weak)
            elif choice < 0.66:
                add(TaskKind.REFRESH, Kind.CONVERT, pick())
            elif choice < 0.7 and is_kernel and self._arrays:
                array = rng.choice(self._arrays)
                if (key := (array, rng.randrange(array.length))) not in elements:
                    steps.append(elements.setdefault(key, element_of(*key, None)))
                    values.append(steps[-1])
            elif choice < 0.8 and self._functions:
                body = rng.choice(self._functions)
                made = tuple(Use(F4, "call", None) for _ in body.results)
                steps.append(Scope("g", body, (*(pick() for _ in body.arguments[1:]), public), made))
                values += made
            elif depth:
                steps.append(self._loop(pick, public, depth, is_kernel))
                values += [each for each in listed(steps[-1].results) if isinstance(each, Use)][:5]
        if self._joins and rng.random() < 0.5:
            number, left, right = next(self._numbers), pick(), pick()
            self._pairs[number] = steps, (fresh(left) if (number, 0) in self._refreshed else left, right)
        return GadgetGraph(SCHEME.sharing, 1, [*given, public], steps, [pick() for _ in range(results)])

    def _loop(self, pick, public, depth, is_kernel):
        rng = self._rng
        trips = rng.choice([2, 3, 4, 5, 6, 9, 12] if is_kernel else [2, 4, 5])
        carries, streams, captured, collections = (rng.randint(*r) for r in ((1, 3), (0, 2), (0, 1), (0, 2)))
        body = self._body(carries + streams + captured, carries + collections, depth - 1)
        operands = [pick() for _ in range(carries)]
        for _ in range(streams):
            arrays = [array for array in self._arrays if array.length >= trips and is_kernel]
            if arrays and rng.random() < 0.8:
                array = rng.choice(arrays)
                step = rng.randint(1, array.length // trips)
                start = rng.randrange(array.length - step * (trips - 1))
                operands.append(
                    Slice(array, range(start, start + step * trips, step)[:: rng.choice([1, -1])])
                )
            else:
                period = [pick() for _ in range(rng.choice([1, 2, trips]))]
                operands.append(tuple(period[turn % len(period)] for turn in range(trips)))
        operands += [*(pick() for _ in range(captured)), public]
        results = [Use(F4, "loop", None) for _ in range(carries)]
        for _ in range(collections):
            if is_kernel and self._arrays:
                results.append(Slice(GraphArray(F4, "loop", trips, True), range(trips)))
                if rng.random() < 0.5:
                    self._returned.append(results[-1])
                else:
                    self._arrays.append(results[-1].array)
            else:
                results.append(tuple(Use(F4, "loop", None) for _ in range(trips)))
        return Scope("", body, tuple(operands), tuple(results), trips, carries, streams)


def small_seed(seed):
    """The next one whose graph has a scope, and is small enough for the exact rules."""
    while not (graph := RandomGraph(seed).graph).scopes or graph.size > 250:
        seed += 1_000_003
    return seed


def exact_forms(flat, seed):
    """The two bits of each sharing over all variables, with a random value for each public factor."""
    rng, forms, variables = random.Random(seed), {}, count()
    for use in flat.uses:
        if use.task_kind is not TaskKind.AFFINE:
            forms[use] = 1 << next(variables), 1 << next(variables)
        elif (operation := use.gadget.task.operation).kind is Kind.XOR:
            forms[use] = tuple(map(xor, *(forms[operand] for operand in use.operands)))
        else:
            factor, bits = rng.randrange(4), forms[use.operands[0]]
            images = [operation.evaluate(1 << j, factor) for j in range(2)]
            forms[use] = tuple(
                reduce(xor, (bits[j] * (images[j] >> i & 1) for j in range(2))) for i in range(2)
            )
    return forms


def has_attack(sides):
    """tightPROVE, for each form that a side holds. `sides` are pairs of two bits each."""
    arcs = {arc for left, right in sides for arc in ((left, right), (right, left))}
    for w in {w for (a, b), _ in arcs for w in (a, b, a ^ b) if w}:
        spare, waiting = Span(), arcs
        while used := {
            (near, far)
            for near, far in waiting
            if any(w ^ each in spare for each in (near[0], near[1], near[0] ^ near[1]))
        }:
            spare.extend(bit for _, far in used for bit in far)
            if w in spare:
                return True
            waiting = waiting - used
    return False


def probe_asks_twice(flat, pairs):
    """Probe propagation, by following each route back from each gadget."""
    asked = {}  # by sharing: the sharings that a probe on it asks, each with the last NI gadget on the way
    for use in flat.uses:
        routes = [route for operand in use.shared_operands for route in asked[operand]]
        routes = set(routes) if use.task_kind is TaskKind.AFFINE else routes
        if len({source for source, _ in routes}) < len(routes):
            return True
        if use.task_kind is TaskKind.AFFINE:
            asked[use] = routes
        else:
            passes = use.gadget and not use.gadget.has(Property.SNI, 1)
            asked[use] = {(use, None), *((source, use) for source, _ in routes if passes)}
    return any(dict(asked[left]).keys() & dict(asked[right]).keys() for left, right in pairs)
