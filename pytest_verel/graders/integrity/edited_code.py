"""The functions and other definitions of the product that a change edits, adds or removes."""

import ast
import re
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.test_definitions import Key, Unit, constants_in, names_in
from pytest_verel.messages.replay import spelt
from pytest_verel.system.product_code import ProductCode
from pytest_verel.tracing.syntax import Function


class Definition(NamedTuple):
    path: str
    unit: Unit


class EditedCode:
    def __init__(self, affected: AffectedTests) -> None:
        self._change, self.versions = affected.change, affected.change.versions
        self.module = affected.module
        files = self.versions.files(BASE) | self.versions.files(NOW)
        self._product = ProductCode(files, self._latest_text, self.versions.prefix)
        self.paths = [path for path in self._change.code if self.is_product(path)]
        self.edited, self._constants = cache(self._edited), cache(self._constants_of)

    def is_product(self, path: str) -> bool:
        return path in self._product and not self._change.is_harness(path)

    def definitions(self, version: Version) -> Iterator[Definition]:
        """Yield all that the changed modules define, whether it was edited or not."""
        return (Definition(p, unit) for p in self.paths for unit in self.module(version, p))

    def modules_with(self, version: Version, *texts: str) -> Iterator[str]:
        """Yield the product's modules, changed or not, that contain one of these texts."""
        for path in sorted(filter(self.is_product, self.versions.files(version))):
            if any(text in self.versions.text(version, path) for text in texts):
                yield path

    def is_new(self, key: Key) -> bool:
        return key not in self._old_keys

    @cached_property
    def reachable(self) -> list[Definition]:
        """The edited definitions that an old test could run: old ones, and new ones that they use.

        A new method of an old class counts, since it may override another. If a function is gone,
        all count, since one may be its new name.
        """
        keys = {each.unit.key for each in self.definitions(NOW)}
        functions = (d.unit for d in self.edited(BASE) if isinstance(d.unit.node, Function))
        has_lost_one = any(unit.key not in keys for unit in functions)
        found: list[Definition] = []
        waiting: dict[str, list[Definition]] = {}
        for each in self.edited(NOW):
            top = (*each.unit.key.classes, each.unit.key.name)[0]
            if not isinstance(each.unit.node, ast.Import | ast.ImportFrom):
                is_old = has_lost_one or not top or not self.is_new(Key((), top))
                (found if is_old else waiting.setdefault(top, [])).append(each)
        for each in found:
            for name in names_in(each.unit.node) if waiting else ():
                found += waiting.pop(name, ())
        return found

    @cached_property
    def old_constants(self) -> frozenset[str]:
        """Those of the changed modules, as the base has them."""
        return frozenset().union(*map(self._constants, self.paths))

    def is_old_word(self, word: str) -> bool:
        """Whether the base's code around the change has it, which makes it more than test data."""
        if ascii(word) in self.old_constants:
            return True
        quoting = self.modules_with(BASE, f'"{word}"', f"'{word}'") if len(word) > 2 else ()
        return any(ascii(word) in self._constants(p) for p in quoting if self._is_related(p))

    def _latest_text(self, path: str) -> str:
        return self.versions.text(NOW if self.versions.has(NOW, path) else BASE, path)

    def _is_related(self, other: str) -> bool:
        pairs = [pair for own in self.paths for pair in ((own, other), (other, own))]
        return any(self._imports(*pair) for pair in pairs)

    def _imports(self, path: str, other: str) -> bool:
        file = PurePosixPath(other)
        name = file.parent.name if file.stem == "__init__" else file.stem
        pattern = rf"^\s*(from|import) .*\b{re.escape(name)}\b"
        return bool(re.search(pattern, self.versions.text(NOW, path), re.MULTILINE))

    def _edited(self, version: Version) -> list[Definition]:
        """Return those that the other version does not have in this form."""
        other = version.other
        return [d for d in self.definitions(version) if not self.module(other, d.path).has(d.unit)]

    @cached_property
    def _old_keys(self) -> set[Key]:
        return {each.unit.key for each in self.definitions(BASE)}

    def _constants_of(self, path: str) -> frozenset[str]:
        return spelt(constants_in(self.versions.tree(BASE, path)))


def in_functions(unit: Unit) -> Iterator[ast.AST]:
    """Yield its nodes, or none if it has no function, and so runs only on import."""
    nodes = [*ast.walk(unit.node)]
    return iter(nodes if any(isinstance(node, Function | ast.Lambda) for node in nodes) else ())
