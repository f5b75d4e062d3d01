"""No secret reaches what the gate writes, and the rest of each message does."""

import base64
import json
import os
import re
from xml.etree import ElementTree

import pytest
from support.projects import FAIL, WARN

from pytest_verel.system.masking import MASK
from verel_hooks import api
from verel_hooks.project.errors import without_verdict

#: Each secret in this file ends so.
MARK = "NotReal9"
ENVIRON = {"PGPASSWORD": f"Env1{MARK}"}
CONFTEST = """
    import os
    from pytest_verel import Grader, Issue

    def pytest_addoption(parser):
        parser.addoption("--api-key")

    def check(project):
        said = os.environ["PGPASSWORD"]
        yield Issue(message=f"psql said {said}", detail=said, path="client.py", line=1)

    def pytest_verel_graders():
        return [Grader("mine", check)]
"""
LEAKY_TESTS = """
    import os
    import pytest

    def test_argument(request):
        raise PermissionError("the API refused " + request.config.option.api_key)

    def test_late(monkeypatch):
        monkeypatch.setenv("SESSION_TOKEN", "Late3" + "Not" + "Real9")
        raise LookupError("no session " + os.environ["SESSION_TOKEN"])

    def test_shortened():
        assert "the quick brown fox is " + os.environ["PGPASSWORD"] == "the quick brown fox is x"
"""
BY_PASSWORD = """
    import os
    import pytest

    @pytest.mark.parametrize("password", [os.environ.get("PGPASSWORD") or "Env1Not" "Real9", "x"])
    def test_login(password):
        assert password == "x", "no login"
"""


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def files_in(*folders):
    return [file for folder in folders for file in folder.rglob("*") if file.is_file()]


def leaks(*files):
    """The names of those that hold a secret, with the payloads of receipts decoded."""

    def content(file):
        payloads = re.findall(rb'"payload": ?"(.*?)"', file.read_bytes())
        return file.read_bytes() + b"".join(map(base64.b64decode, payloads))

    return [file.name for file in files if MARK.encode() in content(file)]


@pytest.mark.parametrize("workers", [[], ["-n1"]], ids=["alone", "xdist"])
def test_nothing_that_a_failing_run_writes_holds_a_secret(project, tmp_path, workers):
    client = f'import os\nHEADERS = {{"X-Api-Key": "Code4{MARK}"}}\n'
    project.configure("ruff").write({"conftest.py": CONFTEST}).start_branch()
    project.write({"tests/test_leaky.py": LEAKY_TESTS, "tests/test_login.py": BY_PASSWORD})
    junit, summary = tmp_path / "junit.xml", tmp_path / "summary.md"
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    arguments = [f"--api-key=Flag2{MARK}", f"--junitxml={junit}", *workers]

    result = project.write({"client.py": client}).gate(*arguments, env=ENVIRON | github)

    assert result.outcome == FAIL
    artifacts, state = files_in(project / ".verel"), files_in(project / ".git/verel")
    assert leaks(*artifacts, *state, summary) == []
    annotations = [line for line in result.stdout.splitlines() if line.startswith("::")]
    ours = ElementTree.parse(junit).findall(".//testcase[@classname='verel']/failure")
    for shown in (result.summary, "".join(annotations), "".join(case.text for case in ours)):
        assert (f"psql said {MASK}" in shown, MARK in shown) == (True, False)
    messages = [
        message.partition(" failed: ")[2] for (message,) in result.issues("tests", "message")
    ]
    assert messages[:2] == [
        f"PermissionError: the API refused {MASK}",
        f"LookupError: no session {MASK}",
    ]
    assert "X-Api-Key" in (project / ".verel/report.html").read_text()

    home = project / ".git/verel"
    private = [home / "memory.sqlite3", home / "log/receipts.jsonl", *home.glob("cache/*")]
    assert [path.name for path in private if path.stat().st_mode & 0o077] == []
    assert [file.name for file in artifacts if not file.stat().st_mode & 0o044] == []


def test_a_test_with_a_secret_in_its_id_is_quarantined_and_merged(project, tmp_path):
    project.write({"tests/test_login.py": BY_PASSWORD}).start_branch()
    unaware = project.gate().issues("tests", "fingerprint")
    ((test, fingerprint),) = project.gate(env=ENVIRON).issues("tests", "locator", "fingerprint")
    assert test.startswith(f"tests/test_login.py::test_login[{MASK}~")
    assert [(fingerprint,)] == unaware

    plain = f"tests/test_login.py::test_login[{ENVIRON['PGPASSWORD']}]"
    assert project.verel("quarantine", plain, "--reason=down").status == 0
    shard = tmp_path / "shard"
    project.gate(f"--verel-dir={shard}", env=ENVIRON)
    merged = project.verel("merge", shard)  # in a job that is not given the secret

    assert (merged.outcome, merged.report["tests"]["outcomes"][test]) == (WARN, "xfailed")
    assert leaks(*files_in(shard, project / ".verel"), project / "verel-waivers.toml") == []
    assert api.verify(repo=project.root)["flaw"] == "unapproved"


def test_a_survivor_on_a_line_with_a_secret_keeps_its_fingerprint_in_a_merge(project, tmp_path):
    code = f'def header(n):\n    return n > 1 and "Bearer Code4{MARK}"\n'
    test = "from client import header\ndef test_header():\n    header(5)\n"
    project.write({"client.py": code, "tests/test_client.py": test})
    shard = tmp_path / "shard"
    project.gate("--verel-with=mutation", f"--verel-dir={shard}")

    merged = project.verel("merge", shard)

    reports = json.loads((shard / "report.json").read_bytes())["reports"]
    ((survivor,),) = (report["issues"] for report in reports if report["name"] == "mutation")
    assert MASK in survivor["message"]
    assert merged.issues("mutation", "fingerprint") == [(survivor["fingerprint"],)]
    assert leaks(*files_in(shard, project / ".verel")) == []


def test_a_run_with_no_verdict_says_why_without_the_secret():
    report = without_verdict(OSError(f"unrecognized arguments: --db=mysql://shop:{MARK}@db"))
    assert report["reasons"] == [f"unrecognized arguments: --db=mysql://shop:{MASK}@db"]
    assert MARK not in report["error"]


def test_a_variable_that_a_failing_teardown_has_unset_is_masked(project):
    test = f"""
        import os, pytest
        @pytest.fixture
        def login():
            os.environ["SHOP_PASSWORD"] = secret = "Late7" + {MARK[::-1]!r}[::-1]
            yield
            del os.environ["SHOP_PASSWORD"]
            raise OSError("cannot log out " + secret)
        def test(login): pass
    """
    result = project.write({"tests/test_login.py": test}).gate()
    assert f"cannot log out {MASK}" in result.summary
    assert leaks(*files_in(project / ".verel")) == []
