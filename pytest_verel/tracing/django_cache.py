"""Notice when a test is served from what another left in Django's cache, as by `cache_page`."""

import sys
from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

#: The other backends keep files or reach a server, which is seen anyway.
_IN_MEMORY = "django.core.cache.backends.locmem"


class DjangoCache:
    def __init__(
        self, patch: Callable[[object, str, object], None], on_hit: Callable[[str], None]
    ) -> None:
        """`on_hit` gets the scope that left the entry."""
        self._patch, self._on_hit = patch, on_hit
        self._is_patched = False
        #: By its cache's id and its key, each entry's pickle and the scope that left it.
        self._left: dict[tuple[int, str], tuple[bytes, str]] = {}

    def note_entries(self, scope: str) -> None:
        """Charge the entries that are new to the scope that has just ended."""
        if (backend := sys.modules.get(_IN_MEMORY)) is None:
            return
        if not self._is_patched:
            self._is_patched = True
            for name in ("get", "has_key", "add"):
                method = getattr(backend.LocMemCache, name)
                self._patch(backend.LocMemCache, name, self._reporting(method))
        before, self._left = self._left, {}
        for entries in [*backend._caches.values()]:
            for key, value in [*entries.items()]:
                old = before.get(place := (id(entries), key))
                self._left[place] = old if old and old[0] is value else (value, scope)

    def _reporting(self, method: Callable[..., object]) -> Callable[..., object]:
        parameters = signature(method)

        @wraps(method)
        def look_up(cache: Any, *arguments: object, **options: object) -> object:
            given = parameters.bind(cache, *arguments, **options).arguments
            key = cache.make_key(given["key"], given.get("version"))
            value, scope = self._left.get((id(cache._cache), key), (None, ""))
            if scope and cache._cache.get(key) is value:
                self._on_hit(scope)
            return method(cache, *arguments, **options)

        return look_up
