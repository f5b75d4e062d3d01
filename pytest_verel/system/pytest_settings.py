"""What a file tells pytest, less whatever cannot change a test's outcome.

An agent's hook needs only `FILES`, so the parsers are imported late.
"""

from collections.abc import Mapping
from pathlib import Path

from pytest_verel.messages.patterns import lazy_pattern

#: In pytest's order, each with the text that makes pytest take it.
FILES = {
    **dict.fromkeys(["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"], ""),
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
_HARMLESS = lazy_pattern(
    r"markers|minversion|required_plugins|cache_dir|console_output_style"
    r"|(junit|verbosity|faulthandler|truncation|log_cli|log_file)(_\w+)?"
)


def read(path: str, text: str) -> object:
    """Return a file's pytest settings, None if it has none, or its text if it is invalid."""
    import configparser

    try:
        table = _table(path, text)
    except (ValueError, AttributeError, configparser.Error):
        return text
    if table is None:
        return {} if FILES.get(path.rpartition("/")[2]) == "" else None
    return {key: value for key, value in table.items() if not _HARMLESS.fullmatch(key)}


def misread(folder: Path) -> dict[str, str]:
    """Explain each settings file whose encoding pytest would fail on before plugins load."""
    from pytest_verel.system import toml_files

    files = (folder / name for name in FILES if (folder / name).is_file())
    return {file.name: cause for file in files if (cause := toml_files.how_it_is_saved(file))}


def _table(path: str, text: str) -> Mapping[str, object] | None:
    import configparser

    from pytest_verel.system import toml_files

    if path.endswith(".toml"):
        document = toml_files.loads(text)
        table = document.get("tool", document).get("pytest")
        return None if table is None else dict(table.get("ini_options", table))
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return next((parser[name] for name in ("pytest", "tool:pytest") if name in parser), None)
