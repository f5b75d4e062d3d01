"""Report what a test replaces for a while. A cache that is filled meanwhile may keep the result."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

from pytest_verel.tracing.loaded_modules import take_loaded


def _attribute(patch: object, target: object, name: object = "", *_: Any, **__: Any) -> object:
    return target if isinstance(target, str) else name


def _mapping(patch: object, dic: object, *_: Any, **__: Any) -> object:
    return dic


#: The methods that replace something, and how to tell from their arguments its name or its mapping.
_REPLACING: dict[tuple[str, str], dict[str, Any]] = {
    ("_pytest.monkeypatch", "MonkeyPatch"): {
        "setattr": _attribute,
        "delattr": _attribute,
        "setitem": _mapping,
        "delitem": _mapping,
    },
    ("unittest.mock", "_patch"): {"__enter__": lambda patch: patch.attribute},
    ("unittest.mock", "_patch_dict"): {"_patch_dict": lambda patch: patch.in_dict},
}


class Mocks:
    def __init__(
        self, report: Callable[[object], None], patch: Callable[[object, str, object], None]
    ) -> None:
        """`report` gets a dotted name, or the mapping in which an entry is replaced."""
        self._report, self._patch, self._pending = report, patch, dict(_REPLACING)
        self._follows_settings = False

    def catch_up(self) -> bool:
        """Return whether a module that makes mocks has been imported since the last time."""
        if signal := getattr(sys.modules.get("django.core.signals"), "setting_changed", None):
            self._follow_settings(signal)
        for kind, methods in (loaded := take_loaded(self._pending)):
            for name, replaced in methods.items():
                self._patch(kind, name, self._reporting(getattr(kind, name), replaced))
        return bool(loaded)

    def _follow_settings(self, signal: Any) -> None:
        if not self._follows_settings:
            self._follows_settings = True
            signal.connect(self._setting_changed)  # which holds it weakly

    def _setting_changed(self, setting: str, **rest: object) -> None:
        self._report(setting)

    def _reporting(self, method: Callable[..., Any], replaced: Callable[..., object]) -> object:
        @wraps(method)
        def replace(*arguments: object, **options: object) -> object:
            __tracebackhide__ = True
            with suppress(Exception):  # the method itself will say what is wrong with them
                self._report(replaced(*arguments, **options))
            return method(*arguments, **options)

        return replace
