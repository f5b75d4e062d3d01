"""`spec` on a Django service, a FastAPI service and a command line, in the real sandbox."""

import shutil

import pytest
from support.projects import REPOSITORY, needs, needs_sandbox
from support.scripted_model import Model, criteria, standings

from verel_hooks import api

EXAMPLES = REPOSITORY / "examples"
REOPEN = """
from tickets.models import Ticket

def test_it(client, mine):
    Ticket.objects.filter(id=mine.id).update(is_open=False)
    response = client.post(f"/tickets/{mine.id}/reopen/")
    assert response.status_code == 204
    mine.refresh_from_db()
    assert mine.is_open
"""
STORED = """
from hypothesis import given, strategies as st
from tickets.models import Ticket

@given(subject=st.sampled_from(["", "No sound"]))
def test_it(mine, subject):
    mine.subject = subject
    mine.save()
    assert Ticket.objects.get(id=mine.id).subject == subject
"""
RECALL = """
def test_it(client):
    number = client.post("/parcels", json={"recipient": "Bo", "grams": 1}).json()["id"]
    assert client.delete(f"/parcels/{number}").status_code == 204
    assert client.get(f"/parcels/{number}").status_code == 404
"""
#: The ticket, its check, a bug, and what is said of that and of a missing implementation.
SERVICES = {
    "helpdesk": (
        "`POST /tickets/<number>/reopen/` opens a closed ticket again, and answers 204.",
        REOPEN,
        ("tickets/views.py", "is_open = True", "is_open = False"),
        ("mine.is_open: assert False", "the route `POST /tickets/1/reopen/` is asked for"),
    ),
    "parcels": (
        "`DELETE /parcels/{number}` removes the parcel, and answers 204.",
        RECALL,
        ("parcels/api.py", "database.delete(parcel)", "pass"),
        (".status_code with number=1: expected 404, got 200", "route `DELETE /parcels/1` is asked"),
    ),
}
COMMAND = """
import argparse

def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    parser.add_argument("--shout", action="store_true")
    options = vars(parser.parse_args())
    print(options["name"].upper() if options.get("shout") else options["name"])

if __name__ == "__main__":
    main()
"""
SHOUT = """
import subprocess, sys

def test_it():
    command = [sys.executable, "-m", "greet", "ann", "--shout"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "ANN\\n"
"""


def judged(project, ticket, check):
    model = Model(check, listing=criteria((ticket, ticket)))
    result = api.spec(ticket, repo=project.root, chat=model)
    return standings(result)[0], result["claims"][0]["account"], model


@pytest.fixture
def service(request, folder, monkeypatch, keep_bytecode):
    needs_sandbox()
    needs(module="pytest_django" if request.param == "helpdesk" else "fastapi")
    if request.param == "helpdesk":
        monkeypatch.setenv("PYTEST_PLUGINS", "pytest_django.plugin")
        keep_bytecode("django.test, django.db.migrations.executor")
    else:
        keep_bytecode("fastapi.testclient, sqlalchemy.orm")
    shutil.copytree(EXAMPLES / request.param, folder.root, dirs_exist_ok=True)
    folder.start_branch()
    return request.param


@pytest.mark.parametrize("service", SERVICES, indirect=True)
def test_a_route_that_is_missing_right_and_wrong(folder, service):
    ticket, check, (file, right, wrong), (of_wrong, of_missing) = SERVICES[service]
    verdict, account, model = judged(folder, ticket, check)
    assert (verdict, of_missing in account) == ("fail", True), account
    assert "client.post(" in model.heard[1]
    assert "# fixture in tests/" in model.heard[1]
    assert not any(status in model.heard[1] for status in ("201", "403", "422"))

    folder.git("apply", EXAMPLES / f"{service}-feature.patch")
    verdict, account, _ = judged(folder, ticket, check)
    assert verdict == "pass", account

    folder.write({file: (folder / file).read_text().replace(right, wrong)})
    verdict, account, model = judged(folder, ticket, check)
    assert (verdict, of_wrong in account, model.heard) == ("fail", True, []), account
    assert [*folder.root.glob("*.db"), *folder.root.glob("*.sqlite3")] == []


@pytest.mark.parametrize("service", ["helpdesk"], indirect=True)
def test_an_invariant_can_use_the_test_database(folder, service):
    model = Model(STORED)
    result = api.invariants(["A subject is stored as given"], repo=folder.root, chat=model)
    assert standings(result) == ("pass", ["holds"])


@pytest.mark.parametrize("service", ["parcels"], indirect=True)
@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("assert client.get('/parcels/1').status_code or True", "it cannot fail"),
        ("assert client.post('/recalls').status_code == 204", "it guessed wrong about the route"),
    ],
)
def test_a_useless_check_of_a_route_has_no_vote(folder, service, statement, said):
    check = f"def test_it(client): {statement}"
    verdict, account, _ = judged(folder, "A parcel can be recalled.", check)
    assert (verdict, said in account) == ("warn", True), account


@pytest.mark.parametrize(
    ("code", "check", "verdict", "said"),
    [
        (COMMAND, SHOUT, "pass", "3 passed"),
        (COMMAND.replace("upper", "title"), SHOUT, "fail", r"expected 'ANN\n', got 'Ann\n'"),
        (COMMAND.replace("--shout", "--quiet"), SHOUT, "fail", "option `--shout` is asked for"),
        (COMMAND, SHOUT.replace("--shout", "--loud"), "warn", "guessed wrong about the option"),
        (
            COMMAND,
            SHOUT.replace('sys.executable, "-m", "greet", "ann", "--shout"', '"echo", "ANN"'),
            "warn",
            "it cannot fail",
        ),
    ],
    ids=["right", "wrong", "missing", "made-up", "another-command"],
)
def test_a_command_line(shop, code, check, verdict, said):
    shop.write({"greet.py": code})
    found, account, _ = judged(shop, "With `--shout`, the name is printed in capitals.", check)
    assert (found, said in account) == (verdict, True), account


def test_checks_get_conftest_fixtures_whatever_addopts_says(shop, all_plugins):
    fixture = """
    import pytest, billing

    @pytest.fixture
    def cart():
        return billing.Cart(int(open("tests/price.txt").read()))
    """
    addopts = 'addopts = "--verel -n2 --cov --doctest-modules -m slow --junitxml=out.xml"'
    shop.write({"tests/conftest.py": fixture, "tests/price.txt": "5"}).configure(pytest=addopts)
    verdict, account, _ = judged(
        shop, "A cart has prices.", "def test(cart): assert cart.prices == [5]"
    )
    assert verdict == "pass", account


def test_a_check_runs_alone_if_the_projects_set_up_cannot_work_in_the_sandbox(shop):
    shop.write({"tests/conftest.py": "import os\nos.environ['DATABASE_URL']"})
    alone = "from billing import total\ndef test(): assert total(100) == 90"
    assert judged(shop, "100 costs 90.", alone)[0] == "pass"
    verdict, account, _ = judged(shop, "A cart has prices.", "def test(cart): assert cart.prices")
    assert (verdict, "DATABASE_URL" in account) == ("warn", True), account
