"""The scopes of a session, such as a test, a fixture or an import, and which are under way."""

from collections import defaultdict
from collections.abc import Iterable
from types import CodeType

from pytest_verel.messages import selection as keys
from pytest_verel.messages.selection import Observed, Place
from pytest_verel.tracing.unmocked import os, path


class Scope:
    __slots__ = ("calls", "reads", "writes")

    def __init__(self) -> None:
        self.calls: set[Place] = set()
        self.reads: set[tuple[str, Place | None]] = set()
        self.writes: set[str] = set()

    def observed(self) -> Observed:
        return Observed(frozenset(self.calls), frozenset(self.reads), frozenset(self.writes))


class Scopes(defaultdict[str, Scope]):
    """Each scope by its key."""

    def __init__(self) -> None:
        super().__init__(Scope)
        #: The scopes that are under way, and the code of those that are imports.
        self.stack: list[str] = [keys.START]
        self.importing: dict[str, CodeType] = {}
        #: An entry for each call of a library that is under way, and whose result it will keep.
        self.kept_calls: list[None] = []
        #: Each file and folder that this run has made, and the scope that made it.
        self._made: dict[str, str] = {}

    @property
    def current(self) -> str:
        return self.stack[-1]

    def uses(self, scope: str, others: Iterable[str]) -> None:
        self[scope].reads.update((other, None) for other in others)

    def credited(self) -> list[Scope]:
        """A test also gets what its imports did, since its threads run beside them."""
        *outer, inner = self.stack
        is_import = inner in self.importing
        tests = [name for name in outer if name.startswith(keys.DURING_TESTS)] if is_import else []
        everyone = [keys.LIBRARIES] if self.kept_calls else []
        return [self[name] for name in (inner, *tests[-1:], *everyone)]

    def wrote(self, file: str) -> None:
        scope = self._made[file] = self.current
        is_new = scope.startswith(keys.DURING_TESTS) and not os.access(file, os.F_OK)
        # A test that writes what it found missing, as with a snapshot, will read that next time.
        if is_new and keys.KIND + file in dict(self[scope].reads):
            self.uses(scope, [keys.FILE + file])

    def is_made_here(self, file: str) -> bool:
        maker, reader = self._made.get(file), self.current
        if maker and maker != reader and reader.startswith(keys.DURING_TESTS):
            if maker.startswith(keys.FIXTURE):
                self.uses(reader, [maker])
            elif maker.startswith(keys.TEST) and path.isfile(file):
                for scope in (maker, reader):
                    self.uses(scope, [f"{keys.UNSEEN}it shares a file with another test"])
        while file not in self._made:
            file, _, name = file.rpartition(os.sep)
            if not (file and name):
                return False
        return True
