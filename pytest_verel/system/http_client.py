"""The client of `verel serve`. It uses no redirect and no proxy: both would see the token."""

import http.client
import json
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

from pytest_verel.errors import ForbiddenError, SettingsError, StoreError
from pytest_verel.messages.text import clip

_CONNECT_SECONDS, _ANSWER_SECONDS = 5, 120
_KINDS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}


class Server:
    def __init__(self, url: str, token: str) -> None:
        try:
            parts = urlsplit(url)
            self._kind, self._host, self._port = _KINDS[parts.scheme], parts.hostname, parts.port
        except (ValueError, KeyError):
            self._host = None
        if not self._host:
            raise SettingsError("the server's address must be a URL such as http://localhost:8765")
        if not (token and token.isascii() and token.isprintable()):
            raise SettingsError("set VEREL_BRAIN_TOKEN to what `verel token new` printed")
        self._path, self._token = parts.path.rstrip("/"), token
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{self._path}"

    def call(self, route: str, question: Mapping[str, object]) -> Any:
        path = f"{self._path}/v1/{route}"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            connection = self._kind(self._host or "", self._port, timeout=_CONNECT_SECONDS)
            with closing(connection):
                connection.connect()
                connection.sock.settimeout(_ANSWER_SECONDS)
                with suppress(BrokenPipeError, ConnectionResetError):  # it may have said why
                    connection.request("POST", path, json.dumps(question), headers)
                response = connection.getresponse()
                content = response.read()
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise StoreError(f"the server at {self.address} cannot be reached: {error}") from error
        reason = "this is not `verel serve`"
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            answer = json.loads(content)
            if response.status == http.client.OK:
                return answer["result"]
            reason = clip(str(answer["error"]))
        if reason.startswith("there is no action"):
            reason += ". It is older than this client: upgrade `verel serve`"
        kind = ForbiddenError if response.status == http.client.FORBIDDEN else StoreError
        raise kind(f"the server at {self.address} answered {response.status}: {reason}")
