"""Variables and arguments that lead to a copy of the project, where they led to the original."""

import json
import os
import re
import shutil
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path

from pytest_verel.execution.child import redirect
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import relative
from pytest_verel.system.project_interpreter import project_interpreter

#: These name the user's folders and ours, which stay where they are even inside the project.
_UNMOVED = re.compile(r"HOME|PYTHONPATH|MYPYPATH|TMPDIR|(XDG|VEREL|GIT)_.*")


def redirected(
    moves: Mapping[str, str], environ: Mapping[str, str], scratch: Path
) -> dict[str, str]:
    """An environment in which each of these places is imported and read from its stand-in."""
    table, python_path = dict(moves), []
    for entry in filter(None, environ.get("PYTHONPATH", "").split(os.pathsep)):
        if (outer := Path(entry, redirect.MOVES)).is_file():  # we are in a hook's copy ourselves
            onward = redirect.Moves(dict(moves))
            table = {a: onward(b) for a, b in json.loads(outer.read_bytes()).items()} | table
        else:
            python_path.append(entry)
    shutil.copyfile(redirect.__file__, scratch / "sitecustomize.py")
    (scratch / redirect.MOVES).write_text(json.dumps(table), encoding="ascii")

    def moved(entries: Iterable[str]) -> list[str]:
        return [redirect.Moves(table)(e) if Path(e).is_absolute() else e for e in entries if e]

    paths = {
        "PYTHONPATH": [str(scratch), *moved(python_path)],
        "MYPYPATH": moved(environ.get("MYPYPATH", "").split(os.pathsep)),
    }
    values = {k: v if _UNMOVED.fullmatch(k) else moved_text(moves, v) for k, v in environ.items()}
    return values | {name: os.pathsep.join(path) for name, path in paths.items() if path}


def moved_text(moves: Mapping[str, str], text: str) -> str:
    """Move each full path in the text, as in `--data=/shop/data` or `sqlite:////shop/dev.db`."""
    if os.sep not in text:
        return text
    move = redirect.Moves(dict(moves)).of_file
    if Path(text).is_absolute() and not any(source in text for source in moves):
        real = os.path.realpath(text)  # it may be spelt through a link
        return text if move(real) == real else move(real)
    sources = "|".join(map(re.escape, sorted(moves, reverse=True)))
    return re.sub(rf"""(?<![\w.-])({sources})(?![\w.-])[^\s:;,"'?]*""", lambda m: move(m[0]), text)


def search_paths(checkout: Checkout, copy: Path, mypy_path: str | None) -> dict[str, str]:
    """Return the variables by which a static tool finds the copy's modules."""

    def moved(entries: Iterable[str]) -> str:
        places = ((entry, relative(Path(entry), checkout.root)) for entry in entries if entry)
        return os.pathsep.join(
            str(copy / inside) if inside and not entry.endswith("site-packages") else entry
            for entry, inside in places
        )

    if (theirs := project_interpreter()).is_ours:
        # The standard library first, which a project's `types.py` would otherwise replace.
        path = sysconfig.get_path("stdlib") + os.pathsep + moved(theirs.path)
    else:  # both Pythons get the variable, and neither may get the other's libraries
        libraries = (str(Path(theirs.base_prefix, "lib")), *theirs.site_folders)
        path = moved(entry for entry in theirs.path if not entry.startswith(libraries))
    variables = {"PYTHONPATH": path}
    return variables | ({"MYPYPATH": moved(mypy_path.split(os.pathsep))} if mypy_path else {})
