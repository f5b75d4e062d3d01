"""The manual's lists are whole, its links work, and each example has a test."""

import re
from pathlib import Path

import pytest
from support.manual import PAGES, example, page
from support.projects import (
    REPOSITORY,
)

import pytest_verel
from pytest_verel.engine.settings import parse_settings
from pytest_verel.execution.allowances import Allowances
from pytest_verel.receipts.envelope import Flaw
from pytest_verel.system import input_limits, toml_files
from verel_hooks import api


def test_every_example_has_a_test():
    fences = [(f.stem, kind) for f in PAGES for kind in re.findall(r"```(\w+)", f.read_text())]
    source = "".join(file.read_text() for file in REPOSITORY.glob("tests/**/test_*.py"))
    assert [fence for fence in fences if '("{}", "{}")'.format(*fence) not in source] == []


def test_the_index_lists_every_page():
    listed = re.findall(r"([\w-]+)\.md", page("index"))
    assert {file.stem for file in PAGES} - {*listed} == {"README", "index"}


def test_the_example_allowances():
    policy = parse_settings(Path("example"), example("confinement", "toml").encode()).policy(None)
    allowed = Allowances.in_tables(policy._tables, Path.cwd())
    assert (allowed.servers, allowed.programs) == (["localhost:6379"], ["git"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("reference", [kind.value for kind in pytest_verel.IssueKind]),
        ("reference", [*pytest_verel.__all__, *api.__all__]),
        ("receipts", [flaw.value for flaw in Flaw]),
    ],
)
def test_closed_lists_are_documented(name, words):
    assert [word for word in words if not re.search(rf"`{word}[`(]", page(name))] == []


def test_the_limits_are_those_of_the_code():
    rows = [limit for limit in vars(input_limits).values() if isinstance(limit, input_limits.Limit)]
    for limit in rows:
        assert re.search(rf"(?i)\| {limit.subject}.* \| {limit} \|", page("limits")), limit
    assert f"| {input_limits.MOST_INPUTS:,} |" in page("limits")


def test_the_oldest_versions_that_we_test_are_the_lowest_that_we_declare():
    settings = toml_files.loads((REPOSITORY / "pyproject.toml").read_text())
    project = settings["project"]
    declared = [*project["dependencies"], *project["optional-dependencies"]["mutmut"]]
    assert {d.replace(">=", "==") for d in declared} == {*settings["dependency-groups"]["oldest"]}


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    for target, anchor in re.findall(r"\]\((?!http|\*)([^)#]*)#?([^)]*)\)", file.read_text()):
        text = (file.parent / (target or file)).read_text(errors="replace")
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings),
        ]
