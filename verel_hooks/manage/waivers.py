"""Add a waiver or a quarantine to `verel-waivers.toml`."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

import tomlkit
from tomlkit.items import AoT

from pytest_verel.bus.models import Issue, Report
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.engine.waivers import can_be_waived
from pytest_verel.errors import VerelError
from pytest_verel.graders import tests
from pytest_verel.memory import waivers
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.text import clip, escape_controls
from pytest_verel.receipts.names import DEFAULT_FOLDER, REPORT
from pytest_verel.system.files import locked
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import Redactor
from pytest_verel.system.masking.ids import id_key, is_named
from pytest_verel.system.paths import relative
from pytest_verel.system.source import read_text
from verel_hooks.project.locate import project_at
from verel_hooks.project.results import WaiverResult
from verel_hooks.project.user_files import UserFile

QUARANTINE_DAYS = 14
_SHORTEST_HANDLE = 4
_NEW_FILE = f"""\
# What pytest-verel lets pass, and why. Commit it, and review changes to it.
version = {waivers.VERSION}
"""


def accept(
    repo: Path, handles: Sequence[str], reason: str, expires: date | str | None
) -> WaiverResult:
    """Waive them all, or none."""
    project = project_at(repo)
    reports = _last_reports(project)
    found = [_finding(reports, handle.strip().lower()) for handle in handles]
    entries = {
        issue.fingerprint: {
            "fingerprint": issue.fingerprint,
            "reason": reason,
            "expires": expires and _last_day(expires),
            "grader": report.name,
            "rule": issue.rule,
            "path": issue.path,
            "message": clip(issue.message, 200),
        }
        for report, issue in found
    }
    file, written = _add(project, waivers.WAIVER, [*entries.values()])
    return cast(WaiverResult, {"file": file, "waiver": written[0], "waivers": written})


def quarantine(repo: Path, test: str, reason: str, expires: date | str | None) -> WaiverResult:
    project = project_at(repo)
    last_day = _last_day(expires) if expires else waivers.today() + timedelta(QUARANTINE_DAYS)
    entry = {"test": _test_id(project, repo, test.strip()), "reason": reason, "expires": last_day}
    file, written = _add(project, waivers.QUARANTINE, [entry])
    return cast(WaiverResult, {"file": file, "quarantine": written[0]})


def _last_report(project: Checkout) -> dict[str, Any] | None:
    file = project.folder / DEFAULT_FOLDER / REPORT
    try:
        return dict(json.loads(file.read_bytes())) if file.exists() else None
    except (ValueError, TypeError, RecursionError) as error:
        raise VerelError(f"{file} is damaged. Run the gate again.") from error


def _last_reports(project: Checkout) -> list[Report]:
    if not (last := _last_report(project)):
        folder = project.folder / DEFAULT_FOLDER
        raise VerelError(f"{folder} has no report. Run the gate first, without --verel-dir.")
    try:
        return [Report.model_validate(report) for report in last["reports"]]
    except (ValueError, LookupError, TypeError) as error:
        raise VerelError("the last report cannot be read. Run the gate again.") from error


def _finding(reports: list[Report], handle: str) -> tuple[Report, Issue]:
    issues = [(report, issue) for report in reports for issue in report.issues]
    matches = [(r, issue) for r, issue in issues if issue.fingerprint.startswith(handle)]
    if len(handle) < _SHORTEST_HANDLE or len(matches) > 1:
        raise VerelError(f"{handle!r} is too short to name one finding")
    if not matches:
        raise VerelError(f"the last run has no finding with the fingerprint {handle!r}")
    report, issue = matches[0]
    if issue.kind is IssueKind.REGRESSION:  # it stands for the failure that has come back
        report, issue = next(
            (r, i)
            for r, i in issues
            if (r.name, i.path, i.line) == (issue.rule, issue.path, issue.line)
            if issue.message.endswith(i.locator or i.message)
        )
    if report.name == tests.NAME and issue.locator:
        raise VerelError(
            "a failing test cannot be accepted. If it is flaky, see `verel quarantine`"
        )
    if not can_be_waived(report):
        raise VerelError(f"this is no finding, and cannot be accepted: {issue.message}")
    return report, issue


def _test_id(project: Checkout, here: Path, given: str) -> str:
    """Return the id, relative to the project. Refuse a misspelt one, which would excuse nothing."""
    file, _, name = given.partition("::")
    starts = (here.resolve(), project.folder, project.root, project.folder / "tests")
    found = next((start / file for start in starts if (start / file).is_file()), None)
    path = found and relative(found, project.folder)
    if not (found and path and name):
        raise VerelError(f"{given!r} is no test of this project. Give its id, as in FILE::NAME")
    test, function = f"{path}::{name}", TestId.parse(given).name
    outcomes = ((_last_report(project) or {}).get("tests") or {}).get("outcomes", ())
    known = [each.removeprefix(f"{project.prefix}/") for each in outcomes]
    known = [each for each in known if each.startswith(f"{path}::")]
    if known and not any(is_named(each, test) for each in known):
        nearest = get_close_matches(test, known, n=1, cutoff=0)[0]
        raise VerelError(f"the last run had no such test. The nearest is {nearest}")
    defined = re.search(rf"\b(def|func)\s+{re.escape(function)}\s*[(\[]", read_text(found))
    if not (known or defined or (name == "node" and found.suffix != ".py")):
        raise VerelError(f"{path} has no test {name!r}")
    # The file gets committed, so a secret in the id is masked as the last run masked it.
    shown = next((each for each in known if id_key(each) == id_key(test)), test)
    return Redactor.of(os.environ).test_id(shown)


def _last_day(expires: date | str) -> date:
    try:
        day = date.fromisoformat(str(expires).strip())
    except ValueError:
        raise VerelError(f"{expires!r} is not a date such as 2030-01-31") from None
    if day < waivers.today():
        raise VerelError(f"{day} is in the past")
    return day


def _add(
    project: Checkout, kind: str, given: Sequence[Mapping[str, object]]
) -> tuple[str, list[dict[str, str]]]:
    """Write the entries. Each replaces one for the same subject, which is how it is renewed."""
    if not str(given[0]["reason"]).strip():
        raise VerelError("give a reason: whoever reviews the change will want it")
    entries = [
        {k: escape_controls(v) if isinstance(v, str) else v for k, v in fields.items() if v}
        for fields in given
    ]
    with locked(project.folder):
        file = UserFile.read(project.folder / waivers.NAME)
        waivers.parse_waivers(file.path, file.content)
        text = file.text or _NEW_FILE
        for entry in entries:
            text = _with_entry(text, kind, entry)
        file.write(text.rstrip() + "\n")
    return str(file.path), [{key: str(value) for key, value in each.items()} for each in entries]


def _with_entry(text: str, kind: str, entry: Mapping[str, object]) -> str:
    document, subject = tomlkit.parse(text), waivers.SUBJECT[kind]
    tables = document.get(kind, tomlkit.aot())
    if old := next((table for table in tables if table[subject] == entry[subject]), None):
        old.update(entry)
        if "expires" not in entry:
            old.pop("expires", None)
    elif isinstance(tables, AoT):  # at the very end, so that no comment is parted from its entry
        return f"{text.rstrip()}\n\n{tomlkit.dumps({kind: [entry]})}"
    else:
        tables.append(entry)
    return tomlkit.dumps(document)
