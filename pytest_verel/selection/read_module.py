"""Make the outline of a module. Layout and comments leave no trace in its digests."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator

from pytest_verel.selection.outline import Outline, Unit
from pytest_verel.selection.read_unit import UnitReader
from pytest_verel.system import source
from pytest_verel.tracing.syntax import Function


def outline_of(text: str, package: str) -> Outline | None:
    """Return None if it cannot be parsed. `package` is what a relative import starts from."""
    if (module := source.parse(text)) is None:
        return None
    try:
        return Outline.of(ModuleReader(module, package).units)
    except RecursionError:
        return None


class ModuleReader:
    def __init__(self, module: ast.Module, package: str) -> None:
        self.package = package
        self.units: list[Unit] = []
        #: The full name that each imported name stands for.
        self.imported: dict[str, str] = {}
        self._used: Counter[str] = Counter()
        self._pending: list[tuple[Function, str, frozenset[str]]] = []
        self._note_imports(module.body)
        for statement in (each for node in module.body for each in _one_name_each(node)):
            self.units.append(UnitReader(self, "", frozenset()).statement(statement))
        for function, name, enclosing in self._pending:
            self.units.append(UnitReader(self, name, enclosing).function(function))

    def defer(self, function: Function, scope: str, enclosing: frozenset[str]) -> None:
        name = f"{scope}.{function.name}".lstrip(".")
        self._used[name] += 1
        number = f"#{self._used[name]}" if self._used[name] > 1 else ""
        self._pending.append((function, name + number, enclosing))

    def targets(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
        """Yield each name that an import binds, and the full name of what it imports."""
        for alias in node.names:
            if isinstance(node, ast.Import):
                yield alias.asname or alias.name.partition(".")[0], alias.name
            else:
                above = self.package.rsplit(".", node.level - 1)[0] if node.level else ""
                parts = filter(None, [above, node.module, alias.name])
                yield alias.asname or alias.name, ".".join(parts)

    def _note_imports(self, body: Iterable[ast.AST]) -> None:
        for node in body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                for (name, full), alias in zip(self.targets(node), node.names, strict=True):
                    is_whole = alias.asname or isinstance(node, ast.ImportFrom)
                    self.imported[name] = full if is_whole else name
            for field in ("body", "orelse", "handlers", "finalbody"):
                self._note_imports(getattr(node, field, ()))


def _one_name_each(node: ast.stmt) -> list[ast.stmt]:
    """Split an import, so that adding a name to it leaves the others as they were."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return [node]
    return [type(node)(**{**vars(node), "names": [alias]}) for alias in node.names]
