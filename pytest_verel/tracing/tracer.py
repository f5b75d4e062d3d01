"""Puts the probes into a process that runs tests, and notices where they are missing."""

import re
import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType
from typing import Any

import pytest

from pytest_verel.execution.child.unmocked import os, path
from pytest_verel.tracing import effects
from pytest_verel.tracing import probes
from pytest_verel.tracing.effects import Effect, Effects
from pytest_verel.messages.mutation import Target
from pytest_verel.tracing.trace import Footprint, Reach

#: Stands among a probe's callers when it ran during an import.
IMPORT = ("<import>", 0)
#: These compile a function's bytecode, and would refuse a probe.
_READS_BYTECODE = re.compile(r"^\s*(from|import)\s+(numba|taichi|triton)\b", re.MULTILINE)
_EVENTS = effects.EVENTS | {"exec", "compile"}
_PYTEST = path.dirname(sys.modules["_pytest"].__file__ or "") + os.sep


class Watcher:
    def __init__(self, targets: Sequence[Target], root: str, private: Sequence[str]) -> None:
        self.reach = Reach()
        self.table = probes.Table(self._note_callers)
        #: The code to import in place of a target's own.
        self.replacement: Callable[[Target, str], CodeType] = self._probed
        #: Hears of each effect. A fork puts its guard here.
        self.on_effect: Callable[[Effect], None] = self._note_effect
        self.effects = Effects(root, private)
        self._root, self._seen = root + os.sep, Effect.NONE
        self._by_file = {file: target for target in targets for file in target.files}
        self._names = {path.basename(file) for file in self._by_file}
        self.target_of = cache(self._target_of)
        self._ours: list[CodeType] = []
        self._loading = 0
        self._patch = pytest.MonkeyPatch()
        self._active = self._has_spawned = False
        self.reach.unseen = {t.path for t in targets if _READS_BYTECODE.search(t.text)}

    def start(self) -> None:
        self._probe_what_is_loaded()
        get_code = SourceFileLoader.get_code
        self._patch.setattr(
            SourceFileLoader, "get_code", lambda *call: self._get_code(get_code, *call)
        )
        effects.audit_multiprocessing(self._patch.setattr)
        self._active = True
        sys.addaudithook(self._audit)

    def stop(self) -> None:
        """An audit hook cannot be removed, and a probe that is left in place does nothing."""
        self._active = False
        self._patch.undo()

    def note_fork(self) -> None:
        """The zygote's, which is no test's doing."""
        self._seen = Effect.NONE
        self.effects.note_fork()

    def drain(self) -> Footprint:
        seen, self._seen = self._seen, Effect.NONE
        self._has_spawned |= Effect.SPAWNS in seen
        if self._has_spawned and effects.has_children():
            seen |= Effect.HAS_COMPANY
        return Footprint(frozenset(self.table.drain()), seen)

    def _target_of(self, file: str) -> Target | None:
        if path.basename(file) not in self._names:
            return None
        return self._by_file.get(path.realpath(file))

    def _probe_what_is_loaded(self) -> None:
        """A conftest is loaded before the gate knows the change, and may have imported anything."""
        # Past `__getattribute__`, which would wake a lazy module.
        modules = [m for m in list(sys.modules.values()) if issubclass(type(m), type(sys))]
        files = (object.__getattribute__(module, "__dict__").get("__file__") for module in modules)
        early = {t.path: t for f in files if isinstance(f, str) and (t := self.target_of(f))}
        self.reach.early = set(early)
        functions = probes.live_functions(self.target_of) if early else {}
        for name in (early.keys() & functions.keys()) - self.reach.unseen:
            file = functions[name][0].__code__.co_filename
            plain = probes.by_place(probes.compile_plain(early[name].text, file))
            probed = probes.by_place(self._probed(early[name], file))
            for function in functions[name]:
                place = probes.place(function.__code__)
                if function.__code__ == plain.get(place):
                    function.__code__ = probed[place]
                elif place in plain:
                    self.reach.unseen.add(name)

    def _get_code(self, get_code: Callable[..., Any], loader: SourceFileLoader, name: str) -> Any:
        target = self.target_of(str(loader.path))
        if target is None or target.path in self.reach.unseen:
            return get_code(loader, name)
        self._loading += 1
        try:
            code = get_code(loader, name)
            if code == probes.compile_plain(target.text, code.co_filename):
                code = self.replacement(target, code.co_filename)
                self._ours.append(code)
            return code
        finally:
            self._loading -= 1

    def _probed(self, target: Target, file: str) -> CodeType:
        module, names = probes.parse(target.text), {probe: probe for probe in target.probes}
        return probes.compile_probed(module, target.number, names, self.table, file)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or not self._active:
            return
        if event in effects.EVENTS:
            if effect := self.effects.of(event, arguments):
                self.on_effect(effect)
            return
        file = arguments[1] if event == "compile" else getattr(arguments[0], "co_filename", None)
        target = self.target_of(file) if isinstance(file, str) else None
        if target and not (self._loading or any(code is arguments[0] for code in self._ours)):
            self.reach.unseen.add(target.path)

    def _note_effect(self, effect: Effect) -> None:
        self._seen |= effect

    def _note_callers(self, probe: str) -> None:
        """One of them may keep the result for a later test."""
        callers = self.reach.callers.setdefault(probe, set())
        frame: FrameType | None = sys._getframe(2)
        while frame and not (code := frame.f_code).co_filename.startswith(_PYTEST):
            if code.co_filename.startswith("<frozen importlib"):
                callers.add(IMPORT)
            elif code.co_filename.startswith(self._root) or code.co_filename in self._by_file:
                callers.add((code.co_filename, code.co_firstlineno))
            frame = frame.f_back
