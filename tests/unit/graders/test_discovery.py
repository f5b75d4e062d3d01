"""Which tools a project's files name, and what its commands give them."""

from textwrap import dedent

import pytest

from pytest_verel.graders.discovery.choose_tools import find_tools
from pytest_verel.graders.discovery.files import Files

CODE = dict.fromkeys(["app/a.py", "app/migrations/m.py", "tests/t.py", "src/lib/b.py"], "")
WORKFLOW, HOOKS = ".github/workflows/ci.yml", ".pre-commit-config.yaml"
TYPES = "[testenv:types]\ncommands = pyright"


def chosen_tools(files, project="."):
    files = CODE | {path: dedent(text) for path, text in files.items()}
    return find_tools(Files(files, files.get, project))


def commands(files, project="."):
    """Each as `tool options [folder] targets`, after a `-` if it cannot fail."""
    return [
        " ".join(["-" * (not i.gates) + name, *i.arguments, f"[{i.cwd}]", *(i.targets or ())])
        for name, usage in chosen_tools(files, project).usage.items()
        for i in usage.invocations
    ]


def step(script):
    return {WORKFLOW: f"jobs:\n  a:\n    steps:\n      - run: |\n          {script}\n"}


def hook(text, repo="https://example.invalid/hooks"):
    return {HOOKS: f"repos:\n- repo: {repo}\n  hooks:\n  - {text}\n"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "ruff mypy"),
        ({".flake8": ""}, "flake8 mypy"),
        ({"setup.cfg": "[flake8]\n[mypy]"}, "flake8 mypy"),
        ({"tox.ini": "[pylint.FORMAT]"}, "pylint mypy"),
        ({"tox.ini": "[testenv]\ndeps = flake8"}, "ruff mypy"),
        ({"pyproject.toml": "[tool.ruff]\nselect = []", ".flake8": ""}, "ruff flake8 mypy"),
        ({"pyproject.toml": "[tool.ruff.format]", ".flake8": ""}, "flake8 ruff-format mypy"),
        ({"ruff.toml": "format.quote-style = 'single'"}, "ruff ruff-format mypy"),
        ({"pyproject.toml": "[tool.black]\n[tool.ty.rules]"}, "ruff black ty"),
        ({"pyproject.toml": "[tool.basedpyright]"}, "ruff basedpyright"),
        ({"pyrightconfig.json": "{}", "mypy.ini": ""}, "ruff mypy pyright"),
        ({"pyrightconfig.json": "{}", **step("mypy app")}, "ruff mypy"),
        ({"pyrightconfig.json": "{}", **step("basedpyright")}, "ruff basedpyright"),
        ({"pyproject.toml": "[tool.black]", **hook("id: ruff-format")}, "ruff ruff-format mypy"),
        ({"tox.ini": f"[tox]\nenvlist = py3{{11,12}}\n{TYPES}"}, "ruff mypy -pyright"),
        ({"tox.ini": f"[tox]\nenv_list = py312,types\n{TYPES}"}, "ruff pyright"),
        ({"tox.ini": f"[tox]\nenvlist = py\n{TYPES}", **step("tox -e types")}, "ruff pyright"),
        (step("timeout 5m pyright"), "ruff pyright"),
        (step("pylint app || true"), "ruff -pylint mypy"),
        ({"Makefile": "lint:\n\tpylint app\nformat:\n\tblack ."}, "ruff mypy"),
        ({"pyproject.toml": "[tool", "tox.ini": "?", HOOKS: "[", WORKFLOW: "a: ]"}, "ruff mypy"),
        ({HOOKS: "repos: [1, {hooks: [1, {files: (}]}]", "tox.toml": "env = 1"}, "ruff mypy"),
    ],
)
def test_ours_are_brought_only_for_a_job_that_has_no_tool(files, expected):
    roles = chosen_tools(files).roles.items()
    assert {"-" * (role.value == "advisory") + name for name, role in roles} == {*expected.split()}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("uv run --with black --frozen mypy --strict app", "mypy --strict [.] app"),
        ("poetry run python -m flake8 --max-line-length 99", "flake8 --max-line-length 99 [.]"),
        ("uvx ruff@0.9 check --fix --select I app", "ruff --select I [.] app"),
        (".venv/bin/ruff format --check . 2>&1 | tee log", "ruff-format [.] ."),
        ("docker compose run --rm web black -l79 app", "black -l79 [.] app"),
        ("cd src && ty check --add-ignore lib", "ty [src] src/lib"),
        ("uv run --directory src pyright -p lib", "pyright -p lib [src]"),
        ("(cd src; ls); mypy app > out.txt", "mypy [.] app"),
        ('D="app tests"; bash -c "flake8 $D"', "flake8 [.] app tests"),
        (
            "flake8 --exclude tests --plugin-level 3 app",
            "flake8 --exclude tests --plugin-level 3 [.] app",
        ),
        ("mypy --python-version ${{ matrix.python }} app/*.py", "mypy [.] app/a.py"),
        ("mypy --exclude '^gen/$' app", "mypy --exclude ^gen/$ [.] app"),
        ("pylint -j 2 $(git ls-files '*.py')", "pylint -j 2 [.]"),
        ("pylint lib.b lib", "pylint [.] src/lib"),
        ("flake8 --select=E9 --count; flake8 --exit-zero", "flake8 --select=E9 [.]"),
        ("pip install flake8 black; uv add ty; pytest -k black # mypy", None),
        ("ruff --version; mypy --version; pyright --verifytypes app; echo mypy", None),
    ],
)
def test_a_shell_line(script, expected):
    assert commands(step(script)) == [*filter(None, [expected])]


PLACES = {
    "tox": (
        {
            "tox.ini": """
                [vars]
                code = {toxinidir}/app
                [testenv]
                commands = types: mypy {[vars]code} {posargs}
                [testenv:lint]
                change_dir = src
                commands =
                    {envpython} -m flake8 --config={toxinidir}/ci.cfg \\
                        {posargs:lib}
                    - pylint lib
            """
        },
        ["flake8 --config=../ci.cfg [src] src/lib", "-pylint [src] src/lib", "mypy [.] app"],
    ),
    "tox in TOML": (
        {
            "pyproject.toml": """
                [tool.tox.env.types]
                commands = [["mypy", {replace = "posargs", default = ["app"]}], ["black", "."]]
            """
        },
        ["black [.] .", "mypy [.] app"],
    ),
    "nox": (
        {
            "noxfile.py": """
                CODE = ["app", "tests"]
                def lint(session):
                    args = session.posargs or CODE
                    session.install("black")
                    session.run("flake8", *args)
            """
        },
        ["flake8 [.] app tests"],
    ),
    "a published hook": (
        hook("{id: mypy, files: ^app/, exclude: migrations}"),
        ["mypy --ignore-missing-imports --scripts-are-modules [.] app/a.py"],
    ),
    "a local hook": (
        hook("{id: x, entry: uv run ty check app, pass_filenames: false}", "local"),
        ["ty [.] app"],
    ),
    "a hook that passes its files to a script": (
        hook("{id: x, entry: ./lint, files: ^tests/}", "local") | {"lint": 'black -S "$@"'},
        ["black -S [.] tests/t.py"],
    ),
    "a hook that matches no file": (hook("{id: black, files: ^docs/}"), []),
    "a workflow": (
        {
            WORKFLOW: """
                env: {CODE: lib}
                jobs:
                  a:
                    defaults: {run: {working-directory: src}}
                    steps:
                      - run: mypy ${{ env.CODE }}
                      - {run: pylint app, working-directory: ., continue-on-error: true}
                      - uses: astral-sh/ruff-action@v3
                        with: {args: format --check, src: app}
            """
        },
        ["-pylint [.] app", "ruff-format [.] app", "mypy [src] src/lib"],
    ),
    "GitLab, make and a script": (
        {
            ".gitlab-ci.yml": "lint:\n  script:\n    - !reference [a, b]\n    - make check",
            "Makefile": (
                "RUN := poetry run\nCODE = app\nCODE += tests\nformat:\n\tblack .\n"
                "check: style ## all\n\n\t@sh ci/types.sh\n"
                "style:\n\t$(RUN) flake8 $(CODE)\n\t$(MAKE) check"
            ),
            "ci/types.sh": 'export PREFIX="venv/bin/"\n${PREFIX}mypy app',
        },
        ["flake8 [.] app tests", "mypy [.] app"],
    ),
    "make lint, for a tool with settings": (
        {"Makefile": "lint:\n\truff check app\n\tpylint app", "ruff.toml": "[lint]"},
        ["ruff [.] app"],
    ),
}


@pytest.mark.parametrize(("files", "expected"), PLACES.values(), ids=PLACES)
def test_a_place_for_commands(files, expected):
    assert commands(files) == expected


def test_a_project_in_a_folder_gets_only_its_share_of_the_repositorys_commands():
    script = "mypy app src/lib; flake8 .; pylint app; cd app && pyright"
    assert commands(step(script), "src") == ["flake8 [.] src", "mypy [.] src/lib"]


def action(name, inputs):
    return {WORKFLOW: f"jobs:\n  a:\n    steps:\n      - uses: {name}@v1\n        with: {inputs}\n"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({".checkov.yml": ""}, ["checkov"]),
        ({"requirements/dev.txt": "checkov==3.2.1"}, ["checkov"]),
        ({"pyproject.toml": "[dependency-groups]\nlint = ['checkov']"}, ["checkov"]),
        ({"requirements.txt": "# checkov\ncheckov-plugin", "uv.lock": "checkov"}, []),
        ({"trivy.yaml": "severity: [HIGH]"}, ["trivy"]),
        ({"trivy.yaml": "scan: {scanners: [vuln]}", ".trivyignore": "CVE-2024-1"}, []),
        ({".trivyignore": "CVE-2024-1\nAVD-AWS-0086"}, ["trivy"]),
        (step("trivy image app && trivy fs ."), []),
        (step("checkov -f plan.json; checkov --version; checkov --list"), []),
        (action("aquasecurity/trivy-action", "{image-ref: app}"), []),
    ],
)
def test_a_scanner_runs_where_the_project_has_it(files, expected):
    assert [name for name in chosen_tools(files).roles if name not in ("ruff", "mypy")] == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            step("checkov -d infra --framework helm kustomize --quiet -o sarif --bc-api-key k"),
            "checkov --framework=helm --framework=kustomize [.] infra",
        ),
        (step("checkov --directory=infra -s"), "-checkov -s [.] infra"),
        (hook("{id: checkov, args: [--skip-check, A]}"), "checkov --skip-check A [.] ."),
        (
            hook("{id: terraform_trivy, args: ['--args=--severity HIGH', --hook-config=--a]}"),
            "trivy --exit-code=1 --severity HIGH [.] infra/main.tf",
        ),
        (
            hook("{id: scan, entry: checkov -f, files: tf$}", repo="local"),
            "checkov [.] infra/main.tf",
        ),
        (
            action("bridgecrewio/checkov-action", "{directory: infra, skip_check: 'A,B'}"),
            "checkov --skip-check=A,B [.] infra",
        ),
        (
            action("aquasecurity/trivy-action", "{scan-type: config, exit-code: 0}"),
            "-trivy --exit-code=0 [.]",
        ),
        (step("trivy fs --scanners vuln,misconfig -f sarif infra"), "trivy [.] infra"),
        ({"infra/.checkov.yaml": ""}, "checkov [infra]"),
    ],
)
def test_a_scanner_s_command(files, expected):
    assert commands(files | {"infra/main.tf": ""}) == [expected]
