"""A project whose tests have run once with selection, and what the next run does."""

from support.projects import Project

BYSTANDER = {"tests/test_bystander.py": "def test_bystander(): assert 1 + 1 == 2"}


def ran(result):
    """The names of the tests that really ran, with their outcomes."""
    assert result.report, result.output
    tests = result.report["tests"]
    outcomes = {t: seen for t, seen in tests["outcomes"].items() if t not in tests["reused"]}
    return {test.partition("::")[2]: seen for test, seen in outcomes.items()}


def failed(result):
    return {name for name, outcome in ran(result).items() if outcome == "failed"}


def select(project: Project, *arguments, **options):
    return project.pytest("--verel-affected", *arguments, **options)


def recorded(folder: Project, files, *arguments, pytest="", **options):
    folder.configure(skip=["integrity"], pytest=pytest).write(BYSTANDER | files)
    first = select(folder, *arguments, **options)
    assert first.outcome == ("pass", True, 0), first.output
    return folder


def edit(project: Project, changes):
    """Each change is a file's new text, a replacement in it, or None to delete it."""
    for path, change in changes.items():
        if change is None:
            (project / path).unlink()
        elif isinstance(change, tuple):
            text = (project / path).read_text()
            assert change[0] in text
            (project / path).write_text(text.replace(*change))
        else:
            project.write({path: change})
    return project
