"""The tool-smith and the registry, in the real sandbox. The model's replies are scripted."""

import asyncio
import json

import pytest
from support import servers
from support.manual import assert_session, example
from support.model_server import model_server, says
from support.projects import Project, needs, needs_sandbox

from pytest_verel.errors import StoreError
from pytest_verel.system.http_client import Server
from verel_hooks import api
from verel_hooks.servers.http import tokens
from verel_hooks.skills import run_cases
from verel_hooks.skills.models import Skill, SkillCase

SLUGIFY = (
    'import re\ndef slugify(title):\n    return "-".join(re.findall(r"\\w+", title.lower()))\n'
)
PRYING = "def slugify(title):\n    raise ValueError(CASES)\n"
TABLE = "def slugify(title):\n    return {'Hello World': 'hello-world'}.get(title)\n"


def spec(*pairs, name="slugify"):
    pairs = pairs or (("Hello World", "hello-world"), ("A, b!", "a-b"))
    cases = [{"args": [given], "expected": expected} for given, expected in pairs]
    return {"name": name, "capability": "turn a title into a URL slug", "cases": cases}


def writing(*sources, asked=None):
    replies = [f"Here:\n```python\n{source}```" for source in sources]

    def chat(messages):
        (asked if asked is not None else []).append(json.dumps(messages))
        return replies.pop(0)

    return chat


@pytest.fixture(autouse=True)
def _sandbox():
    needs_sandbox()
    needs(program="strace")


@pytest.fixture
def author(folder):
    skills = api.skills(folder.root, chat=writing(SLUGIFY))
    assert skills.build(spec())["admitted"]
    return skills


@pytest.fixture
def elsewhere(author, folder, tmp_path, monkeypatch):
    """Another project on another machine, once the author has published. Gives the author's key."""
    assert author.publish("slugify", registry=tmp_path / "registry")["error"] is None
    (key := tmp_path / "author.pub").write_text(folder.verel("key", "show").stdout)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another machine"))
    monkeypatch.setenv("VEREL_REGISTRY", str(tmp_path / "registry"))
    return api.skills(Project(tmp_path / "other").root), [key]


def test_a_skill_is_built_against_cases_it_cannot_see_and_then_reused(folder):
    asked = []
    skills = api.skills(folder.root, chat=writing(TABLE, PRYING, SLUGIFY, asked=asked))
    built = skills.build(spec())
    assert (built["outcome"], built["skill"]["trust"]) == ("built", "verified")
    assert ("1 case that you are not shown" in asked[1], "A, b!" in "".join(asked)) == (True, False)
    assert api.verify(built["skill"]["receipt"], signature_only=True)["valid"]
    assert folder.verel("skill", "run", "slugify", "Fish & Chips").stdout == '"fish-chips"\n'
    assert skills.run("slugify", ["word " * 200_000])["raised"] is None
    assert "AttributeError" in skills.run("slugify", [3])["raised"]

    reused = skills.build(spec(("One Two", "one-two"), name="to_slug"))
    assert (reused["outcome"], reused["skill"]["digest"], len(asked)) == (
        "reused",
        built["skill"]["digest"],
        3,
    )
    assert "[verified" in api.memory(folder.root).recall("URL slug")["text"]


def test_the_manuals_example(folder, monkeypatch):
    needs(module="openai")
    folder.write({"slugify.toml": example("skills", "toml")})
    with model_server(says(SLUGIFY)) as (url, _):
        monkeypatch.setenv("VEREL_LLM_BASE_URL", url)
        assert_session(folder, example("skills", "console"))


def test_a_close_match_that_fails_is_not_reused_and_a_failed_build_changes_nothing(author, folder):
    failed = api.skills(folder.root, chat=writing(*["nonsense(\n"] * 3)).build(spec(("é", "e")))
    assert (failed["outcome"], "SyntaxError" in failed["failures"][0]) == ("failed", True)
    assert author.run("slugify", ["a b"])["result"] == "a-b"


@pytest.mark.parametrize(
    ("body", "failure"),
    [
        ("import builtins; return builtins.CASES[0]['expected']", "AttributeError"),
        ("import os; os.write(3, b'[null]'); os._exit(0)", "None"),
        ("import pytest; return 1", "No module named 'pytest'"),
        ("return True", "it returned true"),
    ],
)
def test_passing_its_pytest_items_is_not_enough(body, failure):
    skill = Skill(name="one", capability="1", source=f"def one():\n    {body}\n")
    assert failure in run_cases.try_out(skill, [SkillCase(expected=1)]).failures[0]


def test_a_skill_has_only_the_system_calls_that_it_earned_and_sees_no_project(folder):
    source = (
        "import os, socket\ndef probe(what):\n"
        "    return socket.socket().fileno() if what == 'socket' else os.path.exists(what)\n"
    )
    skills, secret = api.skills(folder.root, chat=writing(source)), folder.write({"a": ""}) / "a"
    built = skills.build(spec((str(secret), False), name="probe"))
    assert (built["admitted"], "socket" in built["skill"]["syscalls"]) == (True, False)
    assert skills.run("probe", ["socket"])["raised"].startswith("PermissionError")

    (file,) = (f for f in (folder / ".verel/skills").iterdir() if "receipt" not in f.name)
    file.write_text(file.read_text().replace('"brk"', '"brk","socket"'))
    assert "has been tampered with" in skills.run("probe", ["socket"])["error"]
    assert api.skills(folder.root, chat=writing(source)).build(
        spec((str(secret), False), name="probe")
    )["admitted"]


def test_without_the_full_sandbox_no_model_is_asked(folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "there is no sandbox" in api.skills(folder.root, chat=writing()).build(spec())["error"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "../x"}, "`name`"),
        ({"cases": []}, "`cases`"),
        ({"cases": [{"args": []}]}, "expected"),
    ],
)
def test_a_bad_spec_names_its_cause(folder, change, cause):
    assert cause in api.skills(folder.root).build(spec() | change)["error"]


def test_trust_does_not_travel(elsewhere):
    skills, keys = elsewhere
    assert "unknown key" in skills.import_("slugify")["error"]
    assert skills.import_("slugify", keys=keys)["skill"]["trust"] == "candidate"
    assert "is a candidate" in skills.run("slugify", ["a b"])["error"]
    assert "is a candidate" in skills.publish("slugify")["error"]

    strict = skills.import_("slugify", keys=keys, spec=spec(("Crème", "creme")))
    assert (strict["outcome"], strict["admitted"], len(strict["failures"])) == (
        "candidate",
        False,
        1,
    )
    assert skills.import_(strict["skill"]["digest"][:8], keys=keys, spec=spec())["admitted"]
    assert skills.run("slugify", ["a b"])["result"] == "a-b"


def test_transfer_counts_survivors_and_a_tampered_skill_is_refused(elsewhere, tmp_path):
    skills, keys = elsewhere
    own = (spec(), spec(("Crème", "creme")), spec(name="other"))
    assert [skills.transfer([each], keys=keys)["rate"] for each in own] == [1, 0, None]
    assert skills.listing()["skills"] == []

    (file,) = (tmp_path / "registry").iterdir()
    whole = file.read_text()
    for old, new in (
        ("lower", "upper"),
        ("URL slug", "thing"),
        (file.name[:64], "0" * 64),
        ("{", ""),
    ):
        file.write_text(whole.replace(old, new, 1))
        assert "tampered" in skills.import_(file.name[:12], keys=keys, spec=spec())["error"]
    assert skills.transfer([spec()], keys=keys)["skills"][0]["outcome"] == "refused"


def test_a_registry_behind_the_server(author, tmp_path, monkeypatch):
    writer, reader = (tokens.issue(str(write), ["skills"], write=write) for write in (True, False))
    outsider, other = tokens.issue("outsider", ["repo:*"], write=True), Project(tmp_path / "other")
    with servers.verel_serve(tmp_path, "--registry=shared") as url:

        def publish(token):
            monkeypatch.setenv("VEREL_BRAIN_TOKEN", token)
            return author.publish("slugify", registry=url)["error"]

        assert ("403" in publish(outsider), "403" in publish(reader), publish(writer)) == (
            True,
            True,
            None,
        )
        assert api.skills(other.root).import_("slugify", registry=url, spec=spec())["admitted"]
        (file,) = (tmp_path / "shared").iterdir()
        with pytest.raises(StoreError, match="tampered"):
            Server(url, writer).call(
                "skills/add", json.loads(file.read_text().replace("lower", "upper"))
            )


def test_the_mcp_tool_needs_the_operators_leave(author, folder, monkeypatch):
    needs(module="mcp")
    from mcp import Client

    from verel_hooks.servers.mcp.server import server_for

    async def build(allowed):
        monkeypatch.setenv("VEREL_ALLOW_BUILD_TOOL", allowed)
        async with Client(server_for([folder.root])) as client:
            return await client.call_tool("verel_build_tool", spec())

    assert "VEREL_ALLOW_BUILD_TOOL=1" in asyncio.run(build("yes")).content[0].text
    assert asyncio.run(build("1")).structured_content["outcome"] == "reused"
