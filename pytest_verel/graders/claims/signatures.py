"""What a model is shown of the code: names and types. A check must not learn the bug from it.

Docstrings, default values and constants are left out as well as bodies, since they say what the
code does, and the ticket alone must say that.
"""

import ast
from collections.abc import Iterator, Sequence

from pytest_verel.system import source

_HIDDEN = ast.Constant(...)
_CALLING_DECORATORS = (
    *("property", "cached_property", "classmethod", "staticmethod", "dataclass"),
    "login_required",
)
#: Decorators and calls that give a route, a command or an option its name.
_NAMING_DECORATORS = (
    *("get", "post", "put", "patch", "delete", "route", "api_route", "websocket", "api_view"),
    *("command", "group", "option", "argument", "require_GET", "require_POST"),
)
_NAMING_CALLS = (
    *("add_argument", "add_parser", "add_command", "add_typer", "path", "re_path", "register"),
    *("include_router", "APIRouter", "Blueprint", "register_blueprint", "add_url_rule"),
)
_NAMING_OPTIONS = ("methods", "prefix", "url_prefix", "name", "is_flag", "action", "nargs")


def outline(text: str) -> str:
    """Return a module's stub, followed by the routes and options that its code declares."""
    if not (module := source.parse(text)):
        return ""
    calls = [node for node in ast.walk(module) if isinstance(node, ast.Call) and _declares(node)]
    declared = [ast.Expr(_names_only(call)) for call in sorted(calls, key=lambda it: it.lineno)]
    stubs = ast.Module([*_stubs(module.body), *declared], [])
    return ast.unparse(ast.fix_missing_locations(stubs))


def _stubs(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) if _is_public(name):
                arguments = node.args
                arguments.defaults = [_HIDDEN for _ in arguments.defaults]
                arguments.kw_defaults = [given and _HIDDEN for given in arguments.kw_defaults]
                node.body = [ast.Expr(_HIDDEN)]
                node.decorator_list = _calling_decorators(node.decorator_list)
                yield node
            case ast.ClassDef(name) if _is_public(name):
                node.body = [*_stubs(node.body)] or [ast.Expr(_HIDDEN)]
                node.decorator_list = _calling_decorators(node.decorator_list)
                yield node
            case ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]) if name[0] != "_":
                if node.value:
                    node.value = _kind_of(node.value)
                yield node
            case ast.If() | ast.Try():
                yield from _stubs(node.body)


def _is_public(name: str) -> bool:
    return not name.startswith("_") or name.endswith("__")


def _calling_decorators(decorators: Sequence[ast.expr]) -> list[ast.expr]:
    """Keep the decorators that change how it is called. Others may reveal a contract."""
    kept: list[ast.expr] = []
    for each in decorators:
        bare = each.func if isinstance(each, ast.Call) else each
        if ast.unparse(bare).endswith(_CALLING_DECORATORS):
            kept.append(bare)
        elif _last_name(bare) in _NAMING_DECORATORS:
            kept.append(_names_only(each) if isinstance(each, ast.Call) else each)
    return kept


def _declares(call: ast.Call) -> bool:
    named = [*call.args[:1], *(each.value for each in call.keywords)]
    has_name = any(isinstance(it, ast.Constant) and isinstance(it.value, str) for it in named)
    return has_name and _last_name(call.func) in _NAMING_CALLS


def _names_only(call: ast.Call) -> ast.Call:
    """Leave out defaults, limits, status codes and help."""
    arguments = [each for each in call.args if _is_name(each)]
    return ast.Call(call.func, arguments, [k for k in call.keywords if k.arg in _NAMING_OPTIONS])


def _is_name(node: ast.expr) -> bool:
    match node:
        case ast.Constant(str()) | ast.Name() | ast.Attribute():
            return True
        case ast.List(parts) | ast.Call(ast.Name("include") | ast.Attribute(_, "as_view"), parts):
            return all(map(_is_name, parts))
    return False


def _kind_of(value: ast.expr) -> ast.expr:
    """Keep only the class of a value, which tells an application or a model's field."""
    if isinstance(value, ast.Call) and _last_name(value.func)[:1].isupper():
        return ast.Call(ast.Name(_last_name(value.func)), [_HIDDEN], [])
    return _HIDDEN


def _last_name(node: ast.expr) -> str:
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))
