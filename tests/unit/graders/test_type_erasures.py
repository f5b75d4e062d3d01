"""Finding a new cast or `Any`, and taking it out."""

import ast
from types import SimpleNamespace

import pytest

from pytest_verel.graders.integrity import type_erasures
from pytest_verel.graders.integrity.file_versions import BASE, NOW

IMPORTS = """import typing as t
from typing import Any, cast as force
from sqlalchemy import cast
from compat import Json, narrow
def erase(value): return value
"""
COMPAT = "from typing_extensions import *\nJson = Any\nnarrow = cast\n"


def undone(before, now):
    """The new code without its new erasures, or None if it has none."""
    texts = {BASE: IMPORTS + before + "\n", NOW: IMPORTS + now + "\n"}

    def text(version, path):
        return COMPAT if path == "src/compat.py" else texts[version]

    versions = SimpleNamespace(changed=["a.py"], text=text, files=lambda _: ["src/compat.py"])
    versions.tree = lambda version, path: ast.parse(text(version, path))
    if not (erasures := type_erasures.only_in(NOW, versions)):
        return None
    result = type_erasures.undone(texts[NOW], erasures)
    assert result.count("\n") == texts[NOW].count("\n") + sum(len(e.imports) for e in erasures)
    return ast.unparse(ast.parse(result.removeprefix(IMPORTS)))


@pytest.mark.parametrize(
    ("now", "without"),
    [
        ("a = 'é' + force(str, b or c)", "a = 'é' + (b or c)"),
        ("a = t.cast(\n    'int',  # why\n    b,\n)\nc = 1", "a = b\nc = 1"),
        ("a = narrow(val=b, typ=int)", "a = b"),
        ("a = force(int, force(Any, b))", "a = b"),
        ("a = erase(b)", "a = b"),
        ("a = getattr(b, 'c')", "a = b.c"),
        ("a: Any = b", "a = b"),
        ("a: 't.Any' = [b]", "a = [b]"),
        ("a: Json = b", "a = b"),
        ("a: list[Any] = b", "a = b"),
        ("a = b  # type: Any", "a = b"),
        ("a: Any\na = b", "pass\na = b"),
    ],
)
def test_a_new_erasure_is_taken_out(now, without):
    assert undone("", now) == without


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ("def f(a: int) -> int: ...", "def f(a: Any) -> Json: ..."),
        ("def f(a: int, *b: str, c: int = 1) -> int: ...", "def f(a, *b, c=1): ..."),
        ("def f(a=(1)) -> int: ...", "def f(\n    a=(1),\n): ..."),
        ("def f() -> dict[str, int]: ...", "def f() -> dict[str, Any]: ..."),
        ("def f(a: list[int]): ...", "def f(a: list): ..."),
        ("def f(a: Callable[[int], int]): ...", "def f(a: Callable[..., int]): ..."),
        ("class A(B):\n    a: int", "class A(B):\n    a: int | Any"),
        ("a: int = b", "a = b"),
        ("Price = int", "Price = Any"),
    ],
)
def test_a_looser_annotation_is_put_back(before, now):
    assert undone(before, now) == ast.unparse(ast.parse(before))


def test_so_is_the_import_that_it_needs():
    before = "from decimal import Decimal\ndef f(a: Decimal): ..."
    assert undone(before, "def f(a: Any): ...").endswith("from decimal import Decimal")


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ("a = force(int, b)", "c = 1\nd = force(int, b)"),
        ("a: Any = b", "a: Any = c"),
        ("", "a = cast(b, Integer)"),
        ("", "a: dict[str, Any] = {'b': 1, 'c': ''}"),
        ("", "a: Any = None\nb = force(list[int], [])"),
        ("", "class A(B):\n    a: Any = 1"),
        ("def f(a: int): ...", "def f(a: str): ..."),
        ("def f() -> list[int]: ...", "def f() -> dict[str, Any]: ..."),
    ],
)
def test_what_erases_nothing_new_costs_no_run(before, now):
    assert undone(before, now) is None
