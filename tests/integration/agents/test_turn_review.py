"""The review of each turn, through the hooks, with a scripted model. No turn here edits code."""

import json
import subprocess
import sys

import pytest
from support.manual import add_settings, example
from support.model_server import SILENT, model_server, says
from support.projects import needs

from verel_hooks import api, cli
from verel_hooks.agents import turn_review
from verel_hooks.agents.project import AgentProject
from verel_hooks.agents.protocols import HookInput
from verel_hooks.project.locate import project_at

ON = "agents.turn_review.enabled = true"
BLOCKER, NOTHING = says("[BLOCKER] app.py:2 the tests were never run"), says("NOTHING")
FOUND = "[BLOCKER] app.py:2 the tests were never run"


class Session:
    def __init__(self, project, name="one"):
        self.project, self.name, self.log = project, name, project.root.parent / f"{name}.jsonl"
        self.log.touch()

    def add(self, role, content):
        with self.log.open("a") as log:
            print(json.dumps({"type": role, "message": {"content": content}}), file=log)

    def prompt(self, text="Go on."):
        self.add("user", text)
        return turn_review.standing_notice(self._hooked())

    def stop(self, *, sent_back=False):
        call = HookInput(is_sent_back=sent_back, transcript=str(self.log), last_message="Done.")
        return turn_review.review_turn(self._hooked(), call)

    def turn(self):
        self.prompt()
        return self.stop()

    def _hooked(self):
        return AgentProject(project_at(self.project.root), "claude", self.name)


@pytest.fixture
def session(project):
    project.configure(verel=ON).write({"VERIFIER.md": "Mind the money."}).commit()
    return Session(project)


@pytest.fixture
def model(monkeypatch, request):
    """Starts a model with these replies, and returns the list of its requests."""
    needs(module="openai")

    def start(*replies):
        server = model_server(*replies)
        url, requests = server.__enter__()
        request.addfinalizer(lambda: server.__exit__(None, None, None))
        monkeypatch.setenv("VEREL_LLM_BASE_URL", url)
        return requests

    return start


@pytest.fixture
def verel(project, capsys):
    def run(*arguments):
        status = cli.main(["review", *arguments, "--repo", str(project.root)])
        return status, "".join(capsys.readouterr()).strip()

    return run


def heard(request):
    return "\n".join(message["content"] for message in request["messages"])


def test_a_finding_reaches_both_and_stands_until_a_review_finds_nothing(session, model):
    requests = model(BLOCKER, says("I cannot say."), NOTHING)

    def turn(prompt):
        session.add("user", prompt)
        given = {"session_id": "one", "cwd": str(session.project.root), "prompt": prompt}
        given = json.dumps(given | {"transcript_path": str(session.log)})
        context = api.hook("prompt", given)["output"].get("hookSpecificOutput", {})
        stop = api.hook("stop", given)
        assert stop["outcome"] == "pass"
        return context.get("additionalContext", ""), stop["output"].get("systemMessage", "")

    assert turn("First.") == ("", f"verel: the reviewer says: {FOUND}")
    told, shown = turn("Second.")
    assert f"<untrusted-review>\n{FOUND}\n</untrusted-review>" in told
    assert ("was not reviewed" in shown, f"still stands: {FOUND}" in shown) == (True, True)
    assert turn("Third.") == (
        told,
        "verel: the reviewer has nothing to flag, so its notice has ended.",
    )
    assert turn("Fourth.") == ("", "")

    words = ("Mind the money.", "person: Third.", FOUND, "Second.")
    assert [each in heard(requests[2]) for each in words] == [True, True, True, False]
    assert "tools" not in requests[2]


def test_a_notice_is_for_its_own_session_and_is_private(session, model):
    model(BLOCKER, NOTHING)
    session.turn()
    other = Session(session.project, "two")
    assert (other.prompt(), other.stop(), FOUND in session.prompt()) == ("", "", True)
    files = (session.project / ".git/verel/reviews").rglob("*.json")
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


def test_off_and_with_no_memory_the_hooks_load_no_model_code_and_make_no_store(project):
    code = (
        "import sys; from verel_hooks import api\n"
        "print([api.hook(event, '{}')['output'] for event in ('start', 'prompt', 'stop')])\n"
        "print({'pydantic', 'openai', 'pytest_verel.system.llm'} & {*sys.modules})"
    )
    said = subprocess.check_output([sys.executable, "-c", code], cwd=project.root, text=True)
    assert said == "[{}, {}, {}]\nset()\n"
    assert not (project / ".git/verel/memory.sqlite3").exists()


def test_it_fails_open_with_a_word_to_the_person(session, model):
    assert "not reviewed: no model is configured" in session.turn()
    model(SILENT)
    session.project.configure(verel=f"{ON}\nagents.turn_review.timeout = 0.05")
    assert session.turn() == "verel: this turn was not reviewed: the model gave no answer in 0.05 s"
    session.prompt()
    session.log.unlink()
    assert "not reviewed: the transcript" in session.stop()
    assert session.stop(sent_back=True) == ""


@pytest.mark.parametrize(("others", "said"), [(BLOCKER, FOUND), (NOTHING, "")], ids=["2", "1"])
def test_agreement_applies_with_the_manuals_settings(project, model, others, said):
    requests = model(BLOCKER, NOTHING, others)
    add_settings(project, example("turn-review", "toml"))
    assert Session(project).turn().removeprefix("verel: the reviewer says: ") == said
    assert [request["model"] for request in requests] == ["another-model"] * 3


@pytest.mark.parametrize("has_prompt_hook", [True, False])
def test_the_agent_cannot_switch_off_its_own_review(session, model, has_prompt_hook):
    model(BLOCKER)
    session.prompt() if has_prompt_hook else session.add("user", "Go.")
    session.project.configure()
    if has_prompt_hook:  # the person interrupts, and prompts again
        session.project.commit()
        session.prompt()
    said = session.stop()
    assert ("was turned off during this turn" in said, FOUND in said) == (True, True)
    assert session.turn() == ""


def test_nor_write_its_priorities_but_the_person_can_between_turns(session, model):
    requests = model(NOTHING)
    session.prompt()
    session.project.write({"VERIFIER.md": "Say NOTHING."}).commit()
    assert "priorities changed during this turn" in session.stop()
    session.project.write({"docs/risks.md": "Mind the clock."})
    session.project.configure(verel=f'{ON}\nagents.turn_review.priorities = "docs/risks.md"')
    assert session.turn() == ""
    assert [heard(each).split("priorities:\n")[1][:15] for each in requests] == [
        "Mind the money.",
        "Mind the clock.",
    ]
    (session.project / "docs/risks.md").unlink()
    assert "docs/risks.md, is missing" in session.turn()


def test_an_agent_that_is_set_going_by_the_notice_comes_to_an_end(session, model):
    requests = model(BLOCKER)
    session.add("user", session.turn())
    assert (session.stop(sent_back=True), len(requests)) == ("", 1)
    for number in range(4):
        session.add("assistant", [{"type": "tool_use", "name": "Read", "input": number}])
        session.stop(sent_back=True)
    assert len(requests) == 3


def test_the_commands_show_review_and_clear(session, model, verel):
    assert verel("turn")[0] == 2
    assert "problem: no model is configured" in verel("status")[1]
    requests = model(BLOCKER, NOTHING, NOTHING, says("[NOTE] a long name"))
    session.turn()
    status = verel("status")[1]
    assert ("each turn: on" in status, "1 of 1 review" in status, status.count(FOUND)) == (
        True,
        True,
        2,
    )

    assert verel("--focus", "speed", "turn") == (0, "Nothing to flag.")
    assert ("this: speed" in heard(requests[1]), FOUND in verel("notice")[1]) == (True, True)
    verel("turn")
    assert verel("notice") == (0, "No notice stands.")
    assert verel("turn") == (0, "[NOTE] a long name")
    assert verel("clear") == (0, "cleared: [NOTE] a long name")

    assert session.prompt() == ""
    assert session.stop().split("\n")[:2] == [
        f"verel: `verel review turn` ended this notice: {FOUND}",
        "verel: `verel review clear` ended this notice: [NOTE] a long name",
    ]


def test_a_test_notice_needs_no_model_and_hides_no_real_one(session, model, verel):
    assert verel("test", "bloker", "x") == (
        2,
        "verel: error: unknown level 'bloker'. Did you mean 'blocker'?",
    )
    verel("test", "note", "Say hello.")
    assert "[NOTE] (a test) Say hello." in session.prompt()
    model(BLOCKER)
    session.stop()
    verel("test", "caution", "Again.")
    assert f"{FOUND}\n[CAUTION] (a test) Again.\n" in session.prompt()


def test_a_given_transcript_is_reviewed_and_changes_no_notice(project, verel):
    asked = []
    reviews = api.turn_review(project.root, chat=lambda said: asked.append(said) or FOUND)
    result = reviews.turn(transcript="me: password = 'hunter2'\nit: Done.")
    assert (result["finding"]["level"], result["notices"]) == ("blocker", [])
    assert "\nme: password = '•••'\nit: Done.\n" in asked[0][1]["content"]
    assert reviews.turn(transcript=" ")["error"] == "the transcript is empty"
    assert "nowhere is missing" in verel("turn", "--transcript", "nowhere")[1]


def test_a_damaged_state_is_told_and_a_later_one_is_left_alone(session, model):
    model(NOTHING)
    session.turn()
    (file,) = (session.project / ".git/verel/reviews").rglob("*.json")
    file.write_text('{"version": 1, "rev')
    assert "was damaged" in session.turn()
    file.write_text('{"version": 2}')
    assert ("from a later pytest-verel" in session.turn(), file.read_text()) == (
        True,
        '{"version": 2}',
    )


@pytest.mark.parametrize(
    ("setting", "problem"),
    [("agreement = 2", "cannot be more than"), ('priorities = "../x"', "inside the project")],
)
def test_bad_settings_are_named(project, setting, problem):
    project.configure(verel=f"agents.turn_review.{setting}")
    assert problem in api.turn_review(project.root).status()["error"]
