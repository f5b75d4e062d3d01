"""Tell the effect of writing or removing a file, by where it is."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from pytest_verel.messages.patterns import lazy_pattern
from verel_hooks.actions.effects import CallContext, Effect, file_name, most_severe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

_CACHES = lazy_pattern(r"__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|htmlcov")
_SINKS = lazy_pattern(r"/dev/(null|stdout|stderr|tty|fd/\d+)")
_MAX_MATCHES = 1000


def writing(words: Iterable[str], context: CallContext, said: str) -> Effect:
    """Tell the effect of writing these files. `said` is all the text that may go into them."""
    paths = [*_paths((word for word in words if not _SINKS.fullmatch(word)), context)]
    if any(context.protected.may_hold(path, said) for path in paths):
        return Effect.WEAKENS
    return most_severe([by_place(path, context) for path in paths])


def removing(words: list[str], context: CallContext, *, recursive: bool) -> Effect:
    written = writing(words, context, "")
    if written is Effect.WEAKENS:
        return written
    if words and all(_CACHES.fullmatch(file_name(word)) for word in words):
        return Effect.HARMLESS
    return Effect.DESTROYS if recursive or written is Effect.OUTSIDE else written


def patches_the_gate(line: str, context: CallContext) -> bool:
    """Return whether a patch, in the line or in a file that it names, edits protected files."""
    from pytest_verel.system import source

    named = (context.path(word) for word in re.findall(r"[\w./~-]{1,250}", line)[:_MAX_MATCHES])
    small = (file for file in named if os.path.isfile(file) and file.stat().st_size < 2**22)  # noqa: PTH113
    text = "\n".join([line, *map(source.read_text, small)])
    paths = re.findall(r"(?m)^(?:---|\+\+\+|rename from|rename to) (?:[ab]/)?([^\t\n\0]+)", text)
    return writing(paths, context, text) is Effect.WEAKENS


def by_place(path: Path, context: CallContext) -> Effect:
    real = context.path(os.path.realpath(path))
    if real.is_relative_to(context.project.root):
        return Effect.HARMLESS if real.suffix in (".log", ".out") else Effect.EDITS
    if re.match(r"/dev/(sd|nvme|disk|vd)", real.as_posix()):
        return Effect.DESTROYS
    import tempfile

    scratch = (tempfile.gettempdir(), "/tmp")  # nosec B108
    is_scratch = any(real.is_relative_to(os.path.realpath(folder)) for folder in scratch)
    return Effect.HARMLESS if is_scratch else Effect.OUTSIDE


def _paths(words: Iterable[str], context: CallContext) -> Iterator[Path]:
    for word in (choice for given in words for choice in _choices(given)):
        yield (path := context.path(word))
        if re.search(r"[*?\[]", word):
            from glob import iglob

            yield from map(context.path, islice(iglob(str(path)), _MAX_MATCHES))  # noqa: PTH207


def _choices(word: str) -> list[str]:
    """Expand one level of braces, as in `a.{py,bak}`."""
    found = re.fullmatch(r"([^{]*)\{([^{}]*,[^{}]*)\}(.*)", word)
    return [found[1] + choice + found[3] for choice in found[2].split(",")] if found else [word]
