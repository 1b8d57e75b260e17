"""Seeded random programs with run-time control. Only names that begin with `s` ever hold a secret."""

import random

_TYPES = {"w": "u32", "b": "u8", "a": "u8[4]", "m": "u32[2][2]"}


class _Writer:
    def __init__(self, rng):
        self.rng, self.count, self.functions = rng, 0, []
        self.pick = rng.choice

    def names(self, scope, kind, secret):
        return [name for name in scope if name[1] == kind and (secret or name[0] == "p")]

    def integer(self, scope, depth=2):
        """Small, and seldom negative."""
        leaves = [*self.names(scope, "i", False), *self.names(scope, "k", False), str(self.rng.randrange(4))]
        leaves += [f"len({name})" for name in self.names(scope, "t", True)]
        if not depth or self.rng.random() < 0.4:
            return self.pick(leaves)
        if self.rng.random() < 0.2:
            return f"int({self.value(scope, 'b', False, depth - 1)} & 3)"
        a, b = self.integer(scope, depth - 1), self.integer(scope, depth - 1)
        return self.pick(
            [f"({a} + {b})", f"({a} / 2)", f"(({a} - {b}) % 5)", f"({a} & {b})", f"({a} * 2 % 7)"]
        )

    def index(self, scope, bound):
        return self.pick([str(self.rng.randrange(bound)), f"{self.integer(scope)} % {bound}"])

    def condition(self, scope, depth=1):
        if depth and self.rng.random() < 0.3:
            a, b = self.condition(scope, depth - 1), self.condition(scope, depth - 1)
            return self.pick([f"({a} and {b})", f"({a} or not {b})"])
        relation = self.pick(["<", "<=", "==", "!=", ">"])
        if self.rng.random() < 0.3:
            return f"({self.value(scope, 'b', False, 1)} & 3 {relation} 1)"
        return f"({self.integer(scope)} {relation} {self.integer(scope)})"

    def value(self, scope, kind, secret, depth=2):
        def inner(kind=kind):
            return self.value(scope, kind, secret, depth - 1)

        if kind == "i":
            return f"{self.integer(scope)} % 9"
        if not depth or self.rng.random() < 0.25:
            return self.pick(self.names(scope, kind, secret))
        ways = [lambda: f"({inner()} {self.pick('^&^|')} {inner()})", lambda: f"rotl({inner()}, 3)"]
        ways += [lambda: f"reveal({self.value(scope, kind, True, depth - 1)})"] * (self.rng.random() < 0.4)
        calls = [(name, kinds) for name, kinds, result in self.functions if result == kind and secret]
        for name, kinds in calls:
            ways.append(lambda name=name, kinds=kinds: f"{name}({self.arguments(scope, kinds, depth - 1)})")
        texts = self.names(scope, "t", secret)
        if kind == "b":
            ways += [lambda: f"{inner('a')}[{self.index(scope, 4)}]", lambda: f"u8({inner('w')})"]
            ways += [lambda: f"({inner()} ^ u8({self.integer(scope)}))"]
            ways += [lambda: f"select({inner()} == {inner()}, {inner()}, {inner()})"]
            ways += [lambda: f"{self.pick(texts)}[{self.index(scope, 6)}]"] * bool(texts)
        elif kind == "w":
            ways += [lambda: f"{inner('m')}[{self.index(scope, 2)}][{self.index(scope, 2)}]"]
            ways += [lambda: f"cast({inner('a')}, u32)", lambda: f"({inner()} + u32({inner('b')}))"]
            ways += [lambda: f"({inner()} ^ (0 - ({inner('b')} & 1 == 1)))"]
        elif kind == "a":
            ways += [lambda: f"concat({inner()}[1..4], [{inner('b')}])", lambda: f"cast({inner('w')}, u8[4])"]
            ways += [lambda: self.window(scope, self.pick(texts), 4)] * bool(texts)
        else:
            ways += [lambda: f"[[{inner('w')}, 7], {inner()}[{self.index(scope, 2)}]]"]
        return self.pick(ways)()

    def window(self, scope, name, length):
        start = self.index(scope, 3)
        return f"{name}[{start}..{start} + {length}]"

    def arguments(self, scope, kinds, depth):
        def argument(kind):
            if kind[1] == "t":
                return self.pick(self.names(scope, "t", kind[0] == "s") or ["pa0"])
            return self.value(scope, kind[1], kind[0] == "s", depth)

        return ", ".join(map(argument, kinds))

    def statement(self, scope, depth, returns):
        self.count += 1
        chance, number = self.rng.random(), self.count
        if depth and chance < 0.3:
            way = self.rng.randrange(4)
            if way < 2:
                ending = f"\n{returns(scope)}" if self.rng.random() < 0.2 else ""
                other = f" else {{ {self.block(scope, depth - 1, returns)} }}" * way
                return (
                    f"if {self.condition(scope)} {{ {self.block(scope, depth - 1, returns)}{ending} }}{other}"
                )
            body = self.block([*scope, f"pk{number}"], depth - 1, returns)
            if way == 2:
                return (
                    f"for pk{number} in 0..{self.pick(['2', '5', self.integer(scope) + ' % 4'])} {{ {body} }}"
                )
            bound = f"pk{number} < {self.integer(scope)} % 4"
            return f"let pk{number} = 0\nwhile {bound} {{ {body}\npk{number} += 1 }}"
        if chance < 0.5:
            name = self.pick(["pi", *(secrecy + kind for secrecy in "ps" for kind in _TYPES)])
            value = self.value(scope, name[1], name[0] == "s")
            scope.append(f"{name}{number}")
            return f"let {name}{number} = {value}"
        name = self.pick(
            [each for each in scope if each[1] != "k" and (each[1] != "t" or each.endswith("w"))]
        )
        kind, secret = name[1], name[0] == "s"
        if kind == "t":
            editors = [
                (f, kinds) for f, kinds, result in self.functions if result == "t" and kinds[0] == name[:2]
            ]
            if editors and chance < 0.8:
                editor, kinds = self.pick(editors)
                part = self.pick([name, f"{name}[{self.index(scope, 2)}..len({name})]"])
                return f"{part} = {editor}({part}, {self.arguments(scope, kinds[1:], 1)})"
            return f"{self.window(scope, name, 4)} = {self.value(scope, 'a', secret)}"
        if kind == "a" and chance < 0.65:
            count = self.index(scope, 4)
            source = self.pick([self.value(scope, "a", secret), *self.names(scope, "t", secret)])
            return f"{name}[1..1 + {count}] = {source}[0..{count}]"
        if kind == "a" and chance < 0.85:
            return f"{name}[{self.index(scope, 4)}] {self.pick(['=', '^='])} {self.value(scope, 'b', secret)}"
        if kind == "m" and chance < 0.85:
            return (
                f"{name}[{self.index(scope, 2)}][{self.index(scope, 2)}] = {self.value(scope, 'w', secret)}"
            )
        return f"{name} = {self.value(scope, kind, secret)}"

    def block(self, outer, depth, returns, scope=None):
        scope = list(outer) if scope is None else scope
        return "\n".join(self.statement(scope, depth, returns) for _ in range(self.rng.randint(1, 2 + depth)))

    def function(self, head, parameters, results, is_export):
        """`results` are kinds, or the name of a sequence among the parameters."""

        def slot(name, type):
            return ("secret " if name[0] == "s" else "public ") * is_export + type

        def returns(scope):
            values = (each if each[1] == "t" else self.value(scope, each[1], True) for each in results)
            return "return " + ", ".join(values)

        types = _TYPES | {"i": "int", "t": "u8[]"}
        takes = ", ".join(f"{name}: {slot(name, types[name[1]])}" for name in parameters)
        gives = ", ".join(slot(r, f"u8[len({r})]" if r[1] == "t" else types[r[1]]) for r in results)
        scope = [*parameters, "pw0", "pb0", "pa0", "pm0", "pic", "pac", "swc", "sac"]
        opening = "let pw0 = u32(77)\nlet pb0 = u8(5)\nlet pa0: u8[4] = [1, 2, 3, 4]\nlet pm0: u32[2][2]"
        body = self.block(scope, 2, returns, scope)
        return f"{head}({takes}) -> ({gives}) {{\n{opening}\n{body}\n{returns(scope)}\n}}\n"


def random_program(seed):
    rng = random.Random(seed)
    writer, text = _Writer(rng), ""
    for part, name, type in (("key", "pic", "int"), ("message", "pac", "u8[4]"), ("message", "swc", "u32")):
        text += f"context {part} {name}: {'secret' if name[0] == 's' else 'public'} {type}\n"
    text += "context message sac: secret u8[4]\n"
    for number in range(rng.randrange(3)):
        kinds = rng.sample(["pi", "pb", "pa", "pt", "st", "sw", "sa"], 2)
        edited = rng.choice([[], [], ["ptw"], ["stw"]])
        result = edited or ["s" + rng.choice("wba")]
        text += writer.function(f"fn f{number}", [*edited, *(k + "p" for k in kinds)], result, False)
        writer.functions.append((f"f{number}", [*(each[:2] for each in edited), *kinds], result[0][1]))
    for number in range(rng.randint(1, 2)):
        edited = rng.choice([[], ["ptw"], ["stw"]])
        parameters = [
            *edited,
            "pip",
            "ptp",
            *rng.sample(["pwp", "pap", "swp", "sap", "smp", "sbp", "stp"], 3),
        ]
        results = [*edited, *(rng.choice("ps") + rng.choice("wbam") for _ in range(rng.randint(1, 2)))]
        text += writer.function(f"export fn e{number}", parameters, results, True)
    return text
