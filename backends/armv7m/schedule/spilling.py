"""Makes ordered code fit the registers, by evicting the value that is needed last (Belady's rule)."""

from collections import defaultdict

from maskc.backends.armv7m.instructions import Instruction, Value, reload, spill

_NEVER = float("inf")
_SAVED_BIAS = 1.5  # a value that is in memory already is cheaper to evict


def fit(code: list[Instruction], registers: int, hardened: bool) -> list[Instruction]:
    """The same code with reloads and spills."""
    uses: dict[Value, list[int]] = defaultdict(list)  # the next one last
    for time, instruction in reversed(list(enumerate(code))):
        for value in instruction.operands:
            uses[value].append(time)
    first_loads: dict[Value, list[int]] = defaultdict(list)  # through each pointer
    for value, times in sorted(uses.items(), key=lambda item: -item[1][-1]):
        if value.base:
            first_loads[value.base].append(times[-1])
    made = {instruction.result for instruction in code}
    held: dict[Value, None] = {}
    spilled: set[Value] = set()
    fitted: list[Instruction] = []

    def next_use(value: Value) -> float:
        loads = first_loads.get(value, [])
        while loads and loads[-1] < now:
            loads.pop()
        return min([*uses[value][-1:], *loads[-1:]], default=_NEVER)

    def is_saved(value: Value) -> bool:
        return value in spilled or value not in made

    def make_room(pinned: tuple[Value, ...]) -> None:
        if len(held) == registers:
            choices = (value for value in held if value not in pinned)
            victim = max(choices, key=lambda v: (next_use(v) - now + 1) * (_SAVED_BIAS if is_saved(v) else 1))
            if not is_saved(victim):
                fitted.append(spill(victim))
                spilled.add(victim)
            del held[victim]

    def fetch(value: Value, pinned: tuple[Value, ...]) -> None:
        if value not in held:
            if value.base:
                pinned = (*pinned, value.base)
                fetch(value.base, pinned)
            make_room(pinned)
            fitted.append(reload(value))
            held[value] = None

    for now, instruction in enumerate(code):  # noqa: B007 (the functions above read it)
        for value in instruction.operands:
            fetch(value, instruction.operands)
            uses[value].pop()
        dying = [value for value in instruction.operands if next_use(value) == _NEVER]
        if instruction.result and (not dying or instruction.needs_spare(hardened)):
            make_room(instruction.operands)
        fitted.append(instruction)
        for value in dying:
            del held[value]
        if instruction.result:
            held[instruction.result] = None
    return fitted
