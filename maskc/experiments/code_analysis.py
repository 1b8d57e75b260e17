"""`maskc codes` as a function: the figures of a scheme's code, and the search for a better one."""

from dataclasses import asdict, dataclass, fields, replace

from maskc.compiler.schemes.registry import SCHEMES, make_scheme
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra.codes.defaults import default_masks
from maskc.core.algebra.codes.metrics import Metrics, PastLimitError, metrics, systematic
from maskc.core.algebra.codes.order import word_probing_order
from maskc.core.algebra.codes.search import search as search_codes
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.matrices import Matrix
from maskc.core.algebra.scalars import Field
from maskc.core.support.errors import MaskcError

_FIELD_BITS = range(1, 9)


@dataclass(frozen=True)
class CodeSearch:
    exhaustive: bool
    candidates: int
    improved: bool  # on the code that the scheme had


@dataclass(frozen=True)
class CodeFigures:
    """The names are the command's JSON keys. A figure past a limit is None, and `limits` says why."""

    scheme: str  # with L or H spelt out
    field: str
    k: int
    m: int
    n: int
    G: Matrix
    H: Matrix
    word_probing_order: int | None
    dual_distance: int | None
    kissing_number: int | None
    secret_distance: int | None
    adjusted_kissing_number: int | None
    bit_probing_order: int | None
    limits: tuple[str, ...]
    search: CodeSearch | None = None


def analyze_code(
    scheme: str = "isw", *, order: int | None = None, field: int = 0x11B, search: bool = False
) -> CodeFigures:
    """The figures of a scheme's code over the field of that polynomial, or of the best one found."""
    chosen, scalar = make_scheme(scheme, order), small_field(field)
    if not search:
        return _figures(chosen, scalar)
    if not chosen.chooses_code:
        able = " or ".join(f"`{name}`" for name, each in SCHEMES.items() if each.chooses_code)
        raise MaskcError(f"`{chosen.name}` has no code to choose; --search takes {able}")
    given = chosen.widest_code(scalar)
    k, m, n = given.lanes, given.masks, given.length
    block = tuple(row[:-m] for row in given.generator[k:])
    start = block if word_probing_order(given) == m else default_masks(scalar, k, m, n)
    found = search_codes(scalar, k, m, n, start)
    best = make_scheme(_spelt_out(chosen, systematic(scalar, k, found.block)), m)
    return replace(
        _figures(best, scalar), search=CodeSearch(found.exhaustive, found.candidates, found.block != block)
    )


def small_field(polynomial: int) -> Field:
    field = Field(polynomial.bit_length() - 1, polynomial)
    if polynomial < 0 or field.bits not in _FIELD_BITS:
        raise MaskcError(
            f"--field is a polynomial of degree 1 to {_FIELD_BITS[-1]}, such as 0x11b, not {polynomial:#x}"
        )
    if not field.is_irreducible():
        raise MaskcError(f"--field must be irreducible, and {polynomial:#x} is not")
    return field


def _figures(scheme: Scheme, field: Field) -> CodeFigures:
    if not scheme.has_code_metrics:
        able = ", ".join(name for name, each in SCHEMES.items() if each.has_code_metrics)
        raise MaskcError(f"`{scheme.name}` has no code to measure; choose from {able}")
    code, limits = scheme.widest_code(field), []
    order: int | None = scheme.order
    if scheme.chooses_code:  # then it may be too weak
        try:
            order = word_probing_order(code)
        except MaskcError as error:
            order, limits = None, [str(error)]
    figures: dict[str, int | None]
    try:
        found = metrics(code)
        figures = asdict(found) | {"bit_probing_order": found.bit_probing_order}
    except PastLimitError as error:
        figures = dict.fromkeys([*(each.name for each in fields(Metrics)), "bit_probing_order"])
        limits.append(str(error))
    k, rows = code.lanes, code.generator
    return CodeFigures(
        _spelt_out(scheme, code), str(field), k, code.masks, code.length, rows[:k], rows[k:], order,
        limits=tuple(limits), search=None, **figures,
    )  # fmt: skip


def _spelt_out(scheme: Scheme, code: Encoding) -> str:
    keys = {key: "/".join(map(str, numbers)) for key, numbers in scheme.keys_of(code).items()}
    return str(type(scheme)(scheme.order, scheme.options | keys))
