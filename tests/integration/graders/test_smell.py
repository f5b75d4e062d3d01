import ast

import pytest
from support.complexity import with_paths

from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.graders.smell.complexity import functions


def smelt(project, files, terms=(("budget", 12),)):
    report = project.write(files).grade(BUILT_IN["smell"], terms=dict(terms))
    return [(issue.message.split()[0], issue.rule, issue.severity) for issue in report.issues]


@pytest.mark.parametrize(
    ("body", "paths"),
    [
        ("return a if b and c or d else e", 4),
        ("return [x for x in a if x for y in x]", 4),
        ("for x in a:\n  while x: pass", 3),
        ("try: assert a\n except A: pass\n except B: pass", 3),
        ("match a:\n  case 1: pass\n  case _: pass", 2),
        ("def inner():\n  if a: pass", 1),
    ],
)
def test_complexity(body, paths):
    assert next(functions("", ast.parse(f"def f():\n {body}"))).complexity == paths


def test_only_taking_a_function_over_the_budget_gates(project):
    project.write({"a.py": with_paths(12), "old.py": with_paths(20, "_old")}).start_branch()

    assert smelt(project, {"a.py": with_paths(12) + with_paths(12, "_new")}) == []
    assert smelt(project, {"a.py": with_paths(13) + with_paths(13, "_new")}) == [
        ("_rate", "complexity", "error"),
        ("_new", "complexity", "error"),
    ]
    project.write({"a.py": with_paths(12), "tests/test_long.py": with_paths(30)})
    assert smelt(project, {"old.py": with_paths(21, "_old")}) == [("_old", "complexity", "info")]
    assert smelt(project, {"old.py": with_paths(20, "_old") + with_paths(20, "_copy")})
    (project / "old.py").unlink()
    assert smelt(project, {"moved.py": with_paths(20, "_renamed")}) == []
    assert smelt(project, {"moved.py": with_paths(15, "_old").replace("x", "other")})


def test_a_budget_that_the_project_never_set_only_warns(project):
    found = smelt(project.start_branch(), {"a.py": with_paths(13)}, terms={})
    assert found == [("_rate", "complexity", "warning")]


def test_a_new_public_name_that_nothing_uses_only_warns(project):
    code = """
        __all__ = ["exported"]
        def exported(): return used()
        def used(): ...
        def scripted(): ...
        @app.route("/")
        def routed(): ...
        def idle(n): return idle(n - 1)
        class Idle: ...
    """
    files = {"new.py": code, "setup.cfg": "run = new:scripted"}
    assert smelt(project, files) == [("idle", "unused", "warning"), ("Idle", "unused", "warning")]
