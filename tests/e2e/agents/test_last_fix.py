"""A red verdict tells the agent how that failure was fixed before."""

from support.projects import APP, BROKEN_APP

FIXED = APP.replace("x * 2", "x + x")


def test_a_fix_comes_back_by_its_lines_and_then_by_its_commit_even_if_squashed(agent):
    project = agent.project
    project.git("checkout", "-b", "work")
    agent.tell("start")
    project.write({"app.py": BROKEN_APP})
    assert "fixed last time" not in agent.stop()[1]
    project.write({"app.py": f"{FIXED}\n\npassword = 'hunter2'\n"})
    assert agent.stop(stop_hook_active=True) == ("pass", "")
    fixed = (project / "app.py").read_text()

    assert "(fixed by changing app.py)" in agent.prompt("Now work on double.")
    project.write({"app.py": BROKEN_APP})
    assert "no commit holds. It wrote app.py:2 `return x + x`, app.py:5 `...`\n" in agent.stop()[1]
    assert b"hunter2" not in (project / ".git/verel/memory.sqlite3").read_bytes()

    project.git("checkout", "main")
    project.write({"app.py": fixed, "NEWS.md": "Squashed."}).git("add", "--all")
    project.git("commit", "--message", "Add, and do not shift")
    project.write({"app.py": BROKEN_APP})
    outcome, reason = agent.run("git commit -am again")
    assert (outcome, '"Add, and do not shift", which changed app.py' in reason) == ("block", True)
