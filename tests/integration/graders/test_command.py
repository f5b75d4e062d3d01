"""Any tool, by a command and a format."""

import json

import pytest
from support.projects import found

from pytest_verel.graders.registry import for_command

TAP = """TAP version 14
    not ok 1 - inner \\# one
      ---
      message: 'no'
      ...
    1..1
not ok 1 - outer
not ok 2 - later # TODO
ok 3 # skip
not ok 4 - plain
# got 3
1..4
"""


def sarif(*results, **more):
    rules = [{"id": "R", "defaultConfiguration": {"level": "error"}}]
    return json.dumps(
        {"runs": [{"tool": {"driver": {"rules": rules}}, "results": results, **more}]}
    )


def replying(project, form, output, status=0):
    table = {"run": ["sh", "-c", f"cat said; exit {status}"], "format": form, "debt": False}
    return project.write({"said": output}).grade(for_command("tool", table))


def test_tap(project):
    report = replying(project, "tap", TAP, 1)
    assert [(issue.message, issue.detail) for issue in report.issues] == [
        ("outer > inner # one failed", "no"),
        ("plain failed", "got 3"),
    ]
    assert report.summary == "2 failed, 2 skipped"


def test_sarif_s_levels_places_and_suppressions(project):
    place = {
        "artifactLocation": {"uri": "test_app.py", "uriBaseId": "T"},
        "region": {"startLine": 4},
    }
    result = {"ruleId": "R", "message": {"text": "bad {0}", "arguments": ["x"]}}
    output = sarif(
        result | {"locations": [{"physicalLocation": place}]},
        result | {"suppressions": [{"kind": "inSource"}]},
        result | {"kind": "pass"},
        originalUriBaseIds={"T": {"uri": f"{(project / 'tests').as_uri()}/"}},
    )
    report = replying(project, "sarif", output)
    assert found(report) == [("tests/test_app.py", 4, "R")]
    assert (report.issues[0].severity, report.issues[0].message) == ("error", "bad x")


@pytest.mark.parametrize(
    ("levels", "status", "severities"),
    [
        (["note", "warning"], 0, ["info", "warning"]),
        (["note", "warning"], 2, ["error", "error"]),
        (["error", "warning"], 1, ["error", "warning"]),
    ],
)
def test_findings_that_a_tool_fails_for_are_errors(folder, levels, status, severities):
    output = sarif(*({"level": level, "message": {"text": "hm"}} for level in levels))
    report = replying(folder, "sarif", output, status)
    assert [issue.severity for issue in report.issues] == severities


OLD = "$PWD/a.py:1: bad name\n3 problems"


@pytest.mark.parametrize(
    ("before", "now", "status", "new"),
    [
        (OLD, "2 problems in 0.3s\n$PWD/a.py:2: bad name", 1, []),
        (OLD, "a.py:2: bad name\nb.py:1: bad name\n3 problems", 2, ["bad name"]),
        (OLD, "4 problems", 2, ["its count of `problem` is 4"]),
        (OLD, "a.py:2: bad name", 3, ["it exited with status 3"]),
        ("FAILED", "FAILED", 2, ["it exited with status 2"]),
    ],
    ids=["moved and fewer", "another file", "more", "another status", "no telling"],
)
def test_an_exit_status_is_debt_only_for_what_the_base_said_too(folder, before, now, status, new):
    script = 'echo "{}"; exit {}'
    folder.write({"check": script.format(before, 2), "a.py": "l = 1\n"}).start_branch()
    folder.write(
        {"check": script.format(now, status), "a.py": "import os\nl = 1\n", "b.py": "l = 1"}
    )
    report = folder.grade(for_command("tool", {"run": "sh check", "format": "exit", "debt": True}))
    assert [issue.message for issue in report.issues if issue.new] == new


@pytest.mark.parametrize(
    ("form", "output"),
    [
        ("tap", "1..1\nnot ok 1 - TOKEN=hunter22\n# TOKEN=hunter22"),
        ("junit", "<testsuite><testcase><error>TOKEN=hunter22</error></testcase></testsuite>"),
        ("sarif", sarif({"message": {"text": "TOKEN=hunter22"}})),
    ],
)
def test_a_secret_in_a_finding_is_masked(folder, form, output):
    (issue,) = replying(folder, form, output).issues
    assert "hunter22" not in issue.model_dump_json()


@pytest.mark.parametrize("rest", ["&& false", "| false", "; false", "2> log", "&&false"])
def test_what_only_a_shell_would_run_is_refused(folder, rest):
    def status(run):
        return folder.grade(for_command("tool", {"run": run, "format": "exit"})).status

    assert status(f"true {rest}") == "errored"
    assert status(f"true '{rest}' \"{rest}\" \\;") != "errored"


def test_exit_status(project):
    assert replying(project, "exit", "").issues == []
    (issue,) = replying(project, "exit", "no good", 3).issues
    assert (issue.message, issue.detail) == ("it exited with status 3", "no good")


@pytest.mark.parametrize(
    ("form", "output", "status"),
    [
        *((form, output, 0) for form in ("sarif", "junit", "tap") for output in ("", "{}", "<a")),
        ("sarif", sarif(), 2),
        ("sarif", sarif(invocations=[{"executionSuccessful": False}]), 0),
        ("sarif", sarif().replace('"results": []', '"results": null'), 0),
        ("junit", "<testsuite/>", 0),
        ("junit", "<testsuite errors='1'><testcase/></testsuite>", 0),
        ("junit", "<testsuite><testcase><skipped/></testcase></testsuite>", 0),
        ("junit", "<testsuite><testcase status='notrun'/></testsuite>", 0),
        ("junit", "<testsuites errors='1'><testsuite><testcase/></testsuite></testsuites>", 0),
        ("junit", "<testsuite><error/><testcase/></testsuite>", 0),
        ("tap", "1..0", 0),
        ("tap", "1..2\nok 1\nok 1", 0),
        ("tap", "1..1\n    1..2\n    ok 1\nok 1", 0),
        ("tap", "1..1\nok 1\n    ok 1", 0),
        ("tap", "1..2\nok 1", 0),
        ("tap", "1..1\nok 1\nBail out! disk", 0),
        ("tap", "1..1\nok 1", 1),
        ("exit", "", 127),
    ],
)
def test_no_whole_answer_is_no_pass(folder, form, output, status):
    assert replying(folder, form, output, status).status == "errored"
