"""From the plan to the suites of other languages in this run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from pytest_verel.bus.models import SELECTION, Shortfall
from pytest_verel.engine.plan import Plan
from pytest_verel.engine.scheduler import Scheduler
from pytest_verel.graders.grader import GraderSpec
from pytest_verel.graders.notes import Note
from pytest_verel.graders.suites import grader
from pytest_verel.graders.suites.collector import has_items, suite_of
from pytest_verel.messages.text import some_of
from pytest_verel.system.inputs import Checkout


class Suites:
    def __init__(self, adapters: Sequence[GraderSpec], plan: Plan, checkout: Checkout) -> None:
        tables, timeout = plan.declared.tables, plan.policy.timeout
        self._folder = checkout.folder
        self._suites = {
            adapter: suite_of(adapter.name, checkout, tables.get(adapter.name, {}), timeout)
            for adapter in adapters
        }

    @property
    def brief(self) -> list[dict[str, Any]]:
        return [asdict(suite) for suite in self._suites.values()]

    def shortfalls(self, collected: Collection[Path]) -> Iterator[Shortfall]:
        for suite in self._suites.values():
            files = (Path(file) for file in suite.files if Path(file) not in collected)
            if missed := [str(f.relative_to(self._folder)) for f in files if has_items(suite, f)]:
                yield Shortfall(about=SELECTION, text=f"{suite.name} left out {some_of(missed, 3)}")

    def report_to(
        self, scheduler: Scheduler, notes: Mapping[str, Sequence[Note]], *, is_whole: bool
    ) -> None:
        for adapter, suite in self._suites.items():
            scan = partial(grader.scan, suite, notes[suite.name], is_whole)
            scheduler.substitute(adapter, scan=scan)
