"""What to do about an issue. It goes by kinds and types, and never by the words of a message."""

from collections.abc import Collection

from pytest_verel.bus.vocabulary import Action

#: A test that meets one of these, or a subclass, was let down by something outside the code.
_TRANSIENT = frozenset(
    {
        *("builtins.ConnectionError", "builtins.TimeoutError", "socket.gaierror"),
        *("requests.ConnectionError", "requests.Timeout"),
        *("httpx.NetworkError", "httpx.TimeoutException", "aiohttp.ClientConnectionError"),
        *("urllib3.MaxRetryError", "urllib3.TimeoutError", "subprocess.TimeoutExpired"),
    }
)
_DEPENDENCY_ERRORS = frozenset({"importlib.PackageNotFoundError", "pkg_resources.ResolutionError"})


def triage_test(phase: str, ancestry: Collection[str], *, lacks_dependency: bool) -> Action:
    """Choose the action for a failed test. `ancestry` names each class as `package.Class`.

    `lacks_dependency` is for an import that failed, of something that is not the project's own.
    """
    if not _DEPENDENCY_ERRORS.isdisjoint(ancestry) or lacks_dependency:
        return Action.REGEN_LOCKFILE
    # Reaching for the network while a module is imported is a fault of its own.
    if phase != "collect" and not _TRANSIENT.isdisjoint(ancestry):
        return Action.RETRY
    return Action.FIX
