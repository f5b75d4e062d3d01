import json

import pytest

from pytest_verel.system import environment_digest
from verel_hooks import api

COUNTING = """
import os

def pytest_sessionstart():
    with open(os.environ["SESSIONS"], "a") as sessions:
        sessions.write(".")
"""


class Agent:
    """Claude Code, as far as the hooks can tell."""

    def __init__(self, project, sessions):
        self.project, self._sessions = project, sessions

    @property
    def gates_run(self):
        return len(self._sessions.read_text())

    def tell(self, event, **payload):
        payload = {"session_id": "one", "cwd": str(self.project.root), **payload}
        answer = api.hook(event, json.dumps(payload))
        return answer["outcome"], answer["reason"]

    def stop(self, **payload):
        return self.tell("stop", **payload)

    def prompt(self, text="Go on."):
        """What the agent is told."""
        payload = {"session_id": "one", "cwd": str(self.project.root), "prompt": text}
        said = api.hook("prompt", json.dumps(payload))["output"]
        return said.get("hookSpecificOutput", {}).get("additionalContext", "")

    def run(self, command):
        return self.tell("pre-tool", tool_name="Bash", tool_input={"command": command})


@pytest.fixture
def agent(folder, tmp_path, monkeypatch):
    """On `main`, where there is no base but the one that the start hook records.

    A test that needs `integrity` calls `configure`, which brings it back.
    """
    # As if we were installed from a wheel. Otherwise each hook lists this whole repository.
    monkeypatch.setattr(environment_digest, "editable_folders", lambda interpreter: ())
    (sessions := tmp_path / "sessions").touch()
    monkeypatch.setenv("SESSIONS", str(sessions))
    folder.populate().configure(skip=["integrity"]).write({"conftest.py": COUNTING}).commit()
    monkeypatch.chdir(folder.root)
    return Agent(folder, sessions)
