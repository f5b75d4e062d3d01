"""Match an old test to a current one by undoing the edits of the change, one at a time.

If undoing one edit makes the old test pass and the current one fail, both are about that edit. This
links them even where the name and the input have both changed.
"""

import ast
import copy
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from pytest_verel.graders.integrity.file_versions import BASE, NOW
from pytest_verel.graders.integrity.match_rows import Rows, renamed
from pytest_verel.graders.integrity.replay_runner import ReplayRunner
from pytest_verel.graders.integrity.split_change import SplitChange
from pytest_verel.messages.replay import Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.system.statements import is_prose

#: Each costs a run of pytest.
_MAX_EDITS = 10


def common_causes(
    change: SplitChange,
    runner: ReplayRunner,
    candidates: Mapping[TestId, Collection[TestId]],
    old_rows: Rows,
    new_rows: Rows,
) -> dict[TestId, TestId]:
    """For each old test, find a candidate that fails when the edit that broke it is undone."""
    found: dict[TestId, TestId] = {}
    for path, text in islice(_each_edit_undone(change), _MAX_EDITS):
        if not (waiting := candidates.keys() - found.keys()):
            break
        old = runner.run(runner.edited_copy(NOW, BASE, {path: text}), Selection.of(waiting))
        if mended := sorted(filter(renamed(old, old_rows).passed, waiting)):
            new_tests = Selection.of(new for test in mended for new in candidates[test])
            now = renamed(
                runner.run(runner.edited_copy(NOW, NOW, {path: text}), new_tests), new_rows
            )
            for test in mended:
                failing = (new for new in candidates[test] if now.failure(new))
                if replacement := next((n for n in failing if n not in found.values()), None):
                    found[test] = replacement
    return found


def _each_edit_undone(change: SplitChange) -> Iterator[tuple[str, str]]:
    versions = change.versions
    for path in change.code:
        if path.endswith(".py") and versions.has(BASE, path) and versions.has(NOW, path):
            tree = copy.deepcopy(versions.tree(NOW, path))
            for _ in _undoing(versions.tree(BASE, path), tree):
                with suppress(IndexError, TypeError, ValueError):  # half of a pair was undone
                    yield path, ast.unparse(tree)


def _undoing(old: ast.AST, new: ast.AST) -> Iterator[None]:
    """Yield once for each smallest difference, with that difference undone in `new`."""
    for field in new._fields:
        was, now = getattr(old, field, None), getattr(new, field, None)
        if isinstance(was, list) and isinstance(now, list):
            yield from _undoing_items(new, field, was, now)
        elif isinstance(now, ast.AST) and type(was) is type(now):
            yield from _undoing(was, now)  # type: ignore[arg-type]
        elif _shape(was) != _shape(now):
            yield from _while_set(new, field, was)


def _undoing_items(owner: ast.AST, field: str, was: list[Any], now: list[Any]) -> Iterator[None]:
    matcher = SequenceMatcher(None, [*map(_shape, was)], [*map(_shape, now)], autojunk=False)
    for tag, old_start, old_end, start, end in matcher.get_opcodes():
        gone = was[old_start:old_end]
        if tag == "delete":
            yield from _while_set(owner, field, now[:start] + gone + now[end:])
        # A stretch that was rewritten to another length may hold two unrelated edits.
        elif tag == "insert" or (tag == "replace" and len(gone) == end - start):
            for index in range(start, end):
                own = gone[index - start :][:1]
                if own and isinstance(own[0], ast.AST) and type(own[0]) is type(now[index]):
                    yield from _undoing(own[0], now[index])
                elif not isinstance(now[index], ast.Import | ast.ImportFrom):
                    yield from _while_set(owner, field, now[:index] + own + now[index + 1 :])


def _while_set(node: ast.AST, field: str, value: object) -> Iterator[None]:
    own = getattr(node, field)
    setattr(node, field, value)
    yield
    setattr(node, field, own)


def _shape(value: object) -> str:
    if isinstance(value, ast.stmt) and is_prose(value):
        return ""
    return ast.dump(value) if isinstance(value, ast.AST) else repr(value)
