from collections.abc import Callable

def count(
    sizes: tuple[int, ...],
    tables: tuple[bytes, ...],
    judge: Callable[[bytes, int, tuple[int, ...]], int],
    known: dict[bytes, int],
    tick: Callable[[tuple[int, ...]], None],
    /,
) -> dict[int, tuple[bytes, tuple[int, ...]]]: ...
