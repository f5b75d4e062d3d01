"""The fixtures of the project's tests, and where a check must stand to use them."""

import ast
import copy
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pytest_verel.system import source
from pytest_verel.system.paths import lies_in

#: Such a fixture holds an answer, which a check must take from its claim.
_HOLDS_AN_ANSWER = re.compile("expect|golden|snapshot|want")
_LONGEST_BODY = 800
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Place:
    """A file of the project's tests, and the functions in it that a check borrows."""

    path: str
    borrowed: list[str]


class Fixtures:
    def __init__(self, test_files: Mapping[str, str]) -> None:
        """`test_files` holds the text of each conftest, test module and helper."""
        self._texts = test_files
        #: By file, and then by the name that a test asks for.
        self._defined = {
            path: dict(_fixtures_in(text))
            for path, text in test_files.items()
            if "fixture" in text or _is_conftest(path)
        }

    def place_for(self, check: str) -> Place | None:
        """Choose the file that offers most of the fixtures that the check asks for."""
        module = source.parse(check) or ast.Module([], [])
        words = set(re.findall(r"\w+", check))
        asked = {node.arg for node in ast.walk(module) if isinstance(node, ast.arg)}
        asked.update(*(re.findall(r"\w+", it) for it in re.findall(r"usefixtures\((.*?)\)", check)))
        asked -= dict(_fixtures_in(check)).keys()
        conftests = [*filter(_is_conftest, self._defined)]

        def merit(path: str) -> tuple[object, ...]:
            above = (c for c in conftests if lies_in(path, posixpath.dirname(c) or "."))
            offered = {name for file in (path, *above) for name in self._defined[file]}
            is_usual = bool(re.search(r"(^|/)tests?/conftest\.py$", path))
            shared = len(words.intersection(re.findall(r"\w+", self._texts[path])))
            return len(asked & offered), _is_conftest(path), is_usual, -path.count("/"), shared

        useful = (p for p, names in self._defined.items() if p in conftests or asked & names.keys())
        if (path := max(useful, key=merit, default=None)) is None:
            return None
        functions = [] if _is_conftest(path) else self._defined[path].values()
        return Place(path, [function.name for function in functions])

    def listings(self) -> Iterator[tuple[str, str]]:
        """Yield each fixture's file and its code, since a check must know what is set up."""
        for path, fixtures in self._defined.items():
            for name, function in fixtures.items():
                shown = _WithoutAsserts().visit(copy.deepcopy(function))
                if _HOLDS_AN_ANSWER.search(name.lower()):
                    continue
                if len(ast.unparse(shown)) > _LONGEST_BODY:
                    about = ast.get_docstring(shown)
                    shown.body = [ast.Expr(ast.Constant(about[:_LONGEST_BODY] if about else ...))]
                yield path, ast.unparse(shown)

    def signatures(self) -> list[str]:
        defined = (each for fixtures in self._defined.values() for each in fixtures.items())
        return sorted(f"{name}({ast.unparse(function.args)})" for name, function in defined)


class _WithoutAsserts(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.Pass()


def _is_conftest(path: str) -> bool:
    return posixpath.basename(path) == "conftest.py"


def _fixtures_in(text: str) -> Iterator[tuple[str, _Function]]:
    module = source.parse(text)
    for node in module.body if module else ():
        if isinstance(node, _Function):
            for decorator in map(ast.unparse, node.decorator_list):
                if re.match(r"(\w+\.)?fixture\b", decorator):
                    renamed = re.search(r"\bname='(\w+)'", decorator)
                    yield renamed[1] if renamed else node.name, node
