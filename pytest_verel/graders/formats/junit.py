"""JUnit XML."""

from xml.etree import ElementTree

from pytest_verel.errors import ToolError
from pytest_verel.graders.formats import TestResult


def read(text: str) -> list[TestResult]:
    try:
        root = ElementTree.fromstring(text.strip())  # nosec B314
    except (ElementTree.ParseError, ValueError) as error:
        raise ToolError(f"its output is no XML: {error}") from None
    results = [*map(_result, root.iter("testcase"))]
    for suite in root.iter("testsuite"):
        admits = any(suite.get(name, "0").strip("0") for name in ("failures", "errors"))
        if admits and all(_result(case).outcome != "failed" for case in suite.iter("testcase")):
            raise ToolError(f"the suite {suite.get('name')!r} failed, but none of its tests did")
    return results


def _result(case: ElementTree.Element) -> TestResult:
    name = ".".join(filter(None, [case.get("classname"), case.get("name")]))
    line = case.get("line", "")
    place = case.get("file"), (int(line[:9]) or None) if line.isdecimal() else None
    if faults := [*case.findall("failure"), *case.findall("error")]:
        said = [faults[0].get("message"), (faults[0].text or "").strip()]
        return TestResult(name, "failed", "\n".join(dict.fromkeys(filter(None, said))), *place)
    return TestResult(name, "passed" if case.find("skipped") is None else "skipped", "", *place)
