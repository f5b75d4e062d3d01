"""The `secrets` grader."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.bus.models import Issue
from pytest_verel.bus.unverified import unverified
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.secrets import kingfisher, passwords
from pytest_verel.graders.secrets.secret import Secret
from pytest_verel.graders.tool import package_suite
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import input_limits, text_files
from pytest_verel.system.masking.names import looks_random

_LARGEST_FILE = 32 * input_limits.MIB
_LONG_WORD = re.compile(r"\S{12,}")
_KEY_LINE = re.compile(r"[A-Za-z\d+/]{40,}")
_REMEDY = "revoke it, read its successor from the environment, and take it out of every commit"


def prepare(name: str, context: GraderContext) -> dict[str, Any]:
    return {"scan": partial(scan, to_mask=context.extras.secrets), "starts_early": lambda _: True}


def scan(workspace: Workspace, to_mask: set[str]) -> Scan:
    """Add each secret to `to_mask`, since another grader may quote its line."""
    files = {path: workspace.root / path for path in sorted(workspace.changed_inputs)}
    files = {path: file for path, file in files.items() if not file.is_symlink()}
    huge = [path for path, file in files.items() if file.stat().st_size > _LARGEST_FILE]
    texts = {p: text_files.decode(file.read_bytes()) for p, file in files.items() if p not in huge}
    texts = {path: text for path, text in texts.items() if "\0" not in text[:8000]}
    before = _before(workspace, texts)
    suspects = {p: text for p, text in texts.items() if _may_add_one(before.get(p, ""), text)}
    found = _find(suspects, workspace) if suspects else []
    to_mask.update(part for secret in found for part in _parts(secret.value))
    issues = [*_issues(found, texts, before)]
    issues += (unverified("too-large", f"{path} is too large to search") for path in huge)
    suite = package_suite(kingfisher.PACKAGE, kingfisher.ARGUMENTS, {})
    return Scan(issues, texts.keys(), texts.keys(), suite)


def _before(workspace: Workspace, texts: Mapping[str, str]) -> dict[str, str]:
    """Return the base's text of these files, and of those that are gone, as after a rename."""
    repository, since = workspace.checkout.repository, workspace.since
    if not (repository and since and texts):
        return {}
    gone = {*repository.listing("diff", "--name-only", "--no-renames", "--diff-filter=D", since)}
    entries = [e for e in repository.tree(since) if e.path in texts or e.path in gone]
    files = {entry.path: entry.object_id for entry in entries if entry.mode.startswith("100")}
    blobs = repository.blobs([*files.values()])
    return {path: text_files.decode(blob) for path, blob in zip(files, blobs, strict=True)}


def _may_add_one(before: str, now: str) -> bool:
    """Most changes add no random word, and need not wait for the scanner."""
    added = Counter(now.split("\n")) - Counter(before.split("\n"))
    return any(looks_random(word) for line in added for word in _LONG_WORD.findall(line))


def _find(texts: Mapping[str, str], workspace: Workspace) -> list[Secret]:
    """Return each secret once, though several rules may see it."""
    lines = {path: text.split("\n") for path, text in texts.items()}
    found = [*kingfisher.find(texts, workspace)]
    found += (secret for path, text in texts.items() for secret in passwords.find(path, text))
    by_line: dict[tuple[str, int], list[Secret]] = {}
    for secret in found:
        others = by_line.setdefault((secret.path, secret.line), [])
        is_known = any(secret.value in each.value or each.value in secret.value for each in others)
        if not is_known and passwords.is_real(secret, lines[secret.path][secret.line - 1]):
            others.append(secret)
    return [secret for place in sorted(by_line) for secret in by_line[place]]


def _issues(
    found: Sequence[Secret], texts: Mapping[str, str], before: Mapping[str, str]
) -> Iterator[Issue]:
    """Each place where the base has a secret excuses one of today's, so it may move."""
    seen = Counter[str]()
    for secret in found:
        text, parts = texts[secret.path], _parts(secret.value)
        # What the scanner has decoded is known by its line.
        spelling = parts[-1] if parts[-1] in text else text.split("\n")[secret.line - 1].strip()
        seen[spelling] += 1
        had, has = (sum(each.count(spelling) for each in s.values()) for s in (before, texts))
        in_this_file = text.count(spelling) > before.get(secret.path, "").count(spelling)
        yield Issue(
            kind=IssueKind.SECURITY,
            rule=secret.rule,
            message="this looks like a real credential",
            detail=_REMEDY,
            path=secret.path,
            line=secret.line,
            new=has > had and in_this_file,
            # Not of its line, or a waiver would cover any later key with the same first line.
            fingerprint=digest([secret.rule, spelling, seen[spelling]])[:16],
        )


def _parts(value: str) -> list[str]:
    """Return the full lines of a private key, whose layout may change. Any other value is whole."""
    lines = _KEY_LINE.findall(value.replace("\\n", "\n")) if "-----" in value else []
    return lines or [value]
