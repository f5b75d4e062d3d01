"""What an HTTP client keeps from one request for the next, such as the cookie of a login."""

from collections.abc import Callable
from operator import attrgetter

_OF_HTTPX = attrgetter("cookies.jar", "headers.raw", "params", "auth")
#: By the module and the name of a base class. Starlette's `TestClient` is one of httpx's.
_KEPT = {
    ("httpx._client", "BaseClient"): _OF_HTTPX,
    ("httpx2._client", "BaseClient"): _OF_HTTPX,
    ("requests.sessions", "Session"): attrgetter("cookies", "headers", "params", "auth"),
    ("werkzeug.test", "Client"): attrgetter("_cookies"),
    ("django.test.client", "RequestFactory"): attrgetter("cookies", "defaults"),
}


def client_state(value: object) -> Callable[[], str] | None:
    """If it is such a client, return a function that describes what it keeps."""
    bases = ((base.__module__, base.__name__) for base in type(value).__mro__)
    kept = next((_KEPT[base] for base in bases if base in _KEPT), None)
    return kept and (lambda: repr(kept(value)))
