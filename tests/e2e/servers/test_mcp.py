"""The official client, on the real server."""

import asyncio
from pathlib import Path

from support.model_server import model_server, says
from support.projects import APP, Project, eventually, is_running, needs, needs_sandbox
from support.web_server import needs_browser, site

from verel_hooks import api

#: `tests/unit/servers/test_memory_tools.py` checks those of memory.
READING = ["verel_verify", "verel_smell", "verel_iac_check"]
MANY = "".join(f"def test_{n}():\n    assert 0, 'x' * 9000\n" for n in range(40))
ENDLESS = """
    import os, pathlib, time

    def test_endless():
        pathlib.Path("../pid.draft").write_text(str(os.getpid()))
        os.rename("../pid.draft", "../pid")
        time.sleep(600)
"""


def test_gate_fix_and_verify(project, talk):
    heard = []

    async def hear(progress, total, message):
        heard.append(progress)

    @talk
    async def _(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        reading = {name: tool.annotations.read_only_hint for name, tool in tools.items()}
        of_the_gate = [*reading][: [*reading].index("verel_remember")]
        assert [name for name in of_the_gate if reading[name]] == READING
        assert all(tool.output_schema for tool in tools.values())

        project.write({"tests/test_many.py": MANY})
        reply = await client.call_tool("verel_gate", {}, progress_callback=hear)
        red = reply.structured_content
        assert (reply.is_error, red["passed"], red["verdict"]) == (False, False, "fail")
        assert (len(red["findings"]), red["omitted"]) == (10, 30)
        assert len(reply.content[0].text) < 12_000
        assert heard == sorted(set(heard)) != []

        (project / "tests/test_many.py").unlink()
        green = (await client.call_tool("verel_ci_check", {"repo": "tests"})).structured_content
        assert (green["passed"], green["stage"]) == (True, "pre-merge")
        verified = await client.call_tool("verel_verify", {"receipt": green["receipt"]})
        assert verified.structured_content["valid"]

        project.write({"app.py": APP + "\n"})
        stale = (await client.call_tool("verel_verify", {})).structured_content
        assert (stale["valid"], "app.py" in stale["reason"]) == (False, True)


def test_refusals_and_cancellation(project, talk, tmp_path):
    outside = Project(tmp_path / "project-2").populate()
    (project / "link").symlink_to(outside.root)
    refused = [
        *(("verel_gate", {"repo": repo}, "outside") for repo in ("..", "link", "/", "\0")),
        ("verel_ci_check", {"repo": str(outside.root)}, "outside"),
        ("verel_verify", {"receipt": "link/app.py"}, "outside"),
        ("verel_gate", {"repo": "missing"}, "is not a folder"),
        ("verel_gate", {"stage": "--co"}, "inner-loop"),
        ("verel_gate", {"base": "--output=x"}, "is no branch"),
    ]

    @talk
    async def _(client):
        for tool, arguments, cause in refused:
            reply = await client.call_tool(tool, arguments)
            assert (reply.is_error, cause in reply.content[0].text) == (True, True), arguments
        assert not (outside / ".verel").exists()

        (project / "link").unlink()
        project.write({"tests/test_endless.py": ENDLESS})
        call = asyncio.ensure_future(client.call_tool("verel_gate", {}))
        await asyncio.to_thread(eventually, (tmp_path / "pid").exists)
        call.cancel()
        await asyncio.to_thread(eventually, lambda: not is_running((tmp_path / "pid").read_text()))
        assert (await client.list_tools()).tools


def test_the_tools_of_intent(project, talk, monkeypatch):
    needs_sandbox()
    check = "from app import double\ndef test(): assert double(2) == 5"
    rule = "from hypothesis import given, strategies as st\nfrom app import double\n"
    rule += "@given(st.integers(0, 9))\ndef test(x): assert double(x) >= x"
    criteria = '{"criteria": [{"criterion": "2 gives 5", "quote": "gives 5"}]}'
    replies = [criteria, *[check] * 3, *[rule] * 3, "[BLOCKER] app.py:1 it is unfinished"]
    project.write({"app.py": f"{APP}# TODO"})

    with model_server(*map(says, replies)) as (url, _):
        monkeypatch.setenv("VEREL_LLM_BASE_URL", url)

        @talk
        async def _(client):
            async def answer(tool, **arguments):
                result = (await client.call_tool(tool, arguments)).structured_content
                return result["verdict"], [finding["message"] for finding in result["findings"]]

            assert await answer("verel_spec", ticket="2 gives 5") == (
                "fail",
                ["violated: 2 gives 5"],
            )
            assert await answer("verel_invariants", rules=["It never shrinks"]) == ("pass", [])
            assert await answer("verel_review") == ("warn", ["it is unfinished"])
            assert (await client.call_tool("verel_spec", {"ticket": "x", "repo": ".."})).is_error
            assert (await client.call_tool("verel_review", {"base": "a\0b"})).is_error

    assert project.git("status", "--porcelain") == "M app.py"


def test_smell_and_infrastructure(project, talk_in_process, tmp_path):
    project.write(
        {"more.py": "def _f(a):\n    return a or 1", "k8s.yaml": "kind: Role\nrules: [verbs: '*']"}
    )

    @talk_in_process
    async def _(client):
        async def rules(tool, **arguments):
            result = (await client.call_tool(tool, arguments)).structured_content
            return result["verdict"], [finding["rule"] for finding in result["findings"]]

        assert await rules("verel_smell") == ("pass", [])
        assert await rules("verel_smell", complexity_budget=1) == ("fail", ["complexity"])
        assert await rules("verel_iac_check", manifests="k8s.yaml") == (
            "fail",
            ["k8s-wildcard-rbac"],
        )
        for arguments in ({}, {"plan": "app.py"}, {"manifests": str(tmp_path)}):
            assert (await client.call_tool("verel_iac_check", arguments)).is_error


def test_sight_reaches_a_local_server_only_when_literally_allowed(project, talk_in_process):
    needs_browser()
    with site({"/": "<p style='color: #eee'>Pale</p>"}) as (url, asked):

        @talk_in_process
        async def _(client):
            refused = [{"url": url, "allow_local": value} for value in ("true", 1, "yes")]
            refused += [{"url": (project / "app.py").as_uri(), "allow_local": True}, {"url": url}]
            for arguments in refused:
                assert (reply := await client.call_tool("verel_sight", arguments)).is_error
            assert ("refused, as local or private" in reply.content[0].text, asked) == (True, [])

            arguments = {"url": url, "allow_local": True, "viewport": "400x300"}
            seen = (await client.call_tool("verel_sight", arguments)).structured_content
            ((rule, area),) = ((each["rule"], each["area"]) for each in seen["findings"])
            assert (seen["verdict"], rule, area[2]) == ("fail", "low-contrast", 384)
            signed = api.verify(seen["receipt"], repo=project.root, signature_only=True)
            assert signed["predicate"]["screenshots"] == [Path(p).stem for p in seen["screenshots"]]

    assert not (project / ".verel/receipt.json").exists()


def test_a_root_must_be_a_folder_and_is_never_home_by_default(project):
    needs(module="mcp")
    assert "nowhere is not a folder" in project.verel("mcp", "--root", "nowhere").stderr
    assert "too wide" in project.verel("mcp", env={"HOME": str(project.root)}).stderr
