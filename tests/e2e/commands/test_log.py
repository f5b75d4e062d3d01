import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.projects import PASS, Project

from pytest_verel.bus.digests import sha256
from pytest_verel.receipts import history
from verel_hooks import api


@pytest.fixture
def logged(project):
    """Four receipts, of which the first failed."""
    project.gate("-k", "nothing")
    project.gate()
    for _ in range(2):
        api.attest(repo=project.root)
    return project


def rewrite(project, edit):
    """Edit the list of receipts, and mend the header as a careful forger would."""
    file = Path(api.log(project.root)["path"])
    header, *lines = file.read_bytes().splitlines()
    edited = edit(lines)
    mended = json.loads(header) | {"head": sha256(edited[-1]), "last": len(edited)}
    file.write_bytes(b"\n".join([json.dumps(mended).encode(), *edited]))


def test_it_lists_every_receipt(logged):
    result = logged.verel("log")
    *rows, last = result.stdout.splitlines()
    assert (result.status, last) == (0, "intact: 4 receipts")
    assert [(row.split()[0], row.split()[2], row.split()[4]) for row in rows] == [
        ("1", "fail", "in-process"),
        ("2", "pass", "in-process"),
        ("3", "pass", "detached"),
        ("4", "pass", "detached"),
    ]


def test_each_kind_of_tampering_is_found_and_no_later_run_hides_it(logged):
    file = Path(api.log(logged.root)["path"])
    original, receipt = file.read_bytes(), (logged / ".verel/receipt.json").read_bytes()
    edits = {
        "line 3 was edited": lambda a: [
            a[0],
            a[1].replace(b'"payload":"e', b'"payload":"f'),
            *a[2:],
        ],
        "line 2 was edited": lambda a: [a[0].replace(b"SHA256:", b"SHA255:"), *a[1:]],
        "line 2 cannot be checked": lambda a: [
            a[0].replace(b'"payload":"ey', b'"payload":"ICAgey').replace(b"SHA256:", b"SHA256:x"),
            *a[1:],
        ],
        "holds receipt 2, not 1": lambda a: a[1:],
        "holds receipt 3, not 2": lambda a: [a[0], *a[2:]],
        "holds receipt 2, not 4": lambda a: [a[0], a[2], a[1], a[3]],
        "ends before receipt 4": lambda a: a[:3],
    }
    for problem, edit in edits.items():
        file.write_bytes(original)
        rewrite(logged, edit)
        assert problem in " ".join(api.log(logged.root)["problems"])

    file.write_bytes(b"\n".join(original.splitlines()[:-1]))
    logged.write({".verel/receipt.json": receipt})
    api.attest(repo=logged.root)
    result = logged.verel("log")
    assert (result.status, "holds receipt 5, not 4" in result.stdout) == (1, True)


@pytest.mark.parametrize("junk", [b"", b"[" * 100_000, b"\xff\n{}\n"], ids=range(3))
def test_a_damaged_history_is_reported_and_does_not_stop_the_gate(passed, junk):
    Path(api.log(passed.root)["path"]).write_bytes(junk)
    assert not api.log(passed.root)["intact"]
    assert passed.gate().outcome == PASS
    assert not api.log(passed.root)["intact"]


def test_a_history_from_a_later_version_is_left_alone(project):
    file = project.write({".git/verel/log/receipts.jsonl": '{"version": 2}'}).root
    result = project.gate()
    assert (result.outcome, "a later version" in result.summary) == (PASS, True)
    assert (file / ".git/verel/log/receipts.jsonl").read_text() == '{"version": 2}'


def test_it_stays_bounded_and_intact(passed, monkeypatch):
    monkeypatch.setattr(history, "MOST_BYTES", 30_000)
    for _ in range(12):
        api.attest(repo=passed.root)

    answer = api.log(passed.root)
    sequences = [entry["sequence"] for entry in answer["entries"]]
    assert (answer["intact"], sequences[-1], 1 < sequences[0] < 13) == (True, 13, True)
    assert Path(answer["path"]).stat().st_size < 31_000


def test_worktrees_share_it_and_runs_at_once_corrupt_nothing(project, tmp_path):
    project.git("worktree", "add", "-b", "side", tmp_path / "side")
    places = [project, project, project, Project(tmp_path / "side")]
    with ThreadPoolExecutor() as pool:
        assert [r["verdict"] for r in pool.map(lambda p: api.check(p.root), places)] == ["pass"] * 4

    answer = api.log(project.root)
    assert (answer["intact"], len(answer["entries"])) == (True, 4)
    assert api.verify(repo=project.root)["valid"]
    assert len(keys := {entry["key_id"] for entry in answer["entries"]}) == 1, keys


def test_without_git_and_without_receipts(folder):
    assert folder.verel("log").stdout == "intact: 0 receipts\n"
    folder.populate().gate()
    assert folder.verel("log").stdout.endswith("intact: 1 receipt\n")
