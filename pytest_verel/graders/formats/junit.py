"""JUnit XML."""

from xml.etree import ElementTree

from pytest_verel.errors import ToolError
from pytest_verel.graders.formats import TestResult

#: As GoogleTest and CTest say it.
_NOT_RUN = ("notrun", "disabled", "skipped")


def read(text: str) -> list[TestResult]:
    try:
        root = ElementTree.fromstring(text.strip())  # nosec B314
    except (ElementTree.ParseError, ValueError) as error:
        raise ToolError(f"its output is no XML: {error}") from None
    results = [*map(_result, root.iter("testcase"))]
    for suite in (*root.iter("testsuite"), *root.iter("testsuites")):
        admits = any(suite.get(name, "0").strip("0") for name in ("failures", "errors"))
        if (admits or _faults(suite)) and not any(map(_faults, suite.iter("testcase"))):
            name = suite.get("name", "")
            raise ToolError(f"the suite {name!r} failed, but none of its tests did")
    return results


def _result(case: ElementTree.Element) -> TestResult:
    name = ".".join(filter(None, [case.get("classname"), case.get("name")]))
    line = case.get("line", "")
    place = case.get("file"), (int(line[:9]) or None) if line.isdecimal() else None
    if faults := _faults(case):
        said = [faults[0].get("message"), (faults[0].text or "").strip()]
        return TestResult(name, "failed", "\n".join(dict.fromkeys(filter(None, said))), *place)
    has_run = case.find("skipped") is None and case.get("status") not in _NOT_RUN
    return TestResult(name, "passed" if has_run else "skipped", "", *place)


def _faults(element: ElementTree.Element) -> list[ElementTree.Element]:
    return [*element.findall("failure"), *element.findall("error")]
