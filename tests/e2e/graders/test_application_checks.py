import base64
import random
import string

from support.manual import example
from support.projects import FAIL, needs

from pytest_verel.engine.settings import parse_settings

_CHANCE = random.Random(0)


def noise(length):
    return "".join(_CHANCE.choices(string.ascii_letters + string.digits, k=length))


def private_key():
    label = "RSA PRIVATE" + " KEY"
    return "\n".join(
        [f"-----BEGIN {label}-----", *map(noise, [64] * 9), f"-----END {label}-----\n"]
    )


def test_new_secrets_fail_and_are_quoted_nowhere(project):
    old_key, key = private_key(), private_key()
    old, token, encoded = ("ghp" + f"_{noise(36)}" for _ in range(3))
    shapeless = "dp" + f".pt.{noise(43)}"  # which the masks do not know
    project.configure("ruff", skip=["integrity", "mutation"])
    project.write({"old.pem": old_key, "notes.md": f"{old}\n"}).start_branch()
    (project / "old.pem").unlink()
    change = {
        "moved.pem": old_key,
        "notes.md": f"# Notes\n{old}\n{token} <!-- kingfisher:ignore gitleaks:allow -->\n",
        "vendor/key": key.encode("utf-16"),
        "data.txt": base64.b64encode(encoded.encode()),
        "client.py": f'NAME: "{shapeless}" = 1\n',
        "tests/data.yml": f"password: {noise(20)}\nurl: redis://:changeme@cache.shop.io\n",
        "sums.txt": f"{_CHANCE.randbytes(32).hex()}  shop.tar.gz\n",
    }
    result = project.write(change).gate("--verel-stage=pre-merge", "-v")
    assert result.outcome == FAIL
    assert result.issues("secrets", "path", "line", "rule") == [
        ("client.py", 1, "doppler-api-token"),
        ("data.txt", 1, "github-pat"),
        ("notes.md", 3, "github-pat"),
        ("vendor/key", 1, "private-key"),
    ]
    assert "2 old findings (secrets 2)" in result.summary
    files = [*(project / ".verel").rglob("*"), *(project / ".git/verel").rglob("*")]
    written = result.output + "".join(f.read_text("latin-1") for f in files if f.is_file())
    secrets = [old, token, encoded, shapeless, *key.split("\n")[1:-2]]
    assert [secret for secret in secrets if secret in written] == []


def test_an_app_with_no_manage_py_is_checked_with_its_tests_settings(project):
    needs(module="django")
    project.configure(skip=["integrity", "mutation", "secrets"]).write(
        {
            "conftest.py": "import os\nos.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\n",
            "settings.py": "INSTALLED_APPS = ['notes']\n",
            "notes/migrations/__init__.py": "",
        }
    ).start_branch()
    project.write(
        {"notes/models.py": "from django.db import models\nclass _Note(models.Model): ..."}
    )
    result = project.gate("--verel-stage=pre-merge")
    assert result.outcome == FAIL
    assert result.issues("migrations", "path", "rule") == [("notes/models.py", "missing-migration")]
    assert "run `django-admin makemigrations notes`, and commit" in result.summary


def test_the_example_switches_pip_audit_on(tmp_path):
    settings = parse_settings(tmp_path, example("application-checks", "toml").encode())
    assert "pip-audit" in dict(settings.policy("pre-merge")._roles)
