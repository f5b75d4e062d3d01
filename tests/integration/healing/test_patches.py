"""What a fix may change, and how it gets into the tree. No gate runs here."""

import json

import pytest
from support.projects import APP, TEST_APP

from verel_hooks.gate import verdicts
from verel_hooks.healing import patches
from verel_hooks.healing.copies import TreeChangedError, WorkingTreeCopies
from verel_hooks.healing.fixers import FixerPrompt
from verel_hooks.healing.model.fixer import model_fixer
from verel_hooks.healing.patches import Blob
from verel_hooks.healing.project_files import ProjectFiles
from verel_hooks.healing.reject_patch import PatchChecks
from verel_hooks.healing.suspects import Suspects
from verel_hooks.project.errors import RefusedError
from verel_hooks.project.locate import project_at

DOCUMENTED = 'def f():\n    """\n    >>> f()\n    1\n    """\n    return 0\n'


def test_what_a_fix_may_change(project):
    files = {"doc.py": DOCUMENTED, "tests/data.json": "1", "qa/check_it.py": "def test(): assert 0"}
    project.write(files | {"pkg/testing/api.py": ""}).commit()
    settings = (project / "pyproject.toml").read_text()
    outcomes = dict.fromkeys(["qa/check_it.py::test", "doc.py::doc.f"], "failed")
    checks = PatchChecks(project_at(project.root), "HEAD", {"tests": {"outcomes": outcomes}})
    expected = [
        ("app.py", "", None),
        ("doc.py", DOCUMENTED.replace("0", "1"), None),
        ("pkg/testing/api.py", "x = 1", None),
        ("tests/test_new.py", "def test(): 0", None),
        ("tests/test_app.py", TEST_APP + "def test_more(): 0", None),
        ("pyproject.toml", settings + '[project]\ndependencies = ["rich"]', None),
        ("tests/test_app.py", None, "edits existing tests"),
        ("tests/data.json", "2", "edits existing tests"),
        ("qa/check_it.py", "def test(): assert 1", "edits existing tests"),
        ("doc.py", DOCUMENTED.replace("1", "0"), "edits a doctest"),
        ("app.py", APP + "x = 1  # pragma: no mutate", "adds a pragma"),
        ("pyproject.toml", settings + "[tool.mypy]\nignore_errors = true", "changes the gate's"),
        *(
            (path, "", "changes the gate's")
            for path in (
                *("conftest.py", "pytest.ini", "pkg/ruff.toml", ".gitignore", "sitecustomize.py"),
                *("verel-waivers.toml", ".claude/settings.json", ".github/workflows/ci.yml"),
            )
        ),
    ]

    for path, text, fault in expected:
        found = checks.of_patch({path: None if text is None else Blob(text.encode())})
        assert [fault in each for each in found] == ([True] if fault else []), (path, found)
    assert checks.of_patch({"x.py": Blob(b"/etc", is_link=True)}) == ["it changes a link: x.py"]


def test_a_fix_may_not_throw_uncommitted_work_away(project):
    project.write({"a.txt": "old", "b.txt": "old"}).commit()
    project.write({"app.py": APP + "def half(): 0", "a.txt": "new", "b.txt": "new", "notes": "x"})
    checks = PatchChecks(project_at(project.root), "HEAD", {})

    def losses(patch):
        blobs = {path: text and Blob(text.encode()) for path, text in patch.items()}
        return [*checks.of_losses(blobs, "HEAD")]

    assert losses({"notes": None}) == ["it deletes uncommitted work: notes"]
    assert losses({"app.py": APP}) == ["it deletes uncommitted work: half"]
    assert losses({"a.txt": "old", "b.txt": "old"}) == ["it undoes the change to a.txt, b.txt"]
    assert losses({"app.py": APP, "moved.py": "def half(): 1"}) == []


def test_a_models_rubbish_writes_nothing(project, tmp_path):
    (project.write({".gitignore": "local.py\n", "local.py": ""}) / "out").symlink_to(tmp_path)
    escapes = ["../x.py", str(tmp_path / "x.py"), "out/x.py", ".git/hooks/x", "local.py", "a\0", ""]
    edits = [
        *({"path": path, "old": "", "new": "x"} for path in [*escapes, "app.py", "app.py/x"]),
        {"path": "app.py", "old": "absent", "new": ""},
        {"path": "app.py", "old": "int", "new": ""},
        {"path": "app.py", "old": "2", "new": "'•••'"},
        {"path": "app.py", "old": "2", "new": 3},
    ]
    replies = [None, "", "[]", '{"edits": 1}', *(json.dumps({"edits": [edit]}) for edit in edits)]
    prompt = FixerPrompt([verdicts.Finding("tests", "it fails", "f")], ["app.py"])

    def suspects(copy, failures):
        return Suspects(ProjectFiles(copy, copy, "HEAD"), failures, ["app.py"], [])

    with WorkingTreeCopies(project_at(project.root), [], []).fixer_copy({}) as fixer_copy:
        for reply in replies:
            with pytest.raises(RefusedError):
                model_fixer(lambda messages, reply=reply: reply, suspects, print)(
                    fixer_copy, prompt
                )
        assert fixer_copy.changes() == {}
    assert not (tmp_path / "x.py").exists()


PATCH = {
    "app.py": Blob(b"a\r\nb\rc", is_executable=True),
    "new/deep/caf\u00e9 2.py": Blob(b"\xe9\n"),
    "empty.py": Blob(b""),
    "tests/test_app.py": None,
}


def test_a_patch_lands_as_git_would_apply_its_text(project, tmp_path):
    twin = project.clone(tmp_path / "twin")
    (tmp_path / "patch").write_bytes(patches.render(PATCH, project.root))

    twin.git("apply", "--whitespace=nowarn", tmp_path / "patch")
    WorkingTreeCopies(project_at(project.root), [], []).land(PATCH)

    for tree in (project, twin):
        assert {path: Blob.at(tree / path) for path in PATCH} == PATCH


def test_a_patch_that_cannot_land_whole_leaves_no_trace(project, state_of):
    before = state_of(project.write({".gitignore": "empty.py\n", "empty.py": "mine"}))

    with pytest.raises(TreeChangedError, match=r"empty\.py"):
        WorkingTreeCopies(project_at(project.root), [], []).land(PATCH)

    assert state_of(project) == before
    assert (project / "app.py").read_text() == APP
    assert not (project / "new").exists()
