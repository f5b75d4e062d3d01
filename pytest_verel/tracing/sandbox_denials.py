"""Tells, from inside the sandbox, whether a failure may be the sandbox's doing."""

import os
import sys
from collections.abc import Iterator
from typing import Any

_NETWORK = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")
_ENVIRONMENT_ERRORS = (OSError, ImportError, MemoryError)
_ENVIRONMENT_ERROR_NAMES = ("OperationalError", "SubprocessError")


class SandboxDenials:
    """Records denied network use and missing variables, which code may hide behind other errors."""

    def __init__(self, project: str) -> None:
        self.network = False
        self.missing_variable: str | None = None
        sys.addaudithook(self._on_audit_event)
        kind: Any = type(os.environ)
        look_up = kind.__getitem__

        def noting(environ: Any, name: str) -> Any:
            try:
                return look_up(environ, name)
            except KeyError:
                if is_own(_caller(), project):
                    self.missing_variable = name
                raise

        kind.__getitem__ = noting

    def reset(self) -> None:
        self.network, self.missing_variable = False, None

    def explain(self, error: BaseException) -> str | None:
        if self.network:
            return "it needs the network"
        if not isinstance(error, Exception) or isinstance(error, AssertionError):
            return None
        if self.missing_variable:
            return f"it may need the variable {self.missing_variable}"
        return "the sandbox may be in its way" if any(map(_is_refusal, _chain(error))) else None

    def _on_audit_event(self, event: str, arguments: object) -> None:
        self.network |= event in _NETWORK


def is_own(file: object, project: str) -> bool:
    return str(file).startswith(project + os.sep) and "site-packages" not in str(file)


def _caller() -> str:
    """Return the file that read the variable, skipping `os.getenv` and `Mapping.get`."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
        frame = frame.f_back
    return frame.f_code.co_filename


def _is_refusal(error: BaseException) -> bool:
    is_by_name = any(kind.__name__ in _ENVIRONMENT_ERROR_NAMES for kind in type(error).__mro__)
    return isinstance(error, _ENVIRONMENT_ERRORS) or is_by_name or "start new thread" in str(error)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):  # it can be a loop
        if error:
            yield error
            error = error.__cause__ or error.__context__
