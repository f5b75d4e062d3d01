"""Follow what Django keeps from one test for the next: compiled templates, and its cache."""

import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from inspect import signature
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
        if (backend := sys.modules.get(_IN_MEMORY)) is None:
            return
        if not self._follows_cache:
            self._follows_cache = True
            for name in ("get", "has_key", "add"):
                method = getattr(backend.LocMemCache, name)
                self._patch(backend.LocMemCache, name, self._reporting_hits(method))
        before, self._left = self._left, {}
        for entries in [*backend._caches.values()]:
            for key, value in [*entries.items()]:
                old = before.get(place := (id(entries), key))
                self._left[place] = old if old and old[0] is value else (value, scope)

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

    def _reporting_hits(self, method: Method) -> Method:
        """A test that is served an entry depends on all that the test which left it ran."""
        parameters = signature(method)

        @wraps(method)
        def look_up(cache: Any, *arguments: object, **options: object) -> object:
            given = parameters.bind(cache, *arguments, **options).arguments
            key = cache.make_key(given["key"], given.get("version"))
            value, filler = self._left.get((id(cache._cache), key), (None, ""))
            if filler and cache._cache.get(key) is value:
                self._recorder.wrote_state(filler, name := f"Django's cache after {filler}")
                self._recorder.reads_state(keys.STATE + name)
            return method(cache, *arguments, **options)

        return look_up
