"""Replace the project's code with fakes. A check that still passes then can never fail.

Every name in the project's modules is replaced by a `Fake`, which can be called, indexed and
added to. Two fakes are equal only if the same operations produced them.
"""

import enum
import os
import sys
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

import pytest

from pytest_verel.tracing.sandbox_denials import is_own

#: What fakes answer to each comparison, or else what each call gives or raises.
MODES = (False, True, None, ValueError)
#: The name under which a check finds its `ProjectFaker`.
NAME = "_verel_faker"


class ProjectFaker:
    def __init__(self, folder: str, test_files: Collection[str]) -> None:
        self._folder, self._test_files = folder, frozenset(test_files)
        self._patches = pytest.MonkeyPatch()
        self.is_active = False
        self.mode: object = None

    def owns(self, file: object) -> bool:
        path = str(file)
        if path.startswith(tempfile.gettempdir()):  # the working folder has links to the project
            path = os.path.realpath(path)
        return is_own(path, self._folder) and path not in self._test_files

    def replace_project(self, namespaces: Sequence[dict[str, Any]]) -> None:
        """Replace the project's names, in its modules, its tests and the check's `namespaces`."""
        self.is_active = True
        files = [(m, str(getattr(m, "__file__", None))) for m in [*sys.modules.values()]]
        own = [module for module, file in files if self.owns(file)]
        tests = [vars(module) for module, file in files if file in self._test_files]
        names = {module.__name__ for module in own}
        members = [
            (vars(module), name, it) for module in own for name, it in _members(vars(module))
        ]
        # Any two small numbers are the same object, so only the name can tell whose one is.
        known = {(id(it), None if callable(it) else name) for _, name, it in members}
        members += [
            (namespace, name, it)
            for namespace in [*namespaces, *tests]
            for name, it in _members(namespace)
            if (id(it), None if callable(it) else name) in known
        ]
        classes = [it for _, _, it in members if _is_a(it, type) and it.__module__ in names]
        for namespace, name, it in members:
            if not _is_a(it, enum.EnumMeta):
                fake = (_FakeFunction if callable(it) else Fake)(self, name)
                self._patches.setitem(namespace, name, fake)
        for kind in classes:
            self._fake_instances(kind)

    def restore_project(self) -> None:
        self._patches.undo()
        self.is_active = False

    def fake_value(self, line: int) -> "Fake":
        """Return a fake for a statement that raised. Re-raise if it was not the fakes' doing."""
        if not self.is_active or isinstance(sys.exc_info()[1], AssertionError):
            raise
        return Fake(self, line)

    def _fake_instances(self, kind: Any) -> None:
        """Fake the attributes of instances too: fixtures and strategies hold the real class."""

        def attribute(instance: object, name: str) -> object:
            if name.startswith("_") or (issubclass(kind, enum.Enum) and name in ("name", "value")):
                return object.__getattribute__(instance, name)
            return Fake(self, id(instance), name)

        with suppress(TypeError, AttributeError):
            self._patches.setattr(kind, "__getattribute__", attribute)
            self._patches.setattr(kind, "__repr__", object.__repr__)  # for Hypothesis's report


def _is_a(it: object, kind: type) -> bool:
    """Unlike `isinstance`, it does not wake a lazy proxy, such as Flask's `request`."""
    return issubclass(type(it), kind)


def _members(namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, it in [*namespace.items()]:
        is_label = _is_a(it, type) and issubclass(it, BaseException)
        is_foreign = name in ("given", "pytest") or _is_a(it, ModuleType)
        if not (name.startswith("__") or is_label or is_foreign):
            yield name, it


class Fake:
    def __init__(self, faker: ProjectFaker, *origin: object, owner: "Fake | None" = None) -> None:
        self._faker, self._owner = faker, owner
        self._key = zlib.crc32(ascii(origin).encode())

    def __repr__(self) -> str:
        return f"<fake {self._key}>"

    def __getattr__(self, name: str) -> "Fake":
        if name.startswith("_"):
            raise AttributeError(name)
        return Fake(self._faker, self, name, owner=self)

    def __call__(self, *arguments: object, **options: object) -> "Fake | None":
        if self._faker.mode is ValueError:
            raise ValueError
        result = self._derived(arguments, options)
        if self._owner is not None:  # a method may change its object, and a function its arguments
            self._owner._key = result._key
        for argument in arguments if self._faker.mode else ():
            if isinstance(argument, list | dict | set):
                argument.clear()
        return None if self._faker.mode is None else result

    def __eq__(self, other: object) -> bool:
        return (isinstance(other, Fake) and other._key == self._key) or bool(self)

    __le__ = __ge__ = __eq__

    def __ne__(self, other: object) -> bool:
        return not (isinstance(other, Fake) and other._key == self._key) and bool(self)

    __lt__ = __gt__ = __ne__

    def __hash__(self) -> int:
        return self._key

    def __bool__(self) -> bool:
        return bool(self._faker.mode)

    def __contains__(self, other: object) -> bool:
        return bool(self)

    __instancecheck__ = __contains__

    def __index__(self) -> int:
        return -self._key if self else self._key

    def __len__(self) -> int:
        return 97 if self else 0

    def __iter__(self) -> Iterator["Fake"]:
        return map(self._derived, range(len(self) or 2))  # two, for `for key, value in`

    def __exit__(self, *exception: object) -> None:
        return None

    def _derived(self, *how: object) -> "Fake":
        return Fake(self._faker, self, how)


class _FakeFunction(Fake):
    """A fake that is always true, so that `assert function` does not count as a real check."""

    def __bool__(self) -> bool:
        return True


def _operator(name: str) -> Callable[..., Fake]:
    return lambda self, *operands: Fake._derived(self, name, operands)


for _name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]:
    setattr(Fake, f"__r{_name}__", _operator(f"r{_name}"))
    setattr(Fake, f"__{_name}__", _operator(_name))
for _name in ["neg", "abs", "round", "getitem", "setitem", "delitem", "enter"]:
    setattr(Fake, f"__{_name}__", _operator(_name))
