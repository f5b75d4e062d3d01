"""Show the gate's failures in pytest's `--junitxml` file, which alone would say that all passed."""

import re
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import clip, escape_controls
from pytest_verel.outputs import advice
from pytest_verel.outputs.findings import Effect, ListedIssue, findings
from pytest_verel.outputs.outcome import Outcome
from pytest_verel.system.files import write_atomically

_MAX_LINES = 200


def add_failures(file: Path, outcome: Outcome) -> None:
    """One failing test case per grader. Failed tests have their own already."""
    failing = [
        finding
        for finding in findings(outcome)
        if finding.effect is Effect.FAILS
        and not (finding.grader == "tests" and finding.issue.locator)
    ]
    if not failing:
        return
    try:
        root = _read(file)
        suite = next(root.iter("testsuite"))
        for grader, theirs in groupby(failing, key=lambda finding: finding.grader):
            _add_case(root, suite, grader, list(theirs))
        write_atomically(file, ElementTree.tostring(root, "utf-8", xml_declaration=True))
    except OSError as error:
        raise VerelError(f"cannot write to {file}: {error.strerror}") from error


def _read(file: Path) -> ElementTree.Element:
    try:
        root = ElementTree.parse(file).getroot()  # nosec B314
    except (FileNotFoundError, ElementTree.ParseError):  # the session ended before it was written
        file.parent.mkdir(parents=True, exist_ok=True)
        root = ElementTree.Element("testsuites")
    if next(root.iter("testsuite"), None) is None:
        ElementTree.SubElement(root, "testsuite", name="pytest", tests="0", failures="0")
    return root


def _add_case(
    root: ElementTree.Element, suite: ElementTree.Element, grader: str, theirs: list[ListedIssue]
) -> None:
    lines = [
        _legal(" ".join(filter(None, [advice.place(f.issue), clip(f.text), f"[{f.rule}]"])))
        for f in theirs[:_MAX_LINES]
    ]
    more = f" (and {len(theirs) - 1} more)" if theirs[1:] else ""
    graded = ElementTree.SubElement(suite, "testcase", classname="verel", name=grader, time="0")
    ElementTree.SubElement(graded, "failure", message=lines[0] + more).text = "\n".join(lines)
    for element in {root, suite}:
        for counter in {"tests", "failures"} & element.attrib.keys():
            element.set(counter, str(int(element.attrib[counter]) + 1))


def _legal(text: str) -> str:
    """Replace the characters that XML cannot hold, even escaped."""
    return re.sub("[\ufffe\uffff]", "?", escape_controls(text))
