"""The TAP of vitest, and output in no format."""

import pytest

from pytest_verel.errors import ToolError
from pytest_verel.graders.formats import plain_text, tap

VITEST = """TAP version 13
1..1
ok 1 - cart.test.js # time=4.10ms {
    1..3
    ok 1 - opens with { # time=0.52ms
        # notice: a remark
    ok 2 - totals # time=1.00ms {
        1..2
        ok 1 - adds # time=0.31ms
        ok 2 - rounds # TODO
    }
    ok 3 - refunds # SKIP {
        1..1
        ok 1 - whole # SKIP
    }
}
"""
ERROR = """    ---
    error:
        name: "Error"
        message: "the \\"sum\\" is
ok 9
}"
    at: "/shop/cart.test.js:7:21"
    actual: "[
1..4
]"
    expected: 
    ...
"""  # noqa: W291


def test_vitest_nests_tests_in_braces():
    assert [(result.name, result.outcome) for result in tap.read(VITEST)] == [
        ("cart.test.js > opens with {", "passed"),
        ("cart.test.js > totals > adds", "passed"),
        ("cart.test.js > totals > rounds", "skipped"),
        ("cart.test.js > refunds > whole", "skipped"),
    ]


@pytest.mark.parametrize("is_flat", [False, True])
def test_vitest_quotes_an_error_as_it_is(is_flat):
    if is_flat:
        text = f"1..1\nnot ok 1 - cart > adds # time=1ms\n{ERROR}"
    else:
        inner = "    " + ERROR.replace("\n    ", "\n        ")
        text = f"1..1\nnot ok 1 - cart # time=1ms {{\n    1..1\n    not ok 1 - adds\n{inner}}}\n"
    (result,) = tap.read(text)
    assert (result.name, result.outcome) == ("cart > adds", "failed")
    assert (result.message, result.line) == ('the "sum" is\nok 9\n}', 7)


@pytest.mark.parametrize("lost", ["\n}", "\n        ok 2 - rounds # TODO"])
def test_a_run_of_vitest_that_is_not_whole_is_refused(lost):
    with pytest.raises(ToolError, match="no whole TAP"):
        tap.read(VITEST.replace(lost, ""))


def complaints(output):
    found = plain_text.read(output, lambda word: word if word.endswith((".py", ".js")) else None)
    return sorted((each.path or "", each.text, each.number or 0) for each in found)


FRAME = "E1 bad name\n --> a.py:{0}:1\n  |\n{0} | l = 1\n  | ^\n9 | {1}\n  |\n"


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ("a.py:1:1: E1 bad\nb.py:2: E2 bad", "b.py:7: E2 bad\n\x1b[1ma.py\x1b[0m:4:9: E1 bad"),
        ("a.js(1,2): too long (90 > 80)", "a.js(5,2): too long (91 > 80)"),
        ('File "a.py", line 3, in f', 'File "a.py", line 30, in f'),
        ("a.js\n  1:5  error  no-var", "a.js\n  12:5   error  no-var"),
        ("bad key on line 3", "bad key on line 4"),
        ("[2031-01-02T03:04:05.6Z] bad (12ms)", "[2031-01-03T13:14:15.7Z] bad (1.2 s)"),
        ("bad\nMon Jan  6 01:02:03 UTC 2031", "bad\nTue Jan  7 11:12:13 UTC 2031"),
        ("bad\nlog in /tmp/x1/out, pid 7", "bad\nlog in /tmp/y2/out, pid 81"),
        ("bad\nFound 1 error (checked 1 file)", "bad\nFound 1 error (checked 2 files)"),
        ("bad\n== 1 failed in 0.1s ==", "bad\n===== 1 failed, 2 passed in 0.2s ====="),
        ("bad\nChecking a.py...", "bad\nChecking a.py...\nChecking b.py...\nb.py: ok\n✓ adds"),
        ("bad\nt.py F [100%]", "bad\nt.py F. [ 50%]\nu.py .. [100%]\nt.py::test_b PASSED"),
        (FRAME.format(1, "x = 1"), FRAME.format(2, "y = 2")),
        ("@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "@@ -4,2 +4,2 @@\n z\n-b\n+c\n"),
    ],
)
def test_the_same_complaints_in_another_run(before, now):
    assert complaints(before) == complaints(now) != []


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ("a.py:1: E1 bad", "b.py:1: E1 bad"),
        ("a.py:1: E1 bad", "a.py:1: E2 bad"),
        ("a.py:1: E1 bad", "a.py:1: E1 bad\nthe index is out of date"),
        ("a.js\n 1:5 error no-var", "b.js\n 1:5 error no-var"),
        ("would reformat a.py", "would reformat b.py"),
        ("no header: a.py b.py", "no header: a.py c.py"),
        ("a.py", "a.py\nb.py"),
        ("a.py: FAILED\nb.py: ok", "a.py: FAILED\nb.py: FAILED"),
        ("bad\nb.py: OK", "bad\nb.py: NOT OK"),
        ("test 7 failed", "test 8 failed"),
        ("migration 0007 is missing", "migration 0008 is missing"),
        ("3 problems", "4 problems"),
        ("3 F401 unused", "4 F401 unused"),
        ("errors: 3", "errors: 4"),
        ("bad " * 900, "bad " * 900 + "worse"),
    ],
    ids=lambda text: text[:30],
)
def test_another_complaint(before, now):
    assert {*complaints(now)} - {*complaints(before)}
