"""Files as people save them give the clean file's result, or a message that names the cause."""

from pathlib import Path

import pytest
from support.saved_files import SAVED, WAIVERS

from pytest_verel.engine.settings import parse_settings, read_settings
from pytest_verel.errors import SettingsError
from pytest_verel.memory.waivers import NAME, parse_waivers
from pytest_verel.system import text_files

SETTINGS = '[tool.verel]\nskip = ["mypy"]\n'


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_settings_and_waivers_read_the_same(save):
    file = Path("file")
    assert parse_settings(file, save(SETTINGS)) == parse_settings(file, SETTINGS.encode())
    assert parse_waivers(file, save(WAIVERS)) == parse_waivers(file, WAIVERS.encode())


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("0123456789abcdef", " 0123456789ABCDEF "),
        ('"src/app.py"', r"' src\app.py'"),
        ('"ruff"', '"ruff "'),
        ('"tests/test_app.py::test_Double"', r"'.\tests\test_app.py::test_Double '"),
    ],
)
def test_a_waiver_reads_the_same_however_it_is_typed(clean, typed):
    as_typed = WAIVERS.replace(clean, typed).encode()
    assert parse_waivers(Path(NAME), as_typed) == parse_waivers(Path(NAME), WAIVERS.encode())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *(
            (SETTINGS.replace("tool.verel", table).encode(), r"Write it as \[tool.verel\]")
            for table in ["tool.Verel", "Tool.verel", "tool.pytest-verel", 'tool."verel "', "verel"]
        ),
        (f"{SETTINGS}[tool.Verel.mutation]".encode(), r"\[tool.Verel\] would be ignored"),
        (SETTINGS.replace("skip", "Skip").encode(), "Did you mean 'skip'"),
        (SETTINGS.encode("utf-16"), "pyproject.toml:1: this is not UTF-8"),
        (f"{SETTINGS}# café".encode("cp1252"), "pyproject.toml:3: this is not UTF-8"),
    ],
)
def test_settings_that_cannot_count_are_refused(folder, content, cause):
    with pytest.raises(SettingsError, match=cause):
        read_settings([folder.write({"pyproject.toml": content}).root])


@pytest.mark.parametrize("content", ["café".encode("cp1252"), "a".encode("utf-16-le")])
def test_a_document_that_cannot_be_decoded_is_an_error_that_names_it(folder, content):
    with pytest.raises(SettingsError, match=r"ticket\.md is not UTF-8"):
        text_files.read(folder.write({"ticket.md": content}) / "ticket.md")


def test_a_diff_or_a_tools_output_is_decoded_as_far_as_it_can_be():
    assert text_files.decode("café\r\n".encode("cp1252")) == "caf\ufffd\n"
