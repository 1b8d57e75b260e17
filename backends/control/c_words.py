"""A word of a control program as an expression of C, for the control code and for its wrappers."""

from collections.abc import Callable
from pathlib import Path

from maskc.core.control import Count, Load, Operator, Word

WORD_FUNCTIONS = Path(__file__).with_name("words.h").read_text(encoding="ascii")  # that the expressions call

_INFIX = (Operator.ADD, Operator.SUBTRACT, Operator.MULTIPLY, Operator.AND, Operator.OR, Operator.XOR)
_CONNECTIVES = {Operator.AND_THEN: "&&", Operator.OR_ELSE: "||"}
_MAY_FAIL = (Operator.DIVIDE, Operator.INT_ADD, Operator.INT_SUBTRACT, Operator.INT_MULTIPLY)


def word_in_c(word: Word, leaf: Callable[[Count | Load], str], failed: str = "failed") -> str:
    """Of type `uint32_t`, as `leaf`'s must be. If it fails, it sets the `int` named `failed` to 1."""
    if isinstance(word, int):
        return f"{word}u"
    if isinstance(word, Count | Load):
        return leaf(word)
    left, right = (word_in_c(operand, leaf, failed) for operand in (word.left, word.right))
    if word.operator in _INFIX:
        return f"(uint32_t)({left} {word.operator.value} {right})"
    if word.operator in _CONNECTIVES:  # through calls, since compilers warn of a product or a constant here
        return f"(uint32_t)(maskc_unequal({left}, 0) {_CONNECTIVES[word.operator]} maskc_unequal({right}, 0))"
    flag = f"&{failed}, " * (word.operator in _MAY_FAIL)
    return f"maskc_{word.operator.name.lower()}({flag}{left}, {right})"
