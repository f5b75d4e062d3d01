"""Requests and replies between two processes, as lines of JSON on a pair of pipes.

Either side may ask, from any thread, and may ask back while it answers. A request with all that is
asked on its behalf is a conversation, which one thread conducts on each side. The two main threads
share one. A side that does not `serve` has no thread of its own, and reads only while it waits.
"""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from json import dumps, loads  # by name, like those of `os`, since a test may mock the module's
from os import getpid, read, urandom, write
from typing import Any, NoReturn

from pytest_verel.errors import VerelError

_MAIN = "main"


class ChannelClosedError(VerelError):
    def __init__(self) -> None:
        super().__init__("the engine's process has ended, so there is no verdict")


class Channel:
    def __init__(self, reading: int, writing: int, answer: Callable[[Any], Any]) -> None:
        self._reading, self._writing, self._answer = reading, writing, answer
        #: Called when the main thread is interrupted while the other side works for it.
        self.on_interrupt: Callable[[], None] = lambda: None
        self._pid, self._unread = getpid(), bytearray()
        self._inboxes: dict[str, deque[tuple[bool, Any]]] = {_MAIN: deque()}
        self._arrival, self._sending = threading.Condition(), threading.Lock()
        self._has_reader = self._is_closed = False
        self._thread = threading.local()

    def ask(self, request: Any) -> Any:
        is_main = threading.current_thread() is threading.main_thread()
        if name := _MAIN if is_main else getattr(self._thread, "conversation", None):
            return self._converse(name, request)
        self._inboxes[name := urandom(8).hex()] = deque()
        self._thread.conversation = name
        try:
            return self._converse(name, request)
        finally:
            del self._inboxes[name], self._thread.conversation

    def serve(self, at_the_end: Callable[[], None]) -> NoReturn:
        """Answer for ever. A thread calls `at_the_end` as soon as the other side has gone."""

        def listen() -> None:
            with suppress(ChannelClosedError):
                while True:
                    self._deliver(*self._read())
            at_the_end()

        self._has_reader = True
        threading.Thread(target=listen, daemon=True).start()
        while True:
            with suppress(KeyboardInterrupt):  # what it was meant for has ended
                self._reply(_MAIN, self._next(_MAIN)[1])

    def _converse(self, name: str, request: Any) -> Any:
        self._send(name, True, request)
        try:
            return self._await_reply(name)
        except ChannelClosedError:
            raise
        except BaseException:  # from a signal. The reply must not be taken for the next one's.
            try:
                self.on_interrupt()
                self._await_reply(name)
            except BaseException:
                self._is_closed = True
            raise

    def _await_reply(self, name: str) -> Any:
        while True:
            is_request, body = self._next(name)
            if not is_request:
                return body
            self._reply(name, body)

    def _reply(self, name: str, request: Any) -> None:
        self._send(name, False, self._answer(request))

    def _reply_in_thread(self, name: str, request: Any) -> None:
        self._thread.conversation = name
        with suppress(ChannelClosedError):
            self._reply(name, request)
        del self._inboxes[name]

    def _next(self, name: str) -> tuple[bool, Any]:
        """Wait for a message of this conversation. One waiting thread reads for all of them."""
        inbox = self._inboxes[name]
        while True:
            with self._arrival:
                self._arrival.wait_for(lambda: inbox or not self._has_reader)
                if inbox:
                    return inbox.popleft()
                self._has_reader = True
            try:
                self._deliver(*self._read())
            finally:
                with self._arrival:
                    self._has_reader = False
                    self._arrival.notify_all()

    def _deliver(self, name: str, is_request: bool, body: Any) -> None:
        with self._arrival:
            if name in self._inboxes:
                self._inboxes[name].append((is_request, body))
                self._arrival.notify_all()
            else:
                self._inboxes[name] = deque()
                threading.Thread(
                    target=self._reply_in_thread, args=(name, body), daemon=True
                ).start()

    def _read(self) -> Any:
        while (end := self._unread.find(b"\n")) < 0:
            try:
                more = read(self._reading, 1 << 20)
            except OSError:  # a test has closed it
                more = b""
            if not more:
                raise ChannelClosedError
            self._unread += more
        line, self._unread = self._unread[:end], self._unread[end + 1 :]
        return loads(line)

    def _send(self, name: str, is_request: bool, body: Any) -> None:
        if self._is_closed or getpid() != self._pid:
            raise ChannelClosedError
        unsent = memoryview(f"{dumps([name, is_request, body])}\n".encode())
        try:
            with self._sending:
                while unsent:
                    unsent = unsent[write(self._writing, unsent) :]
        except OSError:
            raise ChannelClosedError from None
