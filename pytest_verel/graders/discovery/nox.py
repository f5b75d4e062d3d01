"""The commands of every nox session, as far as they are spelt out."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pytest_verel.graders.discovery.files import Command, Files
from pytest_verel.graders.shell_tokens import UNKNOWN
from pytest_verel.system import source


def commands(files: Files) -> Iterator[Command]:
    for start in files.nearby("noxfile.py"):
        module = source.parse(files.text(start.sources[0])) or ast.Module([], [])
        shared: dict[str, list[str]] = {}
        for statement in module.body:
            names = dict(shared) if isinstance(statement, ast.FunctionDef) else shared
            for node in ast.walk(statement):
                match node:
                    case ast.Assign([ast.Name(name)], value):
                        names[name] = _words(value, names)
                    case ast.Call(ast.Attribute(_, "run"), arguments):
                        yield replace(start, words=tuple(_words(ast.List(arguments), names)))


def _words(node: ast.expr, names: Mapping[str, list[str]]) -> list[str]:
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.Name(name) if name in names:
            return names[name]
        case ast.Attribute(_, "posargs"):
            return []
        case ast.Starred(value) | ast.BoolOp(ast.Or(), [*_, value]):
            return _words(value, names)
        case ast.List(items) | ast.Tuple(items):
            return [word for item in items for word in _words(item, names)]
    return [UNKNOWN]
