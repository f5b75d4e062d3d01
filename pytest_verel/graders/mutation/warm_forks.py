"""Fork servers that have run a warm-up, confined and with no mutant.

Until a statement first runs, a process does the same with its mutant as without. So a mutant that
the warm-up did not reach can be put in afterwards. A server stays only if the warm-up left nothing
outside its memory, which `session/fork_safety.py` checks, but for `session/database_templates.py`.
"""

import tempfile
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from pytest_verel.errors import ToolError, VerelError
from pytest_verel.graders.mutation.check_mutant import MutantChecker
from pytest_verel.graders.mutation.fork_runner import ForkRunner
from pytest_verel.graders.mutation.warm_ups import MOST_TESTS_OUT_OF_ORDER
from pytest_verel.messages.mutation import Mutant
from pytest_verel.messages.trial import TrialRequest
from pytest_verel.tracing.trace import Trace

_CLEAN_UP_SECONDS = 10


class WarmServer(NamedTuple):
    runner: ForkRunner
    checker: MutantChecker
    #: The probes that have run in it, and the tests that have run to their end.
    reached: Collection[str] = ()
    ran: Collection[str] = ()
    #: The place in the suite of the last test that it took something from.
    position: int = 0


class WarmForks:
    def __init__(
        self,
        cold: WarmServer,
        warm_ups: Sequence[TrialRequest],
        suite: Sequence[str],
        checker_for: Callable[[ForkRunner], MutantChecker],
    ) -> None:
        self._servers, self._pending, self._checker_for = [cold], [*warm_ups], checker_for
        self._position = {test: index for index, test in enumerate(suite)}
        self._stack, self._lock = ExitStack(), threading.Lock()

    def best_for(self, mutant: Mutant, tests: Sequence[str]) -> WarmServer | None:
        """Return the warmest server that the mutant can use. The first call starts them."""
        with self._lock:
            while self._pending and not self._servers[-1].checker.unusable:
                with suppress(ToolError):
                    self._start(self._pending.pop(0))
        for server in reversed(self._servers[1:]):
            is_in_time = mutant.probe not in server.reached and set(server.ran).isdisjoint(tests)
            is_worth_it = len(tests) <= MOST_TESTS_OUT_OF_ORDER or not server.ran
            if is_in_time and (is_worth_it or self.keeps_the_order(server, tests)):
                return server
        return None

    def keeps_the_order(self, server: WarmServer, tests: Sequence[str]) -> bool:
        """Whether the warm-up came before these tests in the session too.

        If not, it may have left something that makes them pass, so a survivor is not believed.
        """
        return all(self._position[test] >= server.position for test in tests)

    def close(self) -> None:
        with self._lock:
            self._pending.clear()
            self._stack.close()

    def _start(self, request: TrialRequest) -> None:
        parent = self._servers[-1]
        folder = Path(tempfile.mkdtemp(prefix="", dir=parent.runner.folder))
        with ExitStack() as stack:
            runner = parent.runner.inside(folder)
            stack.callback(runner.close)
            with parent.checker.turn(request), ExitStack() as warming:
                process, runner.host = warming.enter_context(parent.runner.start(request, folder))
                if not parent.checker.wait_for_warm_up(request, process, folder):
                    return
                runner.host.is_idle = True
                stack.push(warming.pop_all())
            if runner.host.has_shared:
                stack.callback(_clean_up, runner)
            reached = (Trace.load(folder) or Trace()).start.probes
            ran = [*parent.ran, *(() if request.fixtures else request.tests)]
            position = max(parent.position, self._position[request.tests[0]])
            checker = self._checker_for(runner)
            self._servers.append(WarmServer(runner, checker, reached, ran, position))
            self._stack.push(stack.pop_all())


def _clean_up(runner: ForkRunner) -> None:
    folder = Path(tempfile.mkdtemp(prefix="", dir=runner.folder))
    with suppress(VerelError), runner.start(TrialRequest((), cleans_up=True), folder) as (fork, _):
        fork.wait(_CLEAN_UP_SECONDS)
