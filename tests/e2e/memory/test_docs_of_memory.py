"""The examples in the manual's pages on memory."""

import sys

from support import servers
from support.manual import (
    assert_session,
    assert_shows,
    example,
    examples,
    shell,
)
from support.projects import REPOSITORY
from support.remembering import texts

from verel_hooks import api


def test_the_examples_of_memory(project):
    assert_session(project, example("memory", "console"))
    result = project.python("-c", example("memory", "python"))
    assert (result.status, "auth uses: JWT" in result.stdout) == (0, True)


def test_the_examples_of_recall_and_conflicts(project):
    assert_session(project, example("recall", "console"))
    assert_session(project, example("conflicts", "console"))


def test_the_examples_of_decisions(project):
    assert_session(project, example("decisions", "console"))
    checked = shell(project, example("decisions", "sh"))
    assert_shows(checked.output, ["valid: signed by", "[candidate] billing provider: Adyen"])


def test_the_examples_of_trust(project, tmp_path):
    memory = api.memory(project.root)
    memory.remember("double", "multiplies by", "two")
    memory.remember("database", "engine", "Postgres 17")
    project.write({"tests/test_fact.py": example("rules", "python")}).start_branch().gate()
    (cases := tmp_path / "cases.toml").write_text(example("rules", "toml"))
    rulings = [*memory.verify()["rulings"], *memory.verify(cases=cases)["rulings"]]
    assert [each["outcome"] for each in rulings] == ["verified"] * 2


def test_the_example_store(project):
    assert project.python("-c", example("stores", "python")).status == 0
    assert (project / "../team.sqlite3").exists()


def test_the_example_server(project):
    server, client = examples("serve", "sh")
    token = shell(project, server.removesuffix("verel serve\n")).stdout.strip()
    with servers.verel_serve(project.root) as url:
        client = client.replace("http://127.0.0.1:8765", url).replace("verel_...", token)
        assert shell(project, client).stdout.startswith("stored: ")
    assert texts(api.memory(project.root).recall("ci")) == ["GitHub"]


def test_the_demo_makes_a_rule_uses_it_and_splits_it(folder):
    result = folder.run(sys.executable, REPOSITORY / "examples" / "memory.py")
    assert result.status == 0, result.output
    lessons = example("rules", "text").splitlines()
    story = [
        "derived: ",
        "verified, as it is right",
        *lessons,
        "narrowed: ... unless csv",
        "excepted: ",
    ]
    assert_shows(result.stdout, story)
