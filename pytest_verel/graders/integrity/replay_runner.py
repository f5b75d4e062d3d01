"""Runs tests in replicas, each time in a new pytest, and outlives a test that hangs or crashes."""

import pickle
import tempfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.execution.allowances import Refusal, explain
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import LOG, PytestLauncher
from pytest_verel.session.plugins import replay
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.replay_copy import Replica
from pytest_verel.messages.replay import (
    Account,
    Failure,
    Order,
    Result,
    Selection,
    TestId,
)
from pytest_verel.graders.integrity.split_change import Sides
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.system.process import Child, describe_exit, last_words

#: A test hangs if it takes this many times as long as the slowest known one, and this long more.
_SLOWDOWN, _SLACK_SECONDS = 10, 5
_MOST_CRASHES = 5
#: This many tests are run alone, to learn which of them a refusal has made fail.
_MOST_RUN_ALONE = 10


class UnprovenError(VerelError):
    """A replay that shows nothing, one way or the other."""


class OutOfTimeError(UnprovenError):
    """As for any grader, that is no pass."""


class Laboratory:
    def __init__(
        self,
        workspace: Workspace,
        sides: Sides,
        launcher: Callable[[], PytestLauncher],
        confinement: Callable[[], Confinement],
        slowest_test: float,
        skipped_today: Collection[TestId],
    ) -> None:
        self._workspace, self._sides = workspace, sides
        self._launcher, self._confinement = launcher, confinement
        self._skipped_today = skipped_today
        #: The tests that could not run as they would unconfined, by the version that they are of.
        self.refused: dict[Version, dict[TestId, set[Refusal]]] = {BASE: {}, NOW: {}}
        #: What was refused in runs that passed all the same.
        self._harmless: set[Refusal] = set()
        self._slowest = slowest_test
        # It gives up before the grader's time limit, which would lose the other findings.
        self._deadline = time.monotonic() + 0.9 * workspace.timeout
        self.replica = cache(self.edited_replica)

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def edited_replica(
        self, code: Version, harness: Version, edits: Mapping[str, str] = {}
    ) -> Replica:
        self._confinement()  # which gets ready while the copy is made
        return Replica(
            self._workspace,
            self._sides,
            self._launcher(),
            code=code,
            harness=harness,
            edits=edits,
        )

    def run(
        self,
        replica: Replica,
        selection: Selection,
        *,
        lenient: Collection[TestId] = (),
        is_control: bool = False,
        traces: bool = False,
    ) -> Account:
        """A control is expected to pass, so it may take its time, and shows how long is usual."""
        if not selection:
            return Account()
        order = replace(self.order(replica, selection), lenient=set(lenient), traces=traces)
        account = self._run_to_the_end(replica, order, is_control)
        while replica.armour(account.broken):
            account = self._run_to_the_end(replica, order, is_control)
        if account.refusals:
            self._set_aside_refused(replica, order, account, is_control)
        if account.doubts:
            raise UnprovenError(f"{min(account.doubts)}, and not from the copy")
        if is_control:
            self._slowest = max([self._slowest, *(r.seconds for r in account.results.values())])
        return account

    def order(self, replica: Replica, selection: Selection) -> Order:
        return Order(
            selection,
            replica.root,
            self._workspace.root,
            replica.harness_modules,
            replica.api,
            replica.changed_modules,
            replica.import_paths,
        )

    def start(
        self, replica: Replica, order: Order, *, patience: float | None, more: Sequence[str] = ()
    ) -> tuple[Account, str]:
        """One process. Returns its account, and what to say of a test that it never finished."""
        folder = Path(tempfile.mkdtemp(prefix="", dir=replica.home))
        order.save(folder)
        arguments = ["-p", replay.__name__, f"--verel-replay={folder}", *more]
        with (
            self._confinement().run([replica.home]) as run,
            replica.launcher.started(arguments, folder / LOG, run) as child,
        ):
            status = self._wait(child, folder, patience)
        account = _read(folder)
        account.refusals = {*run.refusals}
        has_started = account.collected or account.unbuilt or status in (0, 5)
        has_trouble = not has_started or account.begun - account.results.keys()
        if (has_trouble or self._unpassed(account)) and self._confinement().learn_servers(
            run, account.refusals - self._harmless
        ):
            return self.start(replica, order, patience=patience, more=more)
        if not has_started:
            said = explain(run.refusals) if run.refusals else last_words(folder / LOG, 4)
            raise UnprovenError(f"pytest does not start in a copy of the project:\n{said}")
        return account, "it hangs" if status is None else f"pytest {describe_exit(status)} in it"

    def _run_to_the_end(self, replica: Replica, order: Order, is_control: bool) -> Account:
        total = Account()
        patience = None if is_control else _SLOWDOWN * self._slowest + _SLACK_SECONDS
        for _ in range(_MOST_CRASHES):
            account, ending = self.start(replica, order, patience=patience)
            unfinished = account.begun - account.results.keys()
            account.results |= dict.fromkeys(
                unfinished, Result(TestOutcome.FAILED, Failure(ending))
            )
            total.absorb(vars(account))
            if not unfinished or total.collected <= total.results.keys():
                break
            order = replace(order, done=set(total.results))
        return total

    def _set_aside_refused(
        self, replica: Replica, order: Order, account: Account, is_control: bool
    ) -> None:
        """A test that fails or skips after a refusal shows nothing, and counts as not run."""
        if not (unpassed := self._unpassed(account)):
            self._harmless |= account.refusals
        elif replica.code is not replica.harness and account.refusals - self._harmless:
            # With its own code, a test may be refused the same and pass.
            matching = self.replica(replica.harness, replica.harness)
            control = self.order(matching, Selection.of(unpassed))
            if not self._unpassed(passes := self._run_to_the_end(matching, control, True)):
                self._harmless |= passes.refusals
        functions = sorted({test.whole for test in unpassed})
        is_alone = len({test.whole for test in account.collected}) <= 1
        for number, function in enumerate(functions if account.refusals - self._harmless else ()):
            refusals = account.refusals - self._harmless
            if function.function and not is_alone and number < _MOST_RUN_ALONE:
                alone = replace(order, selection=Selection.of([function]))
                refusals &= self._run_to_the_end(replica, alone, is_control).refusals
            for test in (test for test in unpassed if refusals and test.whole == function):
                self.refused[replica.harness][test] = refusals
                if not account.unbuilt.pop(test, None):
                    account.results[test] = Result(TestOutcome.NOT_RUN)

    def _unpassed(self, account: Account) -> set[TestId]:
        skipped = {*account.having(TestOutcome.SKIPPED)}.difference(self._skipped_today)
        return {*account.having(TestOutcome.FAILED), *skipped, *account.unbuilt}

    def _wait(self, child: Child, folder: Path, patience: float | None) -> int | None:
        """The exit status, or None if a test took too long."""
        size, since = 0, time.monotonic()
        while (status := child.wait(0.2)) is None:
            if self.seconds_left < 0:
                raise OutOfTimeError("its time ran out. Raise `timeout` in [tool.verel]")
            told = sum(file.stat().st_size for file in folder.glob(f"{replay.JOURNAL}*"))
            if told != size or not told:
                size, since = told, time.monotonic()
            elif patience and time.monotonic() - since > patience:
                return None
        return status


def _read(folder: Path) -> Account:
    account = Account()
    for file in folder.glob(f"{replay.JOURNAL}*"):
        with file.open("rb") as journal, suppress(EOFError, pickle.UnpicklingError):
            while True:
                account.absorb(pickle.load(journal))  # nosec B301
    return account
