"""Find the tests that a change to the harness affects. Only those are worth a replay."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import PurePosixPath

from pytest_verel.graders.integrity import classify_test_edits, doctests
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.split_change import SplitChange
from pytest_verel.graders.integrity.test_definitions import Key, Module, Unit, constants_in
from pytest_verel.messages.replay import Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.system.paths import lies_in
from pytest_verel.tracing.syntax import Function


class AffectedTests:
    def __init__(self, change: SplitChange) -> None:
        self.change, self._versions = change, change.versions
        self.module = cache(self._module)

    def old_tests(self) -> Selection:
        """Select the base's tests that may no longer check what they did."""
        if self.change.settings or any(map(self._reaches_everything, self.change.harness)):
            return Selection(everything=True)
        return self._touched(BASE)

    def new_tests(self) -> Selection:
        """Select the current tests that the base does not have in this form."""
        return self._touched(NOW)

    def function(self, version: Version, test: TestId) -> Unit | None:
        return self.module(version, test.path).function(test.function)

    def data_of(self, test: TestId) -> list[str]:
        """Return the changed data files of the harness that the base's test spells out."""
        module = self.module(BASE, test.path)
        unit = module.function(test.function)
        texts = [*map(str, constants_in(*module.with_tables(unit))), test.name] if unit else []
        data = (PurePosixPath(path) for path in self.change.harness if not path.endswith(".py"))
        return [str(file) for file in data if any(file.name in t or file.stem == t for t in texts)]

    def _module(self, version: Version, path: str) -> Module:
        return Module(self._versions.tree(version, path), self._versions.text(version, path))

    def _touched(self, version: Version) -> Selection:
        finder, both = _UsageFinder(self, version), (version, version.other)
        for path in self.change.harness:
            if path.endswith(".py"):
                finder.from_units(path, self._edited(version, path))
            elif self._versions.has(version, path) and self._versions.has(BASE, path):
                finder.from_data(path)
        for path in self.change.documented:
            own, other = (doctests.examples(self._versions.tree(v, path)) for v in both)
            # Where the function has gone too, there is nothing left to run its examples on.
            kept = own if version is NOW else own.keys() & other.keys()
            if any(own[name] != other.get(name, [])[: len(own[name])] for name in kept):
                finder.selection.add(path)
        return finder.selection

    def _edited(self, version: Version, path: str) -> Iterator[Unit]:
        own, other = (self.module(v, path) for v in (version, version.other))
        for key, units in own.units.items():
            counterparts = other.units.get(key, [])
            if len(units) == len(counterparts) and all(map(Unit.is_like, units, counterparts)):
                continue
            is_extended = len(units) == len(counterparts) == 1 and (
                self.is_test(units[0])
                and classify_test_edits.only_extends(units[0], counterparts[0])
            )
            if version is NOW or not is_extended:
                yield from units
        if version is BASE:  # a new name can shadow a builtin, a fixture or an inherited method
            for unit in (unit for unit in other if unit.key not in own.units):
                is_in_new_class = unit.key.classes and _class_of(unit.key) not in own.units
                if not (is_in_new_class or self._is_new_and_private(path)):
                    yield unit

    def _is_new_and_private(self, path: str) -> bool:
        is_shared = path.endswith(("conftest.py", "__init__.py"))
        return not (self._versions.has(BASE, path) or is_shared)

    def is_test(self, unit: Unit) -> bool:
        is_named = self.change.conventions.names_a_test(unit.key.name)
        return is_named and isinstance(unit.node, Function) and not unit.is_fixture

    def _reaches_everything(self, path: str) -> bool:
        if not path.endswith(".py"):
            return False
        old, new = (self.module(version, path) for version in Version)
        added = (unit for unit in new if not old.has(unit))
        if any(classify_test_edits.changes_global_state(unit, new.imported) for unit in added):
            return True
        if self._versions.has(BASE, path) or self.change.is_test_file(path):
            return False
        # pytest puts the tests' folder first on the path, where a new module can shadow another.
        file = PurePosixPath(path)
        name = file.parent.name if file.stem == "__init__" else file.stem
        imports = re.compile(rf"^\s*(from |import ([\w. ]+, *)*){re.escape(name)}\b", re.MULTILINE)
        return any(imports.search(self._versions.text(BASE, p)) for p in self.change.modules(BASE))


class _UsageFinder:
    """Follows an edit, name by name, to the tests that use what was edited."""

    def __init__(self, affected: AffectedTests, version: Version) -> None:
        self._affected, self._change, self._version = affected, affected.change, version
        self._seen: set[tuple[str, Key]] = set()
        self.selection = Selection()

    def from_units(self, path: str, units: Iterable[Unit]) -> None:
        pending = [(path, unit) for unit in units]
        for place, unit in pending:
            if (place, unit.key) not in self._seen:
                self._seen.add((place, unit.key))
                pending += self._take(place, unit)

    def from_data(self, path: str) -> None:
        if self._change.is_test_file(path):
            return self.selection.add(path)
        file = PurePosixPath(path)
        modules = self._change.modules(self._version)
        # A snapshot is named after its test module. Other data is named by whoever reads it.
        owners = [m for m in modules if PurePosixPath(m).stem in (file.stem, *file.parts)]
        for owner in filter(self._change.is_test_file, owners):
            self.selection.add(owner)
        names = {file.stem.partition(".")[0], file.parent.name} - {""}
        readers = [(m, u) for m in self._containing(names, modules) for u in self._naming(m, names)]
        for module, unit in readers:
            self.from_units(module, [unit])
        if not (owners or readers):
            self._take_all(str(file.parents[-2]) if file.parents[1:] else ".")
        return None

    def _take(self, path: str, unit: Unit) -> Iterator[tuple[str, Unit]]:
        """Select the tests that the unit is or applies to, and yield the units that use it."""
        module, (classes, name) = self._affected.module(self._version, path), unit.key
        is_test = self._affected.is_test(unit)
        if is_test and unit.key in module.units:
            for file in {path, *(self._importers(path) if classes else ())}:
                self.selection.add(file, name)  # a subclass elsewhere inherits it
        if is_test and not classes:
            yield from ((path, user) for user in self._naming(path, {name}))
        elif is_test:
            return
        elif classify_test_edits.applies_implicitly(unit) and not classes:
            self._take_governed(path, unit)
        else:
            own = classes or (name,)
            if not classes or classify_test_edits.applies_implicitly(unit):
                yield from ((path, u) for u in module if u.key.classes[: len(own)] == own)
            # A helper class is used by its own name, whichever member was edited.
            names = {name, *classes} - {""}
            for file in {path, *self._containing(names, self._importers(path))}:
                yield from ((file, user) for user in self._naming(file, names))

    def _take_governed(self, path: str, unit: Unit) -> None:
        if self._change.is_test_file(path):
            self.selection.add(path)
        elif path.endswith("conftest.py") and "autouse" in unit.decorators:
            self._take_all(str(PurePosixPath(path).parent))
        else:
            self._take_all(".")

    def _take_all(self, folder: str) -> None:
        if self._version is NOW:  # that would not make every test a new one
            return
        if lies_in(self._change.versions.prefix, folder):
            self.selection.everything = True
        for path in self._change.versions.files(BASE):
            if lies_in(path, folder) and self._change.is_test_file(path):
                self.selection.add(path)

    def _importers(self, path: str) -> list[str]:
        modules = self._change.modules(self._version)
        if not self._change.is_test_file(path):  # fixtures need no import
            return modules
        return self._containing({PurePosixPath(path).stem}, modules)

    def _containing(self, names: Collection[str], modules: Iterable[str]) -> list[str]:
        text = self._change.versions.text
        return [path for path in modules if any(n in text(self._version, path) for n in names)]

    def _naming(self, path: str, names: Collection[str]) -> Iterator[Unit]:
        module = self._affected.module(self._version, path)
        parts = {part for name in names for part in re.findall(r"\w+", name)}
        return (unit for unit in module if not unit.words.isdisjoint(parts))


def _class_of(key: Key) -> Key:
    return Key(key.classes[:-1], key.classes[-1])
