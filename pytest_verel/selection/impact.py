"""Follow each difference from the record to all that it can affect.

A function or a top-level statement is affected if it changed, or uses a name that did. Such a
statement changes the names that it binds. A scope is affected if anything that it depends on is.
"""

import re
import sys
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from pytest_verel.messages import selection as keys
from pytest_verel.selection import outline as traits
from pytest_verel.selection.import_effects import Effects, ImportEffects
from pytest_verel.selection.known_names import AROUND_TESTS
from pytest_verel.selection.outline import AS_VALUE, LOOSE_CODE, Outline, Unit
from pytest_verel.selection.record import Module, Record

#: pytest or Python itself looks these up in a module.
_READ_BY_NOBODY_OF_OURS = re.compile(r"pytest_\w+|collect_ignore\w*|__(getattr|dir|path)__")
_REFLECTING = (traits.REFLECTS, traits.REFLECTS_ANYWHERE)


class AffectsAllError(Exception):
    """Its message says why every test must run."""


class _Name(NamedTuple):
    name: str
    #: The module of a global, or None for an attribute or a long-lived object.
    path: str | None
    #: Whether it differs only in what it holds, and only once tests have run.
    is_state: bool = False
    is_late: bool = False
    #: Whether to call it is to run code that is known to be affected, so that callers need no more.
    is_seen_if_called: bool = False


class Impact:
    def __init__(self, record: Record, modules: Mapping[str, Module]) -> None:
        """`modules` are as they are now."""
        self._record, self._modules = record, modules
        self._test_files = {test.file for test in record.tests.values()}
        imports = (
            each for name, each in record.scopes.items() if name.startswith(keys.BEFORE_TESTS)
        )
        self.effects = ImportEffects(modules, set().union(*imports))
        #: Why each dependency is affected, and those that are so even before any test has run.
        self.affected: dict[str, str] = {}
        self._early: set[str] = set()
        #: The modules that may no longer import.
        self.to_import: set[str] = set()
        self._seen: set[object] = set()
        self._pending: list[tuple[_Name, str]] = []

    def why(self, dependencies: Iterable[str]) -> str | None:
        return min(
            (self.affected[key] for key in self.affected.keys() & dependencies), default=None
        )

    def changed(self, key: str, why: str, *, is_late: bool = False) -> None:
        self.affected.setdefault(key, why)
        if not is_late:
            self._early.add(key)

    def attribute_changed(self, name: str, why: str) -> None:
        self._add(_Name(name, None), why)

    def state_changed(self, name: str, why: str) -> None:
        if name.startswith(keys.VARIABLE):
            self.changed(name, why, is_late=True)
        else:
            self._add(_Name(name, None, is_state=True, is_late=True), why)

    def line_changed(self, path: str, line: int, why: str) -> None:
        outline = self._modules[path].outline
        around = [unit for unit in outline.units if unit.first_line <= line <= unit.last_line]
        for unit in around[-1:]:
            self._unit(path, unit, why)

    def module_changed(self, path: str, old: Outline, new: Outline) -> None:
        for name in old.functions.keys() | new.functions.keys():
            was, now = old.functions.get(name), new.functions.get(name)
            if was and now and (was.digest, was.header) == (now.digest, now.header):
                continue
            why = f"{path}::{name} changed"
            for outline, unit in ((old, was), (new, now)):
                for each in [unit, *outline.inside(unit)] if unit else ():
                    self.changed(f"{keys.FUNCTION}{path}::{each.name}", why)
            if was and now:
                self._function_changed(path, was, now, why)
        before, after = ([unit.digest for unit in each.statements] for each in (old, new))
        for tag, *ends in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            if tag != "equal":
                for unit in old.statements[ends[0] : ends[1]] + new.statements[ends[2] : ends[3]]:
                    self._statement(path, unit, _describe(path, unit), is_edit=True)
        self._imports_changed(path, old, new)

    def settle(self) -> None:
        """Raise `AffectsAllError` as soon as that is clear."""
        scopes = {n: each for n, each in self._record.scopes.items() if n not in self.affected}
        while True:
            while self._pending:
                self._follow(*self._pending.pop())
            found = [
                (name, why)
                for name, dependencies in scopes.items()
                if not name.startswith(keys.BEFORE_TESTS)
                or not self._early.isdisjoint(dependencies)
                if (why := self.why(dependencies))
            ]
            if not found:
                return
            for name, why in found:
                del scopes[name]
                self._scope(name, why)

    def _scope(self, scope: str, why: str) -> None:
        if scope in (keys.START, keys.LIBRARIES):
            raise AffectsAllError(why)
        self.changed(scope, why, is_late=not scope.startswith(keys.BEFORE_TESTS))
        subject = scope.partition(":")[2]
        if keys.FILLED_EARLY in self._record.scopes.get(scope, ()):
            self._add(_Name(subject, None, is_state=True), why)
        elif scope.startswith(keys.STATE):
            if self._is_a_cached_handler(subject):
                raise AffectsAllError(why)
            self.state_changed(subject, why)
        elif scope.startswith(keys.IMPORT) and subject in self._modules:
            self.to_import.add(subject)
            for unit in self._modules[subject].outline.statements:
                if self._may_run_our_code(subject, unit, scope):
                    self._statement(subject, unit, why)
            for path, _ in self.effects.having("binds", "__getattr__"):
                if f"{keys.FUNCTION}{path}::__getattr__" in self._record.scopes.get(scope, ()):
                    self._lazy_names_changed(path, why)

    def _is_a_cached_handler(self, name: str) -> bool:
        """A library calls it, as with a route, so a test may get its result and not name it."""
        return any(
            traits.CACHED in function.traits
            and len(function.decorators) > 1
            and self._effects(path, statement).is_global
            for path, statement in self.effects.having("binds", name)
            if (function := self._modules[path].outline.functions.get(name))
        )

    def _lazy_names_changed(self, path: str, why: str) -> None:
        """Follow each name that may have come from this module's `__getattr__`, and been kept."""
        module, having = self._modules[path], self.effects.having
        stem = module.name.rpartition(".")[2]
        names = {a for _, unit in having("names", stem) if not unit.name for a in unit.attributes}
        for other in self._modules.values():
            imports = (each.rpartition(".") for each in other.outline.imports)
            names.update(name for parent, _, name in imports if parent == module.name)
        for name in (each for each in names if not module.outline.having("binds", each)):
            self._add(_Name(name, path), why)

    def _may_run_our_code(self, path: str, statement: Unit, scope: str) -> bool:
        """Or read whatever else has changed for that import."""
        if not statement.traits.isdisjoint((traits.STATIC, traits.IMPORTS)):
            return False
        dependencies = self._record.scopes.get(scope, ())
        causes = self.affected.keys() & dependencies
        if not (causes and all(key.startswith(keys.FUNCTION) for key in causes)):
            return True
        finds_by_string = any(key.startswith(keys.GLOBALS) for key in dependencies)
        if finds_by_string or not statement.traits.isdisjoint(_REFLECTING):
            return True
        outline, is_standard = self._modules[path].outline, sys.stdlib_module_names.issuperset
        makers = (maker for name in statement.names for maker in outline.having("binds", name))
        return any(
            maker is not statement and not (maker.imports and is_standard(maker.packages))
            for maker in makers
        ) or bool(outline.having("binds", "*") or not is_standard(statement.packages))

    def _function_changed(self, path: str, was: Unit, now: Unit, why: str) -> None:
        name, (owner, *_) = now.short_name, now.name.split(".")
        if now.name == "__getattr__":
            raise AffectsAllError(why)
        has_run = self._has_run(path, now)
        # A decorator may compile the function, and a call of a generator runs none of it.
        is_unseen = traits.DECORATED in now.traits and not has_run
        is_unseen |= traits.YIELDS in was.traits - now.traits
        is_only_its_body = was.header == now.header and not is_unseen
        if not (is_only_its_body and has_run):  # some errors of syntax show only on compiling
            self.to_import.add(path)
        if is_only_its_body:
            return
        if is_unseen:
            self._add(_Name(name, None if "." in now.name else path), why)
        if "." in now.name:  # a call of a mock runs none of the method
            for where, mocking in self.effects.having("traits", traits.AUTOSPECS):
                self._unit(where, mocking, why)
        if "." not in now.name or name.startswith("__"):
            self._add(_Name(owner.partition("#")[0], path, is_seen_if_called=True), why)
            return
        self._add(_Name(name, None, is_seen_if_called=True), why)
        for statement in self._modules[path].outline.statements:
            if statement.encloses(now) and self._effects(path, statement).is_global:
                raise AffectsAllError(why)  # a library's base class may read the method

    def _imports_changed(self, path: str, old: Outline, new: Outline) -> None:
        """A first import of a module runs it, and without its last import it no longer runs."""
        before, now = old.imports, new.imports
        for name in now - before:
            package = name.partition(".")[0]
            is_loaded = {name, name.rpartition(".")[0]} & {*self._record.loaded}
            if self.effects.is_library(package) and not is_loaded:
                raise AffectsAllError(f"{path} now imports {package}")
        for name in before - now:
            why = f"{path} no longer imports {name}"
            if not any(name.rpartition(".")[2] in unit.names for unit in old.units):
                self._import_for_effect_went(name, why)
            for where, module in self._modules.items():
                if module.has_effects is not False and f"{name}.".startswith(f"{module.name}."):
                    self._import_for_effect_went(module.name, why, where)

    def _import_for_effect_went(self, name: str, why: str, path: str | None = None) -> None:
        outlines = (module.outline for module in self._modules.values())
        units = (unit for each in outlines if name in each.text for unit in each.statements)
        if any(f"{each}.".startswith(f"{name}.") for unit in units for each in unit.imports):
            return
        if path:
            self._scope(keys.IMPORT + path, why)
        elif self.effects.is_library(name.partition(".")[0]):
            raise AffectsAllError(why)

    def _unit(self, path: str, unit: Unit, why: str, *, is_late: bool = False) -> None:
        if unit.name:
            self.changed(f"{keys.FUNCTION}{path}::{unit.name}", why, is_late=is_late)
        elif is_late:  # it may be another name for the object
            is_assignment = not (unit.members or unit.traits & {traits.DECORATED, traits.IMPORTS})
            methods = {each.short_name for each in self._modules[path].outline.inside(unit)}
            for name in unit.binds if is_assignment else unit.members - methods:
                self.state_changed(name, why)
            if traits.HAS_LAMBDA in unit.traits:
                self.changed(f"{keys.FUNCTION}{path}::{LOOSE_CODE}", why, is_late=True)
        else:
            self._statement(path, unit, why)

    def _statement(self, path: str, unit: Unit, why: str, *, is_edit: bool = False) -> None:
        if unit in self._seen:
            return
        self._seen.add(unit)
        self.to_import.add(path)
        is_test_file, is_import = path in self._test_files, traits.IMPORTS in unit.traits
        effects = self._effects(path, unit)
        is_read = not is_test_file and any(map(_READ_BY_NOBODY_OF_OURS.fullmatch, unit.binds))
        if effects.is_global or is_read or (is_edit and self._may_bring_fixtures(path, unit)):
            raise AffectsAllError(why)
        if is_test_file and not is_import:
            self.changed(keys.COLLECT + path, why)
        if is_test_file and self._may_apply_unnamed(path, unit):
            self.changed(keys.AROUND + path, why)
        if traits.HAS_LAMBDA in unit.traits:
            self.changed(f"{keys.FUNCTION}{path}::{LOOSE_CODE}", why)
        if not is_edit or unit in self._modules[path].outline.statements:
            for function in self._modules[path].outline.inside(unit):
                self._unit(path, function, why)
        for name in self._bound(unit) if is_edit else unit.binds - {"*"}:
            self._add(_Name(name, path, is_seen_if_called=self._is_seen(path, name)), why)
        for name in effects.stores:
            self._add(_Name(name, None, is_state=True), why)

    def _may_apply_unnamed(self, path: str, statement: Unit) -> bool:
        """Whether it can bear on a test of that file which neither names it nor is inside it."""
        now = self._modules[path].outline
        own = now if statement in now.statements else self._record.outline(path)
        if any(map(AROUND_TESTS.fullmatch, statement.binds)):
            return True
        if traits.IMPORTS in statement.traits:  # of a fixture, perhaps
            return not all(own.having("names", name) for name in statement.binds)
        inside = [*own.inside(statement)]
        classes = (maker for base in statement.bases for maker in own.having("binds", base))
        return (
            any(traits.UNNAMED_FIXTURE in each.traits for each in (statement, *inside))
            or not all(maker.imports for maker in classes)  # it may inherit tests
            or not (inside or statement.header or traits.STATIC in statement.traits)
        )

    def _is_seen(self, path: str, name: str) -> bool:
        """Whether it was and is a plain class with a constructor of its own, and the same bases."""
        before = self._record.outline(path)
        makers = [each.having("binds", name) for each in (before, self._modules[path].outline)]
        headers = {unit.header for each in makers for unit in each}
        is_same = [*map(len, makers)] == [1, 1] and len(headers) == 1 and "" not in headers
        is_plain = is_same and traits.DECORATED not in makers[0][0].traits
        return is_plain and f"{name}.__init__" in before.functions

    def _bound(self, unit: Unit) -> set[str]:
        """With `import *`, any name of that module."""
        if "*" not in unit.binds:
            return unit.binds
        sources = [m for m in self._modules.values() if f"{m.name}.*" in unit.imports]
        if not sources:
            raise AffectsAllError("an `import *` changed")
        return {name for m in sources for each in m.outline.statements for name in each.binds}

    def _may_bring_fixtures(self, path: str, unit: Unit) -> bool:
        if not (path.endswith("conftest.py") and unit.imports):
            return False
        used = {name for each in self._modules[path].outline.units for name in each.names}
        return bool(unit.binds - used)

    def _add(self, name: _Name, why: str) -> None:
        if name not in self._seen:
            self._seen.add(name)
            self._pending.append((name, why))

    def _follow(self, changed: _Name, why: str) -> None:
        name, path, is_state, is_late, is_seen_if_called = changed
        having = self.effects.having
        users = [(path, unit) for unit in self._users_at_home(path, name)] if path else []
        self.changed(keys.NAME + name, why, is_late=is_late)
        if not path or self._is_imported(path):
            users += self._users_elsewhere(path, name, why) if path else having("attributes", name)
            users += having("names", name) if is_state else ()
        for where, unit in users:
            if traits.IMPORTS in unit.traits and not is_state:
                self._imported(where, unit, changed, why)
            elif is_seen_if_called and _only_calls(unit, name):
                self.to_import.update([where] if path else ())
            elif not (is_state and name in unit.unread):
                self._unit(where, unit, why, is_late=is_late)
                self.to_import.update([where] if path else ())  # a signature may name it

    def _imported(self, path: str, statement: Unit, changed: _Name, why: str) -> None:
        if not changed.path:  # an attribute cannot be imported
            return
        self.to_import.add(path)
        for bound in statement.binds:
            self._add(changed._replace(name=bound, path=path), why)
            if path in self._test_files and not self._modules[path].outline.having("names", bound):
                self.changed(keys.COLLECT + path, why)  # a test or a fixture from elsewhere
                self.changed(keys.AROUND + path, why)

    def _users_at_home(self, path: str, name: str) -> list[Unit]:
        outline = self._modules[path].outline
        return [*outline.having("names", name), *outline.having("traits", traits.REFLECTS)]

    def _users_elsewhere(self, path: str, name: str, why: str) -> list[tuple[str, Unit]]:
        """Return the code that spells `module.name`, or that has the module itself in hand."""
        module, having = self._modules[path].name, self.effects.having
        stem = module.rpartition(".")[2]
        aliases = {name for _, unit in having("imports", module) for name in unit.binds}
        stems = {stem} | (aliases - {module.partition(".")[0]})
        spelling = [
            (where, unit)
            for where, unit in having("attributes", name)
            if not stems.isdisjoint(unit.names | unit.attributes)
            or any(f".{each}".endswith(f".{stem}.{name}") for each in unit.imports)
            or any(stem in each.split(".") for each in unit.imports if unit.name)
        ]
        self.changed(keys.GLOBALS + module, why)
        for where, unit in having("imports", f"{module}.*"):
            for each in self._bound(unit) if name == "__all__" else [name]:
                self._add(_Name(each, where), why)
            self.to_import.add(where)
        return [
            *spelling,
            *(having("attributes", module) if "." in module else ()),  # in a string
            *(user for each in stems for user in having("attributes", each + AS_VALUE)),
            *having("traits", traits.REFLECTS_ANYWHERE),
        ]

    def _is_imported(self, path: str) -> bool:
        """Most test files are not, and their names are common ones."""
        if path not in self._test_files:
            return True
        stem = self._modules[path].name.rpartition(".")[2]
        others = (module.outline.text for where, module in self._modules.items() if where != path)
        is_named = re.compile(rf"\b{re.escape(stem)}\b").search
        return any(stem in text and is_named(text) for text in others)

    @cached_property
    def _used(self) -> frozenset[str]:
        return self._record.dependencies()

    def _has_run(self, path: str, function: Unit) -> bool:
        return f"{keys.FUNCTION}{path}::{function.name}" in self._used

    def _effects(self, path: str, statement: Unit) -> Effects:
        return self.effects.of(path, statement, in_tests=path in self._test_files)


def _only_calls(unit: Unit, name: str) -> bool:
    """A call that was refused for its arguments has run none of the code."""
    may_be_refused = not unit.names.isdisjoint(["TypeError", "Exception"])
    return bool(unit.name) and name in unit.unopened and not may_be_refused


def _describe(path: str, statement: Unit) -> str:
    if len(statement.binds) == 1:
        return f"{path}::{min(statement.binds)} changed"
    return f"{path}:{statement.first_line} changed"
