"""Read a model's edits, and make them in a copy."""

import codecs
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_verel.messages.text import clip
from pytest_verel.system import source
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.llm import json_in
from pytest_verel.system.masking import MASK
from verel_hooks.healing.project_files import may_be_shown
from verel_hooks.project.errors import RefusedError

Edit = dict[str, str]


def edits_in(reply: str) -> list[Edit] | None:
    with suppress(LookupError, TypeError):
        edits = [{k: edit[k] for k in ("path", "old", "new")} for edit in json_in(reply, "edits")]
        if all(isinstance(value, str) for edit in edits for value in edit.values()):
            return edits
    return None


def make_edits(edits: Sequence[Edit], copy: Checkout, shown: Mapping[str, Collection[int]]) -> None:
    """`shown` has the lines that the model saw. It cannot know what else repeats their text."""
    inputs, seen = copy.inputs(), {path: {*lines} for path, lines in shown.items()}
    for edit in edits:
        path = edit["path"].removeprefix("./")
        try:
            file = _file_at(path, copy.root, inputs)
            _replace(file, path, edit["old"], edit["new"], seen.setdefault(path, set()))
        except (OSError, ValueError, SyntaxError) as error:
            raise RefusedError(f"{path!r:.200} cannot be written: {error}") from None


def _file_at(path: str, root: Path, inputs: Sequence[str]) -> Path:
    file = root / path
    is_inside = file.resolve() == file and file.is_relative_to(root) and not path.startswith("/")
    if not is_inside or ".git" in path.lower().split("/") or (file.exists() and path not in inputs):
        raise RefusedError(f"{path!r:.200} is no file of the repository")
    if file.exists() and not may_be_shown(path):  # a refusal would tell what it holds
        raise RefusedError(f"{path!r:.200} holds secrets")
    return file


def _replace(file: Path, path: str, old: str, new: str, seen: set[int]) -> None:
    """`seen` is renumbered for the next edit."""
    content = file.read_bytes() if file.exists() else b""
    text = source.decode(content)
    if MASK in new and MASK not in text:
        raise RefusedError(f"the edit to {path} would write the mask of a secret into it")
    start = _start_of(old, text, path, seen)
    last = text.count("\n", 0, start + len(old)) + 1
    later = {line for line in seen if line > last}
    seen.difference_update(later)
    seen.update(line + new.count("\n") - old.count("\n") for line in later)
    text = text[:start] + new + text[start + len(old) :]
    edited = source.encode(text.replace("\n", "\r\n") if b"\r\n" in content else text)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content[:3] + edited if content.startswith(codecs.BOM_UTF8) else edited)


def _start_of(old: str, text: str, path: str, seen: Collection[int]) -> int:
    if text and not old:
        raise RefusedError(f'"old" is empty, but {path} is no new file')
    starts = [found.start() for found in re.finditer(re.escape(old), text)]
    blank = len(old) - len(old.lstrip("\n"))
    chosen = [at for at in starts if not starts[1:] or text.count("\n", 0, at + blank) + 1 in seen]
    if len(chosen) != 1:
        raise RefusedError(f"{clip(old, 200)!r} occurs {len(starts)} times in {path}, not once")
    return chosen[0]
