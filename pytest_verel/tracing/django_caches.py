"""Follow what Django keeps from one test for the next: compiled templates, and its cache."""

import sys
from collections.abc import Callable, Iterable
from functools import wraps
from hashlib import sha256
from importlib import import_module
from typing import Any, Protocol

from pytest_verel.messages import selection as keys

#: The scope in which a template is read and compiled. Its name follows.
TEMPLATE = f"{keys.STATE}template "
#: The other backends keep files or reach a server, which is seen anyway.
_IN_MEMORY = "django.core.cache.backends.locmem"

Method = Callable[..., object]


class Recorder(Protocol):
    is_active: bool

    def enter(self, scope: str) -> None: ...

    def leave(self, scope: str) -> None: ...

    def reads_state(self, scope: str) -> None: ...

    def wrote_state(self, scope: str, name: str) -> None: ...

    def uses(self, scope: str, others: Iterable[str]) -> None: ...


class DjangoCaches:
    def __init__(self, recorder: Recorder, patch: Callable[[object, str, object], None]) -> None:
        self._recorder, self._patch = recorder, patch
        self._follows_templates = self._follows_cache = False
        #: By its cache's id and its key, each entry's pickle and the scope that left it.
        self._left: dict[tuple[int, str], tuple[bytes, str]] = {}

    def catch_up(self, scope: str) -> None:
        """Follow the parts that Django has loaded, and charge the new entries to that scope."""
        if "django.template" in sys.modules and not self._follows_templates:
            self._follows_templates = True
            loader = import_module("django.template.loaders.cached").Loader
            self._patch(loader, "get_template", self._compiling_apart(loader.get_template))
        if not hasattr(sys.modules.get("django.core.cache"), "caches"):
            return
        backend = import_module(_IN_MEMORY)  # before a test does, whose look-ups we would miss
        if not self._follows_cache:
            self._follows_cache = True
            kind = backend.LocMemCache  # each look-up asks this method about the final key
            self._patch(kind, "_has_expired", self._reporting_look_ups(kind._has_expired))
        before, self._left = self._left, {}
        for entries in [*backend._caches.values()]:
            for key, value in [*entries.items()]:
                old = before.get(place := (id(entries), key))
                if old and old[0] is value:
                    self._left[place] = old
                else:
                    self._left[place] = value, scope
                    self._recorder.uses(scope, [keys.LEFT + _digest(key)])

    def _compiling_apart(self, method: Method) -> Method:
        """Each user of a template depends on its file, and on the code that compiled it."""
        recorder = self._recorder

        @wraps(method)
        def get_template(loader: Any, template_name: str, skip: object = None) -> object:
            if not recorder.is_active:
                return method(loader, template_name, skip)
            recorder.reads_state(scope := f"{TEMPLATE}{template_name}")
            if loader.cache_key(template_name, skip) in loader.get_template_cache:
                return method(loader, template_name, skip)
            recorder.enter(scope)
            try:
                return method(loader, template_name, skip)
            finally:
                recorder.leave(scope)

        return get_template

    def _reporting_look_ups(self, method: Method) -> Method:
        """A test that is served an entry depends on all that the test which left it ran."""

        @wraps(method)
        def look_up(cache: Any, key: str) -> object:
            self._recorder.reads_state(keys.SOUGHT + _digest(key))
            value, filler = self._left.get((id(cache._cache), key), (None, ""))
            if filler and cache._cache.get(key) is value:
                self._recorder.wrote_state(filler, name := keys.CACHED_BY + filler)
                self._recorder.reads_state(keys.STATE + name)
            return method(cache, key)

        return look_up


def _digest(key: str) -> str:
    """A key may hold a secret, such as that of a session."""
    return sha256(ascii(key).encode()).hexdigest()[:12]
