"""Record what each scope of a session depends on, such as a test, a fixture or an import."""

import gc
import linecache
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from threading import active_count, get_ident  # by name, since a test may mock the module's
from types import CodeType, FrameType, FunctionType
from typing import Any

from pytest_verel.messages import selection as keys
from pytest_verel.messages.selection import DependencyTrace, Place
from pytest_verel.tracing import audit_events, effects
from pytest_verel.tracing.called_code import Watcher
from pytest_verel.tracing.code_owners import Owner, is_installed, is_standard, owner_of
from pytest_verel.tracing.django_caches import TEMPLATE, DjangoCaches
from pytest_verel.tracing.library_caches import LibraryCaches
from pytest_verel.tracing.loaded_modules import module_files
from pytest_verel.tracing.mocks import Mocks
from pytest_verel.tracing.outside_reads import OutsideReads, caller, importer, report_calls
from pytest_verel.tracing.scopes import Scope, Scopes
from pytest_verel.tracing.shared_state import SharedState
from pytest_verel.tracing.unmocked import getframe, os, path
from pytest_verel.tracing.variables import Variables


class DependencyRecorder:
    """It implements `outside_reads.Listener` and `django_caches.Recorder`."""

    def __init__(self) -> None:
        self.is_active = False
        self._watcher = Watcher(self._module_starts, self._module_ends)
        self._outside = OutsideReads(self)
        self._state = SharedState(self._watcher.files.__contains__)
        self._scopes = Scopes()
        self._modules: dict[str, tuple[str, str]] = {}
        self._failed_imports: set[str] = set()
        self._has_spawned = False
        self._variables = Variables()
        self._outside.events.update({"exec": self._exec, "object.__setattr__": self._set})

    def start(self, patch: Callable[[object, str, object], None]) -> None:
        """`patch` sets an attribute, and the caller undoes that after `stop`."""
        self._watcher.start()
        self._watch_what_is_loaded()
        self._outside.start(patch)
        report_calls(patch, gc, "collect", self._let_go)
        self._django = DjangoCaches(self, patch)
        self._libraries = LibraryCaches(self._for_all, patch)
        self._mocks = Mocks(self._mocked, patch)
        events = self._outside.events

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if self.is_active:
                try:
                    events[event](*arguments)
                except Exception:  # an audit hook that raises would fail the test
                    self.depends(f"{keys.UNSEEN}it could not be followed", None)

        audit_events.listen(events, audit)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.stop)
        self.is_active = True

    def stop(self) -> None:
        self.is_active = False
        self._watcher.stop()
        self._outside.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For the gate's own work."""
        was_active, self.is_active = self.is_active, False
        try:
            yield
        finally:
            self.is_active = was_active

    def enter(self, scope: str) -> None:
        self._drain()
        self._scopes.stack.append(scope)
        self._scopes[scope]

    def leave(self, scope: str) -> None:
        self._drain()
        while scope in self._scopes.stack and (inner := self._scopes.stack.pop()) != scope:
            self._import_failed(inner, scope)

    def uses(self, scope: str, others: Iterable[str]) -> None:
        self._scopes.uses(scope, others)

    def reads_state(self, scope: str) -> None:
        self.depends(scope, caller(getframe(1))[1])

    def wrote_state(self, scope: str, name: str) -> None:
        self._scopes[scope].writes.add(name)

    def start_tests(self) -> None:
        """What has changed so far is the work of imports, and no test's."""
        self._changes(None)
        self._variables = Variables()
        with self._or_unseen():
            self._django.catch_up(keys.START)
            self._libraries.catch_up()
            self._mocks.catch_up()

    def end_test(self, scope: str, fixtures: Collection[str], sets_up: type | None = None) -> None:
        """Note what the scope leaves behind, and what it may have used without starting it.

        What a fixture puts on the class that it `sets_up` is read only by tests that use it anyway.
        """
        self._drain()
        seen, files = self._scopes[scope], self._watcher.files
        if active_count() > 1:
            seen.calls.update(self._in_other_threads())
        seen.writes |= self._changes_by(seen, fixtures, sets_up)
        self._catch_up(scope)
        for fixture in fixtures if seen.writes else ():
            reads = self._scopes[fixture].reads
            seen.reads.update(each for each in reads if each[0].startswith(keys.MOCKED))
        if scope.startswith(keys.TEST):
            seen.writes.update(keys.VARIABLE + name for name in self._variables.changes())
        if self._has_spawned and effects.has_children():
            seen.reads.add((f"{keys.UNSEEN}a process that a test started is still there", None))
        for file in linecache.cache.keys() & files.keys():  # or the next reader would go unseen
            linecache.cache.pop(file, None)

    def _catch_up(self, scope: str) -> None:
        """Follow the libraries that this scope has loaded. Assume the worst of what it did."""
        with self._or_unseen():
            self._django.catch_up(scope)
            if self._libraries.catch_up():
                seen, everyone = self._scopes[scope], self._scopes[keys.LIBRARIES]
                everyone.calls.update(at for at in seen.calls if not at[2].startswith("test"))
                everyone.reads.update(
                    (key, at) for key, at in seen.reads if at and not key.startswith(keys.UNSEEN)
                )
            if self._mocks.catch_up():
                self.uses(scope, [f"{keys.MOCKED}*"])

    @contextmanager
    def _for_all(self) -> Iterator[None]:
        if not self.is_active:
            yield
            return
        self._drain()
        self._scopes.kept_calls.append(None)
        try:
            yield
        finally:
            self._drain()
            self._scopes.kept_calls.pop()

    def _mocked(self, replaced: object) -> None:
        name = replaced if type(replaced) is str else self._state.name_of(replaced)
        if name and self.is_active:
            self.uses(self._scopes.current, [keys.MOCKED + name.rpartition(".")[2]])

    def watch_state(self, key: str, name: str, root: object) -> None:
        with self._or_unseen():
            self._state.add(key, name, root)

    def _changes(self, groups: Iterable[str] | None) -> set[str]:
        with self._or_unseen():
            return self._state.changes(groups, set, None)
        return set()

    def _changes_by(
        self, seen: Scope, fixtures: Collection[str] = (), ignored: type | None = None
    ) -> set[str]:
        groups, names = [*{place[0] for place in seen.calls}, *fixtures], self._watcher.names

        def named() -> set[str]:
            return set().union(*(names.get(place, ()) for place in seen.calls))

        with self._or_unseen():
            return self._state.changes(groups, named, ignored)
        return set()

    def _let_go(self, *arguments: object, **options: object) -> None:
        """A test that collects garbage expects to be rid of what it took out of an object."""
        if self.is_active and self._scopes.current.startswith(keys.DURING_TESTS):
            self._scopes[self._scopes.current].writes |= self._changes(None)
            with self._or_unseen():
                self._state.let_go()

    @contextmanager
    def _or_unseen(self) -> Iterator[None]:
        """An odd class, or a thread that changes an object under us, must not fail a test."""
        try:
            yield
        except Exception as error:
            self.depends(
                f"{keys.UNSEEN}an object could not be watched ({type(error).__name__})", None
            )

    def saw_code_in(self, scope: str) -> bool:
        return bool(self._scopes[scope].calls)

    def forget_fixture(self, scope: str) -> None:
        self._scopes[self._scopes.current].writes |= self._changes([scope])
        self._state.forget(scope)

    def trace(self) -> DependencyTrace:
        self._drain()
        loaded = module_files()
        for name, file in loaded.items():
            is_ours = name.partition(".")[0] in ("pytest_verel", "verel_hooks")
            is_followed = path.abspath(file) in self._watcher.files
            if not (is_ours or is_followed or is_standard(file) or self.is_made_here(file)):
                self.all_depend(keys.STAMP + path.abspath(file))
        scopes = {name: seen.observed() for name, seen in [*self._scopes.items()]}
        return DependencyTrace(
            scopes,
            self._modules,
            loaded=[*loaded],
            call_pairs=self._watcher.call_pairs(),
            constructors=[*filter(None, map(self._place_of, self._libraries.constructors()))],
            failed_imports=[*self._failed_imports.difference(self._modules)],
        )

    def depends(self, key: str, frame: FrameType | None, *, by_library: bool = False) -> None:
        self._has_spawned |= key == keys.STARTS_A_PROCESS
        place = self._place(frame) if frame else None
        for scope in self._scopes.credited():
            scope.reads.add((key, place))
        if place and key.startswith(keys.VARIABLE) and self._is_patched(key):
            self._scopes[self._scopes.current].reads.add((keys.PATCHED, place))
        if by_library and not self._is_the_template(key):
            self._scopes[keys.LIBRARIES].reads.add((key, None))

    def all_depend(self, key: str) -> None:
        self._scopes[keys.START].reads.add((key, None))

    def wrote(self, file: str) -> None:
        self._scopes.wrote(file)

    def is_made_here(self, file: str) -> bool:
        return self._scopes.is_made_here(file)

    def _is_the_template(self, key: str) -> bool:
        _, is_compiling, name = self._scopes.current.partition(TEMPLATE)
        return bool(is_compiling) and key.endswith(path.normpath(name))

    def _is_patched(self, key: str) -> bool:
        is_in_a_test = self._scopes.current.startswith(keys.TEST)
        return is_in_a_test and self._variables.is_patched(key.removeprefix(keys.VARIABLE))

    def _drain(self) -> None:
        called = self._watcher.drain()
        for scope in self._scopes.credited():
            if called is None:
                scope.reads.add((f"{keys.UNSEEN}another profiler was in the way", None))
            else:
                scope.calls |= called

    def _place(self, frame: FrameType) -> Place | None:
        return self._place_of(frame.f_code)

    def _place_of(self, code: CodeType) -> Place | None:
        file = self._watcher.files.get(code.co_filename)
        return (file, code.co_firstlineno, code.co_name) if file else None

    def _in_other_threads(self) -> Iterator[Place]:
        """A server's loop is entered once, and then serves every test."""
        for thread, top in sys._current_frames().items():
            frame: FrameType | None = top
            while frame and thread != get_ident():
                yield from filter(None, [self._place(frame)])
                frame = frame.f_back

    def _exec(self, code: object) -> None:
        if type(code) is not CodeType:
            return
        file = code.co_filename
        if file.startswith("<frozen") or is_installed(file):
            return
        frame = getframe(3)  # past the audit hook
        # pytest's own cache keeps the name that a file had when it was compiled.
        module = frame.f_locals.get("module") if frame.f_code.co_name == "exec_module" else None
        file = path.abspath(getattr(module, "__file__", None) or file)
        if not (file.endswith(".py") and path.isfile(file)) or self.is_made_here(file):
            self._mentions(code, caller(frame)[1])
        elif not file.startswith(_OURS):
            self._watcher.watch(code, file)

    def _set(self, target: object, name: str, value: Any) -> None:
        if name == "__code__" and (file := self._watcher.files.get(value.co_filename)):
            self._watcher.watch(value, file)

    def _mentions(self, code: CodeType, frame: FrameType | None) -> None:
        """Code that has no file of its own, such as a doctest, may use any of its names."""
        if self._scopes.current.startswith(keys.DURING_TESTS) or (
            frame and code.co_filename[:1] != "<"
        ):
            found = [code]
            for each in found:
                found += [inner for inner in each.co_consts if type(inner) is CodeType]
                words = [word for word in each.co_consts if type(word) is str]
                names = [*each.co_names, *filter(str.isidentifier, words)]
                self.uses(self._scopes.current, (keys.NAME + name for name in names))

    def _module_starts(self, frame: FrameType) -> None:
        if not self.is_active:
            return
        code, name = frame.f_code, frame.f_globals.get("__name__")
        file = self._watcher.files[code.co_filename]
        is_listed = getattr(sys.modules.get(name or ""), "__dict__", None) is frame.f_globals
        if not is_listed or name == "__main__" or file in self._modules:  # as by runpy or reload
            by_library = importer(frame.f_back) is Owner.LIBRARY
            self.depends(keys.FILE + file, None, by_library=by_library)
            self._mentions(code, frame)
            return
        if importer(frame.f_back) is Owner.LIBRARY:
            self.depends(f"{keys.GLOBALS}{name}", None, by_library=True)
        user = next(
            scope for scope in reversed(self._scopes.stack) if scope not in self._scopes.importing
        )
        self._modules[file] = str(name), user
        if not user.startswith(keys.DURING_TESTS):
            self._libraries.follow_strings()
        self._note_filled()
        self.enter(keys.IMPORT + file)
        self._scopes.importing[keys.IMPORT + file] = code

    def _module_ends(self, code: CodeType) -> None:
        file = self._watcher.files.get(code.co_filename, "")
        if self.is_active and self._scopes.importing.get(scope := keys.IMPORT + file) is code:
            self._note_filled()
            self.leave(scope)
            del self._scopes.importing[scope]
            name = self._modules[file][0]
            self.watch_state(file, name, sys.modules.get(name))
            if self._scopes.current.startswith(keys.DURING_TESTS):
                self._catch_up(scope)
            self._libraries.follow_strings()  # collection wakes a lazy object among its globals

    def _note_filled(self) -> None:
        """An import may fill a cache in a module that is watched already."""
        self._drain()
        changed = self._changes_by(self._scopes[self._scopes.current])
        for scope in self._scopes.credited():
            scope.writes |= changed

    def _import_failed(self, scope: str, outer: str) -> None:
        """Whoever caught the error depends on all of it, and was credited to it since."""
        if self._scopes.importing.pop(scope, None):
            failed, seen = self._scopes.pop(scope), self._scopes[outer]
            seen.calls |= failed.calls
            self._failed_imports.add(file := scope.removeprefix(keys.IMPORT))
            seen.reads |= {*failed.reads, (keys.FILE + file, None)}
            del self._modules[file]

    def _watch_what_is_loaded(self) -> None:
        """The project may be a plugin, or a package that pytest itself uses."""
        loaded = module_files()
        for name in (name for name in loaded if "." not in name):
            self._outside.note_search(name, sys.path)
        early = {
            file: name
            for name, file in loaded.items()
            if owner_of(name, file) is Owner.PROJECT and file.endswith(".py") and name != "__main__"
        }
        if not early:
            return
        was_frozen = gc.get_freeze_count()
        gc.unfreeze()  # or they would not be listed
        for each in gc.get_objects():
            if type(each) is FunctionType and (file := each.__globals__.get("__file__")) in early:
                self._watcher.watch(each.__code__, path.abspath(file))
        if was_frozen:
            gc.freeze()
        for file, name in early.items():
            self._watcher.files[path.abspath(file)] = path.abspath(file)
            self._modules[path.abspath(file)] = name, keys.START
        for file, name in early.items():
            self.watch_state(path.abspath(file), name, sys.modules[name])


_HOME = path.dirname(path.dirname(path.dirname(path.abspath(__file__))))
_OURS = (path.join(_HOME, "pytest_verel", ""), path.join(_HOME, "verel_hooks", ""))
