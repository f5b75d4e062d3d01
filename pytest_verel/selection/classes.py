"""What the outlines say of the project's classes and tables, each known by its bare name."""

import re
from collections.abc import Mapping
from functools import cache

from pytest_verel.selection import outline as traits
from pytest_verel.selection.import_effects import ImportEffects
from pytest_verel.selection.record import Module


class Classes:
    def __init__(self, modules: Mapping[str, Module]) -> None:
        self._modules, self._having = modules, ImportEffects(modules, ()).having
        self.ancestors, self.is_known_to = cache(self._ancestors), cache(self._is_known_to)
        self.factories_of, self.functions_in = cache(self._factories_of), cache(self._functions_in)
        self.is_thread_local = cache(self._is_thread_local)

    def _is_thread_local(self, name: str) -> bool:
        return any("local" in unit.calls for _, unit in self._having("binds", name))

    def _functions_in(self, name: str) -> set[str]:
        """Return the functions that statements put into a global, as into a table of handlers."""
        having, found = self._having, set[str]()
        statements = [u for _, u in having("binds", name) if not (u.members or u.imports)]
        for _, unit in having("shared", name):
            registrar = unit.name.partition(".")[0]
            statements += [each for _, each in having("calls", registrar)] if unit.name else [unit]
        for unit in (each for each in statements if not each.name):
            found |= (unit.names | unit.attributes) - unit.unopened
            found |= unit.binds - {name} if traits.DECORATED in unit.traits else set()
        return {each for each in found if having("name", each)}

    def _factories_of(self, name: str) -> set[str]:
        """Return the functions that were called to make a global, which may be their closure."""
        makers = (unit for _, unit in self._having("binds", name) if not unit.members)
        return {each for unit in makers for each in unit.calls if self._having("name", each)}

    def _ancestors(self, name: str) -> set[str]:
        """With the class itself."""
        found = [name]
        for each in found:
            found += {b for _, maker in self._having("binds", each) for b in maker.bases} - {*found}
        return set(found)

    def _is_known_to(self, path: str, name: str) -> bool:
        """Whether that module names the class, or one that it extends."""
        text = self._modules[path].outline.text if path in self._modules else ""
        own = (each for each in self.ancestors(name) if self._having("binds", each))
        return any(each in text and re.search(rf"\b{each}\b", text) for each in {name, *own})
