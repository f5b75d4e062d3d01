"""`verel loop`: healing, with a page that `sight` must find no fault in."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from pytest_verel.bus.optional_graders import SIGHT
from pytest_verel.errors import VerelError
from pytest_verel.graders.sight.pages import is_url
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system.inputs import Checkout
from verel_hooks.gate import single_grader
from verel_hooks.healing.copies import WorkingTreeCopies
from verel_hooks.healing.patches import Patch


def page_in(project: Checkout, given: str, repo: Path) -> str:
    page = single_grader.project_path(Path(given), repo, project.folder)
    if is_url(given) or Path(page).is_absolute() or not (project.folder / page).exists():
        raise VerelError(f"{given} is no file of the project, so no fix could change it")
    return page


class PageCopies(WorkingTreeCopies):
    """Copies whose gate also looks at one page. The rest of the gate must pass too."""

    def __init__(
        self, project: Checkout, flags: list[str], args: Sequence[str], stage: str | None, page: str
    ) -> None:
        super().__init__(project, [*flags, f"--verel-sight={page}"], args, stage)
        self._page = page
        self._is_alone = not single_grader.has_more_to_gate(project, [SIGHT])
        self._is_first = True

    def gate(self, patch: Patch, also: Sequence[str] = ()) -> ReportJson:
        report = self._sight_alone(patch) if self._is_alone else super().gate(patch, also)
        sight = (each for each in report["reports"] if each["name"] == SIGHT)
        is_first, self._is_first = self._is_first, False
        if is_first and (broken := next((r for r in sight if r["status"] == "errored"), None)):
            raise VerelError(broken["summary"])  # no fixer can install a browser
        return report

    def _sight_alone(self, patch: Patch) -> ReportJson:
        with self.copy(patch) as copy:
            page = {"url": str(copy.folder / self._page)}
            published = single_grader.SingleGrader(SIGHT, copy, pages=[page]).gate()
            return cast(ReportJson, json.loads(published.report))
