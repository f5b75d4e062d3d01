"""`verel-waivers.toml`, the commands that write it, and the notices about it."""

import codecs

import pytest
from support.projects import BROKEN_APP, FAIL, HOSTILE, PASS, WARN

from pytest_verel.memory.waivers import NAME
from pytest_verel.system import toml_files
from verel_hooks import api

TEST = "tests/test_app.py::test_double"


@pytest.fixture
def finding(project):
    """The fingerprint of a new finding."""
    result = project.configure("ruff").start_branch().write({"bad.py": "import os\n"}).gate()
    return result.issues("ruff", "fingerprint")[0][0]


def test_a_waiver_from_its_acceptance_to_its_end(project, finding):
    assert project.verel("accept", finding[:8], "--reason", "needed", cwd="tests").status == 0
    result = project.write({"bad.py": "# moved\nimport os\n"}).gate("--verel-strict")
    assert (result.outcome, result.issues("waivers", "rule")) == (WARN, [("new",)])
    assert api.verify(repo=project.root)["predicate"]["adjustments"][0]["reason"] == "needed"

    assert project.start_branch().gate("--verel-all").outcome == PASS
    result = project.write({"bad.py": "", "other.py": "import os\n"}).gate()
    assert result.issues("ruff", "path", "severity") == [("other.py", "error")]
    assert result.issues("waivers", "rule", "path", "line") == [("stale", NAME, 4)]

    expired = (project / NAME).read_text() + "expires = 2020-01-01\n"
    result = project.write({NAME: expired, "bad.py": "import os\n", "other.py": ""}).gate(
        "--verel-all"
    )
    assert (result.outcome, result.issues("waivers", "rule")) == (FAIL, [("expired",)])


def test_adding_keeps_the_file_as_it_was_saved_and_a_reason_stays_text(project, finding):
    saved = codecs.BOM_UTF8 + b"# ask the security team\r\nversion = 1\r\n"
    project.write({NAME: saved})
    api.accept(finding, reason="first", expires="2999-01-01", repo=project.root)
    api.quarantine(TEST, reason=HOSTILE, repo=project.root)
    api.accept(finding.upper(), reason='"\n[[waiver]]', repo=project.root)

    content = (project / NAME).read_bytes()
    assert (content.startswith(saved), content.count(b"\n")) == (True, content.count(b"\r\n"))
    document = toml_files.loads(content.decode("utf-8-sig"))
    assert [(w["reason"], "expires" in w) for w in document["waiver"]] == [
        ('"\\n[[waiver]]', False)
    ]
    assert [sorted(q) for q in document["quarantine"]] == [["expires", "reason", "test"]]


def test_what_cannot_be_excused_is_refused_and_nothing_is_written(project):
    assert "Run the gate first" in api.accept("abcd", reason="r", repo=project.root)["error"]
    ((failure,),) = project.write({"app.py": BROKEN_APP}).gate().issues("tests", "fingerprint")
    for excuse, subject, terms, cause in [
        (api.accept, failure, {}, "see `verel quarantine`"),
        (api.accept, "f" * 16, {}, "no finding with the fingerprint"),
        (api.accept, "", {}, "too short"),
        (api.quarantine, "tests/test_app.py", {}, "Give its id"),
        (api.quarantine, "tests/test_app.py::Nope::test_double", {}, f"The nearest is {TEST}"),
        (api.quarantine, TEST, {"reason": " "}, "give a reason"),
        (api.quarantine, TEST, {"expires": "2020-01-01"}, "in the past"),
        (api.quarantine, TEST, {"expires": "soon"}, "not a date"),
    ]:
        assert cause in excuse(subject, **{"reason": "r", **terms}, repo=project.root)["error"]
    assert not (project / NAME).exists()


def test_an_expired_quarantine_excuses_nothing_and_a_stale_one_is_reported(project):
    entry = '[[quarantine]]\ntest = "{}"\nreason = "r"\nexpires = {}\n'
    text = entry.format(TEST, "2020-01-01") + entry.format("tests/gone.py::test", "2999-01-01")
    result = project.write({NAME: text}).start_branch().write({"app.py": BROKEN_APP}).gate()
    assert result.outcome == FAIL
    assert result.issues("waivers", "rule", "line") == [("expired", 1), ("stale", 5)]


def test_a_waiver_does_not_stretch(project):
    code = 'import os\n\nos.system(\n    "ls "\n    + {}\n)\n'
    result = project.configure("bandit").write({"run.py": code.format("str(1)")}).gate()
    api.accept(result.issues("bandit", "fingerprint")[0][0], reason="constant", repo=project.root)
    project.start_branch()
    assert project.write({"run.py": code.format("input()")}).gate().outcome == FAIL

    elsewhere = (project / NAME).read_text().replace('path = "run.py"', "")
    result = project.write({NAME: elsewhere, "run.py": "", "web.py": code.format("str(1)")}).gate()
    assert (result.outcome, result.issues("waivers", "rule")) == (WARN, [("new",)])


def test_a_waiver_follows_a_renamed_file_and_says_so(folder):
    result = folder.populate("ruff").write({"bad.py": "import os\n"}).gate()
    api.accept(result.issues("ruff", "fingerprint")[0][0], reason="needed", repo=folder.root)
    folder.commit()
    folder.git("mv", "bad.py", "renamed.py")
    result = folder.gate()
    assert (result.outcome, result.issues("waivers", "rule")) == (WARN, [("moved",)])


def test_quarantine_does_not_cover_a_shared_fixtures_teardown(project):
    conftest = """
        import pytest
        @pytest.fixture(scope="session", autouse=True)
        def pool():
            yield
            raise RuntimeError("leaked")
    """
    api.quarantine(TEST, reason="r", repo=project.write({"conftest.py": conftest}).root)
    assert project.gate().issues("tests", "kind") == [("test_error",)]


def test_a_malformed_file_stops_the_gate_and_is_not_written_over(project):
    result = project.write({NAME: "version = 2\n"}).gate()
    assert (result.status, f"{NAME}:1: version 2 needs a later" in result.stderr) == (4, True)
    assert f"{NAME}:1" in api.quarantine(TEST, reason="r", repo=project.root)["error"]
    assert (project / NAME).read_text() == "version = 2\n"


@pytest.mark.parametrize(
    ("settings", "hook", "outcome"),
    [
        ("", "", WARN),
        ("strict = true", "policy.strict = False", WARN),
        ("strict = true", "policy.all = True", PASS),
    ],
)
def test_a_change_that_loosens_the_policy_is_a_warning_at_best(project, settings, hook, outcome):
    project.configure(verel="strict = true").start_branch().configure(verel=settings)
    conftest = hook and f"def pytest_verel_configure(policy): {hook}"
    assert project.write({"conftest.py": conftest}).gate().outcome == outcome
