"""Seeded random control programs, with stand-ins for their kernels."""

import random

from maskc.backends.control.layout import needed_kernels
from maskc.core import control as c
from maskc.core.algebra.scalars import U8, U32
from maskc.core.control import Home, Operator, Region, Status, Store
from maskc.core.control_layout import Linkage
from maskc.core.interface import Buffer, Direction, Kernel, Purpose, Shape
from maskc.core.support.errors import Location

AT = Location("random.mask", 7, 1)
SHAPES = (Shape(U32), Shape(U8, (3,)), Shape(U32, (9,)))
_EDGES = (
    31,
    32,
    33,
    255,
    256,
    257,
    0xFFFF,
    0x12345,
    0x7FFFFFFF,
    0x80000000,
    0xFFFFFFF0,
    0xFFFFFFFF,
    0xFF00FF00,
)
_SAFE = [operator for operator in Operator if operator.value not in ("int +", "int -", "int *", "/")]


def linked(program, buffers, bridges=()):
    """`buffers` has those of each kernel but the refreshes."""
    kernels = {}
    for number, name in enumerate(needed_kernels(program.routines)):
        purpose = Purpose.EXPORT if isinstance(name, str) else name.purpose
        own = (Buffer("", name.shape, 2, Direction.INOUT),) if purpose is Purpose.REFRESH else buffers[name]
        nonzero = ((8, 1),) * (number % 3 == 1)
        kernels[name] = Kernel(
            str(name), f"kernel{number}", purpose, own, 0, number, 8 * (number % 5), nonzero
        )
    sizes = {shape: Buffer("", shape, 2, Direction.IN).size for shape in SHAPES}
    return Linkage(kernels, sizes, frozenset(bridges))


def random_program(seed, is_large=False):
    """A large one has frames and a context of several pages, and a long routine."""
    return _Maker(seed, is_large).program()


class _Maker:
    def __init__(self, seed, is_large):
        self._random, self._is_large = random.Random(seed), is_large
        self._context = c.Context("", [*self._members(Home.KEY), *self._members(Home.MESSAGE)])
        self._constant = Store("table", Home.CONSTANT, 19, data=self._random.randbytes(19))
        self._routines, self._buffers = [], {}

    def program(self):
        for number in range(5):
            self._routines.append(self._routine(f"r{number}"))
        cells = [each for each in self._context.members if isinstance(each, c.Cell) and each.home is Home.KEY]
        keying = [self._call_of([cell], []) for cell in cells]
        self._routines.append(c.Routine("set_key", AT, self._context, body=keying))
        entries = {routine.name: c.Entry(routine, {}, [], [], False) for routine in self._routines}
        names = [name for name in self._buffers if isinstance(name, str)]
        program = c.ControlProgram(entries, self._routines, names, [self._context], [])
        return program, linked(program, self._buffers, names[3::7])

    def _members(self, home):
        pick = self._random.choice
        sizes = [4, 4, 1, pick((2, 16, 37)), *[5000] * self._is_large]
        cells = [c.Cell("cell", home, pick(SHAPES), halves) for halves in (1, 2)]
        return [*(Store("plain", home, size) for size in sizes), *cells, Store("rows", home, 3, pick(SHAPES))]

    def _parameters(self, home, most):
        pick = self._random.choice
        kinds = [(home, None), (home, None), (home, 16), (home, None, SHAPES[1])]
        kinds += [(Home.VALUE, 4)] * 2 * (home is Home.INPUT)
        return [Store("passed", *pick(kinds)) for _ in range(self._random.randint(0, most))]

    def _routine(self, name):
        outputs, inputs = self._parameters(Home.OUTPUT, 2), self._parameters(Home.INPUT, 4)
        self._own = routine = c.Routine(name, AT, self._context, outputs, inputs, self._members(Home.FRAME))
        self._all = [*routine.frame, *outputs, *inputs, *self._context.members, self._constant]
        whole = (x if isinstance(x, c.Cell) else Region(x, 0, x.count) for x in routine.frame)
        rows = (Region(x, 0, c.Count(x)) for x in outputs if x.row)
        routine.body = [*map(c.Zero, (*whole, *rows)), *self._steps(30 if self._is_large else 12, 2, [])]
        return routine

    def _stores(self, is_written=False, row=None):
        fixed = (Home.INPUT, Home.VALUE, Home.CONSTANT) * is_written
        return [x for x in self._all if isinstance(x, Store) and x.row == row and x.home not in fixed]

    def _word(self, depth):
        rng = self._random
        if depth <= 0 or rng.random() < 0.25:
            counts = [c.Count(x) for x in self._all if isinstance(x, Store) and x.count is None]
            match rng.randrange(5):
                case 0:
                    return rng.choice((rng.randrange(9), rng.choice(_EDGES)))
                case 1 if counts:
                    return rng.choice(counts)
            return c.Load(self._region(self._stores(), rng.choice((1, 2, 4, 4)), depth - 1))
        operator = rng.choice(list(Operator) if rng.random() < 0.3 else _SAFE)
        left, right = self._word(rng.choice((0, depth - 1))), self._word(depth - 1)
        if operator not in _SAFE and rng.random() < 0.9:
            left, right = (
                c.Binary(Operator.INT_SHIFT_RIGHT, left, 17),
                rng.choice((2, 3, self._at_most(9, 0))),
            )
        return c.Binary(operator, left, right)

    def _at_most(self, most, depth):
        """Mostly. In some forms that is evident, and in others not."""
        rng = self._random
        most += rng.random() < 0.02
        if depth < 0 or rng.random() < 0.4:
            return rng.choice((0, most, rng.randint(0, most)))
        masked = c.Binary(Operator.AND, self._word(depth), most)
        return rng.choice(
            (masked, c.Binary(Operator.SUBTRACT, most, masked), c.Binary(Operator.XOR, masked, 0))
        )

    def _region(self, stores, count, depth=1):
        """A store with a run-time count has about 16 bytes or 2 rows."""
        size = count if isinstance(count, int) else 2
        store = self._random.choice([x for x in stores if (x.count or 16) >= size] or stores)
        if store.count is None and self._random.random() < 0.3:
            start = c.Binary(Operator.SUBTRACT, c.Count(store), count)
            return Region(store, c.Binary(Operator.ADD, start, int(self._random.random() < 0.05)), count)
        return Region(
            store, self._at_most(max(0, (store.count or (2 if store.row else 16)) - size), depth), count
        )

    def _steps(self, count, depth, blocks):
        return [step for _ in range(count) for step in self._step(depth, blocks)]

    def _step(self, depth, blocks):
        rng = self._random
        written, count = self._stores(is_written=True), rng.choice((self._at_most(2, 1), rng.randrange(17)))
        match rng.choice("sssmmzcccrriiwblqf" if depth else "sssmzcclq"):
            case "m":
                to = self._region(written, count)
                return [c.Move(to, self._region(rng.choice(([to.store], self._stores())), count))]
            case "z":
                return [c.Zero(rng.choice((self._region(written, count), self._cell(Home.MESSAGE))))]
            case "c":
                return [self._call()]
            case "r" if self._routines:
                return self._run(rng.choice(self._routines))
            case "i":
                arms = (self._steps(rng.choice((0, 1, 3, 8)), depth - 1, blocks) for _ in range(2))
                return [c.If(self._word(2), *arms)]
            case "w":
                self._own.frame.append(store := Store("turns", Home.FRAME, 4))
                turns = c.Load(Region(store, 0, 4))
                turn = c.Set(turns.region, c.Binary(Operator.INT_SUBTRACT, turns, 1))
                loop = c.While(turns, [turn, *self._steps(rng.randint(1, 4), depth - 1, blocks)])
                return [c.Set(turns.region, self._at_most(3, 0)), loop]
            case "b":
                block = c.Block([])
                block.body = self._steps(4, depth - 1, [*blocks, block])
                return [block]
            case "l" if blocks:
                leave = c.Leave(rng.choice(blocks))
                return [rng.choice((leave, c.If(self._word(1), [leave])))]
            case "q":
                likely = c.Binary(
                    Operator.OR_ELSE, self._word(1), c.Binary(Operator.NOT_ABOVE, self._word(0), 1 << 31)
                )
                return [c.Require(rng.choice((likely, likely, self._word(1))), rng.choice(list(Status)))]
            case "f" if rng.random() < 0.4:
                return [c.Forget(Home.KEY if rng.random() < 0.1 else Home.MESSAGE)]
        return [c.Set(self._region(written, rng.choice((1, 2, 4))), self._word(rng.choice((1, 2, 7))))]

    def _cell(self, *homes):
        cells = [x for x in self._all if isinstance(x, c.Cell)]
        return self._random.choice([x for x in cells if x.home in (Home.FRAME, *homes)])

    def _call(self):
        rng = self._random
        earlier = [step for step in c.within(self._own.body) if isinstance(step, c.Call)]
        if earlier and rng.random() < 0.3:
            return rng.choice(earlier)
        cells = [x for x in self._all if isinstance(x, c.Cell)]
        if rng.random() < 0.3:
            cell, scatters = rng.choice(cells), rng.random() < 0.5
            if stores := self._stores(scatters, cell.shape):
                pair = [cell], [self._region(stores, 1)]
                return self._call_of(*pair[:: -1 if scatters else 1], c.Helper(Purpose.COPY, cell.shape))
        inputs = rng.sample(cells, rng.randint(0, 3))
        outputs = rng.sample([x for x in cells if x.halves == 2 or x not in inputs], rng.randint(0, 2))
        inputs += [self._region(self._stores(), rng.choice((1, 4))) for _ in range(rng.randint(0, 2))]
        taken = [each.store for each in inputs if isinstance(each, Region)]
        free = [x for x in self._stores(is_written=True) if x.home is not Home.OUTPUT and x not in taken]
        outputs += [self._region(free, 4)] * (not outputs or rng.random() < 0.5)
        rng.shuffle(inputs)
        return self._call_of(outputs, inputs)

    def _call_of(self, outputs, inputs, name=None):
        name = name or f"inner{len(self._buffers)}"
        sides = ((outputs, Direction.OUT), (inputs, Direction.IN))
        self._buffers[name] = tuple(_buffer(x, direction) for side, direction in sides for x in side)
        keys = [x for x in inputs if isinstance(x, c.Cell) and x.home is Home.KEY]
        if keys and isinstance(name, str):
            self._context.linked[name] = keys[0]
        return c.Call(name, tuple(outputs), tuple(inputs), Location("called.mask", len(self._buffers), 1))

    def _run(self, routine):
        passed = []
        for store in (*routine.outputs, *routine.inputs):
            stores = self._stores(store.home is Home.OUTPUT, store.row)
            if not stores:
                return []
            count = store.count or (
                2 if store.row else self._random.choice((16, c.Binary(Operator.SUBTRACT, 16, 0)))
            )
            if store.home is Home.VALUE:
                passed.append(self._word(3))
            else:
                region = self._region(stores, 2 if store.row else 16)
                passed.append(Region(region.store, region.start, count))
        if any(x.store.row and x.store.home is not Home.FRAME for x in passed if isinstance(x, Region)):
            return []
        count = len(routine.outputs)
        regions = [x.store for x in passed if isinstance(x, Region) and x.store.row]
        return [c.Run(routine, tuple(passed[:count]), tuple(passed[count:]))] * (len(regions) < 2)


def _buffer(operand, direction):
    shape = operand.shape if isinstance(operand, c.Cell) else operand.store.row
    return Buffer("", shape or Shape(U8, (operand.count,)), 2 * bool(shape), direction)
