"""Run tests on copies whose new conditions and handlers report what they do."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.replay_copy import ReplayCopy
from pytest_verel.graders.integrity.replay_runner import ReplayRun, ReplayRunner
from pytest_verel.messages.json_files import ResultFile, write_request
from pytest_verel.messages.observing import (
    EVENT_FILES,
    FOLDER,
    TRIAL_FILES,
    Event,
    Happened,
    ObserveRequest,
    Trial,
)
from pytest_verel.messages.replay import Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome


@dataclass(frozen=True)
class Observed:
    results: ReplayRun
    events: Sequence[Event]
    trials: Sequence[Trial]

    def details(self, happened: Happened, about: Iterable[object]) -> dict[TestId, list[str]]:
        """Return the details of those events, for each test function of which a row passed."""
        wanted, found = {*map(str, about)}, dict[TestId, list[str]]()
        for event in self.events:
            if event.happened is happened and event.about in wanted:
                for test in self._passing(event.test):
                    found.setdefault(test, []).append(event.detail)
        return dict(sorted(found.items()))

    def of_test(self, test: TestId, happened: Happened) -> list[Event]:
        events = (event for event in self.events if event.happened is happened)
        return [event for event in events if test in self._passing(event.test)]

    def passed(self, function: TestId) -> bool:
        """Whether a row of that test function passed, and none failed."""
        outcomes = {r.outcome for t, r in self.results.tests.items() if t.without_row == function}
        return TestOutcome.PASSED in outcomes and TestOutcome.FAILED not in outcomes

    def has(self, happened: Happened, about: object = "") -> bool:
        return any(e.happened is happened and e.about == str(about) for e in self.events)

    def _passing(self, nodeid: str) -> list[TestId]:
        """pytest's ids start at its rootdir, and ours at the repository's root."""
        own = TestId.parse(nodeid)
        alike = self._passing_by_name.get(own.function, ())
        return [test for test in alike if f"/{test.path}".endswith(f"/{own.path}")]

    @cached_property
    def _passing_by_name(self) -> dict[str, set[TestId]]:
        found: dict[str, set[TestId]] = {}
        for test in self.results.having(TestOutcome.PASSED):
            found.setdefault(test.function, set()).add(test.without_row)
        return found


class ObservedRuns:
    def __init__(
        self,
        runner: ReplayRunner,
        affected: AffectedTests,
        texts: Callable[[Version], dict[str, str]],
    ) -> None:
        """`texts` gives the rewritten modules of a version."""
        self._runner, self._affected, self._texts = runner, affected, cache(texts)
        self.copy = cache(self._copy)

    def run(
        self,
        code: Version,
        selection: Selection,
        request: ObserveRequest | None = None,
        harness: Version = BASE,
    ) -> Observed:
        if not selection:
            return Observed(ReplayRun(), [], [])
        copy = self.ask(self.copy(code, harness), request or ObserveRequest())
        results, folder = self._runner.survey(copy, selection), copy.home / FOLDER
        events = [e for f in folder.glob(f"{EVENT_FILES}*") for e in ResultFile(f).read(Event)]
        trials = [t for f in folder.glob(f"{TRIAL_FILES}*") for t in ResultFile(f).read(Trial)]
        return Observed(results, events, trials)

    @cached_property
    def new_tests(self) -> Observed:
        """The change's own new and edited tests, on its code."""
        return self.run(NOW, self._affected.new_tests(), harness=NOW)

    def ask(self, copy: ReplayCopy, request: ObserveRequest) -> ReplayCopy:
        """Set what the copy's code does from now on, and forget what it has reported."""
        for file in (copy.home / FOLDER).iterdir():
            file.unlink()
        write_request(copy.home / FOLDER, request)
        return copy

    def _copy(self, code: Version, harness: Version) -> ReplayCopy:
        copy = self._runner.edited_copy(code, harness, self._texts(code))
        (copy.home / FOLDER).mkdir()
        return copy
