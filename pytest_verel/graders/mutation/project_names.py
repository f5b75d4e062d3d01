"""What a name stands for: something that the project defines, or something from a library.

Imports and top-level assignments are followed from module to module. No code is run.
"""

import ast
import re
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from pytest_verel.graders.mutation.exemptions import assigned_names, dotted
from pytest_verel.system import source
from pytest_verel.system.product_code import ProductCode
from pytest_verel.system.statements import Definition
from pytest_verel.tracing.syntax import bodies

#: Imports and assignments can go round in a circle.
_MOST_STEPS = 12


class Own(NamedTuple):
    path: str
    node: Definition


class ProjectNames:
    def __init__(self, product: ProductCode) -> None:
        self._product = product
        self._bindings, self.is_mentioned = cache(self._bindings_of), cache(self._is_mentioned)

    def find(self, path: str, name: str, steps: int = 0) -> Own | str | None:
        """Return the project's definition, or a library's dotted name, or None if it is unknown.

        After `app = FastAPI()`, `app.get` is `fastapi.FastAPI.get`.
        """
        first, dot, rest = name.partition(".")
        match self._bindings(path).get(first) if steps < _MOST_STEPS else None:
            case str(imported):
                return self._imported(imported + dot + rest, steps + 1)
            case ast.expr() as value:
                found = self.find(path, dotted(value), steps + 1)
                if isinstance(found, Own) and isinstance(value, ast.Call):  # an instance
                    found = next(self.library_bases(*found, steps + 1), None)
                return found + dot + rest if isinstance(found, str) else None if rest else found
            case ast.stmt() as definition if not rest:
                return Own(path, definition)
        return None

    def library_bases(self, path: str, node: Definition, steps: int = 0) -> Iterator[str]:
        """Yield what a class inherits from libraries, through the project's own classes too."""
        for base in getattr(node, "bases", ()):
            name = dotted(base.value if isinstance(base, ast.Subscript) else base)
            found = self.find(path, name, steps)
            if isinstance(found, Own):
                yield from self.library_bases(*found, steps + 1)
            elif found:
                yield found

    def _is_mentioned(self, pattern: str) -> bool:
        """Whether the text of one of the product's modules matches."""
        product, search = self._product, re.compile(pattern).search
        return any(search(product.text(p)) and p in product for p in product.modules)

    def _imported(self, name: str, steps: int) -> Own | str | None:
        names = name.split(".")
        for end in range(len(names), 0, -1):
            if path := self._paths.get(".".join(names[:end])):
                return self.find(path, ".".join(names[end:]), steps)
        return name if names[0] else None

    @cached_property
    def _paths(self) -> dict[str, str]:
        """Each module by every name that could import it. A leading dot stands for the root."""
        found, modules = {}, self._product.modules
        for path in sorted(modules):
            names = path.removesuffix(".py").removesuffix("/__init__").split("/")
            found["." + ".".join(names)] = path
            for start in range(len(names)):
                if "/".join([*names[:start], "__init__.py"]) in modules and start:
                    break
                found[".".join(names[start:])] = path
        return found

    def _bindings_of(self, path: str) -> dict[str, str | ast.expr | Definition]:
        found: dict[str, str | ast.expr | Definition] = {}
        module = source.parse(self._product.text(path))
        pending = [*module.body] if module else []
        for node in pending:
            match node:
                case ast.Import(names=aliases):
                    tops = ((alias, alias.name.partition(".")[0]) for alias in aliases)
                    found |= {a.asname or top: a.name if a.asname else top for a, top in tops}
                case ast.ImportFrom(module=name, names=aliases, level=level):
                    package = ["", *path.split("/")[:-level]] if level else []
                    package += [name] if name else []
                    found |= {a.asname or a.name: ".".join([*package, a.name]) for a in aliases}
                case ast.Assign(targets=[ast.Name()]) | ast.AnnAssign(target=ast.Name()):
                    found |= dict.fromkeys(assigned_names(node), node.value) if node.value else {}
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    found[node.name] = node
                case _:
                    pending += [inner for body in bodies(node) for inner in body]
        return found


def is_third_party(found: Own | str | None) -> bool:
    return isinstance(found, str) and found.partition(".")[0] not in sys.stdlib_module_names
