"""Whether an edit to a module only adds tests, and leaves each old one to run as it did."""

import ast
import re
from collections.abc import Iterator, Sequence

from pytest_verel.system import source

#: pytest and unittest apply these to tests that never name them.
_FAR_REACHING = re.compile(
    r"pytest_?\w*|__\w+__|(set_?up|tear_?down|assert|fail|run|skip)\w*|load_tests", re.IGNORECASE
)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def only_adds_tests(before: str, after: str) -> bool:
    old, new = source.parse(before), source.parse(after)
    if old is None or new is None:
        return False
    in_use = {node.id for node in ast.walk(old) if isinstance(node, ast.Name)}
    in_use |= {node.arg for node in ast.walk(old) if isinstance(node, ast.arg)}  # fixtures
    in_use |= {node.attr for node in ast.walk(old) if isinstance(node, ast.Attribute)}
    now = [*_flat(new.body)]
    still_bound = set().union(*map(_binds, now))
    needed = [each for each in _flat(old.body) if not _is_spare(each, in_use | still_bound)]
    return _extends(needed, now, in_use)


def _is_spare(statement: ast.stmt, wanted: set[str]) -> bool:
    """Return whether this is an unused import. An imported test or fixture counts as used."""
    if not isinstance(statement, ast.Import | ast.ImportFrom):
        return False
    names = {name.partition(".")[0] for name in _binds(statement)} | _binds(statement)
    is_collected = re.search(r"(?i)\*|(?<!py)test|fixture", ast.unparse(statement))
    return wanted.isdisjoint(names) and not is_collected


def _extends(old: Sequence[ast.stmt], new: Sequence[ast.stmt], in_use: set[str]) -> bool:
    pending, taken = [*old], in_use.union(*map(_binds, old))
    for statement in new:
        if pending and _is_kept(pending[0], statement, in_use):
            del pending[0]
        elif not _is_inert(statement) or taken & _binds(statement):
            return False
    return not pending


def _is_kept(old: ast.stmt, new: ast.stmt, in_use: set[str]) -> bool:
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        heads = [[*map(ast.dump, [*c.bases, *c.keywords, *c.decorator_list])] for c in (old, new)]
        return (old.name, heads[0]) == (new.name, heads[1]) and _extends(old.body, new.body, in_use)
    return ast.dump(old) == ast.dump(new)


def _is_inert(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return statement.names[0].name != "*"
    if any(map(_FAR_REACHING.fullmatch, _binds(statement))):
        return False
    if isinstance(statement, _DEFINITIONS):
        return not any("autouse" in ast.dump(mark) for mark in statement.decorator_list)
    if not isinstance(statement, ast.Assign):
        return False
    calls = any(isinstance(node, ast.Call) for node in ast.walk(statement))
    return not calls and all(isinstance(target, ast.Name) for target in statement.targets)


def _binds(statement: ast.stmt) -> set[str]:
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name for alias in statement.names}
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return {target.id for target in targets if isinstance(target, ast.Name)}


def _flat(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """Split each `from` import by name, so that one more name is one more statement."""
    for statement in body:
        if isinstance(statement, ast.ImportFrom):
            module, level = statement.module, statement.level
            yield from (ast.ImportFrom(module, [alias], level) for alias in statement.names)
        else:
            yield statement
