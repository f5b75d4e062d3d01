"""The manual's table of operations is true."""

import argparse
import asyncio
import re
from dataclasses import replace

import pytest
from support.actions import effects_in
from support.manual import page
from support.memory_model import finding
from support.projects import Project, needs
from support.remembering import fail, ok, receipt_for

from pytest_verel import Memory
from verel_hooks.actions.effects import Effect
from verel_hooks.commands import memory as command
from verel_hooks.project.open_memory import memory_environment
from verel_hooks.servers.http.roles import ROLES, Caller, Grant
from verel_hooks.servers.http.scoped_store import ScopedStore

_CELLS = re.findall(r"(?m)^\| `(\w+)` \| (.*) \| (.*) \| (.*) \| (yes|no) \|$", page("operations"))
COMMANDS = {method: name.strip("`") for method, name, *_ in _CELLS if name != "no"}
TOOLS = {method: re.findall(r"`(\w+)`", tools) for method, _, tools, *_ in _CELLS}
ALLOWED = {method: [r for r in ROLES if r in roles] for method, _, _, roles, _ in _CELLS}
ASKS = {method: asks == "yes" for method, *_, asks in _CELLS}
SLOT = ("db", "engine")
ARGUMENTS = {
    **dict.fromkeys(["remember", "update"], (*SLOT, "new")),
    **dict.fromkeys(["forget", "contradict", "check_before_act", "get", "attest"], SLOT),
    **dict.fromkeys(["learn", "recall", "safe_recall", "history", "record_decision"], ("db",)),
    "erase": ["db"],
    "set_policy": ["review"],
}


def test_it_has_every_method_and_every_command():
    methods = [name for name in vars(Memory) if name[0] != "_"]
    assert sorted(TOOLS) == sorted(methods)
    assert [name for name in methods if f"`{name}(" not in page("operations")] == []
    command.add_arguments(parser := argparse.ArgumentParser())
    (actions,) = [each.choices for each in parser._actions if each.choices]
    assert sorted(COMMANDS.values()) == sorted(actions)
    for method, name in COMMANDS.items():
        assert method in actions[name].get_default("action").__code__.co_names


def test_it_has_every_mcp_tool_and_those_that_any_role_may_call_are_read_only():
    needs(module="mcp")
    from mcp.server import MCPServer

    from verel_hooks.servers.mcp.memory_tools import add_tools

    add_tools(server := MCPServer(log_level="WARNING"), None)
    tools = asyncio.run(server.list_tools())
    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
        name: ALLOWED[method] == [*ROLES] for method, names in TOOLS.items() for name in names
    }
    assert [tool.name for tool in tools if f"`{tool.name}`" not in page("mcp")] == []


def test_the_hooks_ask_where_it_says_so(folder):
    effect_of = effects_in(folder)
    lines = {method: f"verel memory {name} a b" for method, name in COMMANDS.items()}
    asked = {method: effect_of("Bash", command=line).needs_person for method, line in lines.items()}
    assert asked == {method: ASKS[method] for method in COMMANDS}
    for option in ("--source", "--so=a", "--r", "--scope", "--repo", "--cases", "--across-scopes"):
        assert effect_of("Bash", command=f"verel memory list {option} x").needs_person
    assert (
        effect_of("Bash", command="verel memory recall --related --answer -- a") is Effect.HARMLESS
    )
    tools = (f"mcp__verel__{name}" for names in TOOLS.values() for name in names)
    assert {*map(effect_of, tools)} == {Effect.HARMLESS}


@pytest.mark.parametrize("method", sorted(ALLOWED.keys() - {"embed"}))  # which needs its model
def test_the_server_allows_the_roles_that_it_lists(tmp_path, method):
    def error_for(role):
        home = memory_environment(Project(tmp_path / role).root, chat=finding((*SLOT, "new")))
        store = ScopedStore(Caller("ada", [Grant([home.writer.scope], role)]), home)
        served = Memory(lambda: replace(home, writer=replace(home.writer, store=store)))
        arguments, options = _prepared(Memory(lambda: home), method, tmp_path)
        return getattr(served, method)(*arguments, **options)["error"]

    errors = {role: error_for(role) for role in ROLES}
    assert [role for role, error in errors.items() if not error] == ALLOWED[method], errors


def _prepared(memory, method, folder):
    """Give the method some work to do, and return its arguments."""
    record = ok(memory.remember(*SLOT, "Postgres"))["record"]
    match method:
        case "confirm" | "reject":
            memory.set_policy("review")
            flag = memory.remember(*SLOT, "MySQL")["record"]
            return [flag["id"]], {"by": "ada"} if method == "confirm" else {}
        case "remember_failure":
            return ["a test failed"], {"fixed_in": "a.py"}
        case "verify":
            return [receipt_for(folder / "receipt.json", record)], {}
        case "explain_decision":
            return [memory.record_decision("db")["record"]["id"]], {}
        case "verify_attestation":
            return [memory.attest(*SLOT)["receipt"]], {}
        case "consolidate":
            fail(memory, "clock.py", "a", "b")
        case "expire":
            memory.remember("old", "news", "stale", expires_in_days=0)
    return ARGUMENTS.get(method, ()), {}
