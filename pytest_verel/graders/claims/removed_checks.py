"""What a change takes away from the project's rules and saved checks."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_verel.bus.intent import RULE_FILES
from pytest_verel.errors import SettingsError
from pytest_verel.graders.claims.checks_file import ChecksFile
from pytest_verel.graders.claims.rules import rules_in
from pytest_verel.messages.text import clip, some_of
from pytest_verel.system import text_files


def losses(before: Mapping[str, bytes], now: Mapping[str, bytes]) -> Iterator[str]:
    """Describe each dropped or edited claim. The arguments map changed files to contents."""
    old, new = dict(_claims(before)), dict(_claims(now))
    # A further check can outvote the old ones.
    lost = [key for key, checks in old.items() if new.get(key) != checks]
    if rules := [repr(clip(text, 80)) for is_rule, text in lost if is_rule]:
        yield f"it drops or rewords the invariant {some_of(rules, 3)}"
    if checked := [repr(clip(text, 80)) for is_rule, text in lost if not is_rule]:
        yield f"it drops or edits the saved checks of {some_of(checked, 3)}"


def _claims(files: Mapping[str, bytes]) -> Iterator[tuple[tuple[bool, str], list[str]]]:
    for path, content in files.items():
        text = text_files.decode(content)
        if path.endswith(RULE_FILES):
            yield from (((True, rule), []) for rule in rules_in(path, text))
        else:
            with suppress(SettingsError):
                claims = ChecksFile.parse(Path(path), text).claims
                yield from (((False, c.text), sorted(c.checks)) for c in claims if c.checks)
