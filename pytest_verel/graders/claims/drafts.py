"""Keep a model's answers between runs, and know whether they still apply.

A draft is a file of checks. Beside it, a stamp says which model wrote each claim's checks, and for
which interfaces. In CI neither is read: the change's own tests run first, and could write both.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pytest_verel.bus.digests import digest
from pytest_verel.errors import SettingsError
from pytest_verel.graders.claims.checks_file import ChecksFile, Claim
from pytest_verel.graders.claims.interfaces import Interfaces
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.ci import in_ci
from pytest_verel.system.files import PRIVATE, write_atomically

_FORMAT = "verel-drafts/1"


class Drafts:
    def __init__(self, workspace: Workspace, project: Interfaces, model: str | None) -> None:
        """`model` is None if there is none to ask, and then any draft is better than nothing."""
        self._workspace, self._project, self._model = workspace, project, model
        self._file: Path | None = None
        self._stamps: dict[str, str] = {}
        self._lister: str | None = None

    def read(self, file: Path) -> ChecksFile | None:
        self._file = file.with_suffix(".json")
        if not (self._is_trusted(file) and self._is_trusted(self._file)):
            return None
        with suppress(OSError, ValueError, RecursionError):  # the model can be asked again
            match json.loads(self._file.read_bytes()):
                case {"format": version, "model": str(model), "claims": dict(stamps)}:
                    if version == _FORMAT:
                        self._lister, self._stamps = model, stamps
        with suppress(SettingsError):
            return ChecksFile.read(file)
        return None

    def has_current_criteria(self, draft: ChecksFile) -> bool:
        is_usable = all(claim.quote for claim in draft.claims)
        return self._model is None or (is_usable and self._lister == digest(self._model))

    def has_current_checks(self, claim: Claim) -> bool:
        return self._model is None or self._stamps.get(digest(claim.text)) == self._stamp()

    def stamp(self, written: Iterable[Claim]) -> None:
        """Note that the model has just written the checks of these claims."""
        if self._file and (new := {digest(claim.text): self._stamp() for claim in written}):
            stamps = {"format": _FORMAT, "model": digest(self._model), "claims": self._stamps | new}
            with suppress(OSError):
                write_atomically(self._file, json.dumps(stamps).encode(), mode=PRIVATE)

    def _stamp(self) -> str:
        return digest([self._model, self._project.digest])

    def _is_trusted(self, file: Path) -> bool:
        """One that came with the checkout is not: the gate would not see it as a change."""
        workspace = self._workspace
        repository, path = workspace.checkout.repository, workspace.locate(str(file))
        is_linked = any(each.is_symlink() for each in (file, file.parent))
        is_supplied = repository and path and (path in repository.tracked() or is_linked)
        return not (in_ci(workspace.environ) or is_supplied)
