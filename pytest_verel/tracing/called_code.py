"""Tell which of the project's functions ran and who called them, and when its modules run."""

import sys
import threading
from _thread import get_ident
from collections.abc import Callable
from opcode import opname
from sys import _current_frames as current_frames
from types import CodeType, FrameType
from typing import Any

from pytest_verel.messages.selection import Place
from pytest_verel.tracing.audit_events import address
from pytest_verel.tracing.unmocked import getframe

_MODULE = "<module>"
#: The ids of `sys.monitoring` that Python has not set aside for another kind of tool.
_FREE_TOOL_IDS = (4, 3)


class CallWatcher:
    """It uses `sys.setprofile`, which sees each call of any function, and leaves coverage alone."""

    def __init__(
        self, on_start: Callable[[FrameType], None], on_end: Callable[[CodeType], None]
    ) -> None:
        """The callbacks are for the top-level code of a module."""
        self._on_start, self._on_end = on_start, on_end
        #: The file that each watched `co_filename` stands for. Moved bytecode keeps its old one.
        self.files: dict[str, str] = {}
        #: The globals and attributes that each function's code spells out.
        self.names: dict[Place, tuple[str, ...]] = {}
        self._called: set[Place] = set()
        #: Each caller and callee, by their addresses, since code is slow to hash.
        self._pairs: dict[tuple[int, int], tuple[CodeType, CodeType]] = {}
        self._profile: Any = None

    def start(self) -> None:
        files, called, running = self.files, self._called, set()

        def profile(frame: FrameType, event: str, argument: object) -> None:
            if event == "call":
                if (
                    frame.f_globals.get("__file__", "") in files
                    or "__name__" not in frame.f_globals
                ):
                    code = frame.f_code
                    if code.co_name != _MODULE:
                        called.add((code.co_filename, code.co_firstlineno, code.co_name))
                        self._note_caller(frame, code)
                    elif code.co_filename in files:
                        running.add(frame)
                        self._on_start(frame)
            elif running and event == "return" and frame in running:
                running.remove(frame)
                # This event also comes when an error ends the import.
                if opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN"):
                    self._on_end(frame.f_code)

        if sys.getprofile() is None:
            self._profile = profile
            threading.setprofile(profile)
            sys.setprofile(profile)

    def stop(self) -> None:
        if self._profile and sys.getprofile() in (self._profile, None):
            threading.setprofile(None)
            sys.setprofile(None)
        self._profile = None

    def watch(self, code: CodeType, file: str) -> None:
        """Watch this code, and all that is inside it."""
        self.files[code.co_filename] = self.files[file] = file
        found = [code]
        for each in found:
            found += [inner for inner in each.co_consts if type(inner) is CodeType]
            place = file, each.co_firstlineno, each.co_name
            self.names[place] = self.names.get(place, ()) + each.co_names
            self._listen_to(each)

    def _listen_to(self, code: CodeType) -> None:
        """A profiler hears of all code anyway."""

    def drain(self) -> set[Place] | None:
        """Return what has run since the last time, or None if we may have missed some of it."""
        called = self._called.copy()
        self._called -= called
        if self._profile is None or sys.getprofile() is not self._profile:
            if self._profile and sys.getprofile() is None:  # a test's own profiler has ended
                sys.setprofile(self._profile)
            return None
        files = self.files
        return {(files[file], line, name) for file, line, name in called if file in files}

    def call_pairs(self) -> list[tuple[Place, Place]]:
        """Return each function with each that it was seen to call, even through a library."""
        files = self.files

        def place(code: CodeType) -> Place:
            return files[code.co_filename], code.co_firstlineno, code.co_name

        return [
            (place(caller), place(callee))
            for caller, callee in [*self._pairs.values()]
            if caller.co_name != _MODULE and callee.co_filename in files
        ]

    def _note_caller(self, frame: FrameType, code: CodeType) -> bool:
        """Return whether the code has a caller that it never had before."""
        caller = self._innermost(frame.f_back)
        if caller and (address(caller), address(code)) in self._pairs:
            return False
        known, threads = len(self._pairs), current_frames()
        threads.pop(get_ident(), None)
        callers = [caller, *map(self._innermost, threads.values())]  # which may wait for its result
        self._pairs.update({(address(one), address(code)): (one, code) for one in callers if one})
        return len(self._pairs) > known

    def _innermost(self, frame: FrameType | None) -> CodeType | None:
        files = self.files
        while frame:
            # By its globals first, since asking a frame for its code calls every audit hook.
            file = frame.f_globals.get("__file__")
            if (file is None or file in files) and (code := frame.f_code).co_filename in files:
                return code
            frame = frame.f_back
        return None


if sys.version_info >= (3, 12):
    from sys import monitoring

    #: A generator that one test starts may be resumed by another.
    _ENTERED = monitoring.events.PY_START | monitoring.events.PY_RESUME

    class MonitoringWatcher(CallWatcher):
        """It hears of each of the project's functions until a call is from a known caller."""

        _tool: int | None = None

        def start(self) -> None:
            self._entered: list[CodeType] = []
            #: The functions that we no longer hear of, and by address, all that have ever run.
            self._muted: list[CodeType] = []
            self._ever_run: dict[int, CodeType] = {}
            self._tool = next((n for n in _FREE_TOOL_IDS if not monitoring.get_tool(n)), None)
            if self._tool is not None:
                monitoring.use_tool_id(self._tool, "pytest-verel")
                self._register(self._tool, self._enter, self._leave)

        def stop(self) -> None:
            if self._tool is not None:
                self._register(self._tool, None, None)
                monitoring.free_tool_id(self._tool)
            self._tool = None

        def _listen_to(self, code: CodeType) -> None:
            if self._tool is not None:
                more = monitoring.events.PY_RETURN if code.co_name == _MODULE else 0
                monitoring.set_local_events(self._tool, code, _ENTERED | more)

        def drain(self) -> set[Place] | None:
            if (tool := self._tool) is None or monitoring.get_tool(tool) != "pytest-verel":
                return None
            entered, self._entered = self._entered, []
            self._unmute(tool)
            files = self.files
            return {(files[c.co_filename], c.co_firstlineno, c.co_name) for c in entered}

        def _unmute(self, tool: int) -> None:
            muted, self._muted = self._muted, []
            for code in muted:  # `restart_events` would also wake each event of coverage.py
                monitoring.set_local_events(tool, code, 0)
                monitoring.set_local_events(tool, code, _ENTERED)

        def _register(self, tool: int, enter: Any, leave: Any) -> None:
            monitoring.register_callback(tool, monitoring.events.PY_START, enter)
            monitoring.register_callback(tool, monitoring.events.PY_RESUME, enter)
            monitoring.register_callback(tool, monitoring.events.PY_RETURN, leave)

        def _enter(self, code: CodeType, offset: int) -> object:
            if code.co_filename not in self.files:  # an earlier session of this process watched it
                return None
            if code.co_name == _MODULE:
                self._on_start(getframe(1))
                return None
            self._entered.append(code)
            has_new_caller = self._note_caller(getframe(1), code)
            if address(code) not in self._ever_run:
                self._ever_run[address(code)] = code
                self._unmute(self._tool or 0)  # to hear of all that it calls
            elif not has_new_caller:
                self._muted.append(code)
                return monitoring.DISABLE
            return None

        def _leave(self, code: CodeType, offset: int, value: object) -> None:
            self._on_end(code)

    Watcher = MonitoringWatcher
else:
    Watcher = CallWatcher
