"""Open pages in the browser process, and turn what it finds into issues."""

import base64
import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pytest_verel.bus.digests import sha256
from pytest_verel.bus.models import Box, Issue
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import ToolError, ToolMissingError
from pytest_verel.graders.tool import from_json
from pytest_verel.messages.text import clip, some_of
from pytest_verel.system.interpreters import safe_python
from pytest_verel.system.masking import masked_message
from pytest_verel.system.paths import relative
from pytest_verel.system.process import Child, last_words, scratch_folder

VIEWPORTS = ["1280x800", "375x667"]
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
Page = Mapping[str, Any]


class _PageProblem(BaseModel):
    rule: str
    message: str
    detail: str | None = None
    area: tuple[int, int, int, int] | None = None


class PageCapture(BaseModel):
    """One page at one size."""

    page: dict[str, Any]
    viewport: str
    faults: list[_PageProblem]
    png: str

    @property
    def subject(self) -> str:
        return f"{self.page['name']} at {self.viewport}"

    @property
    def screenshot(self) -> bytes:
        return base64.b64decode(self.png)

    def issues(self) -> Iterator[Issue]:
        digest = sha256(self.screenshot)
        for fault in self.faults:
            yield Issue(
                kind=IssueKind.VISUAL,
                rule=fault.rule,
                message=clip(masked_message(f"{self.subject}: {fault.message}", os.environ)),
                detail=clip(fault.detail or "") or None,
                path=self.page["path"],
                box=Box(screenshot=digest, area=fault.area),
            )


class _BrowserReply(BaseModel):
    refused: list[str]
    looks: list[PageCapture] = []
    error: str | None = None


def is_url(given: str) -> bool:
    return bool(re.match(r"(?i)https?://[^/]", given))


def address_of(given: str, folder: Path) -> str:
    return given if is_url(given) else os.path.normpath(folder / given)


def look_at(
    pages: Sequence[Page],
    root: Path,
    table: Mapping[str, Any],
    watch: Callable[[], None],
    *,
    public_only: bool = False,
    trusted: Collection[str] = (),
) -> tuple[list[PageCapture], list[str]]:
    """Capture pages whose `url` is from `address_of`. Also return the refused addresses."""
    if not (find_spec("playwright") and find_spec("axe_playwright_python")):
        raise ToolMissingError("looking at pages needs an extra: install pytest-verel[sight]")
    request = {
        "browser": _browser(table),
        "root": str(root),
        "pages": [
            {"viewports": table.get("viewports", VIEWPORTS), **_named(p, root)} for p in pages
        ],
        "public_only": public_only,
        "trusted": [*trusted],
    }
    with scratch_folder() as scratch, (scratch / "log").open("wb") as log:
        (file := scratch / "request.json").write_text(json.dumps(request), encoding="ascii")
        command = [*safe_python(), "-m", f"{__package__}.browser", str(file)]
        env = {**os.environ, "TMPDIR": str(scratch)} if len(str(scratch)) < 50 else os.environ
        with Child(command, cwd=scratch, env=env, stdout=log, stderr=log) as child:
            while child.wait(0.2) is None:
                watch()
        if not (answer := from_json(_BrowserReply, file.read_text("ascii"))):
            raise ToolError(f"the browser gave no answer:\n{last_words(scratch / 'log')}")
    refused = sorted({*answer.refused})
    if answer.error and refused:
        raise ToolError(f"refused, as local or private: {some_of(refused)}")
    if answer.error:
        raise ToolError(f"the page cannot be looked at: {clip(answer.error)}")
    return answer.looks, refused


def _browser(table: Mapping[str, Any]) -> str:
    names = [table["browser"]] if "browser" in table else _BROWSERS
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        advice = "Install it, or name another with `browser` in [tool.verel.sight]"
        raise ToolMissingError(f"{names[0]} is not on PATH. {advice}")
    return found


def _named(page: Page, root: Path) -> Page:
    """Give the page a stable name and path. A URL loses its credentials and its query."""
    if is_url(url := page["url"]):
        name = re.sub(r"//[^/]*@|\?.*", lambda it: "//" * (it[0][0] == "/"), url)
        return {**page, "name": name, "path": None}
    file = Path(url, "index.html") if Path(url).is_dir() else Path(url)
    path = relative(file, root)
    if not file.is_file():
        raise ToolError(f"there is no page {path or file}")
    return {**page, "url": str(file), "name": path or file.name, "path": path}
