import pytest
from support.gateway import gateway

from verel_hooks.api import ActionClass, Policy

NAMES = {
    ActionClass.SAFE: "read_file listIssues get_merge_request git_status mcp__push__search_code",
    ActionClass.CONSEQUENTIAL: (
        "write_file execute_query find_and_replace get_or_create clear_search frobnicate thread "
        "formatted_target"
    ),
    ActionClass.IRREVERSIBLE: "delete_branch deployApp get_and_delete git.push DROP-TABLE",
}


def boom(*arguments):
    raise RuntimeError("boom")


@pytest.mark.parametrize("kind", NAMES)
def test_names(kind):
    names = NAMES[kind].split()
    assert {name: Policy().classify(name) for name in names} == dict.fromkeys(names, kind)


def test_a_safe_action_needs_no_gate():
    guard, called = gateway(gate=boom)
    decision = guard.handle("read_file", {"path": "a"})
    assert (decision.outcome, decision.result, called) == (
        "forwarded",
        {"path": "a"},
        ["read_file"],
    )


@pytest.mark.parametrize(
    "gate", [None, boom, lambda: False, lambda: "fail", dict, lambda: {"verdict": "pass"}]
)
def test_a_consequential_action_needs_a_gate_that_plainly_passes(gate):
    guard, called = gateway(gate=gate)
    assert (guard.handle("write_file").outcome, called) == ("blocked", [])


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({}, "dry-run"),
        ({"approve": lambda *_: False}, "dry-run"),
        ({"approve": lambda *_: "no"}, "dry-run"),
        ({"approve": boom}, "dry-run"),
        ({"policy": Policy(dry_run=False)}, "blocked"),
        ({"approve": lambda *_: True, "gate": lambda: False}, "blocked"),
        ({"approve": lambda *_: True}, "forwarded"),
    ],
)
def test_an_irreversible_action_needs_a_person(options, outcome):
    guard, called = gateway(**{"gate": lambda: True, **options})
    assert guard.handle("deploy").outcome == outcome
    assert called == (["deploy"] if outcome == "forwarded" else [])


def test_a_denial_beats_everything():
    policy = Policy(
        allow=["*"], deny=["read_secret"], overrides={"read_secret": ActionClass.SAFE, "x*": "safe"}
    )
    guard, called = gateway(policy=policy, gate=lambda: True, approve=lambda *_: True)
    for tool in ("read_secret", "readSecret", "mcp__vault__read_secret", "xylophone"):
        guard.handle(tool)
    assert called == ["xylophone"]
    assert gateway(policy=Policy(allow=["list_*"]))[0].handle("read_file").outcome == "blocked"
    with pytest.raises(TypeError, match="not one string"):
        Policy(deny="deploy")
