"""Watch the ways in which a check drives the project without calling it by name.

Test clients and commands turn "there is no such route or option" into an ordinary answer, so it is
noted here. While the project is faked, they answer with fakes too.
"""

import re
import shutil
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import wraps
from importlib import import_module
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any

from pytest_verel.session.plugins.can_fail import Fake, ProjectFaker

_Method = Callable[..., Any]
_LONGEST = 1000


class Clients:
    def __init__(self, faker: ProjectFaker, packages: Collection[str]) -> None:
        self._faker, self._packages = faker, frozenset(packages)
        self.complaints: list[str] = []
        self._faked_calls: set[str] = set()
        self._unwatched: dict[str, Callable[..., Any]] = {
            "argparse:ArgumentParser.error": self._argparse,
            "subprocess:Popen.__init__": self._start,
            "subprocess:Popen.communicate": self._communicate,
            "click.testing:CliRunner.invoke": self._click,
            "typer.testing:CliRunner.invoke": self._click,
            "django.test.client:Client.request": self._django,
            "flask:Flask.raise_routing_exception": self._flask,
            "werkzeug.test:Client.open": self._request,
            "starlette.applications:Starlette.__call__": self._starlette,
            "starlette.testclient:TestClient.request": self._request,
            "starlette.testclient:TestClient.__enter__": self._enter,
            "starlette.testclient:TestClient.__exit__": self._exit,
        }

    def watch(self) -> None:
        """Wrap the clients of the libraries that are loaded by now."""
        for target in [*self._unwatched]:
            module, owner, name = re.split(r":|\.(?=\w+$)", target)
            if module.partition(".")[0] in sys.modules:
                wrapper = self._unwatched.pop(target)
                with suppress(Exception):  # a test client needs packages of its own
                    _wrap(getattr(import_module(module), owner), name, wrapper)

    def reset(self) -> None:
        self.complaints, self._faked_calls = [], set()

    def _note(self, said: object) -> None:
        text = said.decode("utf-8", "replace") if isinstance(said, bytes) else str(said or "")
        if text and text[-_LONGEST:] not in self.complaints:
            self.complaints = [*self.complaints[-9:], text[-_LONGEST:]]

    def _note_route(self, method: str, path: str, status: int, is_routed: bool) -> None:
        """A 404 that a view gives is the project's answer, and no missing route."""
        if status == 405 or (status == 404 and not is_routed):
            self._note(f"no {'method' if status == 405 else 'route'} for {method} {path}")

    def _fake(self, *arguments: object) -> Fake:
        """The same request gets the same fake, until another one may have changed something."""
        call = ascii([each for each in arguments if isinstance(each, str | list | dict)])
        self._faked_calls.add(call)
        return Fake(self._faker, call, len(self._faked_calls))

    def _request(self, real: _Method, client: Any, *given: Any, **options: Any) -> Any:
        if self._faker.is_active:
            return self._fake(*given, *options.values())
        return real(client, *given, **options)

    def _enter(self, real: _Method, client: Any) -> Any:
        return client if self._faker.is_active else real(client)

    def _exit(self, real: _Method, client: Any, *error: object) -> Any:
        return None if self._faker.is_active else real(client, *error)

    def _django(self, real: _Method, client: Any, **options: Any) -> Any:
        response = self._request(real, client, **options)
        if not self._faker.is_active:
            request, status = response.wsgi_request, response.status_code
            self._note_route(request.method, request.path, status, bool(request.resolver_match))
        return response

    def _flask(self, real: _Method, app: Any, request: Any) -> Any:
        self._note_route(request.method, request.path, request.routing_exception.code, False)
        return real(app, request)

    async def _starlette(
        self, real: _Method, app: Any, scope: Any, receive: Any, send: Any
    ) -> None:
        async def noting(message: Any) -> None:
            if status := message.get("status"):
                self._note_route(scope.get("method"), scope["path"], status, "endpoint" in scope)
            await send(message)

        await real(app, scope, receive, noting)

    def _argparse(self, real: _Method, parser: Any, message: str) -> Any:
        self._note(message)
        return real(parser, message)

    def _click(self, real: _Method, *given: Any, **options: Any) -> Any:
        result = real(*given, **options)
        if result.exit_code and not self._faker.is_active:
            self._note(f"{result.output}\n{type(result.exception).__name__}: {result.exception}")
        return result

    def _start(self, real: _Method, process: Any, args: Any, *given: Any, **options: Any) -> None:
        if self._faker.is_active and self._is_own_command(args):
            process._verel_fake = self._fake(str(args))
            line = "exit 1" if self._faker.mode else "exit 0"
            real(process, line if options.get("shell") else ["sh", "-c", line], *given, **options)
        else:
            real(process, args, *given, **options)

    def _communicate(self, real: _Method, process: Any, *given: Any, **options: Any) -> Any:
        output, errors = real(process, *given, **options)
        if (fake := getattr(process, "_verel_fake", None)) is not None:
            return fake.stdout, fake.stderr
        if process.returncode:
            self._note(errors or output)
        return output, errors

    def _is_own_command(self, args: Any) -> bool:
        """Whether it names one of the project's files or packages, or is a script that does."""
        words = [*map(str, args)] if isinstance(args, list | tuple) else str(args).split()
        with suppress(OSError, ValueError):
            if any(
                self._faker.owns(str(Path(w).resolve())) for w in words[1:] if Path(w).is_file()
            ):
                return True
        if program := shutil.which(words[0]):
            with Path(program).open("rb") as file:
                start = file.read(2000).decode("utf-8", "replace")
            if start.startswith("#!"):
                if self._faker.owns(str(Path(program).resolve())):
                    return True
                words += re.findall(r"(?m)^(?:from|import) .*", start)
        imported = re.findall(r"(?:-m|from|import) +(\w+)", " ".join(words))
        return not self._packages.isdisjoint(imported)


def _wrap(owner: type, name: str, wrapper: _Method) -> None:
    real = getattr(owner, name)

    @wraps(real)
    def method(*given: Any, **options: Any) -> Any:
        return wrapper(real, *given, **options)

    @wraps(real)
    async def coroutine(*given: Any, **options: Any) -> Any:
        return await wrapper(real, *given, **options)

    # Starlette tells the versions of ASGI apart by whether `__call__` is a coroutine function.
    setattr(owner, name, coroutine if iscoroutinefunction(real) else method)
