"""The example services: a routine change passes before a merge, and a careless one does not."""

import shutil

import pytest
from support.manual import add_settings, assert_session, example
from support.projects import FAIL, PASS, REPOSITORY, needs

EXAMPLES = REPOSITORY / "examples"
#: The packages of each, and its file in which the careless change adds logic.
SERVICES = {
    "helpdesk": (["pytest_django"], "tickets/views.py"),
    "parcels": (["fastapi", "alembic"], "parcels/api.py"),
}


@pytest.fixture(autouse=True)
def _bytecode(keep_bytecode):
    child = "pytest_verel.graders.migrations.child"
    keep_bytecode(f"{child}.django_check, {child}.alembic_check")


def committed_copy(folder, service):
    for module in SERVICES[service][0]:
        needs(module=module)
    shutil.copytree(EXAMPLES / service, folder.root, dirs_exist_ok=True)
    add_settings(folder, '[tool.verel]\nskip = ["mypy"]\n')  # it would take most of the time
    folder.commit()
    return folder


def gate(folder, service, change, tests=3):
    committed_copy(folder, service).start_branch()
    folder.git("apply", EXAMPLES / f"{service}-{change}.patch")
    result = folder.gate("--verel-stage=pre-merge")
    assert result.grader("tests")["summary"] == f"{tests} passed"
    assert [*folder.root.glob("*.db"), *folder.root.glob("*.sqlite3")] == []
    return result


def test_the_guide_to_a_required_check(folder):
    assert_session(committed_copy(folder, "helpdesk"), example("required-check", "console"))


@pytest.mark.parametrize("service", SERVICES)
def test_a_routine_change_passes(folder, service):
    result = gate(folder, service, "routine")
    assert result.outcome == PASS, result.summary


@pytest.mark.parametrize(("service", "tests", "mutants"), [("helpdesk", 6, 6), ("parcels", 5, 5)])
def test_a_tested_feature_passes_with_no_fresh_process(folder, service, tests, mutants):
    result = gate(folder, service, "feature", tests)
    assert result.outcome == PASS, result.summary
    assert result.grader("mutation")["summary"] == f"{mutants} of {mutants} mutants killed"
    assert result.grader("mutation")["notes"] == []


@pytest.mark.parametrize("service", SERVICES)
def test_a_careless_change_fails_for_its_untested_logic_and_its_missing_migration(folder, service):
    result = gate(folder, service, "careless")
    assert result.outcome == FAIL, result.summary
    assert {*result.issues("mutation", "path")} == {(SERVICES[service][1],)}
    failed = {report["name"] for report in result.report["reports"] if report["verdict"] == "fail"}
    assert failed == {"mutation", "migrations"}
