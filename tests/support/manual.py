"""Reading the manual's examples, and running them."""

import os
import re
import sys
from pathlib import Path

from support.projects import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


def page(name):
    """The text of the one page with that name, in whichever folder it is."""
    (file,) = [file for file in PAGES if file.stem == name]
    return file.read_text()


def examples(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def example(name, language):
    (code,) = examples(name, language)
    return code


def shell(project, command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return project.run("sh", "-c", f"exec 2>&1; {command}", env={"PATH": path})


def assert_shows(output, lines):
    """Each line, in order. `...` stands for any text, and so does a fingerprint."""
    pieces = (re.split(r" ?\.\.\. ?|\b[0-9a-f]{8}\b", line) for line in lines)
    patterns = (".*".join(map(re.escape, parts)) for parts in pieces)
    assert re.search(r"(?s:.*)".join(patterns), output), f"{lines} is not in:\n{output}"


def add_settings(project, text):
    project.write({"pyproject.toml": (project / "pyproject.toml").read_text() + text})


def assert_session(project, console):
    for step in re.split(r"(?m)^\$ ", console)[1:]:
        command, *shown = step.splitlines()
        assert_shows(shell(project, command).output, shown)
