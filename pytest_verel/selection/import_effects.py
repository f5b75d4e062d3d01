"""What a top-level statement may do besides binding its names, judged by the code that it calls."""

import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from pytest_verel.messages.selection import CONSTRUCTORS, FUNCTION
from pytest_verel.selection import outline as traits
from pytest_verel.selection.known_names import FOR_PYTEST, FOR_THE_PROCESS, OF_MODELS, QUIET
from pytest_verel.selection.outline import Unit
from pytest_verel.selection.record import Module

_CONSTRUCTORS = (*CONSTRUCTORS, "__call__", "__set_name__")
#: A class or an object is new each time, so what these store is never a cache.
_ENROLLING = (*_CONSTRUCTORS, "__init_subclass__")
#: A call of one of these is nearly always to a string or a container.
OF_BUILTINS = frozenset().union(*map(dir, (str, list, dict, set)))
#: After so many searches through the outlines, an index of them all is quicker.
_MOST_SEARCHES = 40

Located = tuple[str, Unit]


@dataclass
class Effects:
    #: It changes a library or the process, which any test may notice.
    is_global: bool = False
    #: The names of the project's own long-lived objects that it may change.
    stores: set[str] = field(default_factory=set)


class ImportEffects:
    def __init__(self, modules: Mapping[str, Module], ran_on_import: Collection[str]) -> None:
        """A method is followed only if it is among `ran_on_import`, or the statement names it."""
        self._modules, self._ran_on_import = modules, ran_on_import
        self._own = {module.name.partition(".")[0] for module in modules.values()}
        self._module_names = {module.name.rpartition(".")[2] for module in modules.values()}
        self.having = cache(self._having)
        self._reaches_out = cache(self._calls_a_library)
        self._after = cache(lambda path, unit: {*self._next(path, unit, is_first=False)})
        self._filled_by_others = cache(self._find_filled_by_others)
        self._searches: Counter[str] = Counter()
        self._indexes: dict[str, dict[str, list[Located]]] = {}

    def is_library(self, package: str) -> bool:
        return not (package in self._own or package in sys.stdlib_module_names or package in QUIET)

    def of(self, path: str, statement: Unit, *, in_tests: bool) -> Effects:
        effects = Effects(traits.UNNAMED_FIXTURE in statement.traits and not in_tests)
        if traits.IMPORTS in statement.traits:
            return effects
        may_be_global = not in_tests or self._may_register(statement)
        if may_be_global and self._reaches_out(statement):
            return Effects(is_global=True)
        purpose = self._called_for_effect(path, statement)
        for where, unit in self.reached(path, statement):
            effects.is_global |= may_be_global and self._reaches_out(unit)
            if unit is statement or (unit.name and (unit in purpose or _enrols(unit))):
                effects.stores |= unit.shared
            elif unit.name and may_be_global:
                effects.stores |= unit.shared - (unit.names - unit.unread)  # the rest are caches
            elif unit in purpose and unit.attributes and _is_an_alias(unit):  # `add = seen.add`
                effects.stores |= unit.names
            if unit.name or unit is statement:
                effects.stores |= self._filled_by_others(where, unit)
        makers = (unit for name in effects.stores for _, unit in self.having("binds", name))
        effects.stores |= {name for unit in makers if _is_an_alias(unit) for name in unit.names}
        # It may define any name at all.
        effects.is_global |= not in_tests and (
            "globals" in effects.stores or "exec" in statement.calls
        )
        effects.stores = set(filter(self._is_an_object, effects.stores))
        return effects

    def is_relied_on_unimported(self, path: str) -> bool:
        """Whether other code may get at the module or its classes without having imported it."""
        module, having = self._modules[path], self.having
        bases = (name for statement in module.outline.statements for name in statement.bases)
        if having("attributes", "__subclasses__") and any(map(self._is_an_object, bases)):
            return True
        package, _, stem = module.name.rpartition(".")
        spelling = (each for each in having("attributes", stem) if package in each[1].names)
        return any(module.name not in self._modules[where].outline.text for where, _ in spelling)

    def _may_register(self, statement: Unit) -> bool:
        """Whether it may reach into a library from a test file, as a receiver or a model does."""
        names = (*statement.binds, *statement.members, *statement.calls, *statement.methods)
        extends_our_own = statement.bases and not any(map(self.is_library, statement.packages))
        is_model = extends_our_own or any(map(OF_MODELS.search, statement.bases))
        defines = is_model or traits.DECORATED in statement.traits
        return traits.ACTION in statement.traits or (
            defines and not any(map(FOR_PYTEST.search, names))
        )

    def _called_for_effect(self, path: str, statement: Unit) -> set[Unit]:
        """Return what an action or a decorator calls directly, with the functions inside that."""
        if statement.traits.isdisjoint((traits.ACTION, traits.DECORATED)):
            return set()
        called = {*self._next(path, statement, is_first=True)}
        inner = (self._modules[where].outline.inside(unit) for where, unit in called if unit.name)
        return {unit for _, unit in called}.union(*inner)

    def _find_filled_by_others(self, path: str, unit: Unit) -> set[str]:
        """Return the globals that the functions which it calls may change for it."""
        called = self._after(path, unit) if unit.name else self._next(path, unit, is_first=True)
        functions = [each for _, each in called if each.short_name not in OF_BUILTINS]
        fills = any(traits.FILLS_ARGUMENT in each.traits for each in functions)
        found = {*unit.handed} if fills or traits.ACTION in unit.traits else set()
        methods = (each for each in functions if each.short_name in unit.methods)
        if any(traits.KEEPS_ARGUMENT in each.traits for each in methods):  # `registry.enrol(f)`
            found.update(filter(self._is_an_instance, unit.calls - unit.methods))
        return found

    def _is_an_instance(self, name: str) -> bool:
        makers = (unit for _, unit in self.having("binds", name))
        return not self.having("name", name) and any(u.calls and not u.header for u in makers)

    def reached(self, path: str, statement: Unit) -> list[Located]:
        """Return it, the functions that it may call, and the statements that made what it calls."""
        found, seen = [(path, statement)], {statement}
        for where, unit in found:
            first = self._next(where, unit, is_first=True) if unit is statement else None
            for located in first or self._after(where, unit):
                if located[1] not in seen:
                    seen.add(located[1])
                    found.append(located)
        return found

    def _next(self, path: str, unit: Unit, *, is_first: bool) -> Iterator[Located]:
        if unit.name:
            yield from ((path, inner) for inner in self._modules[path].outline.inside(unit))
        elif not is_first and unit.members:  # a class, whose body has run already
            unit = Unit(bases=unit.bases)
        for name in unit.methods:
            for where, method in self.having("name", name):
                is_named = is_first and name not in OF_BUILTINS
                if is_named or f"{FUNCTION}{where}::{method.name}" in self._ran_on_import:
                    yield where, method
        for name in unit.calls | unit.bases:
            wanted = _CONSTRUCTORS if name in unit.calls else ("__init_subclass__",)
            yield from (each for each in self.having("name", name) if each[1].name == name)
            for where, maker in self.having("binds", name):
                yield where, maker
                if name in unit.bases:  # its metaclass
                    yield from self._next(where, Unit(calls=maker.calls), is_first=False)
                functions = self._modules[where].outline.functions
                members = (functions.get(f"{name}.{member}") for member in wanted)
                yield from ((where, member) for member in members if member)

    def _calls_a_library(self, unit: Unit) -> bool:
        if any(map(self.is_library, unit.packages)) or unit.patches - self._own:
            return True
        called = filter(FOR_THE_PROCESS.fullmatch, unit.calls | unit.methods)
        return any(not self.having("name", name) for name in called)

    def _is_an_object(self, name: str) -> bool:
        """`@pytest.mark.skip` and `@shop.cached` store nothing in `mark` or `shop`."""
        makers = (unit for _, unit in self.having("binds", name))
        is_made = any(traits.IMPORTS not in unit.traits for unit in makers)
        return is_made or (name not in self._module_names and bool(self.having("members", name)))

    def _having(self, kind: str, name: str) -> list[Located]:
        self._searches[kind] += 1
        modules = self._modules.items()
        if self._searches[kind] < _MOST_SEARCHES:
            return [
                (path, unit) for path, each in modules for unit in each.outline.having(kind, name)
            ]
        if kind not in self._indexes:
            index = self._indexes[kind] = defaultdict(list)
            for path, module in modules:
                for each, units in module.outline.index(kind).items():
                    index[each] += [(path, unit) for unit in units]
        return self._indexes[kind].get(name, [])


def _enrols(function: Unit) -> bool:
    return traits.KEEPS_ARGUMENT in function.traits or function.short_name in _ENROLLING


def _is_an_alias(statement: Unit) -> bool:
    """Whether it only gives another name to an object, or to a part of one."""
    return not (statement.calls or statement.methods or statement.header or statement.imports)
