import pytest

from pytest_verel import Issue, Report, assign


def fingerprints(*issues):
    return [issue.fingerprint for issue in assign(Report(verdict="fail", issues=issues)).issues]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("<Cart at 0x7f3a2c001d50>", "<Cart at 0x10aa0fe80>"),
        ("no /tmp/pytest-of-ci/pytest-3/a0/x", "no /var/folders/k2/T/pytest-9/a0/x"),
        ("refused by 127.0.0.1:40123", "refused by 127.0.0.1:51999"),
        ("already defined on line 3", "already defined on line 90"),
        ("see src/old.py:3", "see lib/new.py:40"),
        ("==== diff ====", "================ diff ================"),
        ("\x1b[31mred\x1b[0m", "red"),
    ],
)
def test_what_varies_between_runs_is_ignored(one, other):
    assert fingerprints(Issue(message=one)) == fingerprints(Issue(message=other))


def test_moved_lines_and_renamed_files_keep_theirs():
    before, after = (Issue(message="m", locator=place) for place in ("a.py:1", "pkg/b.py:99"))
    assert fingerprints(before) == fingerprints(after)


def test_different_issues_differ():
    issues = [
        Issue(message="expected 1"),
        Issue(message="expected 2"),
        Issue(message="expected 1", rule="other"),
        Issue(message="expected 1", locator="t.py::test_a"),
        Issue(message="expected 1", locator="t.py::test_b"),
    ]
    assert len({fingerprints(issue)[0] for issue in issues}) == len(issues)


def test_twins_are_numbered():
    assert len(set(fingerprints(Issue(message="m"), Issue(message="m")))) == 2


def test_a_graders_own_fingerprint_stands():
    assert fingerprints(Issue(message="m", fingerprint="mine"), Issue(message="m"))[0] == "mine"
