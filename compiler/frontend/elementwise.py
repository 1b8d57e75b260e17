"""Makes a loop of an operation on whole long arrays, such as `a ^ b` or a `cast`."""

from maskc.compiler.frontend.indexing import ArrayView
from maskc.compiler.frontend.keeping import Iteration, Keeper
from maskc.compiler.frontend.operators import Elementwise
from maskc.compiler.frontend.values import Array, Element, Type, elements_of
from maskc.compiler.frontend.variables import Binding, Scope
from maskc.compiler.frontend.varying import Integer

_STEPS_AN_ELEMENT = 4
_MOST_SETBACKS = 8


def keep_elementwise(keeper: Keeper, work: Elementwise) -> list[Element]:
    """The elements of the result. Groups that cannot be kept are unrolled."""
    type, group = work.result, Type(work.result.scalar, (work.result.count // work.groups,))
    result = Binding(Array(type, [0] * type.count))

    def iterate(index: Integer, variables: Scope) -> bool:
        parts = []
        for source in work.sources:
            size = len(source) // work.groups
            parts.append(ArrayView(Type(None, (size,)), source, index * size).elements())
        ArrayView(group, variables["result"].view().whole, index * group.count).assign(work.function(parts))
        return False

    iteration, index, setbacks = Iteration("element", work.at, {"result": result}, iterate), 0, 0
    steps_each = _STEPS_AN_ELEMENT * max(type.count, *map(len, work.sources)) // work.groups
    while index < work.groups:
        may_try = setbacks < _MOST_SETBACKS and keeper.is_worthwhile(work.groups - index, steps_each)
        outcome = keeper.attempt(iteration, index, work.groups, steps_each) if may_try else None
        stop = index + outcome.iterations if outcome else work.groups
        if not (outcome and outcome.is_kept):
            setbacks += 1
            for each in range(index, stop):
                iterate(each, iteration.assigned)
        index = stop
    return elements_of(result.value)
