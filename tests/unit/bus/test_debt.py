"""An old type error stays debt when the types in its message drift, and excuses no other."""

import json
from dataclasses import astuple
from pathlib import Path

import pytest

from pytest_verel.bus.debt import FindingInContext, find_debt
from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.graders.finding_context import FindingContext

LINE = "send(speed, rates.LOW, rates.HIGH)"


def argument(given, expected, number=1):
    return f'Argument {number} to "send" has incompatible type "{given}"; expected "{expected}"'


def new_among(now, before, line=LINE):
    def findings(messages, text):
        code = FindingContext(Path("/shop"), lambda path: text)
        issues = (
            Issue(kind=IssueKind.TYPE_ERROR, message=m, path="a.py", line=1) for m in messages
        )
        return [*map(code.in_context, issues)]

    cached = json.loads(json.dumps([astuple(each) for each in findings(before, LINE)]))
    old = find_debt(
        findings(now, line), [FindingInContext(*row) for row in cached], lambda _: False
    )
    return [message for position, message in enumerate(now) if position not in old]


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ("int | bytes", "bytes | int"),
        ("int", "int | None"),
        ("int | bytes | None", "int | None"),
        ("Optional[int]", "Union[int, bytes, None]"),
        ("Literal['slow']", "Literal['fast', 'slow', 3]"),
        ("Literal['slow', 'fast']", "Literal['slow', 'quick']"),
        ("dict[int, list[bytes]]", "dict[int, list[bytes | float]] | None"),
        ("tuple[int, int]", "tuple[int, int, bytes]"),
        ("Callable[[int], None]", "Callable[[int, DefaultArg(bytes, 'note')], None]"),
        ("TypedDict({'a': int})", "TypedDict({'b': bytes, 'a': int})"),
        ("int | bytes | <9 more items>", "int | bytes | <10 more items>"),
        ("Parcel", "post.Parcel | desk.Parcel"),
        ("list[Parcel]", "list[Package | None]"),
    ],
)
def test_a_type_may_be_reordered_grow_or_shrink(before, now):
    assert new_among([argument("str", now)], [argument("str", before)]) == []
    assert new_among([argument(now, "str")], [argument(before, "str")]) == []


@pytest.mark.parametrize(
    ("message", "before", "now"),
    [
        ("TypedDict key must be a string literal; expected one of ({})", '"a"', '"b", "a", ...'),
        ('Missing {} for TypedDict "Row"', 'keys ("a", "b")', 'keys ("b", "a")'),
        ('Missing {} for TypedDict "Row"', 'keys ("a", "b")', 'key "b"'),
        ('"Row" has no attribute "fee"{}', "", '; maybe "fees" or "free"?'),
        ("Overloaded function signatures {} overlap", "1 and 2", "2 and 4"),
        ("Type 'string' is not assignable to type '{}'.", '"a" | "b"', '"c" | "a" | "b"'),
    ],
)
def test_so_may_a_list(message, before, now):
    assert new_among([message.format(now)], [message.format(before)]) == []


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (argument("str", "int"), argument("str", "int", 2)),
        (argument("str", "int"), argument("str", "bytes")),
        (argument("str", "int"), argument("str", "list[int]")),
        (argument("Parcel", "int"), argument("None", "int")),
        ('Module has no attribute "LOW"', 'Module has no attribute "HIGH"'),
        ('Missing key "a" for TypedDict "Row"', 'Missing keys ("a", "b") for TypedDict "Row"'),
    ],
)
def test_another_error_on_the_line_is_new(before, now):
    assert new_among([now], [before]) == [now]


def test_of_two_errors_the_one_that_the_base_lacks_is_new():
    item = 'Item "{}" of "{}" has no attribute "fee"'.format
    now = [item("Letter", "Box | Letter | Tube"), item("Tube", "Box | Letter | Tube")]
    assert new_among(now, [item("Tube", "Box | Tube")]) == now[:1]


def test_an_edited_line_may_meet_a_grown_type_but_not_bring_another_value():
    edited, before = LINE.replace(")", ", 1)"), [argument("Literal['slwo']", "Literal['slow']")]
    grown = [argument("Literal['slwo']", "Literal['slow', 'fast']")]
    other = [argument("Literal['fats']", "Literal['slow']")]
    assert (new_among(grown, before, edited), new_among(other, before, edited)) == ([], other)
