"""The lab's named chips: each shows its own effects and no other's, and the default shows all."""

import pytest

import maskc
from support.effects import ARGUMENTS, CLEAR, DATA, POSSIBLE, WEAK
from support.thumb import assemble

pytest.importorskip("scalib")

EFFECTS = {**POSSIBLE, **WEAK}


def leak(image, model, chip=None, function="f"):
    tracing = maskc.TraceOptions(arguments=ARGUMENTS.split(), chip=chip)
    options = maskc.Options(model=model)
    return maskc.leak(image.path, function=function, options=options, tracing=tracing, traces=2000, jobs=1)


@pytest.mark.parametrize("name", [name for name, effect in EFFECTS.items() if effect.chips])
def test_each_effect_shows_on_its_chips(tmp_path, name):
    effect, model = EFFECTS[name], "strict" if name in WEAK else "transition"
    image = assemble(tmp_path, {"f": effect.body() + "; bx lr"}, data=DATA)
    assert [
        chip for chip in ("maps", "uelmo", "stm32f4") if leak(image, model, chip).leaks
    ] == effect.chips.split()
    place = leak(image, model).strongest.peak[0].place
    assert (place.event, place.chip) == (effect.latch, effect.chips.split()[0])


def test_a_sure_clear_leaves_nothing_on_any(tmp_path):
    functions = {f"f{n}": effect.body(CLEAR) + "; bx lr" for n, effect in enumerate(POSSIBLE.values())}
    image = assemble(tmp_path, functions, data=DATA)
    assert not any(leak(image, "transition", function=name).leaks for name in functions)
