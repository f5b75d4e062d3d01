"""The Test Anything Protocol, with subtests and YAML blocks as version 14 and Node write them."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

import yaml

from pytest_verel.errors import ToolError
from pytest_verel.graders.formats import TestResult, vitest_tap

_POINT = re.compile(
    r"(?m)^(?P<indent>(?:    )*)(?P<not>not )?ok\b *(?P<number>\d*) *(?:- )?"
    r"(?P<name>(?:\\.|[^#\n])*)(?P<comment>#.*)?$\n?"
    r"(?:(?P=indent)  ---\n(?P<block>(?s:.*?))^(?P=indent)  \.\.\.$|(?P<remarks>(?: *#.*\n)*))"
)


def read(text: str) -> list[TestResult]:
    """The innermost tests, and each outer one that fails by itself."""
    text = vitest_tap.as_version_14(text.replace("\r\n", "\n"))
    if bailed := re.search(r"(?m)^Bail out!.*", text):
        raise ToolError(f"the tests gave up: {bailed[0]}")
    points = [*_POINT.finditer(text)]
    _check_plans(text, points)
    pending: list[tuple[int, TestResult]] = []
    for point in points:
        depth, inner = len(point["indent"]), list[TestResult]()
        while pending and pending[-1][0] > depth:
            inner.insert(0, pending.pop()[1])
        pending += ((depth, result) for result in _results(point, inner))
    return [result for _, result in pending]


def _check_plans(text: str, points: list[re.Match[str]]) -> None:
    """Each test that has subtests has a plan of its own, before or after them."""
    plans = re.finditer(r"(?m)^(?P<indent>(?:    )*)1\.\.(?P<promised>\d{1,9})", text)
    blocks = [range(*point.span("block")) for point in points if point["block"]]
    plans = (plan for plan in plans if not any(plan.start() in block for block in blocks))
    levels = defaultdict[int, list[re.Match[str]]](list)
    for line in sorted([*points, *plans], key=re.Match.start):
        depth = len(line["indent"])
        for inner in [each for each in levels if each > depth]:
            _check_plan(levels.pop(inner), is_needed=False)
        levels[depth].append(line)
    _check_plan(levels.pop(0, []), is_needed=True)
    if levels:
        raise ToolError("its output is no whole TAP: it ends inside a subtest")


def _check_plan(lines: list[re.Match[str]], *, is_needed: bool) -> None:
    numbers = [line["number"] for line in lines if line.re is _POINT]
    promised = [int(line["promised"]) for line in lines if line.re is not _POINT]
    if is_needed and not promised:
        raise ToolError("its output is no whole TAP: it has no plan")
    if promised and promised[0] != len(numbers):
        said = f"it promises {promised[0]} results, and has {len(numbers)}"
        raise ToolError(f"its output is no whole TAP: {said}")
    if promised and len({number or place for place, number in enumerate(numbers)}) < len(numbers):
        raise ToolError("its output is no whole TAP: two results have one number")


def _results(point: re.Match[str], inner: list[TestResult]) -> Iterator[TestResult]:
    name, facts = re.sub(r"\\([#\\])", r"\1", point["name"].strip()), _facts(point["block"] or "")
    is_skipped = re.match(r"(?i)#\s*(skip|todo)", point["comment"] or "")
    for result in inner:
        outcome = "skipped" if is_skipped else result.outcome
        yield replace(result, name=f"{name} > {result.name}", outcome=outcome)
    if point["not"] and not is_skipped and all(each.outcome != "failed" for each in inner):
        remarks = re.sub(r"(?m)^ *# ?", "", point["remarks"] or "").strip()
        message = str(facts.get("error") or facts.get("message") or remarks)
        yield TestResult(name, "failed", message, *_place(facts))
    elif not (inner or facts.get("type") == "suite"):
        yield TestResult(name, "skipped" if is_skipped else "passed")


def _facts(block: str) -> dict[str, object]:
    """Parse a YAML block key by key, since Node writes some values that are not YAML."""
    facts: dict[str, object] = {}
    for entry in re.split(r"(?m)^(?=\w+:)", textwrap.dedent(block)):
        with suppress(yaml.YAMLError, TypeError, ValueError, RecursionError):
            if entry.startswith(("error:", "message:", "type:", "location:", "stack:")):
                facts |= yaml.safe_load(entry)
    return facts


def _place(facts: dict[str, object]) -> tuple[str | None, int | None]:
    """The line of the test's file that the stack goes through, or else where the test starts."""
    if not (start := re.fullmatch(r"(?:file://)?(.+?):(\d+):\d+", str(facts.get("location")))):
        return None, None
    frame = re.search(rf"{re.escape(start[1])}:(\d+)", unquote(str(facts.get("stack"))))
    return start[1], int((frame[1] if frame else start[2])[:9])
