"""Put probes into a process that runs tests, and note the files that run without them."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType
from typing import Any

from pytest_verel.messages.trace_request import ProbedFile, TraceRequest
from pytest_verel.tracing import audit_events, effects, probes
from pytest_verel.tracing.effects import EffectClassifier
from pytest_verel.tracing.loaded_modules import module_files
from pytest_verel.tracing.trace import IMPORT, Activity, Effect, Trace
from pytest_verel.tracing.unmocked import os, path

#: These compile a function's bytecode, and would refuse a probe.
_READS_BYTECODE = re.compile(r"^\s*(from|import)\s+(numba|taichi|triton)\b", re.MULTILINE)
_EVENTS = effects.EVENTS | {"exec", "compile"}


class Tracer:
    def __init__(self, request: TraceRequest) -> None:
        targets, root = request.targets, request.root
        self.targets = {target.path: target for target in targets}
        #: A test's own stack ends where this folder's code called it.
        self._pytest = path.dirname(sys.modules["_pytest"].__file__ or "") + os.sep
        self.trace = Trace()
        self.table = probes.ProbeTable(self._note_callers)
        #: The code to import in place of a target's own.
        self.replacement: Callable[[ProbedFile, str], CodeType] = self._probed
        #: Called with each effect. A fork replaces it, to stop a test before it does harm.
        self.on_effect: Callable[[Effect], None] = self._note_effect
        #: Called when a target is about to be imported.
        self.before_import: Callable[[], None] | None = None
        self.effects = EffectClassifier(root, request.private)
        self._root, self._seen = root + os.sep, Effect.NONE
        self._by_file = {file: target for target in targets for file in target.locations}
        self._names = {path.basename(file) for file in self._by_file}
        self.target_of = cache(self._target_of)
        self._ours: list[CodeType] = []
        self._loading = 0
        self._active = self._has_spawned = False
        self.trace.unprobed = {t.path for t in targets if _READS_BYTECODE.search(t.text)}

    def start(self, patch: Callable[[object, str, object], None]) -> None:
        """`patch` sets an attribute, and the caller undoes that after `stop`."""
        self._probe_what_is_loaded()
        get_code = SourceFileLoader.get_code
        patch(SourceFileLoader, "get_code", lambda *call: self._get_code(get_code, *call))
        effects.audit_multiprocessing(patch)
        self._active = True
        audit_events.listen(_EVENTS, self._audit)

    def stop(self) -> None:
        """An audit hook cannot be removed, and a probe that is left in place does nothing."""
        self._active = False

    @contextmanager
    def unseen(self) -> Iterator[None]:
        """Forget the effects of starting a fork server, which are no test's doing."""
        seen = self._seen
        yield
        self._seen = seen

    def note_fork(self) -> None:
        self.effects.note_fork()

    def drain(self) -> Activity:
        seen, self._seen = self._seen, Effect.NONE
        self._has_spawned |= Effect.SPAWNS in seen
        if self._has_spawned and effects.has_children():
            seen |= Effect.HAS_CHILDREN
        return Activity(frozenset(self.table.drain()), seen)

    def _target_of(self, file: str) -> ProbedFile | None:
        if path.basename(file) not in self._names:
            return None
        return self._by_file.get(path.realpath(file))

    def _probe_what_is_loaded(self) -> None:
        """Put probes into what a conftest imported before the gate knew the change."""
        early = {t.path: t for file in module_files().values() if (t := self.target_of(file))}
        self.trace.imported_early = set(early)
        functions = probes.live_functions(self.target_of) if early else {}
        for name in (early.keys() & functions.keys()) - self.trace.unprobed:
            file = functions[name][0].__code__.co_filename
            plain = probes.by_place(probes.compile_plain(early[name].text, file))
            probed = probes.by_place(self._probed(early[name], file))
            for function in functions[name]:
                place = probes.place(function.__code__)
                if function.__code__ == plain.get(place):
                    function.__code__ = probed[place]
                elif place in plain:
                    self.trace.unprobed.add(name)

    def _get_code(self, get_code: Callable[..., Any], loader: SourceFileLoader, name: str) -> Any:
        target = self.target_of(str(loader.path))
        if target is None or target.path in self.trace.unprobed:
            return get_code(loader, name)
        if self.before_import:
            self.before_import()
        self._loading += 1
        try:
            code = get_code(loader, name)
            if code == probes.compile_plain(target.text, code.co_filename):
                code = self.replacement(target, code.co_filename)
                self._ours.append(code)
            return code
        finally:
            self._loading -= 1

    def _probed(self, target: ProbedFile, file: str) -> CodeType:
        module, names = probes.parse(target.text), {probe: probe for probe in target.probes}
        return probes.compile_probed(module, target.number, names, self.table, file)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._active:
            return
        if event in effects.EVENTS:
            if effect := self.effects.of(event, arguments):
                self.on_effect(effect)
            return
        file = arguments[1] if event == "compile" else getattr(arguments[0], "co_filename", None)
        target = self.target_of(file) if isinstance(file, str) else None
        if target and not (self._loading or any(code is arguments[0] for code in self._ours)):
            self.trace.unprobed.add(target.path)

    def _note_effect(self, effect: Effect) -> None:
        self._seen |= effect

    def _note_callers(self, probe: str) -> None:
        """Record the functions on the stack, since one may cache the result for a later test."""
        callers = self.trace.callers.setdefault(probe, set())
        frame: FrameType | None = sys._getframe(2)
        while frame and not (code := frame.f_code).co_filename.startswith(self._pytest):
            if code.co_filename.startswith("<frozen importlib"):
                callers.add(IMPORT)
            elif code.co_filename.startswith(self._root) or code.co_filename in self._by_file:
                callers.add((code.co_filename, code.co_firstlineno))
            frame = frame.f_back
