"""Build this run's confinement from the settings and from what the tests connected to."""

import threading
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.execution.allowances import Allowances
from pytest_verel.messages.pytest_session import PytestSession

if TYPE_CHECKING:
    from pytest_verel.execution.confinement import Confinement


class LazyConfinement:
    """Call it for the confinement. Most runs never need one, and do not pay for it."""

    def __init__(
        self,
        session: PytestSession,
        workspaces: Workspaces,
        environ: Mapping[str, str],
        resources: ExitStack,
    ) -> None:
        self._session, self._workspaces, self._environ = session, workspaces, environ
        self._made: Confinement | None = None
        self._lock = threading.Lock()
        self._is_closed = False
        #: What the session's tests connected to, and the ids of those that ran.
        self.connections: Collection[str] = ()
        self.tests: Collection[str] = ()
        resources.callback(self._close)

    def __call__(self) -> "Confinement":
        with self._lock:
            self._made = self._made or self._make()
            if self._is_closed:
                self._made.close()
            return self._made

    @property
    def means_used(self) -> list[str]:
        return sorted(self._made.means_used) if self._made else []

    def _make(self) -> "Confinement":
        from pytest_verel.execution.confinement import Confinement
        from pytest_verel.execution.discover_servers import ServerDiscovery
        from pytest_verel.execution.launcher import PytestLauncher

        workspaces, checkout = self._workspaces, self._workspaces.checkout
        launcher = partial(PytestLauncher.like, self._session, self._environ)
        confinement = Confinement(
            workspaces.scratch / "c",
            [checkout.root],
            Allowances.in_tables(workspaces.tables, checkout.folder),
            self._environ,
            ServerDiscovery(checkout, launcher, workspaces.timeout / 2, self.tests),
        )
        confinement.servers.add(self.connections)
        return confinement

    def _close(self) -> None:
        self._is_closed = True
        if self._made:
            self._made.close()
