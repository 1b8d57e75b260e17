import pytest

from maskc.core.chip.model_file import load_model
from maskc.verify.binary import check_binary, parse_argument
from support.thumb import assemble


@pytest.fixture
def check(tmp_path):
    """Checks a function, given its body without the return. An argument is a string or an `Argument`."""

    def check(body, arguments, model="transition", order=1, data="", **options):
        image = assemble(tmp_path, {"f": f"{body}; bx lr"}, data=data)
        if isinstance(arguments, str):
            arguments = [parse_argument(text) for text in arguments.split()]
        model = load_model(model) if isinstance(model, str) else model
        return check_binary(image, "f", arguments, order, model, **options)

    return check
