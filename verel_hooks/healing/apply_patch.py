"""Write a patch into the working tree: all of it, or none.

This is a program of its own, so that it finishes even if `verel heal` is killed. It is given a JSON
list on standard input, of each file's path, SHA-256 now, new content in base64, and executable bit.
"""

import base64
import hashlib
import json
import os
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any


def main() -> None:
    changes: list[Any] = [(Path(path), *rest) for path, *rest in json.load(sys.stdin)]
    with ExitStack() as undo:
        drafts = {
            file: _draft(file, base64.b64decode(content), is_executable, undo)
            for file, _, content, is_executable in changes
            if content is not None
        }
        for file, expected, _, _ in changes:
            now = hashlib.sha256(file.read_bytes()).hexdigest() if os.path.lexists(file) else None
            if now != expected:
                sys.exit(f"{file} was edited meanwhile")
            if not os.access(file.parent, os.W_OK):
                sys.exit(f"{file.parent} cannot be written to")
        for file, *_ in changes:
            drafts[file].replace(file) if file in drafts else file.unlink()
        undo.pop_all()


def _draft(file: Path, content: bytes, is_executable: bool, undo: ExitStack) -> Path:
    for folder in reversed(file.parents):
        with suppress(FileExistsError):
            folder.mkdir()
            undo.callback(folder.rmdir)
    draft = file.with_name(f".{file.name}.{os.getpid()}.verel-draft")
    undo.callback(draft.unlink, missing_ok=True)
    draft.write_bytes(content)
    mode = (file if file.exists() else draft).stat().st_mode
    if bool(mode & 0o100) != is_executable:
        mode = mode | (mode & 0o444) >> 2 if is_executable else mode & ~0o111
    draft.chmod(mode)
    return draft


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
