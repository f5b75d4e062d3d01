"""Follow the project's code that a library runs once, and whose result it keeps for later tests.

All tests depend on such code, since we cannot see which of them use the result.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from inspect import getfile, iscoroutinefunction
from types import FunctionType
from typing import Any

from pytest_verel.tracing.code_owners import is_installed
from pytest_verel.tracing.loaded_modules import take_loaded

_RUN_ONCE = {
    # Loaders, extensions and filters on a constant. An imported template is rendered once.
    ("jinja2.loaders", "BaseLoader"): ["load"],
    ("jinja2.environment", "Environment"): ["compile"],
    ("jinja2.environment", "Template"): ["_get_default_module", "_get_default_module_async"],
    ("starlette.applications", "Starlette"): ["build_middleware_stack"],
    ("fastapi.applications", "FastAPI"): ["build_middleware_stack", "openapi"],
    # Custom types, and compilers of statements.
    ("sqlalchemy.sql.elements", "CompilerElement"): ["_compiler"],
    ("sqlalchemy.sql.type_api", "TypeEngine"): [
        *("_dialect_info", "_cached_bind_processor", "_cached_result_processor")
    ],
}

Block = Callable[[], AbstractContextManager[None]]


class LibraryCaches:
    def __init__(self, for_all: Block, patch: Callable[[object, str, object], None]) -> None:
        """All tests depend on what runs within `for_all`."""
        self._for_all, self._patch, self._pending = for_all, patch, dict(_RUN_ONCE)

    def catch_up(self) -> bool:
        """Return whether such a library has been imported since the last time."""
        # If it is not installed, it is the project, which is followed anyway.
        installed = [each for each in take_loaded(self._pending) if is_installed(getfile(each[0]))]
        for kind, methods in installed:
            for name in vars(kind).keys() & methods:
                self._patch(kind, name, _within(self._for_all, getattr(kind, name)))
        return bool(installed)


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
