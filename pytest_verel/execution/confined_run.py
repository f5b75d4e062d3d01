"""One run of code that nobody wrote: how to start it, and what it was refused."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_verel.errors import VerelError
from pytest_verel.execution import sandbox_exec
from pytest_verel.execution.allowances import Refusal
from pytest_verel.execution.child import rules as names
from pytest_verel.execution.child.rules import Rules
from pytest_verel.system.files import remove_folder
from pytest_verel.system.threads import in_background

if TYPE_CHECKING:
    from pytest_verel.execution.supervisor import Supervisor

_KINDS = (*names.REFUSALS, names.SHARED, names.MEANS, names.CREATED, names.CONNECTED)


class CancelledError(VerelError):
    def __init__(self) -> None:
        super().__init__("the run was cancelled")


class ConfinedRun:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        #: No other run on this machine has it.
        self.name = rules.folder
        self.supervisor: Supervisor | None = None
        #: Whether it only waits from now on, as a fork server does.
        self.is_idle = False
        self._parallel: list[ConfinedRun] = []
        self._final_entries: list[tuple[str, str]] | None = None
        self._kill: Callable[[], None] | None = None
        self._is_cancelled = False

    def command(self, python: Sequence[str], arguments: Sequence[str]) -> list[str]:
        """Return the command that runs `python -m ...` or `python -c ...`, confined."""
        outer = sandbox_exec.command(self.rules) if names.SANDBOX_EXEC in self.rules.means else []
        return [*outer, *python, "-m", f"{__package__}.child", self.rules.file, *arguments]

    @property
    def refusals(self) -> frozenset[Refusal]:
        return frozenset(Refusal(*entry) for entry in self._entries(*names.REFUSALS))

    @property
    def has_shared(self) -> bool:
        """Whether it used a port, server or file that another run could use too."""
        return bool(self._entries(names.SHARED))

    @property
    def may_be_disturbed(self) -> bool:
        others = (other for other in self._parallel if not other.is_idle)
        return self.has_shared and any(other.has_shared for other in others)

    def subjects(self, kind: str) -> list[str]:
        return [subject for _, subject in self._entries(kind)]

    def overlap(self, other: "ConfinedRun") -> None:
        self._parallel.append(other)
        other._parallel.append(self)

    def on_cancel(self, kill: Callable[[], None]) -> None:
        self._kill = kill
        if self._is_cancelled:
            raise CancelledError

    def cancel(self) -> None:
        self._is_cancelled = True
        if self._kill and self._final_entries is None:
            self._kill()

    def end(self) -> None:
        self._final_entries = [*dict.fromkeys(self.rules.entries(*_KINDS))]
        for path in map(Path, self.subjects(names.CREATED)):
            remove_folder(path)
            with suppress(OSError):
                path.unlink()
        folder = Path(self.rules.folder)
        if self.rules.is_private:  # an overlay leaves many folders, and nothing waits for them
            in_background(partial(remove_folder, folder))
        else:
            remove_folder(folder)

    def _entries(self, *kinds: str) -> list[tuple[str, str]]:
        live = self.rules.entries(*kinds) if self._final_entries is None else []
        final = self._final_entries  # its log may have gone while we were reading
        return live if final is None else [entry for entry in final if entry[0] in kinds]
