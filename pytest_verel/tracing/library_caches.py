"""Follow the project's code that a library runs once, and whose result it keeps for later tests.

All tests depend on such code, since we cannot see which of them use the result.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import wraps
from inspect import getfile, iscoroutinefunction, unwrap
from types import CodeType, FunctionType
from typing import Any

from pytest_verel.messages.selection import CONSTRUCTORS
from pytest_verel.tracing.code_owners import is_installed
from pytest_verel.tracing.loaded_modules import take_loaded

_RUN_ONCE = {
    # Loaders, extensions and filters on a constant. An imported template is rendered once.
    ("jinja2.loaders", "BaseLoader"): ["load"],
    ("jinja2.environment", "Environment"): ["compile"],
    ("jinja2.environment", "Template"): ["_get_default_module", "_get_default_module_async"],
    ("starlette.applications", "Starlette"): ["build_middleware_stack"],
    ("fastapi.applications", "FastAPI"): ["build_middleware_stack", "openapi"],
    # Listeners for a new connection.
    ("sqlalchemy.event.attr", "_CompoundListener"): [
        *("exec_once_unless_exception", "_exec_w_sync_on_first_run")
    ],
    # Custom types, and compilers of statements.
    ("sqlalchemy.sql.elements", "CompilerElement"): ["_compiler"],
    ("sqlalchemy.sql.type_api", "TypeEngine"): [
        *("_dialect_info", "_cached_bind_processor", "_cached_result_processor")
    ],
}
#: Django finds a class that the settings name with this, and may keep what it makes of it.
_BY_STRING = "django.utils.module_loading"

Block = Callable[[], AbstractContextManager[None]]


class LibraryCaches:
    def __init__(self, for_all: Block, patch: Callable[[object, str, object], None]) -> None:
        """All tests depend on what runs within `for_all`."""
        self._for_all, self._patch, self._pending = for_all, patch, dict(_RUN_ONCE)
        self._named_classes: set[type] | None = None

    def catch_up(self) -> bool:
        """Return whether such a library has been imported since the last time."""
        # If it is not installed, it is the project, which is followed anyway.
        installed = [each for each in take_loaded(self._pending) if is_installed(getfile(each[0]))]
        for kind, methods in installed:
            for name in vars(kind).keys() & methods:
                self._patch(kind, name, _within(self._for_all, getattr(kind, name)))
        return self.follow_strings() or bool(installed)

    def constructors(self) -> Iterator[CodeType]:
        """Yield those of the classes that Django has found by a string."""
        for base in {base for each in self._named_classes or () for base in each.__mro__}:
            for name in vars(base).keys() & CONSTRUCTORS:
                if type(function := unwrap(getattr(base, name))) is FunctionType:
                    yield function.__code__

    def follow_strings(self) -> bool:
        """Return whether Django has been imported since the last time."""
        find = getattr(module := sys.modules.get(_BY_STRING), "cached_import", None)
        if self._named_classes is not None or not find:
            return False
        classes = self._named_classes = set()

        def cached_import(*arguments: str) -> object:
            found = find(*arguments)
            classes.update([found] if issubclass(type(found), type) else ())
            return found

        self._patch(module, "cached_import", cached_import)
        return True


def _within(block: Block, method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: object, **options: object) -> object:
        __tracebackhide__ = True
        with block():
            return method(*arguments, **options)

    async def call_async(*arguments: object, **options: object) -> object:
        __tracebackhide__ = True
        with block():
            return await method(*arguments, **options)

    wrapper = call_async if iscoroutinefunction(method) else call
    # SQLAlchemy gives a warning to the first frame whose module is not its own.
    names = {"__name__": method.__module__}
    return wraps(method)(FunctionType(wrapper.__code__, names, closure=wrapper.__closure__))
