"""What the form of a word or of a region tells, with no knowledge of any other step."""

from maskc.compiler.control.words import ALL_ONES
from maskc.core.control import LARGEST_INT, Binary, Count, Home, Load, Operator, Region, Store, Word

COMPARISONS = (
    Operator.EQUAL,
    Operator.UNEQUAL,
    Operator.BELOW,
    Operator.NOT_ABOVE,
    Operator.INT_BELOW,
    Operator.INT_NOT_ABOVE,
)
CONNECTIVES = (Operator.AND_THEN, Operator.OR_ELSE)


def limit(store: Store) -> Word:
    """How many bytes or rows it has."""
    return 4 if store.home is Home.VALUE else Count(store) if store.count is None else store.count


def fixed(word: Word) -> int:
    assert isinstance(word, int), word
    return word


def bound(word: Word) -> int:
    """It is no larger, as an unsigned number."""
    if isinstance(word, int):
        return word
    if isinstance(word, Count):
        return LARGEST_INT
    if isinstance(word, Load):
        return (1 << 8 * fixed(word.region.count)) - 1
    left, right = bound(word.left), bound(word.right)
    match word.operator:
        case Operator.AND:
            return min(left, right)
        case Operator.ADD | Operator.INT_ADD:
            return min(left + right, ALL_ONES)
        case Operator.MULTIPLY | Operator.INT_MULTIPLY:
            return min(left * right, ALL_ONES)
        case Operator.SHIFT_RIGHT if isinstance(word.right, int):
            return left >> min(right, 32)
        case Operator.SHIFT_LEFT if isinstance(word.right, int):
            return min(left << min(right, 32), ALL_ONES)
    return 1 if word.operator in (*COMPARISONS, *CONNECTIVES) else ALL_ONES


def may_overflow(word: Binary) -> bool:
    if word.operator is Operator.INT_SUBTRACT:
        return max(bound(word.left), bound(word.right)) > LARGEST_INT
    return word.operator in (Operator.INT_ADD, Operator.INT_MULTIPLY) and bound(word) > LARGEST_INT


def reversed_load(word: Word) -> Load | None:
    """The one load in it, if the word is that with its bytes in the other order."""
    loads: set[Load] = set()

    def bits(part: Word) -> list[int] | None:
        """For each of its bits, the set of the load's bits that it is the sum of."""
        if isinstance(part, Load) and part.region.count == 4:
            loads.add(part)
            return [1 << bit for bit in range(32)]
        if not isinstance(part, Binary) or (left := bits(part.left)) is None:
            return None
        match part.operator, part.right:
            case Operator.AND, int(mask):
                return [sources * (mask >> bit & 1) for bit, sources in enumerate(left)]
            case Operator.SHIFT_LEFT, int(amount) if amount < 32:
                return [0] * amount + left[: 32 - amount]
            case Operator.SHIFT_RIGHT, int(amount) if amount < 32:
                return left[amount:] + [0] * amount
            case Operator.ROTATE_RIGHT, int(amount):
                return left[amount % 32 :] + left[: amount % 32]
            case Operator.XOR | Operator.OR, other if right := bits(other):
                pairs = list(zip(left, right, strict=True))
                if part.operator is Operator.XOR or not any(a and b for a, b in pairs):
                    return [a ^ b for a, b in pairs]
        return None

    is_reversal = bits(word) == [1 << (bit ^ 24) for bit in range(32)]
    return loads.pop() if is_reversal and len(loads) == 1 else None


def is_within(region: Region) -> bool:
    """If so, it needs no check."""
    end, most = limit(region.store), bound(region.start) + bound(region.count)
    return most <= (end if isinstance(end, int) else 0) or (region.start == 0 and region.count == end)
