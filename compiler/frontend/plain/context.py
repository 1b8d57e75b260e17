"""What lasts between the calls of exports, and what a failure leaves of it."""

from collections.abc import Mapping

from maskc.compiler.frontend import builtins, syntax
from maskc.compiler.frontend.renaming import Renamer
from maskc.compiler.frontend.values import Value

Context = dict[str, Value]  # by variable, of all modules. What is not there is zero

_DECLARED = "@"  # before a name that is no variable's


def forget(context: Context, declarations: Mapping[str, syntax.Declaration], module: str, part: str) -> None:
    """The message's part, or with the key's, all."""
    for name in list(context):
        member = declarations.get(name)
        if (
            isinstance(member, syntax.ContextVariable)
            and member.context == module
            and part in ("key", member.part)
        ):
            del context[name]


def after_failure(context: Context, declarations: Mapping[str, syntax.Declaration], export: str) -> None:
    """This goes by all that the export's text reaches, however far the call came."""
    waiting, seen = [export], {export}
    while waiting:
        function = declarations.get(waiting.pop())
        if not isinstance(function, syntax.Function):
            continue
        marked = Renamer(lambda name: _DECLARED + name).declaration(function)
        assert isinstance(marked, syntax.Function)
        assigned = syntax.assigned_in(marked.body)
        for node in syntax.walk(marked.body):
            if not isinstance(node, syntax.Name | syntax.Call) or not node.name.startswith(_DECLARED):
                continue
            member = declarations.get(name := node.name.removeprefix(_DECLARED))
            if isinstance(member, syntax.ContextVariable):
                sets_secret = member.slot.secret and node.name in assigned
                forget(context, declarations, member.context, member.part if sets_secret else "message")
            elif (meant := builtins.meant(name, declarations) or "").startswith("forget_"):
                forget(context, declarations, function.context, meant.removeprefix("forget_"))
            elif name not in seen:
                seen.add(name)
                waiting.append(name)
