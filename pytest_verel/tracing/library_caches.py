"""Follow what Jinja keeps from one test for the next.

Loaders and extensions run only when a template is compiled, and so does a filter on a constant. An
imported template is rendered once. All tests depend on such code, since a template can be anywhere.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any

from pytest_verel.tracing.code_owners import is_installed

_RUN_ONCE = {
    "BaseLoader": ["load"],
    "Environment": ["compile"],
    "Template": ["_get_default_module", "_get_default_module_async"],
}

Block = Callable[[], AbstractContextManager[None]]


class JinjaTemplates:
    def __init__(self, for_all: Block, patch: Callable[[object, str, object], None]) -> None:
        """All tests depend on what runs within `for_all`."""
        self._for_all, self._patch = for_all, patch
        self._is_following = False

    def catch_up(self) -> bool:
        """Return whether Jinja has been imported since the last time."""
        jinja = sys.modules.get("jinja2")
        if self._is_following or not (jinja and hasattr(jinja, "BaseLoader")):
            return False
        if not is_installed(jinja.__file__ or ""):  # it is the project, which is followed anyway
            return False
        self._is_following = True
        for owner, names in _RUN_ONCE.items():
            kind = getattr(jinja, owner)
            for name in vars(kind).keys() & names:
                self._patch(kind, name, _within(self._for_all, getattr(kind, name)))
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

    return wraps(method)(call_async if iscoroutinefunction(method) else call)
