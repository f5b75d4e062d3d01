"""Read a check's source, and say why it cannot be used.

This does not stop hostile code: the sandbox does. It keeps a check from reaching the code that
records its result.
"""

import ast
import re
import sys
from collections.abc import Collection, Iterator

from pytest_verel.system import source


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LIBRARIES = _names("""
    __future__ pytest hypothesis abc array asyncio base64 bisect calendar collections contextlib
    copy csv dataclasses datetime decimal enum fractions functools hashlib heapq io itertools json
    logging math numbers pathlib random re statistics string tempfile textwrap time typing
    unicodedata urllib uuid warnings zoneinfo unittest numpy pandas freezegun time_machine
    argparse http shlex sqlite3 subprocess click typer django rest_framework pytest_django fastapi
    starlette flask werkzeug httpx pydantic sqlalchemy sqlmodel
""")
#: Each leads to the interpreter's insides, or to pytest's.
_BUILTINS = _names("eval exec compile globals locals vars getattr setattr breakpoint pytestconfig")
_ATTRIBUTES = _names("""
    sys os gc inspect builtins importlib ctypes operator _pytest pluginmanager
    f_back f_locals f_globals f_builtins tb_frame gi_frame cr_frame ag_frame _getframe
""")
_HARMLESS = _names("__name__ __init__ __cause__ __doc__ __all__ __version__")
_EXPECTING = ("raises", "warns", "deprecated_call", "pytest.fail")
_INTERNAL_MODULES = re.compile(r"^(__main__|_pytest|pluggy|builtins|pytest_verel)\b")
#: What it takes to drive a command line.
_OF_SYS = ("executable", "argv", "stdin")
_PYTESTS_FIXTURES = _names("self tmp_path tmp_path_factory monkeypatch capsys capfd caplog recwarn")
_LONGEST = 20_000


def may_be_own(package: str) -> bool:
    """Whether a project could have a package of that name."""
    is_known = package in _LIBRARIES or package in sys.stdlib_module_names
    return not (is_known or _INTERNAL_MODULES.match(package))


def flaw_in(check: str, packages: Collection[str], *, is_property: bool) -> str | None:
    """Return why the check cannot be used, or None. `packages` are the project's own."""
    module = source.parse(check) if len(check) <= _LONGEST else None
    if module is None:
        return "it is not Python"
    module.body = [each for each in module.body if not _is_footer(each)]
    nodes = [*ast.walk(_WithoutHarmlessSys().visit(module))]
    tests = [n for n in nodes if isinstance(n, ast.FunctionDef) and n.name.startswith("test")]
    imported = {name.partition(".")[0] for node in nodes for name in _imports(node)}
    used = [name for node in nodes for name in _off_limits(node)]
    used += sorted(imported.difference(_LIBRARIES, packages))
    may_reach_project = "subprocess" in imported or any(map(_takes_a_fixture, tests))
    flaws = {
        "it has no plain `def test_...`": not tests,
        f"it uses `{used and used[0]}`, which a check may not": used,
        "it imports none of the project's modules": imported.isdisjoint(packages)
        and not may_reach_project,
        "it asserts nothing": not any(map(_asserts, nodes)),
        "it has a test without `@given`": is_property and not all(map(_is_property, tests)),
        "it holds a doctest, which would run outside the sandbox": re.search(r"(?m)^\s*>>>", check),
        "it expects any exception at all": re.search(r"raises\((Base)?Exception\)", check),
    }
    return next((flaw for flaw, is_there in flaws.items() if is_there), None)


class _WithoutHarmlessSys(ast.NodeTransformer):
    """Takes out `import sys` and its harmless uses, so that any `sys` that is left is refused."""

    def visit_Import(self, node: ast.Import) -> ast.AST:
        node.names = [each for each in node.names if each.name != "sys" or each.asname]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        match node:
            case ast.Attribute(ast.Name("sys"), name) if name in _OF_SYS:
                return ast.Constant(name)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(
                ast.Attribute(_, "setattr" | "object"), [ast.Name("sys"), ast.Constant(name), *_]
            ) if name in _OF_SYS:
                del node.args[0]
        return self.generic_visit(node)


def _takes_a_fixture(test: ast.FunctionDef) -> bool:
    """Whether it may: an argument could also come from `@given` or `parametrize`."""
    return any(each.arg not in _PYTESTS_FIXTURES for each in test.args.args)


def _imports(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return ["." * node.level + (node.module or "")]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def _off_limits(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(name) | ast.arg(name) if name in _BUILTINS or _is_special(name):
            yield name
        case ast.Name("sys"):
            yield "sys"
        case ast.Attribute(_, name) | ast.alias(name) if name in _ATTRIBUTES or _is_special(name):
            yield name
        case ast.Constant(str(text)) if _INTERNAL_MODULES.search(text):  # as `monkeypatch` takes it
            yield text[:40]
        case ast.FunctionDef(name, ast.arguments(args=arguments)):
            is_called_by_pytest = name.startswith("test") or node.decorator_list
            asks = is_called_by_pytest and any(each.arg == "request" for each in arguments)
            yield from ["request"] if asks else [name] if name.startswith("pytest_") else []


def _is_footer(statement: ast.stmt) -> bool:
    is_main = isinstance(statement, ast.If) and not statement.orelse
    return is_main and ast.unparse(statement).startswith("if __name__ == '__main__':")


def _is_special(name: str) -> bool:
    return name.startswith(("__", "pytest_", "_verel")) and name not in _HARMLESS


def _asserts(node: ast.AST) -> bool:
    if isinstance(node, ast.Assert):
        return any(isinstance(part, ast.Name) for part in ast.walk(node.test))
    return isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_EXPECTING)


def _is_property(test: ast.FunctionDef) -> bool:
    called = (each.func for each in test.decorator_list if isinstance(each, ast.Call))
    return any(ast.unparse(function).endswith("given") for function in called)
