"""The action and the example pipelines: checked by their linters, and run step by step.

GitHub and GitLab cannot be reached from a test. Their checkout and artifact steps are played by
git and by copying, and `pip` only records its arguments, since we are installed already.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import yaml
from support.projects import REPOSITORY, Project, fake_tool, needs

from pytest_verel.receipts.keys import PrivateKey
from verel_hooks import api

EXAMPLES = REPOSITORY / "examples" / "ci"
ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
KEY = PrivateKey(b"k" * 32)
QUICK = {"stage": "inner-loop", "artifact-name": ""}
#: Among the tests, since new product code would be mutated, and the new test tried on the base.
FINDING = {"tests/test_bad.py": "import sys\n"}


SCHEMAS = {
    "github-actions": [REPOSITORY / "action.yml"],
    "github-workflows": [
        REPOSITORY / ".github/workflows/test.yml",
        *(EXAMPLES / name for name in ("github.yml", "github-shards.yml", "github-uv.yml")),
    ],
    "gitlab-ci": [EXAMPLES / "gitlab.yml"],
}


@pytest.mark.parametrize("schema", SCHEMAS)
def test_each_file_fits_its_schema(folder, schema):
    needs(module="check_jsonschema")
    command = ["-m", "check_jsonschema", f"--builtin-schema=vendor.{schema}"]
    result = folder.python(*command, *SCHEMAS[schema])
    assert result.status == 0, result.output


def test_actionlint_accepts_the_examples_and_their_use_of_the_action(folder):
    needs(program="actionlint")
    files = {"action/action.yml": (REPOSITORY / "action.yml").read_text()}
    for file in [*EXAMPLES.glob("github*.yml"), *REPOSITORY.glob(".github/workflows/*")]:
        local = file.read_text().replace("uses: OWNER/pytest-verel@COMMIT", "uses: ./action")
        files[f".github/workflows/{file.name}"] = local
    folder.write(files).commit()
    checked = subprocess.run(["actionlint"], cwd=folder.root, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout) == (0, "")


def test_shellcheck_accepts_the_scripts_of_the_action():
    needs(program="shellcheck")
    scripts = "\n".join(f"(\n{step['run']})" for step in ACTION["runs"]["steps"] if "run" in step)
    command = ["shellcheck", "--shell=bash", "--severity=warning", "-"]
    subprocess.run(command, input=f"set -e\n{scripts}", text=True, check=True)


class Runner:
    """One job's machine."""

    def __init__(self, origin, home, **variables):
        self.origin, self.home, self.checkout = origin, Project(home), None
        pip = f"import sys\nprint(sys.argv[1:], file=open({str(home / 'pip')!r}, 'a'))"
        Project(home).write({"bin/pip": '#!/bin/sh\nexec python -m pip "$@"\n'})
        (home / "bin/pip").chmod(0o755)
        programs = [home / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        self.env = os.environ | variables | fake_tool(home / "fake", "pip", pip)
        self.env["PYTHONPATH"] += os.pathsep + os.environ["PYTHONPATH"]  # for quick starts
        self.env |= {"PATH": os.pathsep.join(map(str, programs)), "XDG_CONFIG_HOME": str(home)}
        self.env |= {"RUNNER_TEMP": str(home), "GITHUB_OUTPUT": str(home / "output")}
        self.env |= {"GITHUB_ACTION_PATH": str(REPOSITORY), "CI": "true", "GITHUB_JOB": "test"}
        self.known = {"runner.temp": str(home)}

    def started_by(self, event):
        self.home.write({"event.json": json.dumps(event)})
        self.env["GITHUB_EVENT_PATH"] = str(self.home / "event.json")

    def check_out(self, *, shallow):
        self.checkout = self.origin.clone(self.home / "work", *["--depth=1"] * shallow)
        self.checkout.git("checkout", "--detach")

    def shell(self, script, env=(), cwd="."):
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
        return subprocess.run(command, cwd=self.checkout / cwd, env=self.env | dict(env)).returncode

    def outputs(self):
        prefix = "steps.gate.outputs."
        return {name.removeprefix(prefix): value for name, value in self.known.items()}

    def steps(self, steps, context, store):
        """Returns whether all passed. After a failure, only steps with an `if` run."""
        passed = True
        for step in steps:
            if self._holds(step["if"], context) if "if" in step else passed:
                self.home.write({"output": ""})
                worked, name = self._step(step, context, store), f"steps.{step.get('id')}"
                for line in (self.home / "output").read_text().splitlines():
                    self.known.update([f"{name}.outputs.{line}".split("=", 1)])
                self.known[f"{name}.outcome"] = "success" if worked else "failure"
                passed &= worked or step.get("continue-on-error", False)
        return passed

    def _holds(self, condition, context):
        return all(
            ((context | self.known).get(name, "") == value) == (sign == "==")
            for name, sign, value in re.findall(r"(\S+) ([=!]=) '(.*?)'", condition)
        )

    def _step(self, step, context, store):
        def filled(value):
            known = context | self.known
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda name: known.get(name[1], ""), str(value))

        given = {name: filled(value) for name, value in step.get("with", {}).items()}
        match step.get("uses", "").partition("@")[0]:
            case "":
                env = {name: filled(value) for name, value in step.get("env", {}).items()}
                return not self.shell(step["run"], env, filled(step.get("working-directory", ".")))
            case "OWNER/pytest-verel":
                inputs = {
                    name: about["default"] for name, about in ACTION["inputs"].items()
                } | given
                named = {f"inputs.{name}": value for name, value in inputs.items()}
                return self.steps(ACTION["runs"]["steps"], context | named, store)
            case "actions/checkout":
                self.check_out(shallow=given.get("fetch-depth") != "0")
            case "actions/upload-artifact" if (store / given["name"]).exists():
                return False
            case "actions/upload-artifact":
                shutil.copytree(self.checkout / given["path"], store / given["name"])
            case "actions/download-artifact" if "name" in given:
                shutil.copytree(store / given["name"], given["path"])
            case "actions/download-artifact":
                for artifact in store.glob(given["pattern"]):
                    shutil.copytree(artifact, Path(given["path"], artifact.name))
        return True


@pytest.fixture
def origin(folder):
    """A pull request on a project with old debt, so that it passes only if its base is found."""
    folder.populate("ruff").write({"old.py": "import os\n"}).start_branch()
    folder.write({"tests/test_new.py": "def test_new():\n    pass\n"}).commit()
    return folder


def github_job(origin, tmp_path, name, steps, **context):
    runner = Runner(origin, tmp_path / name, GITHUB_ACTIONS="true", GITHUB_BASE_REF="main")
    context["secrets.VEREL_RUNNER_ED25519_SEED"] = KEY.seed.hex()
    return runner, runner.steps(steps, context, tmp_path / "store")


def jobs(name):
    return yaml.safe_load((EXAMPLES / name).read_text())


def verifies(origin, artifacts, key):
    (artifacts.parent / "ci.pub").write_bytes(key)
    keys = [artifacts.parent / "ci.pub"]
    return api.verify(artifacts, repo=origin.root, keys=keys, stage="pre-merge")["valid"]


@pytest.mark.usefixtures("all_plugins")
def test_the_github_example_from_a_shallow_clone_to_a_receipt_that_verifies(origin, tmp_path):
    for name, job in jobs("github.yml")["jobs"].items():
        assert github_job(origin, tmp_path, name, job["steps"])[1], name

    assert verifies(origin, tmp_path / "store/verel-signed", KEY.public.pem)
    installed = (tmp_path / "test/pip").read_text().splitlines()[-1]
    assert installed == str(["install", "--quiet", str(REPOSITORY), "-e", "."])


@pytest.mark.usefixtures("all_plugins")
def test_the_sharded_example(origin, tmp_path):
    needs(module="pytest_split")
    shard, merge = (job["steps"] for job in jobs("github-shards.yml")["jobs"].values())
    for group in "12":
        runner, passed = github_job(origin, tmp_path, group, shard, **{"matrix.group": group})
        assert (passed, runner.outputs()["complete"]) == (True, "false")
    assert github_job(origin, tmp_path, "merge", merge)[1]

    merged = tmp_path / "store/verel"
    assert verifies(origin, merged, (merged / "signer.pub").read_bytes())


def test_the_action_fails_uploads_anyway_and_reads_no_input_as_code(origin, tmp_path):
    origin.write(FINDING).commit()
    attack = "$(touch attacked) `touch attacked`; touch attacked"
    given = {"install": attack, "extras": attack, "pytest-args": f"--junit-prefix '{attack}'"}
    steps = [{"uses": "actions/checkout"}, {"uses": "OWNER/pytest-verel", "with": given}]

    runner, passed = github_job(origin, tmp_path, "job", steps)

    assert (passed, runner.outputs()["verdict"]) == (False, "fail")
    assert (tmp_path / "store/verel/report.html").exists()
    assert not (runner.checkout / "attacked").exists()


def test_jobs_that_share_a_run_upload_under_names_of_their_own(origin, tmp_path):
    quick = {"uses": "OWNER/pytest-verel", "with": {"stage": "inner-loop"}}
    second_of_two = {"strategy.job-index": "1", "strategy.job-total": "2"}
    (tmp_path / "store/verel-test-1").mkdir(parents=True)  # as by a workflow that is called twice

    steps = [{"uses": "actions/checkout"}, quick]
    runner, passed = github_job(origin, tmp_path, "job", steps, **second_of_two)

    (uploaded,) = tmp_path.glob("store/verel-test-1-*/report.sarif")
    assert (passed, uploaded.read_text()) == (True, Path(runner.outputs()["sarif"]).read_text())


def before_the_gate(runner, **inputs):
    steps = ACTION["runs"]["steps"]
    gate = [step.get("id") for step in steps].index("gate")
    named = {f"inputs.{name}": value for name, value in {"repo": ".", **inputs}.items()}
    return runner.steps(steps[:gate], named, None)


@pytest.mark.parametrize(
    ("is_active", "install", "is_apart"),
    [(False, "", True), (True, "", True), (True, "-e .", False)],
)
def test_an_environment_with_no_pip(origin, tmp_path, is_active, install, is_apart):
    """It is left as it is, unless the workflow asks for packages. `uv` only records its words."""
    runner = Runner(origin, tmp_path / "job")
    runner.check_out(shallow=False)
    runner.checkout.write({"pip.py": "", "venv.py": ""})
    venv.create(runner.checkout / ".venv", symlinks=True)
    runner.home.write({"bin/uv": '#!/bin/sh\necho "$@" >"$RUNNER_TEMP/uv"'})
    (runner.home / "bin/uv").chmod(0o755)
    del runner.env["PYTHONPATH"]
    if is_active:
        runner.env["VIRTUAL_ENV"] = str(runner.checkout / ".venv")
        runner.env["PATH"] = f"{runner.checkout / '.venv/bin'}{os.pathsep}{runner.env['PATH']}"

    assert before_the_gate(runner, install=install)

    python = runner.known["steps.install.outputs.gate-python"]
    said = ["pip", "install", "--python", python, "--quiet", str(REPOSITORY), *install.split()]
    assert (runner.home / "uv").read_text().split() == said
    assert Path(python).is_relative_to(runner.checkout.root) != is_apart


def test_an_environment_that_the_change_brings_is_not_run(origin, tmp_path):
    origin.write({".venv/bin/python": "#!/bin/sh\ntouch ran"})
    (origin / ".venv/bin/python").chmod(0o755)
    origin.commit()
    runner = Runner(origin, tmp_path / "job")
    runner.check_out(shallow=False)
    assert (before_the_gate(runner), (runner.checkout / "ran").exists()) == (True, False)


def test_in_a_container_git_comes_to_trust_the_checkout(origin, tmp_path):
    runner = Runner(origin, tmp_path / "job", GIT_CONFIG_GLOBAL=str(tmp_path / "gitconfig"))
    runner.check_out(shallow=False)
    runner.env["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    assert runner.shell("git status") != 0
    assert before_the_gate(runner, repo="tests")
    assert runner.shell("git status") == 0


@pytest.mark.usefixtures("all_plugins")
def test_the_gitlab_example(origin, tmp_path):
    pipeline, artifacts = jobs("gitlab.yml"), None
    secret = {"VEREL_RUNNER_ED25519_SEED": KEY.seed.hex()}
    for name, variables in [("test", {}), ("sign", secret)]:
        runner = Runner(
            origin, tmp_path / name, GITLAB_CI="true", CI_DEFAULT_BRANCH="main", **variables
        )
        runner.check_out(shallow=pipeline["variables"]["GIT_DEPTH"] != "0")
        if artifacts:
            shutil.copytree(artifacts, runner.checkout / ".verel")
        assert runner.shell("\n".join(pipeline[name]["script"])) == 0
        reports = pipeline[name]["artifacts"].get("reports", {}).values()
        assert all((runner.checkout / report).exists() for report in reports)
        artifacts = runner.checkout / ".verel"

    assert verifies(origin, artifacts, KEY.public.pem)


@pytest.fixture
def skipping(origin):
    """The pull request turns ruff off, and brings a finding."""
    origin.configure().write(FINDING).commit()
    return origin


def test_only_the_run_that_the_label_starts_is_approved(skipping, tmp_path):
    steps = [{"uses": "actions/checkout"}, {"uses": "OWNER/pytest-verel", "with": QUICK}]
    label = {"name": "verel-approved"}
    events = {
        "labelled": {"action": "labeled", "label": label},
        "other": {"action": "labeled", "label": {"name": "bug"}},
        "pushed": {"action": "synchronize", "pull_request": {"labels": [label]}},
    }
    passed = {}
    for name, event in events.items():
        runner = Runner(skipping, tmp_path / name, GITHUB_ACTIONS="true", GITHUB_BASE_REF="main")
        runner.started_by(event)
        passed[name] = runner.steps(steps, {}, tmp_path / "store")
    assert passed == {"labelled": True, "other": False, "pushed": False}


def test_a_run_in_the_merge_queue_is_approved_and_measured_from_the_groups_base(skipping, tmp_path):
    base = skipping.git("rev-parse", "main")
    runner = Runner(skipping, tmp_path / "job", GITHUB_ACTIONS="true")
    runner.started_by({"merge_group": {"base_sha": base}})

    steps = [{"uses": "actions/checkout"}, {"uses": "OWNER/pytest-verel", "with": QUICK}]
    assert runner.steps(steps, {}, tmp_path / "store")
    report = runner.checkout.run("true").report
    assert (report["base"], "request's target" in report["base_origin"]) == (base, True)


def test_the_action_fetches_what_a_force_push_replaced(origin, tmp_path):
    origin.git("config", "uploadpack.allowAnySHA1InWant", "true")  # as GitHub does
    before = origin.git("rev-parse", "HEAD")
    origin.git("commit", "--amend", "--message=amended")
    runner = Runner(origin, tmp_path / "job", GITHUB_ACTIONS="true", GITHUB_REF="refs/heads/work")
    runner.started_by({"before": before, "repository": {"default_branch": "work"}})

    steps = [{"uses": "actions/checkout"}, {"uses": "OWNER/pytest-verel", "with": QUICK}]
    assert runner.steps(steps, {}, tmp_path / "store")
    assert runner.checkout.run("true").report["base"] == origin.git("rev-parse", "main")


def test_on_gitlab_the_manual_job_approves_and_a_retry_then_passes(skipping, tmp_path):
    pipeline = jobs("gitlab.yml")

    def job(name, folder, **variables):
        target = {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}
        runner = Runner(skipping, tmp_path / folder, GITLAB_CI="true", **target, **variables)
        runner.check_out(shallow=False)
        return runner.checkout, runner.shell("\n".join(pipeline[name]["script"]))

    assert job("test", "first")[1] == 1
    checkout, status = job("approve", "manual")
    assert (status, pipeline["approve"]["rules"][0]["when"]) == (0, "manual")
    dotenv = (checkout / pipeline["approve"]["artifacts"]["reports"]["dotenv"]).read_text()
    assert job("test", "retry", **dict([dotenv.strip().split("=", 1)]))[1] == 0
