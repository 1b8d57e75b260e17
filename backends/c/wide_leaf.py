"""The C statements of a wide field's leaf. They use `^`, `&`, shifts by constants, and 64-bit `*` and `+`."""

from collections.abc import Sequence

from maskc.backends.wide.words import Action, Shift, WordProgram, WordStep


def leaf_statements(
    program: WordProgram, operands: Sequence[str], results: Sequence[str]
) -> tuple[list[str], int]:
    """With the number of variables, t0 and on, that they need. Each is used again once it is free."""
    last_use = {value: time for time, step in enumerate(program.steps) for value in step.operands}
    last_use.update(dict.fromkeys(program.outputs, len(program.steps)))
    names = dict(enumerate(operands))
    free: list[str] = []
    lines, count = [], 0
    if any(step.action is Action.MULTIPLY for step in program.steps):
        lines.append("uint64_t sum;")
    for time, step in enumerate(program.steps):
        sources = [names[value] for value in step.operands]
        free += [
            names[v] for v in dict.fromkeys(step.operands) if last_use[v] == time and v >= program.inputs
        ]
        expressions = [_expression(step, sources)]
        if step.action is Action.MULTIPLY:
            lines.append(f"sum = {expressions[0]};")
            expressions = ["(uint32_t)sum", "(uint32_t)(sum >> 32)"]
        for value, expression in zip(step.results, expressions, strict=True):
            if value in last_use:
                if not free:
                    free.append(f"t{count}")
                    count += 1
                names[value] = free.pop()
                lines.append(f"{names[value]} = {expression};")
    lines += [f"{place} = {names[value]};" for place, value in zip(results, program.outputs, strict=True)]
    return lines, count


def _shifted(name: str, shift: Shift) -> str:
    distance = shift.distance
    if not distance:
        return name
    if shift.rotates:
        return f"({name} << {distance} | {name} >> {32 - distance})"
    return f"({name} << {distance})" if distance > 0 else f"({name} >> {-distance})"


def _expression(step: WordStep, sources: list[str]) -> str:
    match step.action:
        case Action.CONSTANT:
            return f"{step.constant:#x}u"
        case Action.MOVE:
            return _shifted(sources[0], step.shift)
        case Action.AND:
            return f"{_shifted(sources[0], step.shift)} & {step.constant:#x}u"
        case Action.XOR:
            return f"{sources[0]} ^ {_shifted(sources[1], step.shift)}"
        case Action.MULTIPLY:
            addend = f" + ((uint64_t){sources[3]} << 32 | {sources[2]})" if sources[2:] else ""
            return f"(uint64_t){sources[0]} * {sources[1]}{addend}"
        case Action.CALL:
            raise AssertionError("only the Cortex-M4 target takes a `smaller` program")
