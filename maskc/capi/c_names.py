"""Turns users' names into C identifiers, and refuses those that would break the generated C."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from maskc.core.algebra.scalars import Field
from maskc.core.interface import Shape
from maskc.core.support.errors import MaskcError

_LONGEST_NAME = 64
_NAME = re.compile(rf"(?!maskc(_|$))[a-z][a-z0-9_]{{0,{_LONGEST_NAME - 1}}}", re.ASCII | re.IGNORECASE)

# Every generated identifier has an underscore after its prefix, so only such words can be hit:
# keywords of C and C++, and the names in <stddef.h> and <stdint.h>.
_RESERVED = re.compile(
    r"""(and|not|or|xor)_eq | co_(await|return|yield) | (const|dynamic|reinterpret|static)_cast
      | (static|contract)_assert | thread_local | typeof_unqual
      | (char(8|16|32)|max_align|nullptr|ptrdiff|size|wchar|u?int(_least|_fast)?(\d+|ptr|max))_t
      | (U?INT(_LEAST|_FAST)?(\d+|PTR|MAX)|PTRDIFF|SIG_ATOMIC|SIZE|WCHAR|WINT)_(MIN|MAX|WIDTH|C)""",
    re.VERBOSE,
)
# Names of the C library. They clash only in a file that includes their header, so they get a warning.
_IN_THE_LIBRARY = re.compile(
    r"""EXIT_(SUCCESS|FAILURE) | SEEK_(SET|CUR|END) | CHAR_BIT | CLOCKS_PER_SEC | HUGE_VAL[FL]? | L_tmpnam
      | (RAND|FOPEN|FILENAME|TMP|MB_CUR|MB_LEN|[SU]?CHAR|U?(SHRT|INT|L?LONG))_(MIN|MAX|WIDTH)
      | (FLT|L?DBL)_(MIN|MAX|DIG|EPSILON) | SIG_(DFL|IGN|ERR) | va_(list|start|arg|copy|end) | jmp_buf
      | aligned_alloc | posix_memalign | (at_)?quick_exit | call_once | timespec_get | explicit_bzero
      | (clock|time|l{0,2}div|fpos|float|double|fenv|sig_atomic|wint|mbstate|ssize|off|mode|key|[pug]?id)_t
      | (mem(set|cpy|move)|str(n?cpy|n?cat|tok|error))_[rs]""",
    re.VERBOSE,
)


def output_name(source: Path, chosen: str | None) -> str:
    """The prefix of every generated file and symbol: the one chosen, or one made from the file's name."""
    if chosen is None:
        words = re.findall("[A-Za-z0-9]+", source.stem)
        name = "_".join(words)[:_LONGEST_NAME]
        return name if _NAME.fullmatch(name) else "_".join(["masked", *words])[:_LONGEST_NAME]
    if not _NAME.fullmatch(chosen):
        raise MaskcError(
            f"the name {chosen!r} cannot prefix C symbols: give a letter, then letters, digits or _, "
            f"at most {_LONGEST_NAME} in all, and not maskc or maskc_..."
        )
    return chosen


def shape_tag(shape: Shape) -> str:
    """`u32x11x8` for u32[11][8]; `gf8_11b_x16` for 16 elements of GF(2^8, 0x11b)."""
    lengths = "".join(f"x{length}" for length in shape.dimensions)
    if isinstance(shape.scalar, Field):
        return f"gf{shape.scalar.bits}_{shape.scalar.polynomial:x}_{lengths}".rstrip("_")
    return f"{shape.scalar}{lengths}"


def check_identifiers(identifiers: Iterable[tuple[str, str]]) -> None:
    """Takes each generated identifier with a description of what it stands for."""
    owners: dict[str, str] = {}
    for identifier, owner in identifiers:
        if _RESERVED.fullmatch(identifier):
            raise MaskcError(
                f"{owner} would be called {identifier}, which C or C++ reserves; "
                "rename it, or give another --name"
            )
        if _IN_THE_LIBRARY.fullmatch(identifier):
            logging.getLogger("maskc").warning(
                "warning: %s is called %s, which the C library may define; rename it, or give another --name",
                owner,
                identifier,
            )
        if identifier in owners:
            raise MaskcError(
                f"{owners[identifier]} and {owner} would both be called {identifier} in C; "
                "rename the export or its parameter"
            )
        owners[identifier] = owner
