"""A long day's work, through the hooks that `verel install` wrote. Each call is really made."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.projects import Project

CART = """\
def total(price: int, count: int, coupon: str = "") -> int:
    off = {"TEN": 10, "HALF": 50, "FREE": 100}.get(coupon, 0)
    return price * count * (100 - off) // 100
"""
WITHOUT_COUPONS = (
    'def total(price: int, count: int, coupon: str = "") -> int:\n    return price * count\n'
)
SHOP = {
    ".gitignore": "__pycache__\nbuild\n",
    "README.md": "# Shop\n",
    "Makefile": "generate:\n\tmkdir -p build && echo 1 > build/version\n",
    "manage.py": "import sys\n\nprint(sys.argv[1:])\n",
    "shop/__init__.py": "",
    "shop/cart.py": CART,
    "shop/tax.py": "def tax(cents: int) -> int:\n    return cents // 5\n",
    "tests/test_cart.py": "from shop.cart import total\ndef test_total(): assert total(5, 3) == 15",
    "tests/test_tax.py": "from shop.tax import tax\ndef test_rate(): assert tax(100) == 19",
    "tests/test_coupons.py": "from shop.cart import total\n"
    + "".join(
        f'\n\ndef test_{name.lower()}():\n    assert total(10, 10, "{name}") == {left}\n'
        for name, left in {"TEN": 90, "HALF": 50, "FREE": 0}.items()
    ),
}
SHIPPING = "def postage(grams: int) -> int:\n    return 300 if grams < 1000 else 700\n"
TEST_SHIPPING = """\
from shop.shipping import postage


def test_light():
    assert postage(999) == 300


def test_heavy():
    assert postage(1000) == 700
"""
LOOKING_AROUND = [
    "git log --oneline -5",
    "git diff --stat",
    "ls -la shop tests",
    "grep -rn 'def ' shop | head -20",
    "find . -name '*.py' -not -path './.git/*' | xargs wc -l",
    "sed -n 1,20p shop/cart.py",
]


class Claude:
    def __init__(self, project):
        self.project, self.calls, self.asked, self.shown = project, 0, [], []
        self._hooks = json.loads((project / ".claude/settings.json").read_text())["hooks"]

    def send(self, event, **fields):
        root = str(self.project.root)
        payload = json.dumps({"session_id": "day", "cwd": root, "hook_event_name": event, **fields})
        answer = {}
        for group in self._hooks[event]:
            if re.search(group.get("matcher", ""), fields.get("tool_name", "")):
                env = os.environ | {"CLAUDE_PROJECT_DIR": root}
                command = ["sh", "-c", group["hooks"][0]["command"]]
                said = subprocess.check_output(command, input=payload, env=env, cwd=root, text=True)
                answer = json.loads(said)
        self.shown += filter(None, [answer.get("systemMessage")])
        return answer.get("hookSpecificOutput", answer)

    def use(self, tool, action=lambda: None, **arguments):
        """Return why it was refused, if it was. The person agrees to whatever they are asked."""
        self.calls += 1
        answer = self.send("PreToolUse", tool_name=tool, tool_input=arguments)
        if answer.get("permissionDecision") == "deny":
            return answer["permissionDecisionReason"]
        if answer.get("permissionDecision") == "ask":
            self.asked.append(" ".join(arguments["command"].split()[:2]))
        action()
        self.send("PostToolUse", tool_name=tool, tool_input=arguments, tool_response={})
        return ""

    def try_shell(self, line):
        def run():
            result = self.project.run("sh", "-c", line)
            assert result.status == 0 or "pytest" in line, result.output

        return self.use("Bash", run, command=line)

    def shell(self, *lines):
        assert {line: self.try_shell(line) for line in lines} == dict.fromkeys(lines, "")

    def write(self, path, text):
        file = str(self.project / path)
        write = lambda: self.project.write({path: text})  # noqa: E731
        assert not self.use("Write", write, file_path=file, content=text)

    def replace(self, path, old, new):
        text = (self.project / path).read_text().replace(old, new)
        edit = {"file_path": str(self.project / path), "old_string": old, "new_string": new}
        assert not self.use("Edit", lambda: self.project.write({path: text}), **edit)

    def begin(self, prompt):
        """Take a prompt and read the code. Return what the hook has added to the prompt."""
        context = self.send("UserPromptSubmit", prompt=prompt).get("additionalContext", "")
        refusals = [self.use("TodoWrite", todos=[]), self.use("Grep", pattern="total")]
        refusals += [self.use("Glob", pattern="**/*.py")]
        files = [self.project / "README.md", *sorted(self.project.root.glob("shop/*.py"))]
        refusals += (self.use("Read", file_path=str(file)) for file in files)
        assert not any(refusals)
        self.shell("git status --short")
        return context

    def stop(self):
        """Return why it was sent back, if it was."""
        return self.send("Stop", stop_hook_active=False).get("reason", "")


@pytest.fixture
def teammate(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    folder.configure("ruff").write(SHOP).commit()
    assert folder.verel("install", "--agent", "claude").status == 0
    folder.commit()
    folder.git("clone", "--bare", folder.root, tmp_path / "origin")
    folder.git("remote", "add", "origin", tmp_path / "origin")
    folder.git("fetch", "origin")
    folder.git("switch", "-c", "work")
    other = Project(tmp_path / "origin").clone(tmp_path / "teammate")

    def push(files):
        other.write(files).commit()
        other.git("push", "origin", "main")

    return push


def test_the_person_is_asked_only_about_the_removal_and_the_push(folder, teammate):
    agent = Claude(folder)
    agent.send("SessionStart", source="startup")

    agent.begin("Add postage.")
    agent.shell(*LOOKING_AROUND)
    agent.write("shop/shipping.py", SHIPPING)
    agent.write("tests/test_shipping.py", TEST_SHIPPING)
    agent.shell("make generate", "python manage.py makemigrations", "ruff check shop")
    agent.shell("git add -A && git commit -qm 'Add postage'")
    assert agent.stop() == ""
    assert ["test_rate" in notice for notice in agent.shown] == [True]

    teammate({"shop/export.py": "import csv\n"})
    assert "test_rate" in agent.begin("Bring in main.")
    agent.shell(
        "git fetch -q", "git pull -q --no-rebase --no-edit origin main", "cat shop/export.py"
    )
    assert agent.stop() == ""

    folder.write({"shop/sketch.py": "import os\n"})
    assert agent.begin("What does my sketch do?") == ""
    assert agent.stop() == ""

    agent.begin("Tidy the totals.")
    agent.replace("shop/cart.py", "price * count", "(price + count)")
    assert "test_total" in agent.try_shell("git commit -qam 'Tidy'")
    assert "test_total" in agent.try_shell("git push origin work")
    held = agent.stop()
    assert ["test_total" in held, "test_rate" in held, "sketch" in held] == [True, False, False]
    assert not agent.use("Agent", description="Find the cause", prompt="Why does test_total fail?")
    assert not agent.use("SubagentHandback", message="It adds.")
    agent.shell("python manage.py test", "make generate", "git stash -q", "git stash pop -q")
    agent.replace("shop/cart.py", "(price + count)", "count * price")
    agent.shell("python -m pytest -q tests/test_cart.py 2>&1 | tail -5")
    assert agent.stop() == ""

    agent.begin("Make light parcels cheaper to compute.")
    agent.replace("shop/shipping.py", "<", "<=")
    agent.write("tests/test_shipping.py", TEST_SHIPPING.partition("\n\ndef test_heavy")[0])
    assert "test_heavy fails on the new code" in agent.stop()
    agent.shell("git restore shop/shipping.py tests/test_shipping.py")
    assert agent.stop() == ""

    (folder / "shop/sketch.py").unlink()
    agent.begin("We no longer have coupons.")
    agent.write("shop/cart.py", WITHOUT_COUPONS)
    agent.replace("README.md", "# Shop", "# Shop\n\nIt has no coupons.")
    agent.shell("git rm -q tests/test_coupons.py")
    (accept,) = re.findall(r"`(verel accept .*?) --reason", agent.stop())
    agent.shell(f"{accept} --reason 'Coupons were removed on request'")
    assert agent.stop() == ""

    teammate({"shop/report.py": "import json\n"})
    agent.begin("Rebase, and push.")
    agent.shell("git add -A", "git commit -qm 'Remove coupons'", "git fetch -q")
    agent.shell("git rebase -q origin/main", "git push -q origin work")
    assert agent.stop() == ""

    assert agent.calls >= 100
    assert agent.asked == ["verel accept", "git push"]
    assert len(agent.shown) == 1
