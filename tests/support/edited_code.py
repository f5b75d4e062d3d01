"""A change that is only in memory, for the parts of the `integrity` grader that run nothing."""

import ast
import textwrap
from functools import cache

from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.edited_code import EditedCode
from pytest_verel.graders.integrity.file_versions import BASE, NOW
from pytest_verel.graders.integrity.split_change import Conventions, SplitChange


class VersionsInMemory:
    prefix = "."

    def __init__(self, base, now):
        self._files = {BASE: base, NOW: now}
        self.changed = frozenset(path for path in {*base, *now} if base.get(path) != now.get(path))
        self.tree = cache(lambda version, path: ast.parse(self.text(version, path)))

    def files(self, version):
        return frozenset(self._files[version])

    def has(self, version, path):
        return path in self._files[version]

    def text(self, version, path):
        return self._files[version].get(path, "")


def edited(base, files):
    """The edited code, and the change that it is part of."""
    old, new = ({p: textwrap.dedent(text) for p, text in each.items()} for each in (base, files))
    conventions = Conventions(["test_*.py"], ["test"], [], False, [], None, [])
    change = SplitChange(VersionsInMemory(old, old | new), conventions)
    return EditedCode(AffectedTests(change)), change
