import html
import json
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from support.projects import FAIL, HOSTILE, PASS


@pytest.fixture
def actions(tmp_path):
    (tmp_path / "summary.md").write_text("An earlier step.")
    return {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}


def load(project, name):
    return json.loads((project / ".verel" / name).read_bytes())


def commands(output):
    """The lines that GitHub's runner would obey."""
    lines = re.split(r"\r\n?|\n", output)
    return [line for line in lines if line.lstrip().startswith("::") or "##[" in line]


def test_each_host_gets_its_file_and_nothing_is_annotated_outside_actions(mixed):
    result = mixed.write({"twin.py": "print(missing)\n"}).gate("--verel-stage=pre-merge")

    assert commands(result.stdout) == []
    assert_has_what_github_requires(load(mixed, "report.sarif"))
    assert_has_gitlabs_six_fields(load(mixed, "gl-code-quality.json"))


def assert_has_what_github_requires(sarif):
    (run,) = sarif["runs"]

    assert (sarif["version"], "automationDetails" in run) == ("2.1.0", False)
    rows = [
        (
            r["ruleId"],
            r["level"],
            r["baselineState"],
            at["artifactLocation"]["uri"],
            at["region"]["startLine"],
        )
        for r in run["results"]
        for at in [r["locations"][0]["physicalLocation"]]
    ]
    assert rows == [
        ("ruff/F821", "error", "new", "new%20%C3%A9.py", 3),
        ("ruff/F821", "error", "new", "twin.py", 1),
        ("bandit/B608", "warning", "new", "new%20%C3%A9.py", 2),
        ("bandit/B105", "note", "new", "new%20%C3%A9.py", 1),
        ("ruff/F401", "note", "unchanged", "old.py", 1),
    ]
    assert all(r["message"]["text"] and r["partialFingerprints"] for r in run["results"])
    rules = run["tool"]["driver"]["rules"]
    assert [rule["id"] for rule in rules] == [
        "ruff/F821",
        "bandit/B608",
        "bandit/B105",
        "ruff/F401",
    ]
    assert all(
        rule[k]["text"] for rule in rules for k in ("shortDescription", "fullDescription", "help")
    )


def assert_has_gitlabs_six_fields(entries):
    assert entries[0] | {"fingerprint": None} == {
        "description": "Undefined name `missing`",
        "check_name": "ruff/F821",
        "fingerprint": None,
        "severity": "major",
        "location": {"path": "new é.py", "lines": {"begin": 3}},
    }
    assert [entry["severity"] for entry in entries] == ["major", "major", "minor", "info", "info"]
    assert len({entry["fingerprint"] for entry in entries}) == 5


def test_a_reason_with_no_place_is_attached_to_the_settings(project):
    project.gate("-k", "nothing")
    results = load(project, "report.sarif")["runs"][0]["results"]
    assert [(r["level"], r["ruleId"]) for r in results] == [
        ("error", "tests/no-tests"),
        ("warning", "gate/missing_evidence"),
    ]
    assert {e["location"]["path"] for e in load(project, "gl-code-quality.json")} == {
        "pyproject.toml"
    }


def test_in_actions_findings_are_annotated_once_and_summarised(mixed, actions, tmp_path):
    result = mixed.gate("-n1", env=actions)

    error, warning = commands(result.stdout)
    assert error == "::error file=new é.py,line=3,title=ruff/F821::Undefined name `missing`"
    assert warning.startswith("::warning file=new é.py,line=2,")
    assert "verel: FAIL" in result.stdout.splitlines()[-1]
    summary = html.unescape((tmp_path / "summary.md").read_text())
    assert summary.startswith("An earlier step.\n## ❌ verel: FAIL\n")
    assert "|  | Where | Finding | Rule |" in summary
    assert "| ❌ | new é.py:3 | Undefined name `missing` | ruff/F821 |" in summary
    assert "- 1 old finding" in summary


def test_githubs_limits_are_kept_and_the_rest_is_counted(project, actions, tmp_path):
    conftest = """
        from pytest_verel import Grader, Issue
        def check(project):
            yield Issue(message="a doubt", severity="warning", path="app.py", line=1)
            for n in range(5001):
                yield Issue(message=f"fault {n}", path="app.py", line=1)
        def pytest_verel_graders():
            return [Grader("mine", check)]
    """
    project.write({"conftest.py": conftest}).start_branch()
    lines = commands(project.gate(env=actions).stdout)
    assert [line.split()[0] for line in lines] == ["::error"] * 10 + ["::warning", "::notice"]
    assert "4991 more findings" in lines[-1]
    assert (tmp_path / "summary.md").stat().st_size < 2**20
    assert len(load(project, "report.sarif")["runs"][0]["results"]) == 5000


def test_a_pass_leaves_junit_alone_and_only_notes_an_unwritable_summary(project, actions, tmp_path):
    env = actions | {"GITHUB_STEP_SUMMARY": str(tmp_path)}
    result = project.gate("--junitxml=junit.xml", env=env)
    assert (result.outcome, "step summary could not be written" in result.summary) == (PASS, True)
    cases = ElementTree.parse(project / "junit.xml").iter()
    assert "verel" not in [case.get("classname") for case in cases]


def test_junit_shows_the_gates_failures_and_a_failed_test_once(mixed):
    mixed.write({"tests/test_x.py": "def test_x(): assert 0"}).gate("--junitxml=out/junit.xml")

    suite = ElementTree.parse(mixed / "out/junit.xml").find("testsuite")

    failed = [(c.get("classname"), c.get("name")) for c in suite if c.find("failure") is not None]
    assert failed == [("tests.test_x", "test_x"), ("verel", "ruff")]
    assert (suite.get("tests"), suite.get("failures")) == ("3", "2")
    assert suite[-1][0].get("message") == "new é.py:3 Undefined name `missing` [ruff/F821]"


def test_junit_fails_when_no_test_ran(project):
    project.write({"tests/test_app.py": "import pytest\n@pytest.mark.skip\ndef test(): pass"})
    project.gate("--junitxml=junit.xml")
    assert "no test executed" in ElementTree.parse(project / "junit.xml").find(".//failure").text


def test_users_text_stays_text_in_every_format(hostile, actions, tmp_path):
    result = hostile.gate("--junitxml=junit.xml", "-qq", "--tb=no", "-rN", env=actions)
    assert result.outcome == FAIL

    from_test, from_grader = commands(result.stdout)
    assert from_test.startswith("::error file=tests/test_x.py,line=3,")
    _, properties, message = from_grader.split("::", 2)
    file, line, _ = properties.removeprefix("error ").split(",")
    assert (unquote(file), line) == (f"file={result.issues('mine', 'path')[0][0]}", "line=1")
    assert unquote(message).startswith(HOSTILE[: HOSTILE.index("##[")])
    assert "\x1b" not in result.stdout

    from markdown_it import MarkdownIt

    page = MarkdownIt("commonmark").enable("table").render((tmp_path / "summary.md").read_text())
    tags = set(re.findall(r"<(\w+)", page))
    assert tags <= {"p", "h2", "table", "thead", "tbody", "tr", "th", "td", "ul", "li"}
    assert page.count("&lt;script&gt;") == 3

    failures = ElementTree.parse(hostile / "junit.xml").findall(".//failure")
    assert (len(failures), "<script>" in failures[1].text) == (2, True)
    assert "\\](https" in load(hostile, "report.sarif")["runs"][0]["results"][1]["message"]["text"]
