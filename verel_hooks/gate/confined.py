"""Run the whole gate, confined, on code that nobody has accepted: a patch, a revert or a task."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pytest_verel.bus.vocabulary import Stage
from pytest_verel.engine.settings import read_settings
from pytest_verel.errors import VerelError
from pytest_verel.execution.allowances import Allowances, Refusal, explain
from pytest_verel.execution.child import addresses
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.discover_servers import ServerDiscovery
from pytest_verel.execution.hook_environment import as_by_hand
from pytest_verel.execution.servers import Servers
from pytest_verel.memory import stores
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system import llm
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.process import scratch_folder
from verel_hooks.gate.environment import with_project_python
from verel_hooks.gate.pytest_process import NoVerdictError, Watch, launcher_in
from verel_hooks.gate.runner import Runner
from verel_hooks.project.errors import without_verdict

#: Makes a new copy each time, and gives it with the runner for it.
Copies = Callable[[], AbstractContextManager[tuple[Checkout, Runner]]]

_PORTS = {"http": 80, "https": 443, "redis": 6379, "rediss": 6379}
_PORTS |= dict.fromkeys(["postgres", "postgresql"], 5432)


class ConfinedReport(ReportJson):
    refused: Collection[Refusal]


class ConfinedGate:
    def __init__(
        self, project: Checkout, stage: str | None, pytest_args: Sequence[str] = ()
    ) -> None:
        """What is allowed comes from the project's settings, which no run can change."""
        self._project, self._policy = project, read_settings(project.upwards()).policy(stage)
        self._allowed = Allowances.in_tables(self._policy._tables, project.folder)
        self._allowed.programs.extend(["ruff", "ty", "node"])  # which the static tools start
        self._servers = Servers(self._allowed)
        self._servers.add(_servers_of_the_gate())
        environ = as_by_hand(with_project_python(project, os.environ))
        launcher = partial(launcher_in, project.folder, environ, pytest_args)
        self._turn = project.state_folder() / "turn"
        self._discovery = ServerDiscovery(
            project,
            launcher,
            self._policy.timeout,
            canaries_only=self._policy.stage == Stage.POST_MERGE,
            turn=self._turn,
        )
        #: Each combination of means that a run has had.
        self.means_used: set[str] = set()

    def gate(
        self,
        copies: Copies,
        flags: Sequence[str],
        *,
        watch: Watch | None = None,
        artifacts: Path | None = None,
    ) -> ConfinedReport:
        """Return the report. Its `refused` lists what confinement refused the run."""
        state, project = self._project.state_folder(), self._project
        # The project's own may lie where the run cannot write.
        flags = [
            *flags,
            "--override-ini=cache_dir=.pytest_cache",
            *([f"--verel-dir={artifacts}"] if artifacts else []),
        ]
        while True:
            with copies() as (copy, runner), scratch_folder() as home:
                confinement = Confinement(
                    home, [project.root], self._allowed, os.environ, self._discovery, self._servers
                )
                scratch = [copy.root.parent, state / "cache", *filter(None, [artifacts])]
                with confinement.run(scratch, turn=self._turn) as run:
                    try:
                        report = runner.run(copy, flags, watch=watch, confined=run)
                    except NoVerdictError as error:
                        said = str(error).replace(str(copy.root), str(project.root))
                        report = without_verdict(VerelError(said))
                self.means_used |= confinement.means_used
                if not confinement.learn_servers(run, run.refusals):
                    return {**report, "refused": run.refusals}


def refusals_of(report: Mapping[str, Any]) -> frozenset[Refusal]:
    return frozenset(report.get("refused", ()))


def with_refusals(text: str, report: Mapping[str, Any]) -> str:
    """Add to a failure's message what confinement refused, since that may be the cause."""
    return f"{text}, and {explain(refusals)}" if (refusals := refusals_of(report)) else text


def _servers_of_the_gate() -> Iterator[str]:
    """Yield the addresses of the model, the memory store and any proxies."""
    names = (stores.ADDRESS, stores.URL, "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
    urls = [os.environ.get(name, "") for name in names]
    with suppress(VerelError):
        urls.append(llm.Endpoint.configured_in(os.environ).url)
    for text in urls:
        with suppress(ValueError):
            if (url := urlsplit(text)).hostname and url.scheme in _PORTS:
                address = addresses.spell((url.hostname, url.port or _PORTS[url.scheme]))
                database = unquote(url.path[1:]) if url.scheme.startswith("postgres") else ""
                yield addresses.with_database(address, database)
