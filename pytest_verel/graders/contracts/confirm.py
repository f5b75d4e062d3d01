"""Runs a counterexample with ordinary values, inside the sandbox.

CrossHair's picture of Python is not exact, so we take only its reading of the contract on trust.
"""

import ast
import builtins
import copy
import inspect
import json
import os
import sys
from contextlib import suppress
from functools import reduce
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from pytest_verel.tracing.sandbox_denials import SandboxDenials

MARK = "verel-confirmation:"


class _Names(dict[str, Any]):
    """CrossHair spells a value without saying where its class comes from."""

    def __missing__(self, name: str) -> Any:
        modules = [builtins, *sys.modules.values()]
        found = (getattr(module, "__dict__", {}).get(name) for module in modules)
        return sys.modules.get(name) or next((it for it in found if callable(it)), None)


def confirm(module_name: str, name: str, said: str, project: str) -> dict[str, str]:
    """Run the call in CrossHair's message. Return what it breaks and how, or an empty dict."""
    module = import_module(module_name)
    conditions, call = _conditions(module, name), _call_in(said)
    spelt = ast.unparse(call)
    call.func = ast.Name("_verel_bind", ast.Load())
    names = _Names(vars(module), _verel_bind=conditions.sig.bind)
    arguments: inspect.BoundArguments = eval(ast.unparse(call), {}, names)  # nosec B307
    arguments.apply_defaults()
    if not all(condition.evaluate(arguments.arguments) for condition in conditions.pre):
        return {}
    old = SimpleNamespace(**copy.deepcopy(arguments.arguments))
    denials = SandboxDenials(project)
    try:
        result = conditions.fn(*arguments.args, **arguments.kwargs)
    except tuple(conditions.raises):
        return {}
    except Exception as error:
        kind = type(error).__name__
        how = f"{spelt} raises {kind}: {error}"
        return {} if denials.explain(error) else {"broken": f"it raises {kind}", "how": how}
    given = {**arguments.arguments, "_": result, "__return__": result, "__old__": old}
    for condition in (each for each in conditions.post if not _holds(each, given)):
        broken = " ".join(condition.expr_source.strip("\"' ").split())
        return {} if denials.network else {"broken": broken, "how": f"{spelt} returns {result!r}"}
    return {}


def _holds(condition: Any, given: dict[str, Any]) -> bool:
    try:
        return bool(condition.evaluate(given))
    except (LookupError, ArithmeticError):  # for these values. Other errors are the contract's own.
        return False


def _conditions(module: Any, name: str) -> Any:
    parsing, functions, options = (
        import_module(f"crosshair.{part}") for part in ("condition_parser", "fnutil", "options")
    )
    *owners, last = name.split(".")
    owner = reduce(getattr, owners, module)
    with parsing.condition_parser(options.DEFAULT_OPTIONS.analysis_kind) as parser:
        if owners:
            return parser.get_class_conditions(owner).methods[last]
        return parser.get_fn_conditions(functions.FunctionInfo.from_module(owner, last))


def _call_in(said: str) -> ast.Call:
    """Parse the call out of a message. Prose follows it, and its strings can hold brackets."""
    text = said.partition(" when calling ")[2]
    for end in (position + 1 for position, letter in enumerate(text) if letter == ")"):
        with suppress(SyntaxError):
            if isinstance(call := ast.parse(text[:end], mode="eval").body, ast.Call):
                return call
    raise ValueError("CrossHair named no call")


if __name__ == "__main__":
    request = json.loads(sys.stdin.read())
    import_module("crosshair.condition_parser")  # before a module of the project could pose as it
    sys.path[:0] = request.pop("roots")
    print(f"\n{MARK}{json.dumps(confirm(**request))}", flush=True)
    os._exit(0)
