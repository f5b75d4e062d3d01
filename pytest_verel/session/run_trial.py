"""Run a trial's tests inside its process, up to the first failure."""

from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from copy import copy
from typing import Any

import pytest
from _pytest import timing
from _pytest.runner import runtestprotocol

from pytest_verel.execution.child.rules import was_refused
from pytest_verel.messages.trial import TrialLog, TrialOutcome

#: They would wait for a person, or report to a process that is not listening.
_UNWANTED_PLUGINS = ("pdbinvoke", "pdbtrace", "_cov", "_cov_contexts")


class TrialLoop:
    """A plugin. Other plugins' wrappers still apply, such as the one for `filterwarnings`."""

    def __init__(self, config: pytest.Config) -> None:
        self._failed = False
        plugins = config.pluginmanager
        for name, plugin in plugins.list_name_plugin():
            if name in _UNWANTED_PLUGINS or type(plugin).__name__ == "WorkerInteractor":
                plugin and plugins.unregister(plugin)
        plugins.register(self)

    def run(
        self,
        session: pytest.Session,
        steps: Sequence[Sequence[pytest.Item]],
        log: TrialLog,
        doubt: Callable[[], str | None],
        *,
        to_the_end: bool = False,
    ) -> None:
        """Run the items of each requested test. `doubt` says why a pass would mean nothing."""
        session.items = [item for step in steps for item in step]
        following = iter(session.items[1:])
        try:
            for step in steps:
                started = timing.perf_counter()
                for item in step:
                    _skip_rendering(item)
                    # A test that runs again gets its own fixtures anew, and keeps the shared ones.
                    after = item.parent if (coming := next(following, None)) is item else coming
                    item.config.hook.pytest_runtest_protocol(item=item, nextitem=after)
                if self._failed and not to_the_end:
                    break
                log.passed(timing.perf_counter() - started)
            else:
                why = doubt()
                log.end(TrialOutcome.INCONCLUSIVE if why else TrialOutcome.PASSED, why or "")
                return
        except BaseException:  # `pytest.exit()`, or a KeyboardInterrupt
            self._failed = True
        log.end(TrialOutcome.FAILED)
        self.tear_down(session)

    def warm_up(self, session: pytest.Session, item: pytest.Item, fixtures: Sequence[str]) -> bool:
        """Run the test, or set up only these of its fixtures. Those of the session stay up."""
        with suppress(BaseException), pytest.MonkeyPatch.context() as patch:
            if fixtures:
                # pytest-django reads the items' fixtures to see which databases they need.
                patch.setattr(session, "items", [copy(item), *session.items])
                patch.setattr(item, "fixturenames", [*fixtures])
                patch.setattr(session.config.option, "setuponly", True, raising=False)
            _skip_rendering(item)
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=session)
            return not self._failed
        return False

    def tear_down(self, session: pytest.Session) -> None:
        with suppress(BaseException):  # a fixture may have a database to drop
            session._setupstate.teardown_exact(None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        runtestprotocol(item, log=False, nextitem=nextitem)
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        # A test that skips after a refusal has not checked the mutant.
        self._failed |= report.failed or (report.skipped and was_refused())
        return report


def _skip_rendering(item: Any) -> None:
    """Nobody reads the traceback, and making it takes longer than most tests."""
    item.repr_failure = item._repr_failure_py = lambda *_, **__: "failed"
