"""The manual's examples run, and its lists are whole."""

import re

import pytest
from support import PASS, REPOSITORY

import pytest_verel
from pytest_verel.receipts.envelope import Flaw

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def page(name):
    return (REPOSITORY / "docs" / f"{name}.md").read_text()


def example(name, language):
    (code,) = re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)
    return code


def test_the_example_grader(project):
    project.write({"conftest.py": example("graders", "python"), "tab.py": b"if 1:\n\tpass\n"})
    assert project.gate().issues("tabs", "path", "line") == [("tab.py", 2)]


def test_the_example_settings_and_hooks(project):
    settings = '[tool.pytest.ini_options]\npythonpath = ["."]\n' + example("configuration", "toml")
    project.write({"pyproject.toml": settings, "conftest.py": example("configuration", "python")})
    result = project.start_branch().write({"sketches/a.py": "import os\n"}).gate()
    assert result.outcome == PASS
    assert "sketches are not shipped" in result.summary


def test_the_example_settings_of_mutation_testing(project):
    settings = '[tool.pytest.ini_options]\npythonpath = ["."]\n' + example("mutation", "toml")
    project.write({"pyproject.toml": settings}).start_branch().write({"a/shop_pb2.py": "X = 1\n"})
    assert project.gate("--verel-with=mutation", "--verel-skip=mypy").report["mutants"] == []


def test_the_example_of_the_bus(folder):
    result = folder.python("-c", example("reference", "python"))
    assert (result.status, result.output) == (0, "")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("reference", [kind.value for kind in pytest_verel.IssueKind]),
        ("reference", pytest_verel.__all__),
        ("receipts", [flaw.value for flaw in Flaw]),
    ],
)
def test_closed_lists_are_documented(name, words):
    assert [word for word in words if not re.search(rf"`{word}[`(]", page(name))] == []


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text()):
        text = (file.parent / target).read_text(errors="replace")
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings),
        ]
