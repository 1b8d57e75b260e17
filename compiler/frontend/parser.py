"""Tokens to syntax tree: lark's LALR parser over grammar.lark, with its errors put in plain words."""

from functools import cache
from itertools import pairwise
from typing import Any

from lark import Lark, Transformer, UnexpectedToken, v_args

from maskc.compiler.frontend import lexer, syntax
from maskc.compiler.frontend.lexer import Token
from maskc.compiler.frontend.syntax import Block, Syntax
from maskc.core.support import limits
from maskc.core.support.errors import SourceError

_LOOSEST_FIRST = ("or", "and", "== != < <= > >=", "|", "^", "&", "<< >>", "+ -", "* / %", "**")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LOOSEST_FIRST) for sign in signs.split()}
_STATES_IN_A_LEVEL = 16  # no level of nesting takes more of the parser's stack


@v_args(inline=True)
class _Builder(Transformer[Token, tuple[Syntax, ...]]):
    """One method a grammar rule, which the parser calls as it reduces."""

    def start(self, *items: Syntax) -> tuple[Syntax, ...]:
        return items

    parameters = block = start

    def use(self, keyword: Token, path: Token, _: Token | None, name: Token | None) -> Syntax:
        return syntax.Use(path.at, path.text[1:-1], syntax.Name(name.at, _new(name)) if name else None)

    def field(self, name: Token, definition: Syntax) -> Syntax:
        return syntax.FieldDeclaration(name.at, _new(name), definition)

    def const(self, name: Token, type: Syntax | None, value: Syntax) -> Syntax:
        return syntax.Const(name.at, _new(name), type, value)

    def context(self, keyword: Token, part: Token, slot: syntax.Slot) -> Syntax:
        if part.text not in ("key", "message"):
            raise SourceError(part.at, f"expected `key` or `message`, found `{part.text}`")
        if slot.secret is None:
            raise SourceError(slot.at, "a context variable must be marked `secret` or `public`")
        return syntax.ContextVariable(slot.at, slot.name, part.text, slot)

    def function(
        self,
        export: Token | None,
        name: Token,
        parameters: tuple[syntax.Slot, ...],
        results: tuple[syntax.Slot, ...],
        body: Block,
    ) -> Syntax:
        return syntax.Function(name.at, _new(name), export is not None, parameters, results, body)

    def results(self, *slots: syntax.Slot) -> tuple[syntax.Slot, ...]:
        for number, slot in enumerate(slots):
            slot.name = slot.name or ("result" if len(slots) == 1 else f"result{number}")
        return slots

    def result(self, secrecy: Token | None, type: Syntax) -> Syntax:
        return syntax.Slot(secrecy.at if secrecy else type.at, "", type, _secret(secrecy))

    def choice(self, export: Token | None, name: Token, *circuits: Token) -> Syntax:
        if export:
            raise SourceError(export.at, f"an export needs a body; let it call `{name.text}`")
        return syntax.Choice(
            name.at, _new(name), tuple(syntax.Name(each.at, each.text) for each in circuits[::2])
        )

    def parameter(self, name: Token, secrecy: Token | None, type: Syntax) -> Syntax:
        return syntax.Slot(name.at, _new(name), type, _secret(secrecy))

    def type(self, name: Token, *dimensions: Any) -> Syntax:
        result: Syntax = self.name(name)
        for bracket, length in zip(dimensions[::2], dimensions[1::2], strict=True):
            result = syntax.Index(result.at, result, length or syntax.Open(bracket.at))
        return result

    def let(self, name: Token, type: Syntax | None, value: Syntax | None) -> Syntax:
        return syntax.Let(name.at, _new(name), type, value)

    def let_several(self, *parts: Any) -> Syntax:
        names = tuple(syntax.Name(name.at, _new(name)) for name in parts[:-1])
        return syntax.Unpack(names[0].at, names, parts[-1], declares=True)

    def unpack(self, *parts: Syntax) -> Syntax:
        return syntax.Unpack(parts[0].at, parts[:-1], parts[-1], declares=False)

    def while_(self, keyword: Token, condition: Syntax, body: Block) -> Syntax:
        return syntax.While(keyword.at, condition, body)

    def assign(self, target: Syntax, operator: Token, value: Syntax) -> Syntax:
        if operator.text != "=":
            value = syntax.Chain(target.at, target, (syntax.Link(operator.at, operator.text[:-1], value),))
        return syntax.Assign(target.at, target, value)

    def for_(self, keyword: Token, name: Token, start: Syntax, stop: Syntax, body: Block) -> Syntax:
        return syntax.For(keyword.at, _new(name), start, stop, body)

    def if_(self, *parts: Any) -> Syntax:
        branches = tuple(zip(parts[1::3], parts[2::3], strict=True))
        return syntax.If(parts[0].at, branches, parts[-1] if len(parts) % 3 else ())

    def return_(self, keyword: Token, *values: Syntax) -> Syntax:
        return syntax.Return(keyword.at, values)

    def chain(self, first: Syntax, *rest: Any) -> Syntax:
        pairs = zip(rest[::2], rest[1::2], strict=True)
        return _grouped(first, [syntax.Link(sign.at, sign.text, operand) for sign, operand in pairs])

    def unary(self, operator: Token, operand: Syntax) -> Syntax:
        return syntax.Unary(operator.at, operator.text, operand)

    def index(self, base: Syntax, bracket: Token, start: Syntax, stop: Syntax | None = None) -> Syntax:
        return syntax.Index(base.at, base, start, stop)

    slice = index

    def name(self, name: Token) -> Syntax:
        return syntax.Name(name.at, name.text)

    def number(self, digits: Token) -> Syntax:
        try:
            return syntax.Number(digits.at, int(digits.text, 0))
        except ValueError:
            hint = "write decimal with no leading zero, or begin with 0x or 0b"
            raise SourceError(digits.at, f"`{digits.text}` is not a number; {hint}") from None

    def call(self, name: Token, *arguments: Syntax) -> Syntax:
        return syntax.Call(name.at, name.text, arguments)

    def array(self, bracket: Token, *elements: Syntax) -> Syntax:
        return syntax.ArrayLiteral(bracket.at, elements)


def _new(name: Token) -> str:
    if "." in name.text:
        raise SourceError(
            name.at, f"`{name.text}` cannot be declared: a dot follows the name of a `use ... as`"
        )
    return name.text


def _secret(secrecy: Token | None) -> bool | None:
    return None if secrecy is None else secrecy.text == "secret"


def _grouped(first: Syntax, links: list[syntax.Link]) -> Syntax:
    """Cuts a run of operators at its loosest ones, and groups what lies between them in the same way."""
    if len(links) <= 1:
        return syntax.Chain(first.at, first, tuple(links)) if links else first
    levels = [_PRECEDENCE[link.operator] for link in links]
    loosest = min(levels)
    cuts = [place for place, level in enumerate(levels) if level == loosest]
    outer = []
    for cut, stop in pairwise([*cuts, len(links)]):
        link = links[cut]
        if stop > cut + 1:
            link = syntax.Link(link.at, link.operator, _grouped(link.operand, links[cut + 1 : stop]))
        outer.append(link)
    return syntax.Chain(first.at, _grouped(first, links[: cuts[0]]), tuple(outer))


@cache
def _lark() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", lexer="basic", transformer=_Builder())


def _spellings() -> dict[str, str]:
    return {terminal.name: terminal.pattern.value for terminal in _lark().terminals}


def _expectation(terminals: set[str]) -> str:
    if "NUMBER" in terminals:
        return "a value"
    if "FN" in terminals and "USE" in terminals:
        return "`use`, `field`, `const`, `context`, `fn` or `export fn`"
    if "LET" in terminals:
        return "a statement"
    words = {"NAME": "a name", "_END": "a line end", "STRING": "a path in double quotes", "AS": "`as`"}
    spellings = _spellings()
    operator_may_follow = "VBAR" in terminals
    updates = {name for name in terminals if spellings.get(name, "")[1:].endswith("=")}  # `=` speaks for them
    choices = ["an operator"] if operator_may_follow else []
    for name in sorted(terminals - updates):
        if name in words:
            choices.append(words[name])
        elif name in spellings and (not operator_may_follow or spellings[name] in ")],{}.."):
            choices.append(f"`{spellings[name]}`")
    return " or ".join(choices)


def parse(file: str, text: str) -> tuple[Syntax, ...]:
    """The declarations of one file."""
    lines = text.split("\n")
    lexer.check_limits(file, lines)
    parser: Any = _lark().parse_interactive("")
    state, deepest = parser.parser_state, _STATES_IN_A_LEVEL * limits.NESTING
    declarations: tuple[Syntax, ...] = ()
    previous = None
    for token in lexer.tokens(file, lines, {text: name for name, text in _spellings().items()}):
        try:
            declarations = state.feed_token(token, token.type == "$END")
        except UnexpectedToken:
            if previous and previous.text in ("break", "continue") and "EQUAL" in parser.accepts():
                hint = "use an `if`, the condition of a `while`, or `return` from a function"
                raise SourceError(previous.at, f"there is no `{previous.text}`; {hint}") from None
            found = f"`{token.text}`" if token.text else "the end of the line"
            raise SourceError(token.at, f"expected {_expectation(parser.accepts())}, found {found}") from None
        previous = token
        if len(state.state_stack) > deepest:
            raise SourceError(token.at, f"operators nest deeper than the limit of {limits.NESTING}")
    return declarations
