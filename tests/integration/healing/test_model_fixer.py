"""What a model is shown, and what it may ask for. No test runs here."""

import json

import pytest

from pytest_verel.messages.failing_tests import Frame, Raised, SeenTest
from pytest_verel.system.prompt_size import PromptTooLongError, tokens_in
from verel_hooks.gate.verdicts import Finding
from verel_hooks.healing.copies import FixerCopy
from verel_hooks.healing.fixers import FixerPrompt, earlier_fixes
from verel_hooks.healing.model.fixer import model_fixer
from verel_hooks.healing.project_files import ProjectFiles
from verel_hooks.healing.suspects import Suspects
from verel_hooks.project.errors import RefusedError
from verel_hooks.project.locate import project_at, repository_of

#: Function `n` starts on line `5 * n + 2`.
RATES = "FEE = 250\n" + "".join(
    f"def rate_{n}(grams):\n    zone = {n}  # {'far ' * 30}\n    return grams + FEE\n\n\n"
    for n in range(600)
)
FAILURE = Finding("tests", "it fails", "f", locator="t.py::test")
DONE = {"edits": []}


def ran(test, numbers):
    return SeenTest(f"t.py::{test}", [], [("rates.py", 5 * n + 2) for n in numbers])


def talk(project, replies, *, changed=(), tests=(), context=10**6):
    """Return each question that the model could read."""
    checkout, asked, replies = project_at(project.root), [], iter(replies)

    def chat(messages):
        if tokens_in(text := "\n".join(each["content"] for each in messages)) > context:
            raise PromptTooLongError("too long")
        asked.append(text)
        return json.dumps(next(replies))

    def suspects(copy, failures):
        return Suspects(ProjectFiles(copy, copy, "HEAD"), failures, changed, tests)

    model_fixer(chat, suspects, print)(FixerCopy(checkout, {}), FixerPrompt([FAILURE], changed))
    return asked


@pytest.fixture
def rates(project):
    project.write({"rates.py": RATES}).commit()
    return project


@pytest.mark.parametrize("context", [10_000, 2500])
def test_what_changed_and_what_only_the_failure_ran_come_first(rates, context):
    rates.write({"rates.py": RATES.replace("zone = 590", "zone = -590")})
    tests = [ran("test", range(600)), ran("test_other", {*range(600)} - {580})]

    (asked,) = talk(rates, [DONE], changed=["rates.py"], tests=tests, context=context)

    for text in ("def rate_590(", "-    zone = 590", "def rate_580(", "FEE = 250", "rates.py::"):
        assert text in asked
    assert "def rate_570(" not in asked


def test_of_a_function_that_is_too_long_the_changed_lines_are_shown(project):
    long = "def f():\n" + "".join(f"    step_{n} = {n}\n" for n in range(4000))
    project.write({"long.py": long}).commit()
    project.write({"long.py": long.replace("= 3000", "= 0")})

    (asked,) = talk(project, [DONE], changed=["long.py"])

    assert ("step_2990 =" in asked, "step_2900 =" in asked) == (True, False)


def test_the_model_may_ask_for_files_functions_and_lines(rates):
    wanted = ["app.py", "rates.py::rate_7", "rate_8", "rates.py:47-48", "rates.py:9999-10000"]

    first, second = talk(rates, [{"read": wanted}, DONE])

    for text in ("def double", "zone = 7 ", "zone = 8 ", "zone = 9 ", "10000'. It cannot be shown"):
        assert (text in first, text in second) == (False, True), text


def test_a_file_that_is_asked_for_is_cut_to_the_budget(rates):
    _, second = talk(rates, [{"read": ["rates.py"]}, DONE], context=14_000)

    assert ("rate_1(" in second, "rate_599(" in second, "Not shown in full" in second) == (
        (True, False, True)
    )


def test_asking_has_an_end(project):
    assert "can read no more" in talk(project, [*[{"read": ["app.py"]}] * 3, DONE])[-1]
    with pytest.raises(RefusedError, match="asked to read more 4 times"):
        talk(project, [{"read": ["app.py"]}] * 4)


def test_no_secret_is_shown_in_a_diff_or_on_request(project, tmp_path):
    key = (
        "KEY = '''-----BEGIN PRIVATE KEY-----\n" + "hushQ7x2\n" * 3 + "-----END PRIVATE KEY-----'''"
    )
    files = dict.fromkeys([".env", "deploy/credentials.json", "tls.key"], "hush")
    project.write({**files, ".gitignore": "local.py\n", "keys.py": key}).commit()
    project.write({**dict.fromkeys([*files, "local.py"], "hush 2"), tmp_path / "out.py": "hush"})
    (project / "link.py").symlink_to(tmp_path / "out.py")
    paths = [*files, "local.py", "link.py", "../out.py", str(tmp_path / "out.py"), ".git/config"]

    asked = talk(project, [{"read": paths}, {"read": ["keys.py:3-3"]}, DONE], changed=paths[:5])

    assert asked[-1].count("It cannot be shown") == len(paths)
    assert '<file path="keys.py" lines="3-3"' in asked[-1]
    assert "hush" not in "".join(asked)


def test_the_values_of_an_ignored_file_are_not_shown(project):
    project.write({".gitignore": "local.py\n", "local.py": "def f(dsn): ..."})
    frames = [Frame("app.py", 1, "double", ["x = 21"]), Frame("local.py", 1, "f", ["dsn = 'hush'"])]

    (asked,) = talk(project, [DONE], tests=[SeenTest("t.py::test", [Raised("Error", frames)])])

    assert ("x = 21" in asked, "local.py:1" in asked, "hush" in asked) == (True, True, False)


def test_an_earlier_fix_is_quoted_without_its_secret_files(project):
    project.write({"fix.py": "mended = 1\n", "deploy/credentials.json": "hush"}).commit()
    failure = Finding("tests", "it fails", "f", lessons=[{"commits": ["HEAD", "gone"]}])

    quoted = earlier_fixes(repository_of(project_at(project.root)), [failure])

    assert ("+mended = 1" in quoted, "hush" in quoted) == (True, False)


def test_an_edit_need_only_be_unique_in_the_lines_that_were_shown(rates):
    edits = [
        {"path": "rates.py", "old": "FEE = 250", "new": "FEE = 250" + "\n" * 9},
        {"path": "rates.py", "old": "grams + FEE", "new": "grams - FEE"},
    ]

    talk(rates, [{"edits": edits}], tests=[ran("test", [300])])

    above, _ = (rates / "rates.py").read_text().split("grams - FEE")
    assert above.rpartition("def ")[2].startswith("rate_300(")
